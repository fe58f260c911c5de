//! The last steps of emission, for both tiers: settles the branches, and appends to the text all
//! else that a [`Code`] holds.

use super::{relax, short_tables};
use crate::assembler::{Assembler, Label};
use crate::code::Code;
use crate::error::Result;
use crate::inspect::Event;
use crate::ir::Block;
use crate::mir::MachineInst;
use crate::options::Options;
use crate::support::{DEBUGS, DebugOnly, EXTENSIONS, INSPECTS, Optional, PRINTS, TRAPS};
use crate::target::Encoder;

/// Where the parts of the code end in the output.
pub(crate) struct Sections {
    text: usize,
    constants: usize,
    constants_alignment: u32,
    relocation_count: usize,
    block_offsets: usize,
    data_ranges: usize,
    holes: usize,
    jump_tables: usize,
    traps: usize,
}

impl Sections {
    /// Completes the text, and writes what follows it up to the debug tables. `labelled` are the
    /// blocks whose addresses are taken, and `label_of` gives such an address.
    pub fn write(
        out: &mut Assembler<'_, '_>,
        target: &dyn Encoder,
        constants: (&[u64], u32),
        labelled: &[Block],
        label_of: &dyn Fn(Block) -> Label,
    ) -> Result<Self> {
        let (constants, constants_alignment) = constants;
        relax::size_gaps(out, target)?;
        let text = relax::fill_gaps(out, target, label_of)?;
        for word in constants {
            out.bytes(&word.to_le_bytes());
        }
        target.write_jump_tables(out, text);
        let constants_alignment = if out.jump_tables.is_empty() {
            constants_alignment
        } else {
            constants_alignment.max(4)
        };
        let constants = out.position();
        let relocation_count = out.write_relocations();
        for &block in labelled {
            out.bytes(&Code::block_entry(block, out.offset_of(label_of(block))));
        }
        let block_offsets = out.position();
        if let Some(tables) = target.short_tables() {
            short_tables::write_data_ranges(out, tables);
        }
        if target.marks_distances_as_data() {
            out.write_distance_ranges();
        }
        let data_ranges = out.position();
        if EXTENSIONS {
            out.write_holes();
        }
        let holes = out.position();
        if PRINTS {
            out.describe_jump_tables();
        }
        let jump_tables = out.position();
        out.write_trap_table();
        Ok(Self {
            text,
            constants,
            constants_alignment,
            relocation_count,
            block_offsets,
            data_ranges,
            holes,
            jump_tables,
            traps: out.position(),
        })
    }

    /// The code, with whatever was written after the sections as its debug tables.
    pub fn into_code<'o>(
        self,
        out: &mut Assembler<'o, '_>,
        target: &dyn Encoder,
    ) -> Result<Code<'o>> {
        let bytes = out.take_bytes()?;
        let (bytes, tables) = if DEBUGS {
            bytes.split_at(self.traps)
        } else {
            (bytes, bytes)
        };
        let (bytes, traps) = if TRAPS {
            bytes.split_at(self.jump_tables)
        } else {
            (bytes, bytes)
        };
        let (bytes, jump_tables) = if PRINTS {
            bytes.split_at(if EXTENSIONS {
                self.holes
            } else {
                self.data_ranges
            })
        } else {
            (bytes, bytes)
        };
        let (bytes, holes) = if EXTENSIONS {
            bytes.split_at(self.data_ranges)
        } else {
            (bytes, bytes)
        };
        let (bytes, data_ranges) = bytes.split_at(self.block_offsets);
        let constants = self.constants - self.text;
        let code = Code::packed(
            bytes,
            self.text,
            constants,
            self.relocation_count,
            out.frame.whole_size(),
        );
        Ok(Code {
            data_ranges: data_ranges.as_chunks().0,
            holes: Optional::new(Some(holes)),
            tables: DebugOnly::new(Some(tables)),
            jump_tables: Optional::new(Some(jump_tables.as_chunks().0)),
            traps: Optional::new(Some(traps.as_chunks().0)),
            text_alignment: if out.frame.needs.attributes.prefers_size() {
                target.least_alignment()
            } else {
                target.code_alignment()
            },
            constants_alignment: self.constants_alignment,
            ..code
        })
    }
}

/// The target's summary of the conditional `branch`. Its distance is not known yet, so an observer
/// hears of it as a branch to itself.
#[inline]
pub(crate) fn branch_test(
    target: &dyn Encoder,
    branch: &MachineInst<'_>,
    inverted: bool,
    options: &Options<'_>,
) -> u32 {
    let test = target.branch_test(branch, inverted);
    if INSPECTS && options.observer.is_some() {
        let bytes = &mut [0; 16][..target.branch_size(Some(test), 0).into()];
        target.branch(bytes, Some(test), 0, 0);
        options.tell(Event::Encoded(branch, bytes));
    }
    test
}
