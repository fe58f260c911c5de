//! The stable Rust API is what `api/` lists. `UPDATE_EXPECT=1` writes the lists anew.

mod c_forms;
mod items;
mod syntax;

use std::path::Path;
use std::process::Command;

use expect_test::expect_file;
use serde_json::Value;

use items::Crate;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/api");
const LIBRARIES: [&str; 2] = ["dagling-core", "dagling-targets"];
const PACKAGES: [&str; 3] = ["dagling-capi", "dagling-core", "dagling-targets"];
const UNSTABLE_FEATURES: [&str; 5] = ["assembly", "extensions", "inspect", "intrinsics", "llvm-ir"];

fn list(value: &Value) -> &[Value] {
    value
        .as_array()
        .unwrap_or_else(|| panic!("{value} is no list"))
}

fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is no string"))
}

fn cargo(arguments: &[&str]) -> Vec<u8> {
    let output = Command::new(env!("CARGO"))
        .args(arguments)
        .current_dir(FOLDER)
        .env("RUSTDOC", Path::new(FOLDER).join("rustdoc"))
        // Otherwise it also leaves out what the root re-exports from hidden modules.
        .env(
            "RUSTDOCFLAGS",
            "-Z unstable-options --output-format json --document-hidden-items",
        )
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

fn metadata() -> Value {
    serde_json::from_slice(&cargo(&["metadata", "--no-deps", "--format-version=1"])).unwrap()
}

fn compare(name: &str, mut lines: Vec<String>) {
    lines.sort();
    expect_file![format!("{FOLDER}/{name}.txt")].assert_eq(&(lines.join("\n") + "\n"));
}

#[test]
fn the_features_are_as_listed() {
    let mut lines = vec![];
    for package in list(&metadata()["packages"])
        .iter()
        .filter(|package| PACKAGES.contains(&text(&package["name"])))
    {
        let name = text(&package["name"]);
        let features = package["features"].as_object().unwrap();
        for feature in features.keys().filter(|&feature| feature != "default") {
            let is_default = features
                .get("default")
                .is_some_and(|default| list(default).iter().any(|on| on == feature));
            let default = if is_default { " (default)" } else { "" };
            let unstable = if UNSTABLE_FEATURES.contains(&feature.as_str()) {
                " (unstable)"
            } else {
                ""
            };
            lines.push(format!("{name}/{feature}{default}{unstable}"));
        }
    }
    compare("features", lines);
}

/// It also fails for a visible item that has no documentation, which `missing_docs` overlooks in
/// hidden modules, and for one that names a hidden type.
#[test]
#[ignore = "reads rustdoc's JSON, whose format changes with the toolchain"]
fn the_visible_items_are_as_listed() {
    cargo(&[
        "doc",
        "--no-deps",
        "--all-features",
        "--package",
        LIBRARIES[0],
        "--package",
        LIBRARIES[1],
    ]);
    let folder = Path::new(text(&metadata()["target_directory"])).join("doc");
    let crates = LIBRARIES.map(|name| {
        let json =
            std::fs::read(folder.join(name.replace('-', "_")).with_extension("json")).unwrap();
        Crate(serde_json::from_slice(&json).unwrap())
    });
    let visible: Vec<_> = crates.iter().flat_map(Crate::exported_paths).collect();
    let marked: Vec<_> = crates.iter().flat_map(Crate::marked_paths).collect();
    for (name, library) in LIBRARIES.iter().zip(&crates) {
        compare(name, library.lines(&visible, &marked));
    }
}
