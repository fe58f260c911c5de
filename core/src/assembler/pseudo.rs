//! What the core's [pseudo-instructions](crate::mir::Pseudo) leave for each other, and for the trap
//! table. A function without any has none of it.

use super::{Assembler, Label, Spot};
use crate::arena::List;
use crate::code::Hole;
use crate::error::Result;
use crate::mir::MachineInst;
use crate::support::{EXTENSIONS, Optional};

pub(crate) struct State<'s> {
    /// The code of the next raw instruction.
    pub words: List<'s, u32>,
    /// Where each run of the trap table starts, with the number of its code.
    runs: List<'s, (Spot, u32)>,
    /// The holes for inline assembly, whose offsets are not known yet.
    holes: Optional<List<'s, (Spot, Hole)>, EXTENSIONS>,
    /// Where the latest catching call resumes.
    pub resume: Label,
    /// Where the check of the stack limit goes when it fails.
    pub overflow: Label,
    next_label: Label,
}

impl<'s> Assembler<'_, 's> {
    pub(crate) fn pseudo(&mut self) -> Result<&mut State<'s>> {
        if !self.pseudo.is_some() {
            let region = self.gaps.region();
            self.pseudo = Optional::new(Some(region.boxed(State {
                words: List::new(region),
                runs: List::new(region),
                holes: Optional::new(EXTENSIONS.then(|| List::new(region))),
                resume: Label::NONE,
                overflow: Label::NONE,
                next_label: Label(self.labels.len() as u32),
            })?));
        }
        let state = self.pseudo.get_mut().map(|state| &mut **state);
        state.ok_or(crate::fault!(
            Internal,
            "a pseudo-instruction is written without its feature"
        ))
    }

    /// A label beyond those that the assembler was made with.
    pub(crate) fn new_label(&mut self) -> Result<Label> {
        let next = &mut self.pseudo()?.next_label;
        let label = *next;
        next.0 += 1;
        if label.index() == self.labels.len() {
            // Growing by a share keeps the time and the memory linear.
            let old = &*self.labels;
            let length = old.len() + old.len() / 2 + 2;
            let copy = |index| old.get(index).copied().unwrap_or_default();
            self.labels = self.gaps.region().generated(length, copy)?;
        }
        Ok(label)
    }

    /// Maps the code from here on to the trap with this `number`, or with zero to none.
    pub(crate) fn faults_as(&mut self, number: u32) -> Result {
        self.seal();
        let spot = self.spot();
        let runs = &mut self.pseudo()?.runs;
        let is_here =
            |(start, _): (Spot, u32)| (start.offset, start.gaps) == (spot.offset, spot.gaps);
        if runs.iter().next_back().is_some_and(is_here) {
            runs.pop();
        }
        runs.push((spot, number)).map(drop)
    }

    /// Leaves so many `bytes` for the `statement` of inline assembly that `inst` stands for.
    pub(crate) fn leave_hole(
        &mut self,
        statement: u32,
        inst: &MachineInst<'_>,
        bytes: usize,
    ) -> Result {
        let spot = self.spot();
        let hole = Hole::new(statement, inst.operands().map(|operand| operand.reg().0));
        if let Some(holes) = self.pseudo()?.holes.get_mut() {
            holes.push((spot, hole))?;
        }
        let start = self.length;
        self.length += bytes;
        self.output
            .get_mut(start..self.length)
            .unwrap_or_default()
            .fill(0);
        self.seal();
        Ok(())
    }

    /// Appends the [holes](crate::Code::holes).
    #[inline]
    pub(crate) fn write_holes(&mut self) {
        let holes = self.pseudo.get_mut().and_then(|state| state.holes.take());
        for (spot, hole) in holes.iter().flat_map(List::iter) {
            self.bytes(&hole.to_bytes(self.resolve(spot)));
        }
    }

    /// Appends the [trap table](crate::Code::trap_at).
    #[inline]
    pub(crate) fn write_trap_table(&mut self) {
        let Some(state) = self.pseudo.take() else {
            return;
        };
        for (spot, number) in state.runs.iter() {
            self.bytes(
                [self.resolve(spot), number]
                    .map(u32::to_le_bytes)
                    .as_flattened(),
            );
        }
    }
}
