fn main() {
    println!("cargo::rerun-if-changed=memory.x");
    for argument in [concat!("-L", env!("CARGO_MANIFEST_DIR")), "-Tlink.x"] {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
}
