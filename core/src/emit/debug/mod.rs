//! Writes a function's debug tables after its code, for both tiers.
//!
//! While the code is encoded, a *mark* notes where each step starts. Once the branches have their
//! sizes, the marks turn positions in machine IR into offsets in the text.

mod flow;
mod sites;
mod variables;

pub(crate) use sites::{add_live_value, reserve_site};

use crate::arena::{List, Region, Vec};
use crate::assembler::{Assembler, Mark, MarkKind, Recorder};
use crate::code::tables::{
    Record, SiteRecord, SourceRange, Table, UnwindRow, ValueLocation, VariableRange,
};
use crate::error::{Fault, Result};
use crate::fault;
use crate::ir::annotations::NO_SOURCE;
use crate::mir::annotations::Described;
use crate::mir::{Allocated, MachineFunction};
use crate::support::{DebugOnly, UNWINDS};
use crate::target::{Isa, debug_info};
use variables::{Scene, Stop, find_variables, locate};

const UNDESCRIBED: Fault = fault!(Internal, "a site is encoded without its annotation");

/// Has `out` take notes for the tables, if the function asks for unwind rules or `is_described`.
#[inline]
pub(crate) fn start_recording<'s>(
    out: &mut Assembler<'_, 's>,
    target: &dyn Isa,
    is_described: bool,
    region: Region<'s>,
) -> Result {
    let unwinds = out.frame.needs.attributes.asks_for_unwind_rules();
    if let Some(target) = debug_info(target).filter(|_| unwinds || is_described) {
        let recorder = region.boxed(Recorder::new(target.conventions(), unwinds, region))?;
        out.recorder = DebugOnly::new(Some(recorder));
    }
    Ok(())
}

/// Notes that `piece` starts here, before the instruction at `position`.
#[inline(never)]
pub(crate) fn add_mark(
    out: &mut Assembler<'_, '_>,
    target: &dyn Isa,
    piece: MarkKind,
    position: u32,
) -> Result {
    let is_settled = !debug_info(target).is_some_and(|target| target.holds_back(out));
    let mark = Mark {
        spot: out.spot(),
        piece,
        position,
        is_settled,
    };
    let recorder = out.recorder.get_mut().ok_or(UNDESCRIBED)?;
    recorder.dip(mark.spot, |_| 0)?;
    recorder.marks.push(mark).map(drop)
}

/// Notes that the frame exists only from here on.
pub(super) fn note_late_frame(out: &mut Assembler<'_, '_>) {
    if let Some(recorder) = out.recorder.get_mut() {
        recorder.first_framed_mark = recorder.marks.len();
    }
}

/// Appends the tables, once the gaps have their sizes. `code` is what was encoded, which a function
/// with annotations must give.
#[inline]
pub(crate) fn write_tables(
    out: &mut Assembler<'_, '_>,
    target: &dyn Isa,
    code: Option<(&MachineFunction<'_>, &dyn Allocated)>,
) -> Result {
    match out.recorder.take() {
        Some(recorder) => write_recorded(out, target, code, recorder),
        None => Ok(()),
    }
}

#[inline(never)]
fn write_recorded(
    out: &mut Assembler<'_, '_>,
    target: &dyn Isa,
    code: Option<(&MachineFunction<'_>, &dyn Allocated)>,
    recorder: &Recorder<'_>,
) -> Result {
    let region = out.gaps.region();
    let mut sources = List::new(region);
    let mut variables = List::new(region);
    if let Some((function, allocation)) = code
        && let Some(described) = function.described.get()
    {
        let scene = Scene {
            function,
            allocation,
            frame: &out.frame,
            registers: target.registers(),
            target: debug_info(target).ok_or(UNDESCRIBED)?,
        };
        find_sources(out, described, &recorder.marks, &mut sources)?;
        locate_variables(out, scene, described, recorder, &mut variables)?;
    }
    append_tables(out, recorder, &sources, &variables);
    Ok(())
}

fn append_tables(
    out: &mut Assembler<'_, '_>,
    recorder: &Recorder<'_>,
    sources: &List<'_, SourceRange>,
    variables: &List<'_, VariableRange>,
) {
    let mut tables = Tables {
        start: out.length,
        out,
    };
    tables.out.bytes(&[0; 4 * Table::COUNT]);
    tables.add(Table::Unwind, &recorder.rules, |out, (spot, rule)| {
        UnwindRow {
            offset: out.resolve(spot),
            rule,
        }
    });
    tables.add(Table::Sources, sources, |_, range| range);
    tables.add(Table::Variables, variables, |_, range| range);
    tables.add(Table::Sites, &recorder.sites, |out, (spot, site)| {
        SiteRecord {
            offset: out.resolve(spot),
            ..site
        }
    });
    tables.add(Table::Live, &recorder.live, |_, value| value);
    for site in recorder.call_sites.iter().filter(|_| UNWINDS) {
        out.write_call_site(site);
    }
}

fn find_sources(
    out: &Assembler<'_, '_>,
    described: &Described<'_>,
    marks: &List<'_, Mark>,
    table: &mut List<'_, SourceRange>,
) -> Result {
    for (mark, next) in marks.iter().zip(marks.iter().skip(1)) {
        let start = out.resolve(mark.spot);
        let end = out.resolve(next.spot);
        let passed = described
            .sources
            .partition_point(|&(position, _)| position <= mark.position);
        let source = described.sources[..passed]
            .last()
            .map_or(NO_SOURCE, |&(_, source)| source);
        match table.get_mut(table.len().wrapping_sub(1)) {
            _ if start == end || source == NO_SOURCE || mark.piece == MarkKind::Shared => {}
            Some(last) if (last.end, last.source) == (start, source) => last.end = end,
            _ => _ = table.push(SourceRange { start, end, source })?,
        }
    }
    Ok(())
}

fn locate_variables(
    out: &Assembler<'_, '_>,
    scene: Scene<'_>,
    described: &Described<'_>,
    recorder: &Recorder<'_>,
    table: &mut List<'_, VariableRange>,
) -> Result {
    let marks = &recorder.marks;
    let offset = |index: usize| out.resolve(marks[index].spot);
    for slot in described.declared {
        let Some(ValueLocation::Address {
            base,
            offset: within,
        }) = locate(scene.target, scene.frame, slot.held, None)
        else {
            continue;
        };
        table.push(VariableRange {
            variable: slot.variable,
            start: offset(recorder.first_framed_mark),
            end: offset(marks.len() - 1),
            first_bit: slot.extent.start,
            bits: slot.bits,
            location: ValueLocation::Memory {
                base,
                offset: within,
            },
            tag: slot.tag,
        })?;
    }
    if described.bindings.is_empty() {
        return Ok(());
    }
    table.region().scratch(|scratch| {
        let mut settled = 0;
        let stops = scratch.generated(marks.len(), |index| {
            settled = if marks[index].is_settled {
                offset(index)
            } else {
                settled
            };
            (
                marks[index].piece,
                Stop {
                    floor: settled,
                    ceiling: settled,
                },
            )
        })?;
        for (index, (_, stop)) in stops.iter_mut().enumerate().rev() {
            settled = if marks[index].is_settled {
                stop.floor
            } else {
                settled
            };
            stop.ceiling = settled;
        }
        let mut dips = Vec::new(scratch);
        for (spot, bytes) in recorder.dips.iter() {
            dips.push((out.resolve(spot), bytes))?;
        }
        find_variables(scene, described.bindings, stops, &dips, table, scratch)
    })
}

struct Tables<'t, 'o, 's> {
    out: &'t mut Assembler<'o, 's>,
    /// Where their lengths go.
    start: usize,
}

impl Tables<'_, '_, '_> {
    fn add<const WORDS: usize, T: Copy, R: Record<WORDS>>(
        &mut self,
        table: Table,
        items: &List<'_, T>,
        record: impl Fn(&Assembler<'_, '_>, T) -> R,
    ) {
        let place = self
            .out
            .output
            .get_mut(self.start + 4 * table as usize..)
            .and_then(<[u8]>::first_chunk_mut);
        place
            .into_iter()
            .for_each(|place| *place = ((WORDS * items.len()) as u32).to_le_bytes());
        for item in items.iter() {
            let words = record(self.out, item).words().map(u32::to_le_bytes);
            self.out.bytes(words.as_flattened());
        }
    }
}
