//! The first pass: where each top-level entity lies.
//!
//! An entity starts a line, and runs until another does. Bodies and initializers are skipped at the
//! speed of a search.

use core::ops::Range;

use crate::attributes::{FunctionAttributes, Groups};
use crate::cursor::{Cursor, Name};
use crate::error::TextError;
use crate::flags::ModuleFlags;
use crate::inert;
use crate::linker_notes::LinkerNoteKind;
use crate::map::Map;
use crate::metadata::{NodeId, UNSUPPORTED_KIND};
use bumpalo::Bump;
use bumpalo::collections::Vec;
use dagling_core::error::{Fault, Result};
use dagling_core::support::DEBUGS;
use dagling_core::{ensure, fault};

const NOT_IR: Fault = fault!(
    Invalid,
    "expected LLVM IR text (from C, `clang -S -emit-llvm` makes it)"
);
const COLOURED: Fault = fault!(
    Invalid,
    "the text has a terminal's colour codes; save it without them"
);
const ESCAPE: u8 = 0x1B;
const BITCODE: Fault = fault!(
    Unsupported,
    "LLVM bitcode is not supported; `llvm-dis` turns it into text"
);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EntityKind {
    Type,
    /// A variable or an alias.
    Data,
    Function,
}

/// A text whose entities have been found but not yet read.
pub struct Outline<'s> {
    pub(super) source: &'s [u8],
    pub(super) bump: &'s Bump,
    pub(super) entities: Vec<'s, (EntityKind, Range<usize>)>,
    pub(super) groups: Groups<'s>,
    /// Whether the linker keeps only one copy of each comdat.
    pub(super) comdats: Map<'s, Name<'s>, bool>,
    /// The metadata nodes that weigh a two-way branch.
    pub(super) branch_weights: Map<'s, u64, (u32, u32)>,
    /// Each node of metadata with its number, and the list of compile units.
    pub(super) nodes: Vec<'s, (u32, NodeId)>,
    pub(super) units: Option<NodeId>,
    /// The named metadata that goes into the object, each with the place of its name and its list.
    pub(super) linker_notes: Vec<'s, (LinkerNoteKind, usize, NodeId)>,
    /// Each line of `module asm`, with its place.
    pub(super) assembly: Vec<'s, (usize, &'s [u8])>,
    /// The numbers of the nodes that are module flags.
    flag_nodes: Map<'s, u64, ()>,
    pub(super) flags: ModuleFlags<'s>,
    /// The first module flag or named metadata that is refused, with its place. It is reported
    /// later, since for a text for another target, that is the more useful error.
    pub(super) refused_flag: Option<(usize, Fault)>,
    /// The `target datalayout`, with its place.
    pub(super) data_layout: Option<(usize, &'s [u8])>,
    triple: Option<&'s [u8]>,
    source_filename: Option<&'s [u8]>,
}

impl<'s> Outline<'s> {
    /// Finds the entities of `source`.
    pub fn scan(source: &'s [u8], bump: &'s Bump) -> Result<Self, TextError<'s>> {
        let source = without_byte_order_mark(source);
        let mut outline = Self {
            source,
            bump,
            entities: Vec::new_in(bump),
            groups: Map::new(bump),
            comdats: Map::new(bump),
            branch_weights: Map::new(bump),
            nodes: Vec::new_in(bump),
            units: None,
            linker_notes: Vec::new_in(bump),
            assembly: Vec::new_in(bump),
            flag_nodes: Map::new(bump),
            flags: ModuleFlags::default(),
            refused_flag: None,
            data_layout: None,
            triple: None,
            source_filename: None,
        };
        if Self::is_bitcode(source) {
            return Err(TextError::at_token(&[], 0, BITCODE));
        }
        let mut text = Cursor::new(source, 0, bump);
        while !text.is_at_end() {
            outline
                .line(&mut text)
                .map_err(|fault| TextError::at_token(source, text.at, fault))?;
        }
        outline.read_flags();
        Ok(outline)
    }

    /// Whether `bytes` are LLVM IR in its binary form.
    pub fn is_bitcode(bytes: &[u8]) -> bool {
        matches!(
            bytes,
            [b'B', b'C', 0xC0, 0xDE, ..] | [0xDE, 0xC0, 0x17, 0x0B, ..]
        )
    }

    /// Whether `bytes` start as LLVM IR text does, whatever mistakes may follow.
    pub fn starts_as_text(bytes: &[u8], bump: &Bump) -> bool {
        let source = without_byte_order_mark(bytes);
        let mut text = Cursor::new(source, 0, bump);
        match text.peek() {
            _ if source.starts_with(b"; ModuleID") => true,
            b'%' | b'@' | b'$' | b'!' | b'^' => text.name().is_ok() && text.eat(b'='),
            _ => matches!(
                text.word(),
                b"define" | b"declare" | b"attributes" | b"target" | b"source_filename" | b"module"
            ),
        }
    }

    /// The target that the text names.
    pub fn triple(&self) -> Option<&'s [u8]> {
        self.triple
    }

    /// The file that the text was made from.
    pub fn source_filename(&self) -> Option<&'s [u8]> {
        self.source_filename
    }

    fn line(&mut self, text: &mut Cursor<'s>) -> Result {
        let start = text.at;
        let sigil = text.peek();
        let assigned = matches!(sigil, b'%' | b'@' | b'$' | b'!' | b'^')
            .then(|| text.name().ok())
            .flatten();
        let kind = match (sigil, assigned.filter(|_| text.eat(b'='))) {
            (b'%', Some(_)) => Some(EntityKind::Type),
            (b'@', Some(_)) => Some(EntityKind::Data),
            (b'$', Some(name)) => return self.comdat(text, name),
            (b'!', Some(Name::Number(node))) => return self.metadata(text, node as u32),
            (b'!', Some(Name::Text(name))) => return self.named_metadata(text, name, start),
            (_, Some(_)) => return text.skip_line(),
            (_, None) => {
                text.at = start;
                match text.word() {
                    b"define" | b"declare" => Some(EntityKind::Function),
                    b"attributes" => return self.attribute_group(text),
                    b"target" => return self.target(text),
                    b"source_filename" => {
                        return assigned_string(text).map(|name| self.source_filename = Some(name));
                    }
                    b"module" => return self.module_assembly(text, start),
                    b"uselistorder" | b"uselistorder_bb" => return text.skip_line(),
                    _ => None,
                }
            }
        };
        text.at = start;
        let continues = self
            .entities
            .last()
            .is_some_and(|(_, range)| range.end == start);
        if kind.is_none() && !continues {
            return Err(if sigil == ESCAPE { COLOURED } else { NOT_IR });
        }
        text.skip_line()?;
        match (kind, self.entities.last_mut()) {
            (Some(kind), _) => self.entities.push((kind, start..text.at)),
            (None, Some((_, range))) => range.end = text.at,
            (None, None) => {}
        }
        Ok(())
    }

    fn target(&mut self, text: &mut Cursor<'s>) -> Result {
        let at = text.at;
        match text.word() {
            b"triple" => {
                self.triple = Some(assigned_string(text)?).filter(|triple| !triple.is_empty())
            }
            b"datalayout" => {
                self.data_layout =
                    Some((at, assigned_string(text)?)).filter(|(_, text)| !text.is_empty())
            }
            _ => return text.blame(at, fault!(Invalid, "expected `triple` or `datalayout`")),
        }
        Ok(())
    }

    fn module_assembly(&mut self, text: &mut Cursor<'s>, start: usize) -> Result {
        ensure!(text.eat_word(b"asm"), Invalid, "expected `asm`");
        let line = text.string()?;
        if !line.trim_ascii().is_empty() {
            self.assembly.push((start, line));
        }
        Ok(())
    }

    fn comdat(&mut self, text: &mut Cursor<'s>, name: Name<'s>) -> Result {
        ensure!(text.eat_word(b"comdat"), Invalid, "expected `comdat`");
        let keeps_one = text.eat_word(b"any");
        ensure!(
            keeps_one || text.eat_word(b"nodeduplicate"),
            Unsupported,
            "unsupported kind of comdat"
        );
        ensure!(
            !matches!(name, Name::Text(name) if name.contains(&0)),
            Invalid,
            "a name has a zero byte"
        );
        self.comdats.insert(name, keeps_one);
        Ok(())
    }

    fn attribute_group(&mut self, text: &mut Cursor<'s>) -> Result {
        ensure!(text.eat(b'#'), Invalid, "expected `#`");
        let number = text.number()?;
        let mut attributes = FunctionAttributes::default();
        text.expect(b'=')?;
        text.expect(b'{')?;
        while attributes.eat(text, &self.groups)? {}
        self.groups.insert(number, attributes);
        text.expect(b'}')
    }

    fn named_metadata(&mut self, text: &mut Cursor<'s>, name: &[u8], start: usize) -> Result {
        let list = NodeId(text.at as u32);
        if DEBUGS && name == b"llvm.dbg.cu" {
            self.units = Some(list);
        } else if name == b"llvm.module.flags" {
            return self.list_flags(text);
        } else if let Some(kind) = LinkerNoteKind::named(name) {
            self.linker_notes.push((kind, start, list));
        } else if !inert::is_named_metadata(name) {
            self.refused_flag.get_or_insert((start, UNSUPPORTED_KIND));
        }
        text.skip_metadata()
    }

    fn metadata(&mut self, text: &mut Cursor<'s>, node: u32) -> Result {
        text.eat_word(b"distinct");
        if let Some(weights) = branch_weights(*text) {
            self.branch_weights.insert(node.into(), weights);
        }
        self.nodes.push((node, NodeId(text.at as u32)));
        text.skip_metadata()
    }

    fn list_flags(&mut self, text: &mut Cursor<'s>) -> Result {
        text.expect(b'!')?;
        text.expect(b'{')?;
        while text.eat(b'!') {
            self.flag_nodes.insert(text.number()?, ());
            text.eat(b',');
        }
        text.expect(b'}')
    }

    /// Only the nodes that `!llvm.module.flags` lists are flags, whatever others look like.
    fn read_flags(&mut self) {
        for (_, place) in self
            .nodes
            .iter()
            .filter(|&&(number, _)| self.flag_nodes.get(&number.into()).is_some())
        {
            let mut flag = Cursor::new(self.source, place.0 as usize, self.bump);
            if let Err(fault) = self.flags.read(&mut flag) {
                self.refused_flag.get_or_insert((flag.at, fault));
            }
        }
    }
}

fn without_byte_order_mark(source: &[u8]) -> &[u8] {
    source.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(source)
}

fn assigned_string<'s>(text: &mut Cursor<'s>) -> Result<&'s [u8]> {
    text.expect(b'=')?;
    text.string()
}

fn branch_weights(mut text: Cursor<'_>) -> Option<(u32, u32)> {
    (text.eat(b'!') && text.eat(b'{') && text.eat(b'!') && text.eat_word(b"\"branch_weights\""))
        .then_some(())?;
    let mut weight = || {
        text.eat(b',');
        if text.eat(b'!') && text.eat_word(b"\"expected\"") {
            text.eat(b',');
        }
        text.eat_word(b"i32")
            .then(|| crate::numbers::short_integer(&mut text))
            .flatten()
            .map(|weight| weight as u32)
    };
    weight().zip(weight())
}
