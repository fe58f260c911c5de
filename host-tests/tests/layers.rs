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
            "install stored",
            "backend",
            "baseline dag optimize",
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
            "module handlers",
            "outline",
            "flags globals",
            "conventions",
            "aggregates attributes",
            "types",
            "error metadata mnemonics numbers",
            "cursor inert layout linker_notes map nesting",
        ],
    ),
    (
        "frontends/ebpf/src",
        &[
            "executable interpret maps",
            "translate object",
            "context flow",
            "classes program",
            "helpers",
            "memory",
            "instruction",
            "error",
        ],
    ),
    (
        "cli/src",
        &[
            "flags files",
            "kernel_flags llc destination allocator",
            "compile explain interpret",
            "load ebpf",
            "assembler functions placement debug elf wasm install",
            "image compiled lsda merging synthesize",
            "statements",
            "directives spelling",
            "program memory",
            "settings features report tools",
            "architecture",
        ],
    ),
    (
        "targets/src",
        &["hosted", "x86 aarch64 riscv thumb wasm hexagon", "shared"],
    ),
];

/// The layers inside the core's largest modules. What a row omits is their common base, below all
/// rows.
const INNER: &[(&str, &[&str])] = &[
    ("dag", &["select"]),
    (
        "ir",
        &["interpret builder", "verify variables eval", "analysis"],
    ),
    ("lower", &["prepare"]),
];

/// Macros are exported from a crate's root, wherever they are defined. So is `HOST`, one of the
/// targets.
const MACROS: &[(&str, &str)] = &[
    ("fault", "error"),
    ("ensure", "error"),
    ("index_type", "arena"),
    ("nest", "dag"),
    ("HOST", "x86"),
];

/// The names that lead from the crate's root to a module or an item.
type ItemPath = Vec<String>;

fn is_mark(token: Option<&TokenTree>, mark: char) -> bool {
    matches!(token, Some(TokenTree::Punct(found)) if found.as_char() == mark)
}

/// Adds each path in `tokens` that starts with `crate` or `super`. They lie in the module `home`.
fn collect_imports(tokens: TokenStream, home: &[String], imports: &mut Vec<ItemPath>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let is_word = |index: usize, word: &str| matches!(tokens.get(index), Some(TokenTree::Ident(name)) if name == word);
    for (index, token) in tokens.iter().enumerate() {
        let continues_path = index >= 2
            && is_mark(tokens.get(index - 1), ':')
            && is_mark(tokens.get(index - 2), ':');
        let starts_path = (is_word(index, "crate") || is_word(index, "super")) && !continues_path;
        match token {
            TokenTree::Group(group)
                if index >= 2
                    && (is_word(index - 2, "mod") || is_word(index - 2, "include_rules")) =>
            {
                collect_imports(group.stream(), &[home, &["inner".into()]].concat(), imports);
            }
            TokenTree::Group(group) if !continues_path => {
                collect_imports(group.stream(), home, imports)
            }
            _ if starts_path
                && (is_mark(tokens.get(index + 1), ':') || is_word(index + 1, "as")) =>
            {
                follow(&tokens[index..], home.to_vec(), imports)
            }
            _ => {}
        }
    }
}

/// Adds the path that `tokens` start with, or each one if it ends in a list such as `{a::b, c}`.
fn follow(tokens: &[TokenTree], mut path: ItemPath, imports: &mut Vec<ItemPath>) {
    match tokens.first() {
        None => return,
        Some(TokenTree::Group(list)) => {
            let items: Vec<_> = list.stream().into_iter().collect();
            return items
                .split(|item| is_mark(Some(item), ','))
                .for_each(|item| follow(item, path.clone(), imports));
        }
        Some(name) => match name.to_string().as_str() {
            "crate" => path.clear(),
            "super" => drop(path.pop()),
            "self" => {}
            name => path.push(name.into()),
        },
    }
    if is_mark(tokens.get(1), ':') {
        follow(&tokens[3..], path, imports)
    } else {
        imports.push(path)
    }
}

fn row_of(rows: &[&str], name: &str) -> Option<usize> {
    rows.iter()
        .position(|row| row.split(' ').any(|each| each == name))
}

fn goes_down(rows: &[&str], home: &[String], import: &[String]) -> bool {
    let own_row = row_of(rows, &home[0]).unwrap_or_else(|| panic!("`{}` is in no layer", home[0]));
    // The root and what it re-exports are in no row, since they would hide where an import goes.
    let Some(first) = import.first() else {
        return false;
    };
    let module = MACROS
        .iter()
        .find(|(name, _)| name == first)
        .map_or(first.as_str(), |(_, module)| module);
    if module != home[0] {
        return row_of(rows, module).is_some_and(|row| row > own_row);
    }
    match (
        INNER.iter().find(|(name, _)| *name == module),
        home.get(1),
        import.get(1),
    ) {
        (Some((_, rows)), Some(from), Some(to)) if from != to => row_of(rows, to)
            .is_none_or(|row| row_of(rows, from).is_some_and(|own_row| row > own_row)),
        _ => true,
    }
}

/// The imports of `source`, the text of the module `home`, that do not go down.
fn wrong_imports(rows: &[&str], home: &[String], source: &str) -> Vec<String> {
    let mut imports = vec![];
    collect_imports(source.parse().unwrap(), home, &mut imports);
    imports
        .iter()
        .filter(|import| !goes_down(rows, home, import))
        .map(|import| import.join("::"))
        .collect()
}

fn check_folder(rows: &[&str], folder: &Path, parent: &[String], faults: &mut Vec<String>) {
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let home = if name == "mod" {
            parent.to_vec()
        } else {
            [parent, &[name.into()]].concat()
        };
        if path.is_dir() {
            check_folder(rows, &path, &home, faults);
        } else if path.extension().is_some_and(|extension| extension == "rs")
            && !["lib", "main", "tests"].contains(&name)
        {
            let wrong = wrong_imports(rows, &home, &std::fs::read_to_string(&path).unwrap());
            faults.extend(
                wrong
                    .iter()
                    .map(|import| format!("{} imports `{import}`", path.display())),
            );
        }
    }
}

#[test]
fn imports_only_go_down() {
    let mut faults = vec![];
    for (folder, rows) in CRATES {
        check_folder(rows, &Path::new("..").join(folder), &[], &mut faults);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn each_way_to_import_upward_is_noticed() {
    let wrong = |home: &str, source| {
        let home: ItemPath = home.split("::").map(String::from).collect();
        wrong_imports(&["top", "left right", "dag"], &home, source)
    };
    assert_eq!(
        wrong("left", "use crate::{dag::A, left::B, top::{C, D}};"),
        ["top::C", "top::D"]
    );
    assert_eq!(wrong("left", "fn f() { crate::right::g() }"), ["right::g"]);
    assert_eq!(wrong("left", "use crate::Reexported;"), ["Reexported"]);
    assert_eq!(wrong("left", "use crate as root;"), [""]);
    assert_eq!(
        wrong(
            "left::inner",
            "use super::super::top::A; use super::top::B;"
        ),
        ["top::A"]
    );
    assert_eq!(
        wrong("left::inner", "use super::{super::top::A, B};"),
        ["top::A"]
    );
    assert_eq!(
        wrong("dag::combine", "use crate::dag::{Val, select::A};"),
        ["dag::select::A"]
    );
    assert!(
        wrong(
            "left",
            "mod inner { use super::top; } pub(crate) struct A; // crate::top"
        )
        .is_empty()
    );
}
