//! Sizes and fills the jump tables whose entries are [as short as they can be](ShortTables).
//!
//! The jump and each entry are gaps, so the rounds of branch relaxation settle them too. Like a
//! branch, an entry only ever grows.

use core::ops::Range;

use crate::assembler::{Assembler, Gap, Label};
use crate::target::ShortTables;

/// The positions among the gaps of the entries of the jump at `table`.
fn entries(out: &Assembler<'_, '_>, table: usize) -> Range<usize> {
    let first = table + 1;
    first..first + (first..).map_while(|index| target_of(out, index)).count()
}

fn target_of(out: &Assembler<'_, '_>, index: usize) -> Option<Label> {
    match out.gaps.get(index)?.gap() {
        Gap::Entry { target, .. } => Some(target),
        _ => None,
    }
}

/// Sets the next sizes of the entries of the jump at `table`, and returns that of the jump.
/// `distance` tells how far a label counts as being from a place.
pub(super) fn size(
    out: &mut Assembler<'_, '_>,
    tables: &dyn ShortTables,
    table: usize,
    distance: &dyn Fn(&Assembler<'_, '_>, u32, Label) -> i64,
) -> u8 {
    let jump = out.gaps[table];
    let entries = entries(out, table);
    let mut nearest = i64::MAX;
    let mut farthest = 0;
    for target in entries.clone().map_while(|index| target_of(out, index)) {
        let distance = distance(out, jump.start(), target);
        nearest = nearest.min(distance);
        farthest = farthest.max(distance);
    }
    let size = tables.entry_size(nearest, farthest).max(jump.note);
    out.gaps[table].note = size;
    for index in entries.clone() {
        let is_padded = index + 1 == entries.end && size == 1 && entries.len() % 2 == 1;
        out.gaps[index].grown = size + u8::from(is_padded);
    }
    tables.jump_size(size)
}

/// Writes the jump or the entry at the position `index` among the gaps.
pub(super) fn fill(out: &mut Assembler<'_, '_>, tables: &dyn ShortTables, index: usize) {
    let gap = out.gaps[index];
    let start = gap.start() as usize;
    let room = start..start + usize::from(gap.size);
    match gap.gap() {
        Gap::Entry { target, table } => {
            let jump = out.gaps[table as usize];
            let from_jump = |offset: u32| i64::from(offset) - i64::from(jump.start());
            let target = from_jump(out.offset_of(target));
            let bytes = &mut out.output[room];
            bytes.fill(0);
            tables.entry(
                &mut bytes[..jump.note.into()],
                from_jump(gap.start()),
                target,
            );
        }
        Gap::Table { index } => tables.jump(&mut out.output[room], index, gap.note),
        _ => {}
    }
}

/// Appends the start and the end of each table that is data.
pub(super) fn write_data_ranges(out: &mut Assembler<'_, '_>, tables: &dyn ShortTables) {
    for table in 0..out.gaps.len() {
        let jump = out.gaps[table];
        if matches!(jump.gap(), Gap::Table { .. }) && tables.is_data(jump.note) {
            let last = out.gaps[entries(out, table).end - 1];
            let range = [jump, last].map(|gap| gap.offset + gap.total);
            out.bytes(range.map(u32::to_le_bytes).as_flattened());
        }
    }
}
