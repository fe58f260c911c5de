//! Branch relaxation: sizes the gaps that were left for branches and padding, then opens and fills
//! them.
//!
//! A branch that grows moves other code, which may put further branches out of reach. So all start
//! in their shortest form, and are measured again in rounds until none grows. A branch never
//! shrinks, so this ends.

use super::short_tables;
use crate::assembler::{Assembler, Destination, Gap, Label, Spot};
use crate::ensure;
use crate::error::Result;

use crate::ir::Block;

use crate::target::Encoder;

/// After this many rounds, branches that are nearly out of reach grow at once, which keeps the time
/// linear.
const PATIENT_ROUNDS: u32 = 8;

/// A distance that the shortest form of every branch reaches. Some cannot go backward.
const NEAR: i64 = 4;

/// Branches start short and only grow. Padding counts as its longest until they have settled.
pub(super) fn size_gaps(out: &mut Assembler<'_, '_>, target: &dyn Encoder) -> Result {
    ensure!(
        out.length + 32 * out.gaps.len() <= crate::limits::CODE_BYTES as usize,
        Limit,
        "the code passes the limit of 2 GiB"
    );
    out.status()?;
    let alignment = target.code_alignment();
    for round in 0u32.. {
        out.gaps.region().burn(out.gaps.len())?;
        let mut total = 0;
        let mut changed = false;
        let distance = |out: &Assembler<'_, '_>, start: u32, label| match round {
            0 => NEAR,
            _ => {
                let distance = i64::from(out.offset_of(label)) - i64::from(start);
                distance << round.saturating_sub(PATIENT_ROUNDS).min(31)
            }
        };
        for index in 0..out.gaps.len() {
            let gap = out.gaps[index];
            let size = match gap.gap() {
                Gap::Alignment => alignment as u8 - 1,
                Gap::Branch {
                    target: label,
                    test,
                } => target
                    .branch_size(test, distance(out, gap.start(), label))
                    .max(gap.size),
                Gap::Table { .. } => target.short_tables().map_or(0, |tables| {
                    short_tables::size(out, tables, index, &distance)
                }),
                Gap::Entry { .. } => gap.grown,
            };
            changed |= size != gap.size;
            out.gaps[index].grown = size;
        }
        for index in 0..out.gaps.len() {
            let gap = &mut out.gaps[index];
            total += u32::from(gap.grown);
            gap.size = gap.grown;
            gap.total = total;
        }
        if !changed {
            break;
        }
    }
    let mut total = 0;
    for index in 0..out.gaps.len() {
        let gap = &mut out.gaps[index];
        if let Gap::Alignment = gap.gap() {
            gap.size = ((gap.offset + total).wrapping_neg() % alignment) as u8;
        }
        total += u32::from(gap.size);
        gap.total = total;
    }
    Ok(())
}

/// Moves the code apart, writes the branches, and settles what points into the text. Returns its
/// length.
pub(super) fn fill_gaps(
    out: &mut Assembler<'_, '_>,

    target: &dyn Encoder,

    label_of: &dyn Fn(Block) -> Label,
) -> Result<usize> {
    let mut end = out.length;
    out.length = out.resolve(Spot {
        offset: end as u32,
        gaps: out.gaps.len() as u32,
    }) as usize;
    ensure!(
        out.length <= target.branch_reach() as usize,
        Limit,
        "the code passes the limit of the target's branches"
    );
    out.status()?;
    let mut relocations = (0..out.relocations.len()).rev().peekable();
    for index in (0..out.gaps.len()).rev() {
        let gap = out.gaps[index];
        let start = gap.start() as usize;
        let after = (gap.offset + gap.total) as usize;
        out.output.copy_within(gap.offset as usize..end, after);
        end = gap.offset as usize;
        while let Some(moved) =
            relocations.next_if(|&next| out.relocations[next].offset >= gap.offset)
        {
            out.relocations[moved].offset += gap.total;
        }
        match gap.gap() {
            Gap::Branch {
                target: label,
                test,
            } => {
                let distance = i64::from(out.offset_of(label)) - start as i64;
                target.branch(&mut out.output[start..after], test, gap.note, distance);
            }
            Gap::Alignment => target.pad(&mut out.output[start..after]),
            Gap::Table { .. } | Gap::Entry { .. } => {
                if let Some(tables) = target.short_tables() {
                    short_tables::fill(out, tables, index);
                }
            }
        }
    }
    for index in 0..out.fixups.len() {
        let fixup = out.fixups[index];
        let at = out.resolve(fixup.spot);

        let destination = out.offset_of(match fixup.destination {
            Destination::Label(label) => label,
            Destination::Block(block) => label_of(block),
        });
        target.add_distance(&mut out.output[at as usize..], destination.wrapping_sub(at));
    }
    Ok(out.length)
}
