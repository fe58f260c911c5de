fn main() {
    let has_dag = std::env::var_os("CARGO_FEATURE_DAG").is_some();
    let sizes = if has_dag { "large.ld" } else { "small.ld" };
    println!("cargo::rerun-if-changed={sizes}");
    println!("cargo::rerun-if-changed=memory.x");
    println!(
        "cargo::rustc-link-arg-bins=-L{}",
        env!("CARGO_MANIFEST_DIR")
    );
    for script in [sizes, "link.x", "defmt.x"] {
        println!("cargo::rustc-link-arg-bins=-T{script}");
    }
}
