fn main() {
    let has_dag = std::env::var_os("CARGO_FEATURE_DAG").is_some();
    let sizes = if has_dag { "large.ld" } else { "small.ld" };
    for script in [sizes, "link.ld"] {
        println!("cargo::rerun-if-changed={script}");
        println!(
            "cargo::rustc-link-arg-bins=-T{}/{script}",
            env!("CARGO_MANIFEST_DIR")
        );
    }
}
