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
//! | `cells` | Lends places in the frame to evicted values |
//! | `instruction` | Assigns the operands of one instruction, and encodes it |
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
//! again. Where values go does not depend on the frame's size, so the second plan is enough.

mod blocks;
mod calls;
mod cells;
mod constraints;
mod describe;
mod homes;
mod instruction;
mod logger;
mod moves;
mod registers;
mod sites;

pub(crate) use registers::RegisterMachine;

use super::{BaselineMachine, Context, Fallbacks, Lives, Order, Selector, liveness};
use crate::arena::Region;
use crate::assembler::Assembler;
use crate::code::Code;
use crate::emit::{Sections, start_recording, write_tables};
use crate::error::{Fault, Result};
use crate::fault;
use crate::ir::{Block, Error, Phase};
use crate::lower::calls::ParamPlan;
use crate::lower::frame::{RegisterUse, lay_out};
use crate::lower::registers::{allocatable, check_written, usable};
use crate::mir::stretch::Work;
use crate::mir::{Allocated, FrameNeeds, Location, MachineFunction, RegSet, SlotUse, VReg};
use crate::target::Encoder;
use blocks::Blocks;
use homes::Homes;

/// A plan can fall short in the registers that the frame reserves, then in its size, and once more
/// if the first changes what needs a wider stack alignment.
const ATTEMPTS: usize = 5;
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
    spill_bytes: u32,
    /// A bit for each register class.
    classes: u32,
}

/// What the attempts to compile one function share.
struct Job<'j> {
    cx: &'j Context<'j>,
    target: &'j dyn Encoder,
    fallback: NativeFallback,
    order: Order<'j>,
    slots: &'j [SlotUse],
    demand: Demand,
}

/// What the analysis leaves for the pass.
struct Plan<'s> {
    lives: Lives<'s>,
    summary: liveness::Summary,
    /// The registers that local values and temporaries may take.
    allowed: RegSet,
    /// Where the homes in the spill area end.
    home_bytes: u32,
}

impl<T: Encoder> BaselineMachine for T {
    fn run<'o, F: Fallbacks>(
        &self,
        cx: &Context<'_>,
        region: Region<'_>,
        output: &'o mut [u8],
    ) -> Result<Code<'o>, Error> {
        let during_allocation = |fault: Fault| fault.during(Phase::Allocate);
        let order = Order::new(cx.function, region).map_err(during_allocation)?;
        let slots = F::slots(cx.function, &mut order.blocks.iter().copied(), region)
            .map_err(during_allocation)?;
        let fallback: NativeFallback = |selector, work| F::miss(selector, work);
        compile(cx, self, fallback, (order, slots), region, output)
    }
}

// Inlined, since a frame of its own would hold one more copy of the result.
#[inline(always)]
fn compile<'o>(
    cx: &Context<'_>,
    target: &dyn Encoder,
    fallback: NativeFallback,
    (order, slots): (Order<'_>, &[SlotUse]),
    region: Region<'_>,
    mut output: &'o mut [u8],
) -> Result<Code<'o>, Error> {
    let classes = (0..).zip(target.registers().classes);
    let ordinary = classes.filter(|(_, class)| class.bytes <= ORDINARY_CLASS_BYTES);
    let demand = Demand {
        needs: FrameNeeds {
            attributes: cx.function.attributes,
            alignment: slots.iter().fold(0, |most, slot| most.max(slot.alignment)),
            has_computed_jump: order.has_computed_jump,
            model: cx.options.relocation_model,
            ..FrameNeeds::default()
        },
        saved: RegSet::EMPTY,
        spill_bytes: 0,
        classes: ordinary.fold(0, |set, (number, _)| set | 1 << number),
    };
    let mut job = Job {
        cx,
        target,
        fallback,
        order,
        slots,
        demand,
    };
    for _ in 0..ATTEMPTS {
        if let Some(code) = region.nested(|region| job.attempt(region, &mut output))? {
            return Ok(code);
        }
    }
    Err(fault!(Internal, "the frame does not settle").during(Phase::Allocate))
}

impl<'j> Job<'j> {
    /// Plans the frame, and runs the pass. If the plan falls short, it leaves `output` in place.
    fn attempt<'o>(
        &mut self,
        region: Region<'_>,
        output: &mut &'o mut [u8],
    ) -> Result<Option<Code<'o>>, Error> {
        let plan = self
            .analyze(region)
            .map_err(|fault| fault.during(Phase::Allocate))?;
        match plan {
            Some(plan) => self.pass(plan, region, output),
            None => Ok(None),
        }
    }

    /// Gives the values their homes, and adds to the demand. None if the frame turns out to reserve
    /// other registers than it seemed to.
    #[inline(never)]
    fn analyze<'s>(&mut self, region: Region<'s>) -> Result<Option<Plan<'s>>> {
        let Self { cx, target, .. } = *self;
        let mut lives = Lives::new(
            cx.function.value_count() + usize::from(cx.result_address.is_some()),
            region,
        )?;
        self.note_params(&mut lives)?;
        let usable_before = usable(target, &self.demand.needs);
        let needs = &mut self.demand.needs;
        let (summary, allowed, home_bytes) = region.nested(|scratch| -> Result<_> {
            let mut homes = Homes::new(cx, allocatable(target, usable_before, cx.options), scratch);
            let summary =
                liveness::analyze(cx, &self.order, &mut lives, &mut homes, needs, scratch)?;
            Ok((summary, homes.allowed(), homes.slot_bytes()))
        })?;
        if usable(target, &self.demand.needs) != usable_before {
            return Ok(None);
        }
        let spare =
            (8 * (cx.function.value_count() / VALUES_FOR_EACH_EVICTION)).min(MOST_SPARE_BYTES);
        let demand = &mut self.demand;
        demand.saved |= allowed & target.registers().callee_saved;
        demand.spill_bytes = demand.spill_bytes.max(home_bytes + spare as u32);
        demand.classes |= summary.classes;
        Ok(Some(Plan {
            lives,
            summary,
            allowed,
            home_bytes,
        }))
    }

    /// Has each parameter prefer the register that it arrives in, and notes where the fixed ones
    /// end.
    fn note_params(&mut self, lives: &mut Lives<'_>) -> Result {
        let signature = self.cx.function.signature();
        let mut plan = ParamPlan::for_entry(self.cx.target, &signature);
        if self.cx.result_address.is_some() {
            plan.place_result_pointer()?;
        }
        while let Some((part, location)) = plan.next(signature.params)? {
            if let Location::Reg(reg) = location {
                lives[VReg(part.param as u32)].set_register(reg);
            }
        }
        self.demand.needs.variadic = signature.fixed_params.map(|_| plan.cursor);
        Ok(())
    }

    #[inline(never)]
    fn pass<'o>(
        &mut self,
        plan: Plan<'_>,
        region: Region<'_>,
        output: &mut &'o mut [u8],
    ) -> Result<Option<Code<'o>>, Error> {
        let Self { cx, target, .. } = *self;
        let selector = self
            .selector(plan, region, core::mem::take(output))
            .map_err(|fault| fault.during(Phase::Emit))?;
        let blocks = region
            .boxed(Blocks::new(&self.order, cx.function, region))
            .map_err(|fault| fault.during(Phase::Select))?;
        selector
            .machine
            .start_logging(&self.order, region)
            .and_then(|()| blocks.write(selector))
            .map_err(|fault| selector.error_for(fault))?;

        let demand = selector.machine.demand();
        check_written(target, &demand.needs, selector.machine.written)?;
        if core::mem::replace(&mut self.demand, demand) != demand {
            selector
                .machine
                .out
                .failure()
                .map_err(|fault| fault.during(Phase::Emit))?;
            *output = core::mem::take(&mut selector.machine.out.output);
            return Ok(None);
        }
        let logged = selector
            .machine
            .finish_logging(self.slots, region)
            .map_err(|fault| fault.during(Phase::Allocate))?;
        cx.options.end(Phase::Select, region);
        finish(selector, blocks, logged, region)
            .map(Some)
            .map_err(|fault| fault.during(Phase::Emit))
    }

    /// It lies in the arena, since it is too large for the stack's budget.
    #[inline(never)]
    fn selector<'o: 's, 's>(
        &self,
        plan: Plan<'s>,
        region: Region<'s>,
        output: &'o mut [u8],
    ) -> Result<&'s mut Selector<'j, 's, RegisterMachine<'j, 'o, 's>>>
    where
        'j: 's,
    {
        let first_position = plan.summary.first_position;
        let out = self.assembler(&plan, region, output)?;
        let machine = RegisterMachine::new(self.cx, self.target, out, plan, self.demand, region);
        region.boxed(Selector::new(
            self.cx,
            machine,
            self.fallback,
            first_position,
            region,
        ))
    }

    fn assembler<'o, 's>(
        &self,
        plan: &Plan<'_>,
        region: Region<'s>,
        output: &'o mut [u8],
    ) -> Result<Assembler<'o, 's>> {
        let Demand {
            mut needs,
            saved,
            spill_bytes,
            classes,
        } = self.demand;
        needs.attributes.frame_pointer |=
            needs.attributes.frame_pointer_unless_leaf && needs.makes_calls;
        let registers = RegisterUse {
            written: saved,
            spill_bytes,
            classes,
        };
        let frame = lay_out(needs, self.slots, registers, self.target, region)?;
        let labels = self.cx.function.block_count() + plan.summary.extra_labels as usize;
        let mut out = Assembler::new(output, frame, labels, needs.model, region)?;
        start_recording(
            &mut out,
            self.cx.target,
            self.cx.annotated.is_some(),
            region,
        )?;
        Ok(out)
    }
}

#[inline(never)]
fn finish<'o>(
    selector: &mut Selector<'_, '_, RegisterMachine<'_, 'o, '_>>,
    blocks: &Blocks<'_, '_>,
    logged: Option<(&MachineFunction<'_>, &dyn Allocated)>,
    region: Region<'_>,
) -> Result<Code<'o>> {
    let function = selector.cx.function;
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
    let code = sections.into_code(out, *target)?;
    Ok(Code {
        statistics: selector.statistics,
        ..code
    })
}
