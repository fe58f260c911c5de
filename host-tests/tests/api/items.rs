//! Finds the visible items of a crate in rustdoc's JSON, and makes a line of each.

use serde_json::Value;

use crate::syntax::{Syntax, flag, tagged};
use crate::{list, text};

/// The compiler's own, which no program names.
const INTERNAL_TRAITS: [&str; 3] = ["Freeze", "StructuralPartialEq", "UnsafeUnpin"];

pub struct Crate(pub Value);

fn is_hidden(item: &Value) -> bool {
    list(&item["attrs"])
        .iter()
        .any(|attribute| attribute["other"] == "#[doc(hidden)]")
}

/// The features that an item needs and whether it can grow, as they end its line.
fn marks(item: &Value) -> String {
    let mark = |attribute: &Value| match attribute["other"].as_str() {
        Some(condition) if condition.starts_with("#[attr = Cfg") => condition
            .split("Some(\"")
            .skip(1)
            .map(|rest| format!(" [{}]", rest.split('"').next().unwrap()))
            .collect(),
        _ => flag(attribute == "non_exhaustive", " #[non_exhaustive]").to_owned(),
    };
    list(&item["attrs"]).iter().map(mark).collect()
}

impl Crate {
    fn item(&self, id: &Value) -> &Value {
        &self.0["index"][id.to_string()]
    }

    /// Those of `ids` that are neither private nor hidden.
    fn visible<'c>(&'c self, ids: &'c Value) -> impl Iterator<Item = &'c Value> {
        list(ids)
            .iter()
            .map(|id| self.item(id))
            .filter(|item| !item.is_null() && !is_hidden(item))
    }

    fn root(&self) -> &Value {
        &self.item(&self.0["root"])["inner"]["module"]["items"]
    }

    /// Where `item`, or what it re-exports, is defined.
    fn definition(&self, item: &Value) -> &Value {
        &self.0["paths"][item["inner"].get("use").unwrap_or(item)["id"].to_string()]["path"]
    }

    pub fn exported_paths(&self) -> impl Iterator<Item = &Value> {
        self.visible(self.root()).map(|item| self.definition(item))
    }

    /// The items that are `#[doc(hidden)]` themselves, and not only through their modules.
    pub fn marked_paths(&self) -> impl Iterator<Item = &Value> {
        let items = self.0["index"].as_object().unwrap().values();
        let marked = items.filter(|item| is_hidden(item) && item["inner"].get("use").is_none());
        marked
            .map(|item| self.definition(item))
            .filter(|path| !path.is_null())
    }

    /// `visible` and `marked` have the paths of every library.
    pub fn lines(&self, visible: &[&Value], marked: &[&Value]) -> Vec<String> {
        let syntax = Syntax {
            paths: &self.0["paths"],
            visible,
        };
        let mut listing = Listing {
            library: self,
            syntax,
            marked,
            lines: vec![],
        };
        for item in list(self.root())
            .iter()
            .map(|id| self.item(id))
            .filter(|item| is_hidden(item))
        {
            listing.expect_marked(self.definition(item));
        }
        for item in self.visible(self.root()) {
            match item["inner"].get("use") {
                Some(export) if export["is_glob"] == true => {
                    listing
                        .lines
                        .push(format!("use {}::*", text(&export["source"])));
                }
                Some(export) => listing.add(
                    text(&export["name"]),
                    self.item(&export["id"]),
                    &marks(item),
                ),
                None => listing.add(text(&item["name"]), item, ""),
            }
        }
        listing.lines
    }
}

struct Listing<'c> {
    library: &'c Crate,
    syntax: Syntax<'c>,
    marked: &'c [&'c Value],
    lines: Vec<String>,
}

impl Listing<'_> {
    /// Across crates, rustdoc heeds only the attribute on a definition.
    fn expect_marked(&self, definition: &Value) {
        assert!(
            self.marked.contains(&definition),
            "{definition} shows in the documentation without `#[doc(hidden)]`"
        );
    }

    /// Lists `item` and all within it. `inherited` has the marks of its re-export or its `impl`.
    fn add(&mut self, path: &str, item: &Value, inherited: &str) {
        assert!(item["docs"].is_string(), "`{path}` has no documentation");
        let syntax = self.syntax;
        let (kind, inner) = tagged(&item["inner"]);
        let description = match kind {
            "module" => "mod".into(),
            "constant" | "assoc_const" => format!("const {}", syntax.ty(&inner["type"])),
            "function" => syntax.function(inner),
            "struct_field" => format!("field {}", syntax.ty(inner)),
            "struct" => format!(
                "struct{}{}",
                syntax.generics(&inner["generics"]),
                self.fields(path, item)
            ),
            "enum" => format!("enum{}", syntax.generics(&inner["generics"])),
            "variant" => format!("variant{}", self.fields(path, item)),
            "trait" => format!(
                "trait{}{}{}",
                syntax.generics(&inner["generics"]),
                syntax.supertraits(&inner["bounds"]),
                flag(inner["is_dyn_compatible"] == true, " (dyn)")
            ),
            _ => panic!("`{path}` is a {kind}, which this test cannot list yet"),
        };
        self.lines
            .push(format!("{path} = {description}{inherited}{}", marks(item)));
        for members in ["items", "variants"]
            .iter()
            .filter_map(|key| inner.get(key))
        {
            self.add_members(path, members, "");
        }
        for block in inner
            .get("impls")
            .into_iter()
            .flat_map(|blocks| self.library.visible(blocks))
        {
            self.add_impl(path, block);
        }
    }

    fn add_members(&mut self, parent: &str, ids: &Value, inherited: &str) {
        for member in self.library.visible(ids) {
            self.add(
                &format!("{parent}::{}", text(&member["name"])),
                member,
                inherited,
            );
        }
    }

    /// Lists named fields, and returns the form that a pattern has.
    fn fields(&mut self, parent: &str, item: &Value) -> String {
        let (kind, inner) = tagged(&tagged(&item["inner"]).1["kind"]);
        let fields = if kind == "tuple" {
            Some(inner)
        } else {
            inner.get("fields")
        };
        let Some(fields) = fields else {
            return String::new();
        };
        let shown: Vec<_> = self.library.visible(fields).collect();
        let is_whole = shown.len() == list(fields).len() && inner["has_stripped_fields"] != true;
        if shown.is_empty() && !is_whole {
            return " (opaque)".into();
        }
        if kind == "tuple" {
            let types: Vec<_> = shown
                .iter()
                .map(|field| self.syntax.ty(&field["inner"]["struct_field"]))
                .collect();
            return format!("({}{})", types.join(", "), flag(!is_whole, ", .."));
        }
        self.add_members(parent, fields, "");
        // A new field changes this line only if it breaks a pattern.
        let is_closed = is_whole && !list(&item["attrs"]).contains(&"non_exhaustive".into());
        let names: Vec<_> = shown.iter().map(|field| text(&field["name"])).collect();
        if is_closed {
            format!(" {{ {} }}", names.join(", "))
        } else {
            " { .. }".into()
        }
    }

    fn add_impl(&mut self, parent: &str, block: &Value) {
        let inner = &block["inner"]["impl"];
        let implemented = &inner["trait"];
        if implemented.is_null() {
            return self.add_members(parent, &inner["items"], &marks(block));
        }
        // The compiler also counts `From<T> for Other` among the `impl`s of `T`.
        let is_for_hidden = inner["for"]
            .get("resolved_path")
            .is_some_and(|path| self.syntax.is_hidden(path));
        if !inner["blanket_impl"].is_null() || inner["is_negative"] == true || is_for_hidden {
            return;
        }
        if self.syntax.is_hidden(implemented) {
            self.expect_marked(self.syntax.definition(implemented));
        } else if !INTERNAL_TRAITS.contains(&text(&implemented["path"])) {
            self.lines.push(format!(
                "{parent}: {}{}",
                self.syntax.path(implemented),
                marks(block)
            ));
        }
    }
}
