//! A node of metadata with its fields at hand, and the numbers of DWARF's names.

use std::collections::HashMap;
use std::sync::LazyLock;

use dagling_llvm::{Field, Metadata, NodeId};
use gimli::{DwAte, DwLang, DwOp, DwTag};

/// The most links that are followed from a node. Past that, a chain is a cycle or no use to a
/// person.
pub const MOST_LINKS: usize = 200;

pub struct Node<'s> {
    pub kind: &'s [u8],
    fields: Vec<(&'s [u8], Field<'s>)>,
}

impl<'s> Node<'s> {
    pub fn read(metadata: &Metadata<'s>, id: NodeId) -> Self {
        let (kind, fields) = metadata.read(id);
        Self {
            kind,
            fields: fields.collect(),
        }
    }

    pub fn get(&self, name: &str) -> Option<Field<'s>> {
        self.fields
            .iter()
            .find(|(own, _)| *own == name.as_bytes())
            .map(|&(_, field)| field)
    }

    pub fn link(&self, name: &str) -> Option<NodeId> {
        if let Field::Node(node) = self.get(name)? {
            Some(node)
        } else {
            None
        }
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        if let Field::Number(number) = self.get(name)? {
            Some(number)
        } else {
            None
        }
    }

    /// The string in the field, up to any zero byte, which DWARF cannot hold. `None` if that is
    /// empty.
    pub fn text(&self, name: &str) -> Option<&'s [u8]> {
        let Field::Text(text) = self.get(name)? else {
            return None;
        };
        text.split(|&byte| byte == 0)
            .next()
            .filter(|text| !text.is_empty())
    }

    /// Whether `word` is among those of the field.
    pub fn has(&self, name: &str, word: &str) -> bool {
        let Some(Field::Words(words)) = self.get(name) else {
            return false;
        };
        words
            .split(|&byte| byte == b'|')
            .any(|own| own.trim_ascii() == word.as_bytes())
    }

    /// The number of a name such as `DW_TAG_member`.
    pub fn constant(&self, name: &str) -> Option<u16> {
        if let Field::Words(word) = self.get(name)? {
            constant_named(word)
        } else {
            None
        }
    }

    /// The elements of the list in the field, with nothing for each that is no node.
    pub fn list(&self, metadata: &Metadata<'s>, name: &str) -> Vec<Option<NodeId>> {
        self.link(name)
            .map(|list| elements(metadata, list))
            .unwrap_or_default()
    }
}

pub fn elements(metadata: &Metadata<'_>, list: NodeId) -> Vec<Option<NodeId>> {
    metadata
        .read(list)
        .1
        .map(|(_, field)| {
            if let Field::Node(node) = field {
                Some(node)
            } else {
                None
            }
        })
        .collect()
}

pub fn constant_named(name: &[u8]) -> Option<u16> {
    static CONSTANTS: LazyLock<HashMap<&[u8], u16>> = LazyLock::new(|| {
        let names = |number: u8| {
            let wide = number.into();
            [
                DwTag(wide).static_string(),
                DwLang(wide).static_string(),
                DwAte(number).static_string(),
                DwOp(number).static_string(),
            ]
        };
        let named = |number| {
            names(number)
                .into_iter()
                .flatten()
                .map(move |name| (name.as_bytes(), number.into()))
        };
        (0..=u8::MAX).flat_map(named).collect()
    });
    CONSTANTS.get(name).copied()
}
