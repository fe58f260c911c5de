//! The baseline tier's machine for targets with registers.
//!
//! A value that lives across traces or calls has one home for all its life, a register or a slot.
//! So both ends of an edge always agree, and only phis need moves. The other values get whatever
//! register is free when they are made.
//!
//! | File | Job |
//! |---|---|
//! | `homes` | Gives the long-lived values their homes, during the analysis |
//! | `registers` | Knows which value each register holds, and loads and evicts |
//! | `instruction` | Assigns the operands of one instruction, and encodes it |
//! | `plain` | Does that faster for the commonest instructions, with the `speed` feature |
//! | `constraints` | Makes room for fixed registers and calls |
//! | `moves` | Puts in sequence moves that are meant to happen at once |
//! | `calls` | Follows the calling convention |
//! | `blocks` | Walks the blocks, and writes their branches and edges |
//! | `logger` | Records the steps for the checker, the debug tables and an observer |
//! | `describe` | Places sources and variables among the recorded steps |
//! | `sites` | Writes stack maps and patchpoints |
//!
//! # The frame
//!
//! Encoders need the whole frame before the first instruction: its size decides addresses, and the
//! saved registers each epilogue. So the frame is *planned* from the analysis, with a little room
//! for evictions. If the pass turns out to need more, it only counts what that is, and then runs
//! again. Where values go does not depend on the frame's size, so the next plan has enough room.
//!
//! The pass also runs again if an instruction needs a register that is some value's home, since a
//! home must be the same on every path. The next plan then has fewer homes in registers.

mod blocks;
mod calls;
mod constraints;
mod describe;
mod homes;
mod instruction;
mod logger;
mod moves;
mod plain;
mod registers;
mod sites;

pub(super) use homes::Tenant;
pub(super) use moves::Move;
pub(crate) use registers::RegisterMachine;

use super::{BaselineMachine, Context, Fallbacks, Lives, Order, Outcome, Selector, liveness};
use crate::arena::Region;
use crate::assembler::Assembler;
use crate::code::Code;
use crate::emit::{Sections, start_recording, write_tables};
use crate::error::Result;
use crate::fault;
use crate::ir::{Block, Phase};
use crate::lower::extensions::least_alignment;
use crate::lower::frame::{RegisterUse, lay_out};
use crate::lower::registers::{allocatable, check_written, usable};
use crate::mir::stretch::Work;
use crate::mir::{FrameNeeds, RegSet, SlotUse, VReg};
use crate::target::Encoder;
use blocks::Blocks;
use homes::{Homes, SLOT_UNIT};

/// A plan can fall short in the registers that the frame reserves, in its size, in its alignment,
/// and twice in its homes: first those in registers that calls clobber go, and then the rest. Each
/// change of the homes can change the size again.
const ATTEMPTS: usize = 8;
/// The plan has room to evict one word for so many values, up to so many bytes.
const VALUES_FOR_EACH_EVICTION: usize = 40;
const MOST_SPARE_BYTES: usize = 96;
/// Classes up to this size change nothing about a frame.
const ORDINARY_CLASS_BYTES: u16 = 16;

type NativeFallback = fn(&mut Selector<'_, '_, RegisterMachine<'_, '_, '_>>, Work) -> Result<VReg>;

/// All that the code asks of its frame.
#[derive(Clone, Copy, PartialEq)]
struct Demand {
    needs: FrameNeeds,
    /// The callee-saved registers that it writes.
    saved: RegSet,
    /// The registers that can be homes, as far as is known.
    homes: RegSet,
    spill_bytes: u32,
    /// A bit for each register class.
    classes: u32,
}

/// What the attempts to compile one function share.
struct Job<'j, 'o> {
    cx: &'j Context<'j>,
    target: &'j dyn Encoder,
    fallback: NativeFallback,
    order: Order<'j>,
    slots: &'j [SlotUse],
    demand: Demand,
    outcome: &'j mut Outcome<'o>,
}

/// What the analysis leaves for the pass.
struct Plan<'s> {
    lives: Lives<'s>,
    summary: liveness::Summary,
    /// The registers that local values and temporaries may take.
    allowed: RegSet,
    /// Where the homes in the spill area end.
    home_slots: u32,
}

impl<T: Encoder> BaselineMachine for T {
    fn run<F: Fallbacks>(
        &self,
        cx: &Context<'_>,
        region: Region<'_>,
        outcome: &mut Outcome<'_>,
    ) -> Result {
        outcome.phase = Phase::Allocate;
        let order = Order::new(cx.function, region)?;
        let slots = F::slots(cx.function, &mut order.blocks.iter().copied(), region)?;
        let job = &mut Job {
            cx,
            target: self,
            fallback: |selector, work| F::miss(selector, work),
            demand: Demand::least(cx, &order, slots),
            order,
            slots,
            outcome,
        };
        for _ in 0..ATTEMPTS {
            if region.nested(|region| job.attempt(region))? {
                return Ok(());
            }
        }
        Err(fault!(Internal, "the frame does not settle"))
    }
}

impl Demand {
    fn least(cx: &Context<'_>, order: &Order<'_>, slots: &[SlotUse]) -> Self {
        let classes = (0..).zip(cx.registers.classes);
        let ordinary = classes.filter(|(_, class)| class.bytes <= ORDINARY_CLASS_BYTES);
        Self {
            needs: FrameNeeds {
                attributes: cx.function.attributes,
                alignment: slots
                    .iter()
                    .fold(least_alignment(cx.function, cx.target), |most, slot| {
                        most.max(slot.alignment)
                    }),
                has_computed_jump: order.has_computed_jump,
                model: cx.options.relocation_model,
                ..FrameNeeds::default()
            },
            saved: RegSet::EMPTY,
            homes: RegSet::ALL,
            spill_bytes: 0,
            classes: ordinary.fold(0, |set, (number, _)| set | 1 << number),
        }
    }
}

impl<'j, 'o> Job<'j, 'o> {
    /// Plans the frame, and runs the pass. False if the plan falls short.
    #[inline(never)]
    fn attempt(&mut self, region: Region<'_>) -> Result<bool> {
        self.outcome.phase = Phase::Allocate;
        let usable_before = usable(self.target, &self.demand.needs);
        let plan = self.analyze(usable_before, region)?;
        if usable(self.target, &self.demand.needs) != usable_before {
            return Ok(false);
        }
        self.outcome.phase = Phase::Emit;
        let selector = self.selector(plan, region)?;
        self.pass(selector, region)
    }

    /// Gives the values their homes, and adds to the demand.
    #[inline(never)]
    fn analyze<'s>(&mut self, usable: RegSet, region: Region<'s>) -> Result<Plan<'s>> {
        let cx = self.cx;
        let values = cx.function.value_count();
        let mut lives = Lives::new(values + usize::from(cx.result_address.is_some()), region)?;
        let demand = &mut self.demand;
        let allocatable = allocatable(self.target, usable, cx.options);
        let (summary, allowed, home_slots) = region.nested(|scratch| -> Result<_> {
            let homes = &mut Homes::new(cx, allocatable, demand.homes, scratch);
            let needs = &mut demand.needs;
            homes.note_params(&mut lives, needs)?;
            let summary = liveness::analyze(cx, &self.order, &mut lives, homes, needs, scratch)?;
            Ok((summary, homes.allowed(), homes.slots.size))
        })?;
        let spare = (8 * (values / VALUES_FOR_EACH_EVICTION)).min(MOST_SPARE_BYTES);
        demand.saved |= allowed & cx.registers.callee_saved;
        demand.spill_bytes = demand
            .spill_bytes
            .max(SLOT_UNIT * home_slots + spare as u32);
        demand.classes |= summary.classes;
        Ok(Plan {
            lives,
            summary,
            allowed,
            home_slots,
        })
    }

    /// It lies in the arena, since it is too large for the stack's budget.
    #[inline(never)]
    fn selector<'s>(
        &mut self,
        plan: Plan<'s>,
        region: Region<'s>,
    ) -> Result<&'s mut Selector<'j, 's, RegisterMachine<'j, 'o, 's>>>
    where
        'j: 's,
    {
        let Self {
            cx, target, demand, ..
        } = *self;
        let mut needs = demand.needs;
        needs.attributes.frame_pointer |=
            needs.attributes.frame_pointer_unless_leaf && needs.makes_calls;
        let registers = RegisterUse {
            written: demand.saved,
            spill_bytes: demand.spill_bytes,
            classes: demand.classes,
        };
        let frame = lay_out(needs, self.slots, registers, target, region)?;
        let labels = cx.function.block_count() + plan.summary.extra_labels as usize;
        let output = core::mem::take(&mut self.outcome.output);
        let mut out = Assembler::new(output, frame, labels, needs.model, region)?;
        start_recording(&mut out, cx.target, cx.annotated.is_some(), region)?;
        let first_position = plan.summary.first_position;
        region.boxed_with(|| {
            let machine = RegisterMachine::new(cx, target, out, plan, demand, region);
            Selector::new(cx, machine, self.fallback, first_position, region)
        })
    }

    #[inline(never)]
    fn pass<'s>(
        &mut self,
        selector: &mut Selector<'_, '_, RegisterMachine<'_, 'o, 's>>,
        region: Region<'s>,
    ) -> Result<bool> {
        self.outcome.phase = Phase::Select;
        let blocks = &mut Blocks::new(&self.order, self.cx.function, region);
        selector.machine.start_logging(&self.order, region)?;
        let written = blocks.write(selector);
        self.outcome.error = selector.error;
        written?;

        let demand = selector.machine.demand();
        if core::mem::replace(&mut self.demand, demand) != demand {
            self.outcome.output = core::mem::take(&mut selector.machine.out.output);
            return Ok(false);
        }
        self.outcome.keep(check_written(
            self.target,
            &demand.needs,
            selector.machine.written,
        ))?;
        finish(selector, blocks, self.slots, self.outcome, region).map(|()| true)
    }
}

#[inline(never)]
fn finish<'o, 's>(
    selector: &mut Selector<'_, '_, RegisterMachine<'_, 'o, 's>>,
    blocks: &Blocks<'_, '_>,
    slots: &[SlotUse],
    outcome: &mut Outcome<'o>,
    region: Region<'s>,
) -> Result {
    let function = selector.cx.function;
    outcome.phase = Phase::Allocate;
    let logged = selector.machine.finish_logging(slots, region)?;
    selector.cx.options.end(Phase::Select, region);
    outcome.phase = Phase::Emit;
    let RegisterMachine { out, target, .. } = &mut selector.machine;
    let constants = (
        &*selector.constants.words.to_slice(region)?,
        selector.constants.alignment,
    );
    let mut labelled = crate::arena::Vec::new(region);
    for block in (0..function.block_count() as u32).map(Block) {
        if function.block(block).address_taken {
            labelled.push(block)?;
        }
    }
    let sections = Sections::write(out, *target, constants, &labelled, &|block| {
        blocks.address_of(block)
    })?;
    write_tables(out, *target, logged)?;
    outcome.code = Some(Code {
        statistics: selector.statistics,
        ..sections.into_code(out, *target)?
    });
    Ok(())
}
