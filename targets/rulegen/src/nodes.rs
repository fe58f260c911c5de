//! The type constraints of each operation, read from `nodes.txt`.

use std::collections::HashMap;
use std::sync::LazyLock;

#[derive(Clone)]
pub struct Signature {
    /// The result, then the operands.
    pub terms: Vec<&'static str>,
    /// Pairs of variables, the first with narrower lanes.
    pub narrower: Vec<(&'static str, &'static str)>,
    pub commutes: bool,
    /// May have fewer operands than are listed.
    pub variadic: bool,
}

pub fn signature(opcode: &str) -> Option<&'static Signature> {
    static SIGNATURES: LazyLock<HashMap<&str, Signature>> = LazyLock::new(|| {
        let definitions = include_str!("nodes.txt")
            .lines()
            .filter(|line| !line.starts_with('#'))
            .filter_map(|line| line.split_once('='));
        let entries = definitions.flat_map(|(opcodes, definition)| {
            let (terms, clauses) = definition.split_once("where").unwrap_or((definition, ""));
            let signature = Signature {
                terms: terms.split_whitespace().collect(),
                narrower: clauses
                    .split_whitespace()
                    .filter_map(|clause| clause.split_once('<'))
                    .collect(),
                commutes: clauses.contains("commutes"),
                variadic: clauses.contains("variadic"),
            };
            opcodes
                .split_whitespace()
                .map(move |opcode| (opcode, signature.clone()))
        });
        entries.collect()
    });
    SIGNATURES.get(opcode)
}
