//! The target, and how to compile for it.

use core::ffi::c_char;

use dagling_targets::{Level, Options, Profile, RelocationModel};

use crate::handle::{Memory, text};
use crate::operations::decodes;
use crate::status::{DaglingStatus, Failure, Result, invalid};
use crate::target::AnyTarget;
use crate::types::decode_bits;

/// What to compile for.
#[repr(u32)]
pub enum DaglingTarget {
    X86_64 = 1,
    Aarch64,
    /// With the ABI of `hexagon-unknown-elf`.
    Hexagon,
    /// The features may name an ABI, as in `+m,+f,+ilp32`.
    Riscv32,
    Riscv64,
    /// Cortex-M. Floats travel in the FPU's registers only with the feature `+hard-float-abi`.
    Thumb,
    /// With the ABI of `hexagon-unknown-linux-musl`.
    HexagonMusl,
    /// Its code goes into a `DaglingModule`, and not to an installer.
    Wasm32,
}

/// The two tiers.
#[repr(u32)]
pub enum DaglingLevel {
    /// `-O2`: the selection DAG, with its combiner.
    Optimized,
    /// `-O0`: the baseline tier, and the DAG for what that lacks.
    Fast,
}

decodes!(DaglingLevel as Level: Optimized Fast);

/// What code may assume about its own address.
#[repr(u32)]
pub enum DaglingRelocationModel {
    /// Nothing.
    Pic,
    /// It runs at a low address, or where its code model says.
    Static,
}

decodes!(DaglingRelocationModel as RelocationModel: Pic Static);

/// No float or vector register is touched: the soft-float ABI.
pub const DAGLING_PROFILE_GENERAL_REGISTERS: u32 = 0x1;
/// Nothing lies below the stack pointer. This is the default, so it only overrules
/// `DAGLING_PROFILE_RED_ZONE`.
pub const DAGLING_PROFILE_NO_RED_ZONE: u32 = 0x2;
/// Every function keeps a frame pointer.
pub const DAGLING_PROFILE_FRAME_POINTERS: u32 = 0x4;
/// A growing stack touches each page.
pub const DAGLING_PROFILE_STACK_PROBES: u32 = 0x8;
/// Every target of an indirect branch starts with `endbr64` or `bti`.
pub const DAGLING_PROFILE_LANDING_PADS: u32 = 0x10;
/// Those five and `DAGLING_PROFILE_KERNEL_EXTRAS`, which suit any kernel on x86-64 or AArch64.
#[allow(dead_code, reason = "only C names it")]
pub const DAGLING_PROFILE_KERNEL: u32 = 0x201F;
/// x86-64: static code and data lie in the highest 2 GiB of memory.
pub const DAGLING_PROFILE_KERNEL_MODEL: u32 = 0x20;
/// Symbols lie anywhere.
pub const DAGLING_PROFILE_LARGE_MODEL: u32 = 0x40;
/// AArch64: a function that saves its return address signs it.
pub const DAGLING_PROFILE_SIGN_NON_LEAF: u32 = 0x80;
/// x86-64: indirect calls and jumps are retpolines, in line.
pub const DAGLING_PROFILE_RETPOLINE: u32 = 0x100;
/// x86-64: the same, through the routine `__x86_indirect_thunk_r11`.
pub const DAGLING_PROFILE_EXTERNAL_RETPOLINE: u32 = 0x200;
/// x86-64: a return jumps to the routine `__x86_return_thunk`.
pub const DAGLING_PROFILE_RETURN_THUNK: u32 = 0x400;
/// x86-64: a function that makes no calls may keep 128 bytes below the stack pointer, as user
/// programs do.
pub const DAGLING_PROFILE_RED_ZONE: u32 = 0x800;
/// Copies, fills and bit counts may borrow vector registers, as in user programs.
pub const DAGLING_PROFILE_IMPLICIT_FLOAT: u32 = 0x1000;
/// What a kernel needs on the one target only. AArch64: strict alignment, and
/// `DAGLING_PROFILE_SIGN_NON_LEAF`.
pub const DAGLING_PROFILE_KERNEL_EXTRAS: u32 = 0x2000;
/// On any target, a function that could overflow a stack slot copies the variable
/// `__stack_chk_guard` above its slots, and calls `__stack_chk_fail` before it returns if the copy
/// has changed. Both are imports of the runtime.
pub const DAGLING_PROFILE_STACK_PROTECTOR: u32 = 0x4000;
/// Every function does so.
pub const DAGLING_PROFILE_STACK_PROTECTOR_ALL: u32 = 0x8000;
/// RISC-V: static code and data lie anywhere within 2 GiB of each other, as with `medany`.
pub const DAGLING_PROFILE_MEDIUM_MODEL: u32 = 0x10000;
/// Every function that calls keeps a frame pointer.
pub const DAGLING_PROFILE_NON_LEAF_FRAME_POINTERS: u32 = 0x20000;
/// This is the default, so it only overrules `DAGLING_PROFILE_IMPLICIT_FLOAT`.
pub const DAGLING_PROFILE_NO_IMPLICIT_FLOAT: u32 = 0x40000;
/// Every return matches its call, as the processor's shadow stack demands.
pub const DAGLING_PROFILE_SHADOW_STACK: u32 = 0x80000;
/// AArch64: every function signs its return address.
pub const DAGLING_PROFILE_SIGN_ALL: u32 = 0x100000;
/// AArch64: signs with the B key, and not the A key.
pub const DAGLING_PROFILE_B_KEY: u32 = 0x200000;
/// x86-64: a branch to the external retpoline has a `cs` prefix, which leaves room to patch it.
pub const DAGLING_PROFILE_THUNK_PREFIX: u32 = 0x400000;

/// cbindgen:ignore
const PROFILES: &[(u32, Profile)] = &[
    (
        DAGLING_PROFILE_GENERAL_REGISTERS,
        Profile::GENERAL_REGISTERS,
    ),
    (DAGLING_PROFILE_NO_RED_ZONE, Profile::NO_RED_ZONE),
    (DAGLING_PROFILE_FRAME_POINTERS, Profile::FRAME_POINTERS),
    (DAGLING_PROFILE_STACK_PROBES, Profile::STACK_PROBES),
    (DAGLING_PROFILE_LANDING_PADS, Profile::LANDING_PADS),
    (DAGLING_PROFILE_KERNEL_MODEL, Profile::KERNEL_MODEL),
    (DAGLING_PROFILE_MEDIUM_MODEL, Profile::MEDIUM_MODEL),
    (DAGLING_PROFILE_LARGE_MODEL, Profile::LARGE_MODEL),
    (DAGLING_PROFILE_SIGN_NON_LEAF, Profile::SIGN_NON_LEAF),
    (DAGLING_PROFILE_RETPOLINE, Profile::RETPOLINE),
    (
        DAGLING_PROFILE_EXTERNAL_RETPOLINE,
        Profile::EXTERNAL_RETPOLINE,
    ),
    (DAGLING_PROFILE_RETURN_THUNK, Profile::RETURN_THUNK),
    (DAGLING_PROFILE_RED_ZONE, Profile::RED_ZONE),
    (DAGLING_PROFILE_IMPLICIT_FLOAT, Profile::IMPLICIT_FLOAT),
    (DAGLING_PROFILE_KERNEL_EXTRAS, Profile::KERNEL_EXTRAS),
    (DAGLING_PROFILE_STACK_PROTECTOR, Profile::STACK_PROTECTOR),
    (
        DAGLING_PROFILE_STACK_PROTECTOR_ALL,
        Profile::STACK_PROTECTOR_ALL,
    ),
    (
        DAGLING_PROFILE_NON_LEAF_FRAME_POINTERS,
        Profile::NON_LEAF_FRAME_POINTERS,
    ),
    (
        DAGLING_PROFILE_NO_IMPLICIT_FLOAT,
        Profile::NO_IMPLICIT_FLOAT,
    ),
    (DAGLING_PROFILE_SHADOW_STACK, Profile::SHADOW_STACK),
    (DAGLING_PROFILE_SIGN_ALL, Profile::SIGN_ALL),
    (DAGLING_PROFILE_B_KEY, Profile::B_KEY),
    (DAGLING_PROFILE_THUNK_PREFIX, Profile::THUNK_PREFIX),
];

/// How to compile. Apart from the target, zero is the default of each field, and of any that later
/// versions add.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct DaglingOptions {
    /// A `DaglingTarget`.
    pub target: u32,
    /// A `DaglingLevel`.
    pub level: u32,
    /// The processor, as `-mcpu` spells it.
    pub cpu: *const c_char,
    /// Changes to its features, such as `+lse,+strict-align`.
    pub features: *const c_char,
    /// A `DaglingRelocationModel`.
    pub relocation_model: u32,
    /// Any of the `DAGLING_PROFILE_` bits. With none, code uses no red zone, and no vector register
    /// for integer work.
    pub profile: u32,
    /// A bit for each general register that code must not write, by its number in instructions.
    pub reserved_registers: u32,
    /// The most work to do in building one function, and again in compiling it; zero for no limit.
    pub fuel: u64,
    /// The most bytes between stack probes, from 1,024 on; zero for 4,096.
    pub probe_interval: u32,
}

impl DaglingOptions {
    pub fn for_compiling(&self) -> Result<Options<'static>> {
        let mut options = Options::new(DaglingLevel::decode(self.level)?);
        options.relocation_model = DaglingRelocationModel::decode(self.relocation_model)?;
        options.fuel = Some(self.fuel).filter(|&fuel| fuel != 0);
        Ok(options)
    }

    pub fn decode_profile(&self) -> Result<Profile> {
        let options = decode_bits(self.profile, PROFILES, "a profile has an unknown bit")?;
        let interval = match self.probe_interval {
            0 => Profile::NONE,
            bytes => Profile::probing_every(bytes),
        };
        Ok(options | interval | Profile::reserving_all(self.reserved_registers))
    }

    /// Makes the target in `memory`.
    ///
    /// # Safety
    /// The processor and the features are null or strings.
    pub unsafe fn make_target(&self, memory: &mut Memory) -> Result<AnyTarget> {
        let optional = |name: *const c_char| match name.is_null() {
            true => Ok(""),
            // SAFETY: our caller vouches for the strings.
            false => unsafe { text(name) },
        };
        let cpu = optional(self.cpu)?;
        let features = optional(self.features)?;
        let profile = self.decode_profile()?;
        let is = |target: DaglingTarget| self.target == target as u32;
        #[cfg(feature = "x86")]
        if is(DaglingTarget::X86_64) {
            let target = dagling_targets::X86::new(cpu, features)?.with_profile(profile)?;
            return Ok(AnyTarget::X86(memory.take()?.write(target)));
        }
        #[cfg(feature = "aarch64")]
        if is(DaglingTarget::Aarch64) {
            let target = dagling_targets::AArch64::new(cpu, features)?.with_profile(profile)?;
            return Ok(AnyTarget::AArch64(memory.take()?.write(target)));
        }
        #[cfg(feature = "hexagon")]
        if is(DaglingTarget::Hexagon) {
            let target = dagling_targets::Hexagon::new(cpu, features)?.with_profile(profile)?;
            return Ok(AnyTarget::Hexagon(memory.take()?.write(target)));
        }
        #[cfg(feature = "hexagon")]
        if is(DaglingTarget::HexagonMusl) {
            let target = dagling_targets::Hexagon::new(cpu, features)?.for_musl();
            return Ok(AnyTarget::Hexagon(
                memory.take()?.write(target.with_profile(profile)?),
            ));
        }
        #[cfg(feature = "wasm")]
        if is(DaglingTarget::Wasm32) {
            let target = dagling_targets::Wasm::new(cpu, features)?.with_profile(profile)?;
            return Ok(AnyTarget::Wasm(memory.take()?.write(target)));
        }
        #[cfg(feature = "riscv")]
        if is(DaglingTarget::Riscv32) || is(DaglingTarget::Riscv64) {
            let target = match is(DaglingTarget::Riscv32) {
                true => dagling_targets::RiscV::rv32(cpu, features),
                false => dagling_targets::RiscV::rv64(cpu, features),
            };
            return Ok(AnyTarget::RiscV(
                memory.take()?.write(target?.with_profile(profile)?),
            ));
        }
        #[cfg(feature = "thumb")]
        if is(DaglingTarget::Thumb) {
            let target = dagling_targets::Thumb::new(cpu, features)?.with_profile(profile)?;
            return Ok(AnyTarget::Thumb(memory.take()?.write(target)));
        }
        if [
            DaglingTarget::X86_64,
            DaglingTarget::Aarch64,
            DaglingTarget::Hexagon,
            DaglingTarget::Riscv32,
            DaglingTarget::Riscv64,
            DaglingTarget::Thumb,
            DaglingTarget::HexagonMusl,
            DaglingTarget::Wasm32,
        ]
        .into_iter()
        .any(is)
        {
            return Err(Failure::Own(
                DaglingStatus::Unsupported,
                "the library lacks the target",
            ));
        }
        Err(invalid("there is no such target"))
    }
}
