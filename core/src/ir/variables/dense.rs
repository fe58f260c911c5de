//! SSA construction for 32 variables at a time, each one bit of a mask.
//!
//! This is the classic method of Cytron and others. A variable gets a phi where it is live and its
//! definitions meet. One walk of the dominator tree then gives each read, and each input of a phi,
//! the definition that holds there.
//!
//! Each batch of variables visits every block, and the masks are found by iteration. To keep time
//! linear, this declines a function with many variables, and gives up on one whose masks settle
//! slowly, before it has changed anything for that batch.

use core::hint::select_unpredictable;

use super::{Binder, Occurrence, OccurrenceId};
use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::ir::{Block, Function, Size, Value, Variable};
use crate::support::min;

type Mask = u32;

const BATCH: usize = Mask::BITS as usize;
const MOST_VARIABLES: usize = 4 * BATCH;
/// The steps that finding the masks of a batch may take, for each block and each edge.
const STEPS: usize = 32;
const NO_RUN: u32 = u32::MAX;

/// What is known of a block.
#[derive(Clone, Copy)]
struct Facts {
    /// The variables that it sets, or has a phi for.
    defined: Mask,
    /// Those whose value at its start is read.
    live: Mask,
    phis: Mask,
    /// Its phis are the values from this one on, in the order of their variables.
    first_phi: Value,
    /// The position of its occurrences among the runs.
    run: u32,
}

/// A definition that another hides, until the walk comes to the block with the number `until`.
#[derive(Clone, Copy)]
struct Hidden {
    value: Value,
    /// That number, above the variable's bit.
    until_and_bit: u32,
}

/// Binds the reads of as many variables as it can, and returns the first that it leaves.
#[inline(never)]
pub(super) fn bind(binder: &mut Binder<'_, '_, '_>, region: Region<'_>) -> Result<Variable> {
    let count = binder.variables.declared.len();
    let mut first = 0;
    while first < count && count <= MOST_VARIABLES {
        if !region.nested(|scratch| bind_batch(binder, Variable(first as u32), scratch))? {
            break;
        }
        first += BATCH;
    }
    Ok(Variable(first as u32))
}

pub(super) const fn most_bytes(size: Size) -> u64 {
    let blocks = size.blocks as u64;
    let phis = min(BATCH as u64 * blocks, size.most_new_phis());
    Region::bytes_for::<Facts>(blocks)
        + Region::bytes_for::<Block>(blocks)
        + Vec::<Hidden>::most_bytes_in_place(size.most_occurrences() + phis)
}

/// Returns whether it did.
fn bind_batch(
    binder: &mut Binder<'_, '_, '_>,
    first: Variable,
    region: Region<'_>,
) -> Result<bool> {
    let nothing = Facts {
        defined: 0,
        live: 0,
        phis: 0,
        first_phi: Value::NONE,
        run: NO_RUN,
    };
    let facts = region.filled(binder.function.block_count(), nothing)?;
    let preorder = binder.dominators.preorder(binder.cfg, region)?;
    let budget = STEPS * (binder.cfg.order.len() + binder.cfg.edge_count());
    let mut batch = Batch {
        binder,
        first,
        facts,
        steps_left: budget,
        current: [Value::NONE; BATCH],
        hidden: Vec::new(region),
    };
    let has_settled = batch.find_masks().is_some();
    region.burn(budget - batch.steps_left)?;
    if has_settled {
        batch.add_phis()?;
        batch.rename(preorder)?;
    }
    Ok(has_settled)
}

struct Batch<'r, 'b, 'f, 'v, 's> {
    binder: &'r mut Binder<'b, 'f, 'v>,
    /// The variable of the lowest bit.
    first: Variable,
    facts: &'s mut [Facts],
    steps_left: usize,
    /// What each variable holds where the walk is, or `Value::NONE` if nothing has set it.
    current: [Value; BATCH],
    hidden: Vec<'s, Hidden>,
}

/// The positions of the ones of `mask`.
#[inline]
fn bits(mut mask: Mask) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize % BATCH)?;
        mask &= mask - 1;
        Some(bit)
    })
}

/// Finding the masks. `None` gives up.
impl Batch<'_, '_, '_, '_, '_> {
    fn find_masks(&mut self) -> Option<()> {
        self.note_occurrences()?;
        while self.spread_liveness()? {}
        while self.place_phis()? {}
        Some(())
    }

    #[inline]
    fn step(&mut self, steps: usize) -> Option<()> {
        self.steps_left = self.steps_left.checked_sub(steps)?;
        Some(())
    }

    /// The bit of the variable of `occurrence`, if that is in this batch.
    #[inline]
    fn bit_of(&self, occurrence: Occurrence) -> Option<usize> {
        let bit = occurrence.variable().0.wrapping_sub(self.first.0) as usize;
        (bit < BATCH).then_some(bit)
    }

    fn note_occurrences(&mut self) -> Option<()> {
        let mut position = 0;
        while let Some((block, range)) = self.binder.variables.run(position) {
            let mut live = 0;
            let mut defined = 0;
            for index in range {
                let occurrence = self.binder.variables.occurrences[index];
                if let Some(bit) = self.bit_of(occurrence) {
                    live |= Mask::from(occurrence.is_read()) << bit;
                    defined |= Mask::from(!occurrence.is_read()) << bit;
                }
            }
            let facts = &mut self.facts[block.index()];
            if facts.run != NO_RUN {
                return None;
            }
            facts.live = live;
            facts.defined = defined;
            facts.run = position as u32;
            position += 1;
        }
        Some(())
    }

    /// One pass against the flow of control. Returns whether it changed a block that it had passed.
    fn spread_liveness(&mut self) -> Option<bool> {
        let cfg = self.binder.cfg;
        self.step(cfg.order.len() + cfg.edge_count())?;
        let mut is_stale = false;
        for &block in cfg.order.iter().rev() {
            let live = self.facts[block.index()].live;
            for &predecessor in cfg.predecessors(block) {
                let facts = &mut self.facts[predecessor.index()];
                let added = live & !facts.defined & !facts.live;
                facts.live |= added;
                is_stale |= added != 0 && cfg.position(predecessor) > cfg.position(block);
            }
        }
        Some(is_stale)
    }

    /// One pass along the flow of control. Returns whether it defined a variable anew in some
    /// block.
    ///
    /// A block is in the dominance frontier of just those on the way up the dominator tree from
    /// its predecessors, short of its immediate dominator.
    fn place_phis(&mut self) -> Option<bool> {
        let Binder {
            cfg, dominators, ..
        } = *self.binder;
        self.step(cfg.order.len())?;
        let mut is_stale = false;
        for &block in cfg.order {
            let Facts { live, phis, .. } = self.facts[block.index()];
            let predecessors = cfg.predecessors(block);
            if predecessors.len() < 2 || live == phis {
                continue;
            }
            let mut meeting = 0;
            for mut above in predecessors.iter().copied() {
                while above != dominators.immediate(block) {
                    self.step(1)?;
                    meeting |= self.facts[above.index()].defined;
                    above = dominators.immediate(above);
                }
            }
            let added = meeting & live & !phis;
            let facts = &mut self.facts[block.index()];
            is_stale |= added & !facts.defined != 0;
            facts.phis |= added;
            facts.defined |= added;
        }
        Some(is_stale)
    }
}

/// Changing the function.
impl Batch<'_, '_, '_, '_, '_> {
    fn variable(&self, bit: usize) -> Variable {
        Variable(self.first.0 + bit as u32)
    }

    fn add_phis(&mut self) -> Result {
        for &block in self.binder.cfg.order {
            let facts = &mut self.facts[block.index()];
            facts.first_phi = Value(self.binder.function.value_count() as u32);
            for bit in bits(facts.phis) {
                self.binder.add_phi(block, self.variable(bit))?;
            }
        }
        Ok(())
    }

    fn rename(&mut self, preorder: &[Block]) -> Result {
        for (number, &block) in (0..).zip(preorder) {
            while let Some(&Hidden {
                value,
                until_and_bit,
            }) = self.hidden.last()
                && until_and_bit / Mask::BITS <= number
            {
                self.current[until_and_bit as usize % BATCH] = value;
                self.hidden.pop();
            }
            let end = self.binder.dominators.subtree(block).end();
            // What holds to the end of the walk never has to be taken back.
            let until = (end < preorder.len() as u32).then_some(end);
            let facts = self.facts[block.index()];
            for (phi, bit) in (facts.first_phi.0..).zip(bits(facts.phis)) {
                self.define(bit, Value(phi), until)?;
            }
            if facts.run != NO_RUN {
                self.rename_run(facts.run, until)?;
            }
            let terminator = self.binder.function.terminator(block);
            let mut position = 0;
            while let Some(successor) = self.binder.function.successor(&terminator, position) {
                self.give_inputs(block, successor)?;
                position += 1;
            }
        }
        Ok(())
    }

    #[inline]
    fn rename_run(&mut self, run: u32, until: Option<u32>) -> Result {
        let range = self.binder.variables.run(run as usize);
        for index in range.map_or(0..0, |(_, range)| range) {
            let occurrence = self.binder.variables.occurrences[index];
            let Some(bit) = self.bit_of(occurrence) else {
                continue;
            };
            // A read counts as setting the variable to what it holds, which spares a branch.
            let mut value =
                select_unpredictable(occurrence.is_read(), self.current[bit], occurrence.value);
            if value == Value::NONE {
                value = self.value_of(bit)?;
            }
            self.binder
                .variables
                .bind(OccurrenceId(index as u32), value)?;
            self.define(bit, value, until)?;
        }
        Ok(())
    }

    /// Gives each phi of `successor` what its variable holds at the end of `block`.
    #[inline]
    fn give_inputs(&mut self, block: Block, successor: Block) -> Result {
        let Facts {
            phis, first_phi, ..
        } = self.facts[successor.index()];
        if phis == 0 {
            return Ok(());
        }
        let function: &Function<'_> = self.binder.function;
        let edges = function.incoming(&function.insts[first_phi.index()]);
        let position = edges.partition_point(|edge| edge.block < block);
        for (phi, bit) in (first_phi.index()..).zip(bits(phis)) {
            let value = self.value_of(bit)?;
            let function = &mut *self.binder.function;
            let incoming = function.insts[phi].as_phi().incoming;
            function.edges[incoming][position].value = value;
        }
        Ok(())
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn define(&mut self, bit: usize, value: Value, until: Option<u32>) -> Result {
        let value = core::mem::replace(&mut self.current[bit], value);
        let Some(until) = until else {
            return Ok(());
        };
        let until_and_bit = until * Mask::BITS + bit as u32;
        self.hidden.push(Hidden {
            value,
            until_and_bit,
        })
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn value_of(&mut self, bit: usize) -> Result<Value> {
        if self.current[bit] == Value::NONE {
            let variable = self.variable(bit);
            return self
                .binder
                .variables
                .undefined(variable, self.binder.function);
        }
        Ok(self.current[bit])
    }
}
