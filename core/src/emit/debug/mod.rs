//! Encodes stack maps and patchpoints, and writes a function's debug tables after its code.
//!
//! While the code is encoded, a *mark* notes where each step starts. Once the branches have their
//! sizes, the marks turn positions in machine IR into offsets in the text.

mod flow;
mod variables;

use super::Emitter;
use crate::arena::{List, Region};
use crate::assembler::{Assembler, Mark, MarkKind, Recorder};
use crate::code::tables::{
    LiveValue, Record, SiteRecord, SourceRange, Table, UnwindRow, ValueLocation, VariableRange,
};
use crate::error::{Fault, Result};
use crate::ir::annotations::NO_SOURCE;
use crate::mir::MachineInst;
use crate::mir::annotations::{Described, Held, Site};
use crate::support::DebugOnly;
use crate::target::{Isa, debug_info};
use crate::{ensure, fault};
use variables::{Scene, Stop, find_variables};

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

/// Appends the tables, once the gaps have their sizes.
pub(crate) fn write_tables(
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
}

impl Emitter<'_, '_, '_> {
    /// Notes that `piece` starts here, before the instruction at `position`.
    #[inline(always)]
    pub(super) fn mark(&mut self, piece: MarkKind, position: u32) -> Result {
        if self.function.described.is_some() {
            self.add_mark(piece, position)
        } else {
            Ok(())
        }
    }

    #[inline(never)]
    fn add_mark(&mut self, piece: MarkKind, position: u32) -> Result {
        let is_settled =
            !debug_info(self.target).is_some_and(|target| target.holds_back(&mut self.out));
        let mark = Mark {
            spot: self.out.spot(),
            piece,
            position,
            is_settled,
        };
        self.out
            .recorder
            .get_mut()
            .ok_or(UNDESCRIBED)?
            .marks
            .push(mark)
            .map(drop)
    }

    fn scene(&self) -> Result<Scene<'_>> {
        let &Self {
            function,
            allocation,
            ..
        } = self;
        let target = debug_info(self.target).ok_or(UNDESCRIBED)?;
        Ok(Scene {
            function,
            allocation,
            frame: &self.out.frame,
            registers: self.target.registers(),
            target,
        })
    }

    /// Encodes a patchpoint's call, or notes the live values of a `KEEP`.
    #[inline(never)]
    pub(super) fn site(&mut self, inst: &MachineInst<'_>) -> Result {
        let described = self.function.described.get().ok_or(UNDESCRIBED)?;
        let site = &described.sites[inst.immediates[0] as usize];
        let &[_, first, end] = inst.immediates else {
            return self.reserve(site);
        };
        if first == site.first_live && !site.is_patchpoint {
            self.reserve(site)?;
        }
        let mut operands = inst.operands();
        for &(bytes, held) in &described.live[first as usize..end as usize] {
            let operand = matches!(held, Held::Register(_))
                .then(|| operands.next())
                .flatten();
            let place = operand.map(|operand| self.allocation.place_of_kept(operand));
            let location = self.scene()?.locate(held, place).ok_or(UNDESCRIBED)?;
            self.out
                .recorder
                .get_mut()
                .ok_or(UNDESCRIBED)?
                .live
                .push(LiveValue { bytes, location })?;
        }
        Ok(())
    }

    /// Writes the bytes that may be patched.
    fn reserve(&mut self, site: &Site) -> Result {
        let target = debug_info(self.target).ok_or(UNDESCRIBED)?;
        let out = &mut self.out;
        let spot = out.spot();
        let start = out.length;
        let bytes = site.bytes.next_multiple_of(target.conventions().granule);
        site.callee
            .into_iter()
            .for_each(|callee| target.call(out, callee));
        let padding = out.length..start + bytes as usize;
        ensure!(
            padding.start <= padding.end,
            Invalid,
            "a patchpoint has too few bytes for its call"
        );
        out.length = padding.end;
        self.target
            .pad(out.output.get_mut(padding).unwrap_or_default());
        out.seal();

        // No target aligns its stack pointer to more by itself.
        let has_fixed_frame = !out.frame.needs.dynamic && out.frame.needs.alignment <= 16;
        let recorder = out.recorder.get_mut().ok_or(UNDESCRIBED)?;
        let first_live = recorder.live.len() as u32;
        let live_count = site.end_live - site.first_live;
        let record = SiteRecord {
            id: site.id,
            offset: 0,
            bytes,
            has_fixed_frame,
            first_live,
            live_count,
        };
        recorder.sites.push((spot, record)).map(drop)
    }

    /// Appends the tables, once the gaps have their sizes.
    #[inline]
    pub(super) fn write_tables(&mut self) -> Result {
        self.out
            .recorder
            .take()
            .map_or(Ok(()), |recorder| self.write_recorded(recorder))
    }

    #[inline(never)]
    fn write_recorded(&mut self, recorder: &Recorder<'_>) -> Result {
        let region = self.out.gaps.region();
        let mut sources = List::new(region);
        let mut variables = List::new(region);
        if let Some(described) = self.function.described.get() {
            self.find_sources(described, &recorder.marks, &mut sources)?;
            self.find_variables(described, &recorder.marks, &mut variables)?;
        }
        write_tables(&mut self.out, recorder, &sources, &variables);
        Ok(())
    }

    fn find_sources(
        &self,
        described: &Described<'_>,
        marks: &List<'_, Mark>,
        table: &mut List<'_, SourceRange>,
    ) -> Result {
        for (mark, next) in marks.iter().zip(marks.iter().skip(1)) {
            let start = self.out.resolve(mark.spot);
            let end = self.out.resolve(next.spot);
            let passed = described
                .sources
                .partition_point(|&(position, _)| position <= mark.position);
            let source = described.sources[..passed]
                .last()
                .map_or(NO_SOURCE, |&(_, source)| source);
            match table.get_mut(table.len().wrapping_sub(1)) {
                _ if start == end || source == NO_SOURCE => {}
                Some(last) if (last.end, last.source) == (start, source) => last.end = end,
                _ => _ = table.push(SourceRange { start, end, source })?,
            }
        }
        Ok(())
    }

    fn find_variables(
        &self,
        described: &Described<'_>,
        marks: &List<'_, Mark>,
        table: &mut List<'_, VariableRange>,
    ) -> Result {
        let scene = self.scene()?;
        let offset = |index: usize| self.out.resolve(marks[index].spot);
        for slot in described.declared {
            let Some(ValueLocation::Address {
                base,
                offset: within,
            }) = scene.locate(slot.held, None)
            else {
                continue;
            };
            table.push(VariableRange {
                variable: slot.variable,
                start: offset(0),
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
            find_variables(scene, described.bindings, stops, table, scratch)
        })
    }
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
