//! Spells the types and signatures of rustdoc's JSON as Rust. A form that it does not know fails
//! the test.

use serde_json::Value;

use crate::{list, text};

/// The variant of an enum, and its contents.
pub fn tagged(value: &Value) -> (&str, &Value) {
    match value.as_object().and_then(|object| object.iter().next()) {
        Some((tag, inner)) => (tag, inner),
        None => (text(value), &Value::Null),
    }
}

pub fn flag(is_set: bool, word: &str) -> &str {
    if is_set { word } else { "" }
}

fn each(values: &Value, separator: &str, spell: impl Fn(&Value) -> String) -> String {
    list(values)
        .iter()
        .map(spell)
        .collect::<Vec<_>>()
        .join(separator)
}

fn between(open: &str, contents: &str, close: &str) -> String {
    if contents.is_empty() {
        String::new()
    } else {
        format!("{open}{contents}{close}")
    }
}

#[derive(Clone, Copy)]
pub struct Syntax<'c> {
    /// Where each item that the crate names is defined.
    pub paths: &'c Value,
    pub visible: &'c [&'c Value],
}

impl Syntax<'_> {
    pub fn definition(&self, path: &Value) -> &Value {
        &self.paths[path["id"].to_string()]["path"]
    }

    pub fn is_hidden(&self, path: &Value) -> bool {
        let definition = self.definition(path);
        definition.is_null()
            || text(&definition[0]).starts_with("dagling") && !self.visible.contains(&definition)
    }

    pub fn path(&self, path: &Value) -> String {
        let arguments = &path["args"];
        let name = text(&path["path"]).rsplit("::").next().unwrap();
        // With its error named, the hidden alias is the standard type.
        let is_result = name == "Result" && arguments["angle_bracketed"]["args"].get(1).is_some();
        assert!(
            is_result || !self.is_hidden(path),
            "a visible item names `{name}`, which is hidden"
        );
        if let Some(call) = arguments.get("parenthesized") {
            return format!(
                "{name}({}){}",
                each(&call["inputs"], ", ", |ty| self.ty(ty)),
                self.output(&call["output"])
            );
        }
        let Some(angled) = arguments.get("angle_bracketed") else {
            return name.into();
        };
        let given = list(&angled["args"])
            .iter()
            .map(|argument| self.argument(argument));
        let bound = list(&angled["constraints"]).iter().map(|bound| {
            format!(
                "{} = {}",
                text(&bound["name"]),
                self.argument(&bound["binding"]["equality"])
            )
        });
        name.to_owned() + &between("<", &given.chain(bound).collect::<Vec<_>>().join(", "), ">")
    }

    fn argument(&self, argument: &Value) -> String {
        match tagged(argument) {
            ("lifetime" | "param", name) => text(name).into(),
            ("type", ty) => self.ty(ty),
            _ => panic!("unknown argument {argument}"),
        }
    }

    pub fn ty(&self, ty: &Value) -> String {
        match tagged(ty) {
            ("primitive" | "generic", name) => text(name).into(),
            ("resolved_path", path) => self.path(path),
            ("slice", element) => format!("[{}]", self.ty(element)),
            ("array", array) => format!("[{}; {}]", self.ty(&array["type"]), text(&array["len"])),
            ("tuple", members) => format!("({})", each(members, ", ", |member| self.ty(member))),
            ("impl_trait", bounds) => {
                format!("impl {}", each(bounds, " + ", |bound| self.bound(bound)))
            }
            ("dyn_trait", object) => {
                let lifetime = between(" + ", object["lifetime"].as_str().unwrap_or(""), "");
                format!(
                    "dyn {}{lifetime}",
                    each(&object["traits"], " + ", |bound| self.path(&bound["trait"]))
                )
            }
            ("borrowed_ref", reference) => {
                let lifetime = between("", reference["lifetime"].as_str().unwrap_or(""), " ");
                format!(
                    "&{lifetime}{}{}",
                    flag(reference["is_mutable"] == true, "mut "),
                    self.ty(&reference["type"])
                )
            }
            ("raw_pointer", pointer) => {
                let kind = if pointer["is_mutable"] == true {
                    "mut"
                } else {
                    "const"
                };
                format!("*{kind} {}", self.ty(&pointer["type"]))
            }
            _ => panic!("unknown type {ty}"),
        }
    }

    fn output(&self, ty: &Value) -> String {
        if ty.is_null() {
            String::new()
        } else {
            format!(" -> {}", self.ty(ty))
        }
    }

    fn bound(&self, bound: &Value) -> String {
        match tagged(bound) {
            ("trait_bound", bound) if bound["modifier"] == "none" => self.path(&bound["trait"]),
            ("trait_bound", bound) if bound["modifier"] == "maybe" => {
                format!("?{}", self.path(&bound["trait"]))
            }
            ("use", captured) => format!(
                "use<{}>",
                each(captured, ", ", |argument| self.argument(argument))
            ),
            _ => panic!("unknown bound {bound}"),
        }
    }

    /// A hidden supertrait keeps users from implementing the trait.
    pub fn supertraits(&self, bounds: &Value) -> String {
        let (hidden, shown): (Vec<_>, Vec<_>) = list(bounds)
            .iter()
            .partition(|bound| self.is_hidden(&bound["trait_bound"]["trait"]));
        let shown: Vec<_> = shown.into_iter().map(|bound| self.bound(bound)).collect();
        between(": ", &shown.join(" + "), "") + flag(!hidden.is_empty(), " (sealed)")
    }

    pub fn generics(&self, generics: &Value) -> String {
        assert!(
            list(&generics["where_predicates"]).is_empty(),
            "unknown bounds in {generics}"
        );
        let named =
            list(&generics["params"])
                .iter()
                .filter_map(|param| match tagged(&param["kind"]) {
                    ("lifetime", lifetime) if list(&lifetime["outlives"]).is_empty() => {
                        Some(text(&param["name"]).to_owned())
                    }
                    // It is spelled where it is used, as `impl Trait`.
                    ("type", ty) if ty["is_synthetic"] == true => None,
                    ("type", ty) if ty["default"].is_null() => {
                        let bounds = each(&ty["bounds"], " + ", |bound| self.bound(bound));
                        Some(text(&param["name"]).to_owned() + &between(": ", &bounds, ""))
                    }
                    _ => panic!("unknown parameter {param}"),
                });
        between("<", &named.collect::<Vec<_>>().join(", "), ">")
    }

    pub fn function(&self, function: &Value) -> String {
        let header = &function["header"];
        let signature = &function["sig"];
        let input =
            |input: &Value| flag(input[0] == "self", "self: ").to_owned() + &self.ty(&input[1]);
        format!(
            "{}{}fn{}({}){}{}",
            flag(header["is_const"] == true, "const "),
            flag(header["is_unsafe"] == true, "unsafe "),
            self.generics(&function["generics"]),
            each(&signature["inputs"], ", ", input),
            self.output(&signature["output"]),
            flag(function["has_body"] == false, " (required)")
        )
    }
}
