//! Turns the tables of each function into sections: `.eh_frame`, `.llvm_stackmaps` and DWARF.

#![allow(non_upper_case_globals, reason = "patterns have the names that DWARF gives")]

mod dwarf;
mod entries;
mod frames;
mod locations;
mod nodes;
mod scopes;
mod stack_maps;

use anyhow::Result;
use dagling_targets::text::{Description, GlobalId, NodeId};
use dagling_targets::{SourceRange, VariableRange};

use crate::compile::Settings;
use crate::functions::Compiled;
use crate::image::{Image, Placement};

pub use stack_maps::SECTION as STACK_MAPS;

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
    stack_maps: stack_maps::StackMaps,
    described: Vec<Described>,
}

impl Tables {
    pub fn add(
        &mut self,
        image: &mut Image<'_>,
        compiled: &Compiled<'_>,
        placement: Placement,
        settings: &Settings,
    ) -> Result<()> {
        let (code, id): (_, GlobalId) = (&compiled.code, compiled.figures.id);
        let subprogram = image.module.globals[id.index()].debug.filter(|_| image.module.metadata.is_some());
        if image.module.wants_unwind_rules
            && (subprogram.is_some() || image.module.globals[id.index()].needs_unwind_table())
        {
            let frames = match &mut self.frames {
                Some(frames) => frames,
                none => none.insert(frames::Frames::new(image.architecture, settings.options.relocation_model)?),
            };
            frames.add(image, id, code, placement, settings.profile)?;
        }
        self.stack_maps.add(id, code);
        self.described.extend(subprogram.map(|subprogram| Described {
            subprogram,
            placement,
            sources: code.source_ranges().collect(),
            ranges: code.variable_ranges().collect(),
            descriptions: compiled.descriptions.clone(),
        }));
        Ok(())
    }

    pub fn finish(self, image: &mut Image<'_>, settings: &Settings) -> Result<()> {
        self.stack_maps.write(image, settings.options.relocation_model)?;
        image.module.metadata.map_or(Ok(()), |metadata| dwarf::write(image, metadata, &self.described))
    }
}
