//! Turns the constraints of a [statement](crate::ir::statement) into operands that both allocators
//! know.
//!
//! An allocator takes an operand that may be in any register of its class, one that is fixed, and
//! one tie. Every other operand, such as one that must be in a low register, is fixed here to a
//! register that the statement leaves free.

use super::{TOO_FEW_FOR_ASSEMBLY, Tier, clobber, held_as, primitives};
use crate::error::Result;
use crate::ir::statement::StatementRecord;
use crate::ir::{Function, Inst, Type};
use crate::lower::registers::forbidden;
use crate::mir::{ClassData, Draft, Header, Operand, Pseudo, Reg, RegSet, Role};
use crate::target::Isa;
use crate::{ensure, limits};

/// The operands of a statement, of which the outputs come first.
struct Operands<'o> {
    function: &'o Function<'o>,
    target: &'o dyn Isa,
    inst: &'o Inst,
    record: StatementRecord<'o>,
    outputs: usize,
    count: usize,
    usable: RegSet,
    /// The register of each that is fixed.
    places: [Option<Reg>; limits::STATEMENT_OPERANDS],
    written: RegSet,
    read: RegSet,
    /// The registers that no input may have, unless it names one.
    spoiled: RegSet,
}

#[inline(never)]
pub(super) fn write(
    function: &Function<'_>,
    target: &dyn Isa,
    (inst, record): (&Inst, StatementRecord<'_>),
    draft: &mut Draft,
    tier: &mut dyn Tier,
) -> Result {
    let file = target.registers();
    let usable = file.allocatable - forbidden(target.legality().profile);
    let bits = record.raw.clobbers();
    let clobbered =
        (RegSet::in_bank(0, bits as u32) | RegSet::in_bank(1, (bits >> 32) as u32)) & usable;
    let outputs = record.raw.outputs().count();
    let count = outputs + function.operands(inst).len();
    let mut operands = Operands {
        function,
        target,
        inst,
        record,
        outputs,
        count,
        usable,
        places: [None; _],
        written: RegSet::EMPTY,
        read: RegSet::EMPTY,
        spoiled: clobbered,
    };
    // One that names too many registers counts as a call, whose clobbers need no operands. Then the
    // allocator does not know which of those the statement spares, so nothing is left to it.
    let is_wide = count + clobbered.count() as usize > limits::RAW_REGISTERS as usize;
    operands.fix_named()?;
    operands.fix_others(is_wide)?;

    draft.restart(
        Pseudo::Raw
            .header()
            .with(if is_wide { Header::CALLS } else { 0 }),
    );
    let mut defined = RegSet::EMPTY;
    for position in 0..outputs {
        let constraint = record.constraint(position);
        let mut operand = |role| Operand::new(role, tier.output(position));
        match operands.places[position] {
            Some(_)
                if is_wide && constraint.sole_register().is_some() && !record.is_read(position) => {
            }
            Some(reg) => {
                defined |= operands.class(position).units(reg);
                draft.operand(operand(Role::Def).fixed(reg));
            }
            None if operands.tied_input(position).is_some() => draft.operand(operand(Role::Tied)),
            None if constraint.is_early => draft.operand(operand(Role::Early)),
            None => draft.operand(operand(Role::Def)),
        }
    }
    let changed = clobbered | operands.written;
    let listed = if is_wide {
        changed & file.callee_saved
    } else {
        changed
    };
    clobber(target, listed - defined, draft, tier)?;
    for (position, place) in operands.places[outputs..count].iter().enumerate() {
        let operand = Operand::new(Role::Use, tier.input(position));
        draft.operand(place.map_or(operand, |reg| operand.fixed(reg)));
    }
    ensure!(
        !draft.has_overflowed(),
        Limit,
        "inline assembly passes the limit of 31 registers"
    );
    draft.immediate(record.bytes());
    draft.immediate((changed | operands.read).numbers(0));
    draft.immediate(record.number());
    tier.needs().makes_calls |= record.uses_stack();
    Ok(())
}

impl Operands<'_> {
    fn class(&self, position: usize) -> &'static ClassData {
        let ty = match position.checked_sub(self.outputs) {
            Some(input) => self
                .function
                .type_of(self.function.operands(self.inst)[input]),
            None => self
                .function
                .result_type(self.inst, position)
                .unwrap_or(Type::PTR),
        };
        let class = self.target.class_of(held_as(self.target.legality(), ty));
        self.target.registers().class(class)
    }

    fn tied_input(&self, output: usize) -> Option<usize> {
        let is_tied = |&input: &usize| self.record.constraint(input).tied_to == Some(output as u8);
        (self.outputs..self.count).find(is_tied)
    }

    /// The operands that do not just follow an output.
    fn leaders(&self) -> impl Iterator<Item = usize> + use<'_> {
        (0..self.count).filter(|&position| self.record.constraint(position).tied_to.is_none())
    }

    /// The registers that hold the operand at `position` and meet its constraint.
    fn allowed(&self, position: usize) -> Result<RegSet> {
        let constraint = self.record.constraint(position);
        let asked = RegSet::in_bank(constraint.bank.into(), constraint.numbers);
        let allowed = self.class(position).places(self.usable) & asked;
        ensure!(
            allowed != RegSet::EMPTY,
            Unsupported,
            "an operand of inline assembly is in no register that can hold it"
        );
        Ok(allowed)
    }

    fn fix(&mut self, position: usize, reg: Reg) -> Result {
        let units = self.class(position).units(reg);
        let is_output = position < self.outputs;
        let taken = if is_output {
            &mut self.written
        } else {
            &mut self.read
        };
        ensure!(
            !taken.overlaps(units),
            Invalid,
            "inline assembly has two operands in one register"
        );
        *taken |= units;
        self.spoiled |= units.only_if(self.record.constraint(position).is_early);
        self.places[position] = Some(reg);
        Ok(())
    }

    /// Fixes the operand at `position`, and the input that is tied to it.
    fn fix_with_tie(&mut self, position: usize, reg: Reg) -> Result {
        self.fix(position, reg)?;
        self.tied_input(position)
            .map_or(Ok(()), |input| self.fix(input, reg))
    }

    fn fix_named(&mut self) -> Result {
        for position in 0..self.count {
            let constraint = self.record.constraint(position);
            if let Some(output) = constraint.tied_to {
                let [own, other] = [position, output.into()].map(|each| self.class(each));
                ensure!(
                    (own.bank, own.pair) == (other.bank, other.pair),
                    Invalid,
                    "tied operands need different kinds of register"
                );
            } else if constraint.sole_register().is_some() {
                let reg = self.allowed(position)?.next().ok_or(TOO_FEW_FOR_ASSEMBLY)?;
                self.fix_with_tie(position, reg)?;
            }
        }
        Ok(())
    }

    /// Fixes each operand that an allocator cannot place, or else `all`. Those with the fewest
    /// registers to choose from go first.
    fn fix_others(&mut self, all: bool) -> Result {
        loop {
            let mut next = None;
            for position in self.leaders().filter(|&each| self.places[each].is_none()) {
                let allowed = self.allowed(position)?;
                let is_pending = all || !self.suits_allocator(position, allowed);
                if is_pending
                    && next.is_none_or(|(_, fewest): (_, RegSet)| allowed.count() < fewest.count())
                {
                    next = Some((position, allowed));
                }
            }
            let Some((position, allowed)) = next else {
                return Ok(());
            };
            let reg = self.choose(position, allowed)?;
            self.fix_with_tie(position, reg)?;
        }
    }

    fn suits_allocator(&self, position: usize, allowed: RegSet) -> bool {
        let is_plain_tie =
            |input| (position, input) == (0, self.outputs) && !self.record.constraint(0).is_early;
        allowed == self.class(position).places(self.usable)
            && self.tied_input(position).is_none_or(is_plain_tie)
    }

    /// One of the `allowed` registers that is still free. It is best one that needs no saving, and
    /// that the frame will not want for itself.
    fn choose(&self, position: usize, allowed: RegSet) -> Result<Reg> {
        let class = self.class(position);
        let is_output = position < self.outputs;
        let lasts =
            self.record.constraint(position).is_early || self.tied_input(position).is_some();
        let all_taken = self.spoiled | self.read | self.written;
        let taken = match (is_output, lasts) {
            (true, true) => all_taken,
            (true, false) => self.spoiled | self.written,
            (false, _) => self.spoiled | self.read,
        };
        let saved = self.target.registers().callee_saved;
        let frame_pointer = RegSet::single(primitives(self.target)?.conventions().frame_pointer);
        let outside = |excluded: RegSet| class.places(self.usable - excluded) & allowed;
        (outside(all_taken | saved).next())
            .or_else(|| outside(taken | saved).next())
            .or_else(|| outside(taken | frame_pointer).next_back())
            .or_else(|| outside(taken).next())
            .ok_or(TOO_FEW_FOR_ASSEMBLY)
    }
}
