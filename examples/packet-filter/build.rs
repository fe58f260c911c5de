fn main() {
    println!("cargo::rerun-if-changed=../virt/link.ld");
    println!(
        "cargo::rustc-link-arg-bins=-T{}/../virt/link.ld",
        env!("CARGO_MANIFEST_DIR")
    );
}
