//! The statements and blocks of a function's body.
//!
//! The builder keeps its first error and returns void values from then on, so reading stops at the
//! first statement after which it has failed. Phi inputs and debug records wait until the end of
//! the body, when every name is defined.

use super::hooks::TargetHooks;
use super::locals::{Local, Meaning, State};
use super::reader::FunctionReader;
use super::records::RecordKind;
use crate::cursor::{Cursor, Name};
use crate::globals::{GlobalId, Header, LabelId};
use crate::handlers::Personality;
use crate::inert;
use crate::metadata::{Metadata, UNSUPPORTED_KIND};
use crate::mnemonics::Mnemonic;
use crate::module::{Module, expect_end};
use crate::types::Ty;
use dagling_core::error::{ErrorKind, Fault, Result};
use dagling_core::ir::{Block, Builder, Phase, Purpose, Value, Variable};
use dagling_core::{ensure, fault};

/// A function being read.
pub(super) struct Body<'r, 's, 'a> {
    pub text: Cursor<'s>,
    pub module: &'r mut Module<'s>,
    pub tables: &'r mut FunctionReader<'s>,
    pub builder: Builder<'a>,
    pub hooks: Option<&'r mut dyn TargetHooks>,
    pub id: GlobalId,
    pub header: &'s Header<'s>,
    /// The module's metadata, if this function has debug information.
    pub metadata: Option<Metadata<'s>>,
    /// The block being filled. `None` after a terminator.
    pub block: Option<Block>,
    /// Where the text's first block went, if constant expressions in phis needed a block before it.
    pub displaced_entry: Option<Block>,
    /// The parameters that stand for the registers of its variable arguments, if it passes those on.
    pub forwarded: core::ops::Range<usize>,
    /// Its `swifterror` parameter, which each return passes back.
    pub error_slot: Option<Variable>,
    pub next_number: u32,
}

impl<'s> Body<'_, 's, '_> {
    pub fn read(&mut self) -> Result {
        let declared = &self.header.attributes;
        let attributes = self.builder.attributes();
        attributes.frame_pointer = declared.frame_pointer;
        attributes.frame_pointer_unless_leaf = declared.frame_pointer_unless_leaf;
        attributes.probe_stack = declared.probe_stack;
        attributes.stack_protector = declared.stack_protector;
        attributes.stack_guard = self.module.stack_guard;
        attributes.calls_runtime_without_stubs = self.module.flags.calls_runtime_without_stubs;
        attributes.profile = self.module.flags.profile_for(declared);
        attributes.extensions = attributes.extensions.with(self.header.extensions());
        attributes.extensions.owns_fast_calls = self.module.owns_fast_calls;
        attributes.no_red_zone = declared.no_red_zone;
        attributes.strict_floats = declared.strict_floats;
        attributes.no_jump_tables = declared.no_jump_tables;
        attributes.optimize_for_size = declared.optimize_for_size;
        #[cfg(feature = "debug")]
        if self.module.wants_unwind_rules {
            attributes.unwind_rules = self.metadata.is_some()
                || self.module.globals[self.id.index()].needs_unwind_table();
        }
        if let Some((routine, Personality::Unknown)) = self.personality()? {
            self.tables.handlers.personality = Some(routine);
        }
        self.name_params()?;
        self.text.at = self.header.body.start;
        self.text.expect(b'{')?;
        while self.text.peek() != b'}' {
            let at = self.text.at;
            if let Err(fault) = self.statement() {
                self.pass_over(at, fault)?;
            }
            if self.builder.has_failed() {
                return Ok(());
            }
        }
        ensure!(
            self.block.is_none() && !self.tables.statements.is_empty(),
            Invalid,
            "expected a terminator"
        );
        self.text.advance(1);
        expect_end(&self.text)?;
        self.forget_source();
        self.read_phi_inputs()?;
        self.take_label_addresses()?;
        for index in 0..self.tables.awaited.len() {
            let (name, at) = self.tables.awaited[index];
            if self.local(name).state == State::Awaited {
                return self
                    .text
                    .blame(at, fault!(Invalid, "a name is not defined"));
            }
        }
        self.metadata
            .into_iter()
            .for_each(|metadata| self.read_records(&metadata));
        Ok(())
    }

    /// The function's personality routine, if it names one.
    pub fn personality(&mut self) -> Result<Option<(GlobalId, Personality)>> {
        let Some(at) = self.header.personality else {
            return Ok(None);
        };
        let resumed = core::mem::replace(&mut self.text.at, at);
        let routine = self.module.global_named(&mut self.text)?;
        self.text.at = resumed;
        let name = self.module.globals[routine.index()].name;
        Ok(Some((routine, Personality::named(name))))
    }

    /// In a [survey](FunctionReader::survey), notes the `fault` of the statement `at` that place, and
    /// skips its line. What it would have defined then counts as defined later.
    #[cold]
    fn pass_over(&mut self, at: usize, fault: Fault) -> Result {
        let Some(found) = self
            .tables
            .surveyed
            .as_mut()
            .filter(|_| !self.text.is_at_end())
        else {
            return Err(fault);
        };
        if fault.during(Phase::Build).kind() == ErrorKind::Unsupported {
            found.push((self.text.at, fault));
        }
        self.text.at = at;
        let mut ahead = self.text;
        if ahead.bare_name().is_ok() && ahead.eat(b':') && self.block.take().is_some() {
            // The terminator before this label was skipped.
            self.builder.unreachable();
            return Ok(());
        }
        if self.text.peek() == b'%' && matches!(self.text.name(), Ok(Name::Number(_))) {
            self.next_number = self.next_number.saturating_add(1);
        }
        self.text.skip_line()
    }

    fn name_params(&mut self) -> Result {
        let mut position = 0;
        for formal in self.header.params {
            if self.header.attributes.extensions.is_naked {
                // It may not use its parameters, so its signature has none.
                self.next_number += u32::from(!matches!(formal.name, Some(Name::Text(_))));
                continue;
            }
            ensure!(formal.ty != Ty::VOID, Invalid, "a parameter is void");
            self.tables.values.clear();
            for _ in 0..self.module.types.leaf_count(formal.ty)? {
                self.tables.values.push(self.builder.param(position));
                position += 1;
            }
            let local = match self.tables.values[..] {
                [value] if formal.attributes.purpose == Some(Purpose::Error) => {
                    self.error_param(value)?
                }
                _ => self.gather(formal.ty, 0),
            };
            self.define(formal.name, local)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn statement(&mut self) -> Result {
        let at = self.text.at;
        let name = match self.text.peek() {
            b'%' => {
                let name = self.text.name()?;
                self.text.expect(b'=')?;
                Some(name)
            }
            b'#' => return self.debug_record(),
            b'"' | b'0'..=b'9' => return self.labelled_block(),
            _ => None,
        };
        let mnemonic_at = self.text.at;
        let mnemonic = match Mnemonic::eat_common(&mut self.text) {
            Some(mnemonic) => mnemonic,
            None => {
                let word = self.text.peek_word();
                if name.is_none() && self.text.ahead(word.len()) == b':' {
                    return self.labelled_block();
                }
                let Some(mnemonic) = Mnemonic::of(word) else {
                    ensure!(word == b"uselistorder", Invalid, "expected an instruction");
                    return self.text.skip_line();
                };
                self.text.advance(word.len());
                mnemonic
            }
        };
        if self.block.is_none() {
            self.unlabelled_block(mnemonic_at)?;
        }
        self.tables
            .statements
            .push((Value(self.builder.function().value_count() as u32), at));
        self.tables.values.clear();
        // A move of the whole result would load at once what was stored field by field, which
        // stalls the processor.
        let result = match self.instruction(mnemonic, mnemonic_at) {
            Ok(Some(Local { ty, meaning, .. })) => Some((ty, meaning)),
            Ok(None) => None,
            Err(fault) => return Err(fault),
        };
        self.attachments()?;
        match result {
            Some((ty, meaning)) => self
                .define(name, Local::defined(ty, meaning))
                .or_else(|fault| self.text.blame(at, fault)),
            None if name.is_some() => self.text.blame(
                at,
                fault!(Invalid, "an instruction with no result has a name"),
            ),
            None => Ok(()),
        }
    }

    fn debug_record(&mut self) -> Result {
        ensure!(
            self.text.rest().starts_with(b"#dbg_"),
            Invalid,
            "expected an instruction"
        );
        self.text.at += b"#dbg_".len();
        let kind = RecordKind::named(self.text.word());
        self.defer_record(kind)
    }

    /// Reads the metadata after an instruction, and returns the node after `!prof`.
    #[inline(always)]
    pub fn attachments(&mut self) -> Result<Option<u64>> {
        if self.text.peek() == b',' && self.text.eat_phrase(b", !tbaa !") {
            self.text.skip_bare_metadata()?;
        }
        if self.text.peek() == b',' {
            self.other_attachments()
        } else {
            Ok(None)
        }
    }

    #[inline(never)]
    fn other_attachments(&mut self) -> Result<Option<u64>> {
        let mut profile = None;
        while self.text.eat(b',') {
            self.text.expect(b'!')?;
            if self.text.eat_word(b"prof") {
                profile = Some(self.text.peek_digits(1).0);
            } else if !self.text.eat_word(b"tbaa") {
                let at = self.text.at - 1;
                let name = self.text.word();
                if !inert::is_attachment(name) {
                    return self.text.blame(at, UNSUPPORTED_KIND);
                }
                if let Some(metadata) = self.metadata {
                    self.debug_attachment(&metadata, name)?;
                    continue;
                }
            }
            self.text.skip_metadata()?;
        }
        Ok(profile)
    }

    #[inline(never)]
    fn labelled_block(&mut self) -> Result {
        ensure!(self.block.is_none(), Invalid, "expected a terminator");
        let at = self.text.at;
        let name = self.text.bare_name()?;
        ensure!(self.text.eat(b':'), Invalid, "expected `:`");
        self.start_block(Some(name))
            .or_else(|fault| self.text.blame(at, fault))
    }

    #[cold]
    fn unlabelled_block(&mut self, at: usize) -> Result {
        self.start_block(None)
            .or_else(|fault| self.text.blame(at, fault))
    }

    #[inline(always)]
    fn start_block(&mut self, name: Option<Name<'s>>) -> Result {
        let earlier = *self.local(name.unwrap_or(Name::Number(self.next_number as usize)));
        let block = match earlier {
            Local {
                meaning: Meaning::Block(block),
                ..
            } => block,
            _ if self.tables.statements.is_empty() => self.builder.entry(),
            _ => self.builder.block(),
        };
        self.claim(name, Local::defined(Ty::LABEL, Meaning::Block(block)))?;
        self.builder.switch_to(block);
        self.block = Some(block);
        self.forget_source();
        Ok(())
    }

    fn take_label_addresses(&mut self) -> Result {
        let first = self
            .module
            .data_labels
            .partition_point(|&(function, _)| function < self.id);
        for index in first..self.module.data_labels.len() {
            let (function, label) = self.module.data_labels[index];
            if function != self.id {
                break;
            }
            let block = self.labelled(label)?;
            self.builder.block_address(block);
            self.tables.labels.push((label, block));
        }
        Ok(())
    }

    /// The block that a `blockaddress` names.
    pub fn labelled(&mut self, label: LabelId) -> Result<Block> {
        let label = self.module.labels[label.index()];
        if label.function != self.id {
            return self.text.blame(
                label.at,
                fault!(
                    Unsupported,
                    "code takes the address of another function's block"
                ),
            );
        }
        Ok(self.use_early(label.name, Ty::LABEL, label.at)?.block())
    }
}
