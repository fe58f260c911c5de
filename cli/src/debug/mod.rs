//! Turns the side tables of each function into sections: `.eh_frame` or `.ARM.exidx`,
//! `.llvm_stackmaps` and DWARF.
//!
//! Frame information is written as each function is placed. Stack maps and DWARF start with counts
//! or shared entries, so they are gathered and written last. None of this changes a byte of code.

#![allow(
    non_upper_case_globals,
    reason = "patterns have the names that DWARF gives"
)]

mod addresses;
mod dwarf;
mod entries;
mod exception_index;
mod frames;
mod handlers;
mod locations;
mod nodes;
mod scopes;
mod stack_maps;

use anyhow::{Result, ensure};
use dagling_llvm::{Description, NodeId};
use dagling_targets::{Profile, SourceRange, VariableRange};

use crate::compiled::Compiled;
use crate::image::{EH_FRAME, Image, Placement};
use crate::settings::Settings;

/// A function with debug information.
struct Described {
    subprogram: NodeId,
    placement: Placement,
    sources: Vec<SourceRange>,
    ranges: Vec<VariableRange>,
    descriptions: Vec<Description>,
}

#[derive(Default)]
pub struct Tables {
    frames: Option<frames::Frames>,
    exception_index: exception_index::ExceptionIndex,
    stack_maps: stack_maps::StackMaps,
    described: Vec<Described>,
}

impl Tables {
    /// `added` is what the command line adds to the function's own profile.
    pub fn add(
        &mut self,
        image: &mut Image<'_>,
        compiled: &Compiled<'_>,
        placement: Placement,
        added: Profile,
    ) -> Result<()> {
        let Compiled { id, code, .. } = compiled;
        let function = &image.module.globals[id.index()];
        let subprogram = function.debug.filter(|_| image.module.metadata.is_some());
        ensure!(
            image.module.wants_unwind_rules || code.call_sites().len() == 0,
            "`{:.100}` has a landing pad, which no unwinder would find",
            image.name_of(*id)
        );
        let is_naked = function.is_naked();
        let has_index = image.dialect.arm.is_some();
        let has_eh_frame = function.needs_unwind_table() && !has_index;
        if image.module.wants_unwind_rules && has_index {
            self.exception_index.add(image, compiled, placement)?;
        }
        // The assembler writes the rules of a naked function.
        if image.module.wants_unwind_rules && !is_naked && (subprogram.is_some() || has_eh_frame) {
            let frames = match &mut self.frames {
                Some(frames) => frames,
                none => none.insert(frames::Frames::new(
                    image.architecture,
                    image.module.relocation_model,
                )?),
            };
            frames.add(image, compiled, placement, added)?;
        }
        self.stack_maps.add(*id, code);
        self.described
            .extend(subprogram.map(|subprogram| Described {
                subprogram,
                placement,
                sources: code.source_ranges().collect(),
                ranges: code.variable_ranges().collect(),
                descriptions: compiled.descriptions.clone(),
            }));
        Ok(())
    }

    pub fn finish(self, image: &mut Image<'_>, settings: &Settings) -> Result<()> {
        if settings.registers_frames && self.frames.is_some() {
            // An empty entry ends them, which a linker would add.
            let frames = image.section(EH_FRAME, None, 0);
            image.append(frames, &[], 4, 4)?;
        }
        self.stack_maps.write(image)?;
        image.module.metadata.map_or(Ok(()), |metadata| {
            dwarf::write(image, metadata, &self.described)
        })
    }
}
