//! The target that the running program itself was built for. `build.rs` says which that is, and its
//! float ABI.

/// Declares `HOST` for each kind of host.
macro_rules! hosts {
    ($($name:literal: $Target:ident),*) => {$(
        /// The processor, features and ABI that this program was built for.
        ///
        /// It exists only if that target's feature is on, and dagling has the program's ABI. It
        /// lacks those of Windows, UEFI and Apple's AArch64, and cannot tell that of a RISC-V target
        /// that is not built into Rust.
        #[cfg(all(feature = $name, dagling_host = $name))]
        pub const HOST: crate::$Target = crate::$Target::HOST;
    )*};
}

hosts!("x86": X86, "aarch64": AArch64, "riscv": RiscV, "hexagon": Hexagon);
