//! Each stable Rust item has a form in C, or a stated reason to have none.

use std::collections::HashSet;
use std::path::Path;

use crate::{FOLDER, LIBRARIES};

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(Path::new(FOLDER).join(path)).unwrap()
}

fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    let code = text.lines().filter_map(|line| line.split("//").next());
    code.flat_map(|line| line.split(|each: char| !each.is_alphanumeric() && each != '_'))
}

/// A name without what differs between the two languages' styles.
fn plain(name: &str) -> String {
    name.replace('_', "").to_lowercase()
}

/// Each identifier of the headers, and each member of a struct as `Struct.member`.
fn declared() -> HashSet<String> {
    let header = read("../../capi/include/dagling.h") + &read("../../capi/include/dagling_host.h");
    let mut names: HashSet<_> = identifiers(&header).map(plain).collect();
    for definition in header.split("typedef struct ").skip(1) {
        if let Some((name, rest)) = definition.split_once(" {\n") {
            let members = identifiers(rest.split("\n}").next().unwrap());
            names.extend(members.map(|member| plain(&format!("{name}.{member}"))));
        }
    }
    names
}

/// What is wrong with `rules`, the text of `c-forms.txt`, as an account of `items`.
fn complaints(items: &[&str], rules: &str, declared: &HashSet<String>) -> Vec<String> {
    let lines = rules
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let rules: Vec<_> = lines
        .map(|line| line.split_once(" = ").expect(line))
        .flat_map(|(patterns, form)| patterns.split(' ').map(move |pattern| (pattern, form)))
        .collect();
    let mut unused: HashSet<_> = rules.iter().map(|rule| rule.0).collect();
    let mut complaints = vec![];
    for &item in items {
        let is_whole = |pattern: &str| pattern == item;
        let last_name = |pattern: &str| {
            item.strip_prefix(pattern.strip_suffix('*')?)
                .filter(|rest| !rest.contains(':'))
        };
        let exact = rules
            .iter()
            .find(|rule| is_whole(rule.0))
            .map(|rule| (rule, ""));
        let found = exact.or_else(|| {
            rules
                .iter()
                .find_map(|rule| Some((rule, last_name(rule.0)?)))
        });
        let Some((&(pattern, form), name)) = found else {
            complaints.push(format!("`{item}` has neither a C form nor a reason"));
            continue;
        };
        unused.remove(pattern);
        let form = form.replace('*', name);
        if !form.starts_with("none, ")
            && !form.split(' ').all(|name| declared.contains(&plain(name)))
        {
            complaints.push(format!("`{item}` is `{form}`, which the header lacks"));
        }
    }
    complaints.extend(
        unused
            .iter()
            .map(|pattern| format!("`{pattern}` is no stable item")),
    );
    complaints
}

#[test]
fn each_stable_item_has_a_c_form_or_a_reason() {
    let lists = LIBRARIES.map(|name| read(format!("{name}.txt"))).concat();
    let items: Vec<_> = lists
        .lines()
        .filter_map(|line| line.split_once(" = "))
        .map(|(item, _)| item)
        // The other lines with a colon say which traits a type has.
        .filter(|item| !item.contains(": "))
        .collect();
    assert!(items.len() > 500);
    let complaints = complaints(&items, &read("c-forms.txt"), &declared());
    assert!(
        complaints.is_empty(),
        "see api/c-forms.txt:\n{}",
        complaints.join("\n")
    );
}

#[test]
fn each_gap_is_noticed() {
    let declared = HashSet::from([plain("dagling_add")]);
    let rules = "B::* = dagling_*\nB::sub = none, as a test\nGone = dagling_add";
    assert_eq!(
        complaints(&["B::add", "B::sub", "B::mul", "New"], rules, &declared),
        [
            "`B::mul` is `dagling_mul`, which the header lacks",
            "`New` has neither a C form nor a reason",
            "`Gone` is no stable item",
        ]
    );
}

#[test]
fn each_c_function_is_called_by_a_test_in_c() {
    let programs = Path::new(FOLDER)
        .with_file_name("fixtures/c")
        .read_dir()
        .unwrap();
    let programs: String = programs.map(|entry| read(entry.unwrap().path())).collect();
    let called: HashSet<_> = identifiers(&programs).collect();
    let header = read("../../capi/include/dagling.h");
    // That one is the embedder's to define, and has a test of its own.
    let mut idle = identifiers(&header)
        .filter(|&name| name.starts_with("dagling_") && name != "dagling_panic");
    assert_eq!(idle.find(|name| !called.contains(name)), None);
}
