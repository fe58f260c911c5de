//! Imports only go down the layers of each crate, so there can be no cycle between modules.

use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};

/// Each crate's source folder, with its modules from the top layer to the bottom one. Modules that
/// share a row may not import each other. `docs/architecture.md` shows the same rows.
const CRATES: &[(&str, &[&str])] = &[
    (
        "core/src",
        &[
            "compile",
            "install",
            "backend",
            "dag",
            "emit",
            "regalloc",
            "lower",
            "target",
            "assembler options",
            "inspect",
            "mir",
            "code",
            "ir",
            "arena",
            "error limits support",
        ],
    ),
    (
        "frontends/llvm/src",
        &[
            "function",
            "module",
            "outline",
            "flags globals",
            "aggregates attributes",
            "types",
            "error metadata mnemonics numbers",
            "cursor inert layout linker_notes map nesting",
        ],
    ),
    (
        "cli/src",
        &[
            "flags files",
            "kernel_flags destination allocator",
            "compile explain interpret",
            "load",
            "functions placement debug elf wasm install",
            "image compiled merging directives synthesize",
            "program memory",
            "settings features report",
            "architecture",
        ],
    ),
    ("targets/src", &["x86 aarch64 wasm hexagon", "shared"]),
];

/// Macros are exported from a crate's root, wherever they are defined.
const MACROS: &[(&str, &str)] = &[("fault", "error"), ("ensure", "error"), ("index_type", "arena"), ("nest", "dag")];

/// Adds each item of the crate's root that `tokens` name, in a module `depth` levels below that root.
fn collect_imports(tokens: TokenStream, depth: usize, imports: &mut Vec<String>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let is_word = |index: usize, word: &str| matches!(tokens.get(index), Some(TokenTree::Ident(name)) if name == word);
    let mut supers = 0;
    for (index, token) in tokens.iter().enumerate() {
        if let TokenTree::Group(group) = token {
            let is_inner_module = index >= 2 && is_word(index - 2, "mod");
            collect_imports(group.stream(), depth + usize::from(is_inner_module), imports);
        } else if let TokenTree::Ident(name) = token {
            supers = if name == "super" { supers + 1 } else { 0 };
            let starts_path = matches!(tokens.get(index + 1), Some(TokenTree::Punct(mark)) if mark.as_char() == ':');
            if starts_path && (name == "crate" || supers == depth) {
                imports.extend(tokens.get(index + 3).into_iter().flat_map(first_names));
            }
        }
    }
}

/// `a` for `a`, and `a` and `c` for `{a::b, c}`.
fn first_names(token: &TokenTree) -> Vec<String> {
    let TokenTree::Group(list) = token else { return vec![token.to_string()] };
    let items: Vec<_> = list.stream().into_iter().collect();
    let paths = items.split(|item| matches!(item, TokenTree::Punct(mark) if mark.as_char() == ','));
    paths.filter_map(|path| Some(path.first()?.to_string())).collect()
}

/// The imports of `source` that do not go down from `module`.
fn wrong_imports(rows: &[&str], module: &str, depth: usize, source: &str) -> Vec<String> {
    let row_of = |name: &str| rows.iter().position(|row| row.split(' ').any(|each| each == name));
    let own_row = row_of(module).unwrap_or_else(|| panic!("`{module}` is in no layer"));
    let mut imports = vec![];
    collect_imports(source.parse().unwrap(), depth, &mut imports);
    imports.retain(|import| {
        let home = MACROS.iter().find(|(name, _)| name == import).map_or(import.as_str(), |(_, home)| home);
        // What the root re-exports is in no row, since it would hide where the import goes.
        home != module && row_of(home).is_none_or(|row| row <= own_row)
    });
    imports
}

fn check_path(rows: &[&str], module: &str, path: &Path, depth: usize, faults: &mut Vec<String>) {
    if path.is_dir() {
        for entry in path.read_dir().unwrap() {
            let inner = entry.unwrap().path();
            check_path(rows, module, &inner, depth + usize::from(!inner.ends_with("mod.rs")), faults);
        }
    } else if path.extension().is_some_and(|extension| extension == "rs") && !path.ends_with("tests.rs") {
        let wrong = wrong_imports(rows, module, depth, &std::fs::read_to_string(path).unwrap());
        faults.extend(wrong.iter().map(|import| format!("{} imports `{import}`", path.display())));
    }
}

#[test]
fn imports_only_go_down() {
    let mut faults = vec![];
    for (folder, rows) in CRATES {
        for entry in Path::new("..").join(folder).read_dir().unwrap() {
            let path = entry.unwrap().path();
            let module = path.file_stem().unwrap().to_str().unwrap();
            if !["lib", "main"].contains(&module) {
                check_path(rows, module, &path, 1, &mut faults);
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn each_way_to_import_upward_is_noticed() {
    let wrong = |depth, source| wrong_imports(&["top", "left right", "bottom"], "left", depth, source);
    assert_eq!(wrong(1, "use crate::{bottom::A, left::B, top::{C, D}};"), ["top"]);
    assert_eq!(wrong(1, "fn f() { crate::right::g() }"), ["right"]);
    assert_eq!(wrong(1, "use crate::Reexported;"), ["Reexported"]);
    assert_eq!(wrong(2, "use super::super::top::A; use super::top::B;"), ["top"]);
    assert_eq!(wrong(1, "mod inner { use super::top; } pub(crate) struct A; // crate::top"), [""; 0]);
}
