fn main() {
    let scripts: &[&str] = match std::env::var("CARGO_CFG_TARGET_ARCH").as_deref() {
        Ok("arm") => &["cortex-m4.ld"],
        Ok("riscv32") => &["riscv32.ld", "../calculator/link.ld"],
        _ => &["../virt/link.ld"],
    };
    for script in scripts {
        println!("cargo::rerun-if-changed={script}");
        let folder = env!("CARGO_MANIFEST_DIR");
        println!("cargo::rustc-link-arg-bins=-T{folder}/{script}");
    }
}
