//! Places a function's sources and variables among the steps of its log.
//!
//! The pass keeps the order of the instructions, so an annotation belongs wherever the log ends
//! when the pass reaches its instruction. A stretch that goes through a DAG counts as its first
//! instruction: it has that source, and the notes within it take effect after it.

use core::mem::replace;
use core::ops::Range;

use super::RegisterMachine;
use super::logger::Logger;
use crate::arena::{Region, Vec};
use crate::baseline::Context;
use crate::error::Result;
use crate::ir::annotations::Note;
use crate::ir::{Block, Function};
use crate::mir::SlotUse;
use crate::mir::annotations::{Binding, Described, Held};

/// The annotations that have their positions.
pub(super) struct Description<'s> {
    /// Each position where the source changes, with the new source.
    sources: Vec<'s, (u32, u32)>,
    bindings: Vec<'s, Binding>,
    /// The notes of the block that have no position yet.
    unplaced: Range<usize>,
}

impl<'s> Description<'s> {
    pub fn new(region: Region<'s>) -> Self {
        Self {
            sources: Vec::new(region),
            bindings: Vec::new(region),
            unplaced: 0..0,
        }
    }

    pub fn begin_block(&mut self, cx: &Context<'_>, block: Block) {
        if let Some(annotated) = cx.annotated.get() {
            self.unplaced = annotated.notes_in(cx.function, block);
        }
    }

    fn place_source(&mut self, position: u32, source: u32) -> Result {
        match self.sources.last_mut() {
            // The instruction before has no code of its own.
            Some((last, replaced)) if *last == position => *replaced = source,
            Some((_, same)) if *same == source => {}
            _ => self.sources.push((position, source))?,
        }
        Ok(())
    }

    pub fn finish(
        &mut self,
        cx: &Context<'_>,
        slots: &[SlotUse],
        region: Region<'s>,
    ) -> Result<&'s Described<'s>> {
        let Self {
            sources, bindings, ..
        } = replace(self, Self::new(region));
        Ok(region.boxed(Described {
            sources: sources.into_slice(),
            bindings: bindings.into_slice(),
            declared: cx.describer().declared(slots, region)?,
            sites: &[],
            live: &[],
        })?)
    }
}

impl Logger<'_> {
    fn place_note(&mut self, cx: &Context<'_>, note: Note, position: u32) -> Result {
        let describer = cx.describer();
        let empty = Vec::new(self.description.bindings.region());
        let mut bindings = replace(&mut self.description.bindings, empty);
        describer.bind(
            note,
            position,
            &mut bindings,
            &mut |part, bits| match describer.held_without_register(note.value, part * bits) {
                Some(held) => Ok(held),
                None if note.value.is_inline() => Ok(Held::Nothing),
                None => self.name_of_part(cx, note.value, part).map(Held::Register),
            },
        )?;
        self.description.bindings = bindings;
        Ok(())
    }
}

impl RegisterMachine<'_, '_, '_> {
    /// Places the annotations of the block up to its instruction at `index`, whose code comes next.
    pub(super) fn describe_instruction(&mut self, index: u32) -> Result {
        let cx = self.cx;
        let (Some(logger), Some(annotated)) = (self.logger.get_mut(), cx.annotated.get()) else {
            return Ok(());
        };
        let block = *logger.log.block();
        let position = logger.log.position();
        // What is said before the first instruction holds while the parameters are received too.
        let is_first = block.source == Function::ENTRY && logger.description.sources.is_empty();
        let since = if is_first { block.body } else { position };
        for &note in &annotated.notes[logger.description.unplaced.clone()] {
            if note.before.0 > index {
                break;
            }
            logger.place_note(cx, note, since)?;
            logger.description.unplaced.start += 1;
        }
        let source = annotated.source(cx.function, block.source, index);
        logger.description.place_source(position, source)
    }
}
