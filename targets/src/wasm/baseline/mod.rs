//! The [baseline tier](dagling_core::baseline)'s machine for WebAssembly: it keeps values on the
//! operand stack or in locals, and encodes as it goes.
//!
//! | File | Job |
//! |---|---|
//! | `layout` | Orders the blocks so that each loop is in one piece, and nests them |
//! | `homes` | Lets values whose intervals do not overlap share a local |
//! | `stack` | Leaves results on the operand stack, and gathers an instruction's operands there |
//! | `machine` | Takes one instruction from the selector |
//! | `calls` | Follows the calling convention |
//! | `blocks` | Walks the blocks, and finds what their edges copy |
//!
//! # The frame
//!
//! Locals are declared last, but the frame is needed first: each return undoes it. So it is
//! *planned* from the analysis. If the pass turns out to need more, as it can for the fallback or
//! for spills, it runs again with a plan that has that.

mod blocks;
mod calls;
mod homes;
mod layout;
mod machine;
mod stack;

use dagling_core::arena::{Region, Vec};
use dagling_core::baseline::{
    BaselineMachine, Context, Fallbacks, Lives, Outcome, Selector, liveness,
};
use dagling_core::error::Result;
use dagling_core::ir::{SlotData, SlotRisk};
use dagling_core::mir::{FrameNeeds, SlotUse};
use dagling_core::{Phase, ensure, fault, limits};

use super::Wasm;
use super::abi::classes_of;
use super::body::{Body, Plan};
use super::frame::Frame;
use super::locals::Locals;
use blocks::Blocks;
use homes::{Analysis, Homes};
use layout::Layout;
use machine::StackMachine;

/// The second plan has all that the first pass asked for. A larger frame changes the next pass only
/// a little, and the plan leaves room for that.
const ATTEMPTS: usize = 4;
const SPARE_SPILL_BYTES: u32 = 256;

/// All that the code asks of its frame, besides the function's slots.
#[derive(Clone, Copy, Default, PartialEq)]
struct Demand {
    needs: FrameNeeds,
    /// The bytes of one more slot, which the instructions take turns in.
    area_bytes: u32,
    spilled_bytes: u32,
}

impl Demand {
    /// Takes `size` bytes of the area, of which the current instruction has `taken` some already.
    /// Returns their offset.
    fn take_area(&mut self, taken: &mut u32, size: u32, alignment: u32) -> Result<u32> {
        let offset = taken.next_multiple_of(alignment.max(1));
        *taken = offset.saturating_add(size.max(1));
        ensure!(
            *taken <= limits::FRAME_BYTES,
            Limit,
            "the stack frame passes the limit of 1 GiB"
        );
        self.area_bytes = self.area_bytes.max(*taken);
        self.needs.alignment = self.needs.alignment.max(alignment);
        Ok(offset)
    }

    /// Whether `frame`, which was laid out for `planned`, is enough for this.
    fn fits(&self, planned: &Self, frame: &Frame<'_>) -> bool {
        let may_call = frame.moves_stack_pointer || frame.base.is_none();
        self.area_bytes <= planned.area_bytes
            && self.spilled_bytes <= planned.spilled_bytes
            && self.needs.alignment <= planned.needs.alignment
            && self.needs.dynamic == planned.needs.dynamic
            && (may_call || !self.needs.makes_calls)
    }
}

/// What the attempts to compile one function share.
struct Job<'j> {
    cx: &'j Context<'j>,
    plan: Plan<'j>,
    layout: &'j Layout<'j>,
    slots: &'j [SlotUse],
    demand: Demand,
}

impl BaselineMachine for Wasm {
    fn run<F: Fallbacks>(
        &self,
        cx: &Context<'_>,
        region: Region<'_>,
        outcome: &mut Outcome<'_>,
    ) -> Result {
        let layout = &Layout::new(cx.function, region)?;
        let mut job = Job::new::<F>(self, cx, layout, region)?;
        for _ in 0..ATTEMPTS {
            if region.nested(|region| job.attempt::<F>(region, outcome))? {
                return Ok(());
            }
        }
        Err(fault!(Internal, "the frame does not settle"))
    }
}

impl<'j> Job<'j> {
    #[inline(never)]
    fn new<F: Fallbacks>(
        target: &'j Wasm,
        cx: &'j Context<'j>,
        layout: &'j Layout<'j>,
        region: Region<'j>,
    ) -> Result<Self> {
        let slots = F::slots(
            cx.function,
            &mut layout.order.blocks.iter().copied(),
            region,
        )?;
        let signature = cx.function.signature();
        let (_, classes) = classes_of(target, &signature)?;
        let mut results = Vec::with_capacity(region, classes.clone().count())?;
        for class in classes {
            results.push(class)?;
        }
        let needs = FrameNeeds {
            attributes: cx.function.attributes(),
            alignment: slots.iter().fold(0, |most, slot| most.max(slot.alignment)),
            ..FrameNeeds::default()
        };
        Ok(Self {
            cx,
            plan: Plan {
                target,
                options: cx.options,
                scopes: &layout.scopes,
                labelled: layout.labelled,
                results: results.into_slice(),
            },
            layout,
            slots,
            demand: Demand {
                needs,
                ..Demand::default()
            },
        })
    }

    /// Plans the frame, and runs the pass. False if the plan falls short.
    fn attempt<F: Fallbacks>(
        &mut self,
        region: Region<'_>,
        outcome: &mut Outcome<'_>,
    ) -> Result<bool> {
        outcome.phase = Phase::Allocate;
        let selector = self.selector::<F>(region, core::mem::take(&mut outcome.output))?;
        outcome.phase = Phase::Select;
        let written = Blocks::new(selector, self.layout, region).write();
        outcome.error = selector.error;
        written?;

        let StackMachine { body, demand, .. } = &mut selector.machine;
        demand.spilled_bytes = demand.spilled_bytes.max(body.locals.spilled_bytes);
        if !demand.fits(&self.demand, &body.frame) {
            self.demand = *demand;
            if demand.spilled_bytes > 0 {
                self.demand.spilled_bytes += demand.spilled_bytes / 16 + SPARE_SPILL_BYTES;
            }
            outcome.output = core::mem::take(&mut body.out).into_buffer();
            return Ok(false);
        }
        self.cx.options.end(Phase::Select, region);
        outcome.phase = Phase::Emit;
        outcome.code = Some(body.finish()?.with_statistics(selector.statistics));
        Ok(true)
    }

    /// It lies in the arena, since it is too large for the stack's budget.
    #[inline(never)]
    fn selector<'o: 's, 's, F: Fallbacks>(
        &mut self,
        region: Region<'s>,
        output: &'o mut [u8],
    ) -> Result<&'s mut Selector<'j, 's, StackMachine<'j, 'o, 's>>>
    where
        'j: 's,
    {
        let (homes, first_position) = self.analyze(region)?;
        let (locals, frame) = self.lay_out(region)?;
        region.boxed_with(|| {
            let body = Body::new(self.plan, locals, frame, region, output);
            let machine = StackMachine::new(self.cx, body, homes, self.demand, region);
            Selector::new(self.cx, machine, F::miss, first_position, region)
        })
    }

    /// Finds the lives of the values, and adds to the demand. Also returns the position of the
    /// entry block.
    #[inline(never)]
    fn analyze<'s>(&mut self, region: Region<'s>) -> Result<(Homes<'s>, u32)> {
        let cx = self.cx;
        let count = cx.function.value_count() + usize::from(cx.result_address.is_some());
        let mut lives = Lives::new(count, region)?;
        let mut needs = self.demand.needs;
        let (slot_count, summary) = region.nested(|scratch| -> Result<_> {
            let mut analysis = Analysis::new(cx, &mut self.demand, scratch);
            analysis.note_back_edges(self.layout, &mut lives, scratch)?;
            let order = &self.layout.order;
            let summary =
                liveness::analyze(cx, order, &mut lives, &mut analysis, &mut needs, scratch)?;
            Ok((analysis.slot_count(), summary))
        })?;
        self.demand.needs.include(&needs);
        Ok((
            Homes::new(lives, slot_count, region),
            summary.first_position,
        ))
    }

    #[inline(never)]
    fn lay_out<'s>(&self, region: Region<'s>) -> Result<(Locals<'s>, Frame<'s>)> {
        let Demand {
            needs,
            area_bytes,
            spilled_bytes,
        } = self.demand;
        let signature = self.cx.function.signature();
        let mut locals = Locals::new(classes_of(self.plan.target, &signature)?.0, region)?;
        let area = SlotUse::permanent(SlotData {
            size: area_bytes,
            alignment: needs.alignment.max(1),
            risk: SlotRisk::None,
        });
        let mut frame = region.scratch(|scratch| {
            let count = self.slots.len() + usize::from(area_bytes > 0);
            let slots =
                scratch.generated(count, |index| *self.slots.get(index).unwrap_or(&area))?;
            Frame::new(needs, slots, &mut locals, region)
        })?;
        frame.add_spills(spilled_bytes, &mut locals)?;
        Ok((locals, frame))
    }
}
