//! The fallback of a program that links the DAG: has the DAG select a
//! [stretch](crate::mir::stretch), and hands the machine IR that comes back to the machine.
//!
//! A DAG may make its results in any order, and a result may share its home with an operand. So
//! each result is first made in a temporary, and all go to their homes at the end.

use core::ops::Range;

use super::{Machine, Selector};
use crate::arena::Region;
use crate::error::Result;
use crate::fault;
use crate::inspect::Event;
use crate::ir::{Function, Inst, Opcode, Slot, Value};
use crate::mir::stretch::{GATHERED_LANES, LastUse, Request, Selected, Work};
use crate::mir::{Address, Anchor, BlockId, Draft, Header, MachineInst, Operand, VReg};
use crate::support::RAW;

/// A stretch covers instructions up to about this many registers' worth, which bounds the memory of
/// its DAG.
const STRETCH_WEIGHT: u32 = 44;
const LANES_FOR_EACH_WEIGHT: u32 = 4;
/// It goes on to the next instruction on vectors if at most this many others lie between.
const LONGEST_GAP: u32 = 8;

/// Where the things that a stretch refers to are in the function.
struct Places<'p> {
    names: &'p [VReg],
    /// For each virtual register, the position of the last instruction that has it as an operand.
    last_uses: &'p [u32],
    /// The offset of each of its slots among the temporary areas.
    slots: &'p [u32],
    first_constant: i32,
}

/// The [`Fallback`](super::Fallback) that goes through a DAG.
pub fn through_dag<M: Machine>(selector: &mut Selector<'_, '_, M>, mut work: Work) -> Result<VReg> {
    let first = selector.position;
    let mut last = first;
    if let Work::Instructions(range) = &mut work {
        range.end = selector.stretch_end(range.clone());
        selector.next = range.end;
        last = selector.position_of(range.end - 1);
        selector.machine.extend_to(last);
        selector.announce(range.clone(), false);
    }
    let cx = selector.cx;
    let select = cx
        .select_stretch
        .ok_or(fault!(Internal, "there is no DAG to fall back on"))?;
    let is_constant = matches!(work, Work::Constant(_));
    // The scope lies beside the IR, so the tier's own lists can still grow.
    cx.function.region.nested(|scratch| {
        let lives = selector.machine.lives();
        let request = Request {
            work,
            block: selector.block,
            last_use: &|value| match lives.end_of(value) {
                end if end < first => LastUse::Before,
                end if end <= last => LastUse::Within,
                _ => LastUse::After,
            },
            result_address: cx.result_address,
        };
        match select(&request, scratch) {
            Ok(selected) => selector.insert(&selected, is_constant, scratch),
            Err(error) => {
                let fault = fault!(Internal, "the DAG failed");
                selector.fail_with(fault, error);
                Err(fault)
            }
        }
    })
}

/// Where the insertions end that `range` starts with, if they fill each lane of a vector in order.
/// A DAG that has all of them builds the vector in one step, and one that has some takes each apart.
fn end_of_insertions(function: &Function<'_>, range: Range<u32>) -> Option<u32> {
    let lanes = function.inst(Value(range.start)).ty().lanes();
    let fills = |lane: u32| {
        let inst = function.inst(Value(range.start + lane));
        inst.opcode() == Opcode::InsertLane
            && function.small_constant(inst.as_insertion().index) == Some(lane.into())
            && (lane == 0 || inst.as_insertion().vector == Value(range.start + lane - 1))
    };
    let is_short = lanes <= GATHERED_LANES.min(range.len() as u32);
    (is_short && (0..lanes).all(fills)).then_some(range.start + lanes)
}

impl<M: Machine> Selector<'_, '_, M> {
    /// Where the stretch ends that starts with `range`. Instructions on vectors go together, since
    /// one DAG for many costs less and gives far better code.
    fn stretch_end(&mut self, range: Range<u32>) -> u32 {
        let function = self.cx.function;
        let is_on_vectors = |inst: &Inst| {
            let first = function.operands(inst).iter().take(2);
            inst.ty().is_vector()
                || first
                    .map(|&operand| function.type_of(operand))
                    .any(|ty| ty.is_vector())
        };
        let is_apart = |inst: &Inst| {
            matches!(inst.opcode(), Opcode::Call | Opcode::OrderedIntrinsic)
                || RAW && inst.opcode().is_pseudo()
        };
        let head = function.inst(Value(range.start));
        if !cfg!(feature = "simd") || !is_on_vectors(&head) || is_apart(&head) {
            return range.end;
        }
        let limit = self.end;
        let chain = |start| end_of_insertions(function, start..limit);
        let mut end = chain(range.start).unwrap_or(range.end);
        let gathered = end - range.end;
        self.statistics.instructions += gathered;
        self.statistics.fallbacks += gathered;
        let mut weight = 2 * gathered;
        let mut passed = 0;
        for index in range.end + gathered..limit {
            let inst = function.inst(Value(index));
            if inst.is_floating() || inst.opcode() == Opcode::Result {
                continue;
            }
            let operands = function.operands(&inst);
            let widest = operands
                .last()
                .map_or(1, |&last| self.cx.parts(function.type_of(last)).1);
            weight += operands.len() as u32 / 2 + self.cx.parts(inst.ty()).1.max(widest);
            // No target takes a lane of a long vector in one step.
            if inst.opcode() == Opcode::InsertLane {
                weight += inst.ty().lanes() / LANES_FOR_EACH_WEIGHT;
            }
            passed += 1;
            let starts_chain = inst.ty().lanes() > LANES_FOR_EACH_WEIGHT && chain(index).is_some();
            if weight > STRETCH_WEIGHT || starts_chain || passed > LONGEST_GAP || is_apart(&inst) {
                break;
            }
            if is_on_vectors(&inst) {
                end = self.past_results(Value(index));
                self.statistics.instructions += passed;
                self.statistics.fallbacks += core::mem::take(&mut passed);
            }
        }
        end
    }

    /// Encodes `selected`. The outputs of a constant stay in consecutive temporaries, of which it
    /// returns the first.
    #[inline(never)]
    fn insert(
        &mut self,
        selected: &Selected<'_>,
        is_constant: bool,
        scratch: Region<'_>,
    ) -> Result<VReg> {
        let code = &selected.code;
        scratch.burn(code.words.len())?;
        self.machine.needs().include(&code.needs);
        let places = self.places(selected, scratch)?;
        for constant in (code.first_constant..code.classes.len() as u32).map(VReg) {
            let remat = MachineInst::read(code.rematerialization(constant));
            self.insert_instruction(&remat, &places, u32::MAX, Some(constant))?;
        }
        for (position, inst) in code.body(BlockId(0)) {
            let written = code.words.len() as u32 - position;
            self.cx.options.tell(Event::Inserting { written });
            self.insert_instruction(&inst, &places, position, None)?;
        }
        self.cx.options.tell(Event::Inserting { written: 0 });

        // An output may be an input, whose home is that of an earlier output.
        let copies = scratch.filled(selected.outputs.len(), VReg::NONE)?;
        let is_input = |vreg: VReg| vreg.index() < selected.inputs.len();
        for (copy, output) in copies.iter_mut().zip(selected.outputs) {
            *copy = places.names[output.vreg.index()];
            if is_constant || is_input(output.vreg) && selected.outputs.len() > 1 {
                *copy = self.machine.temporary(code.classes[output.vreg.index()]);
            }
        }
        for (&copy, output) in copies.iter().zip(selected.outputs) {
            let made = places.names[output.vreg.index()];
            if copy != made {
                self.copy(copy, made, false);
            }
        }
        if is_constant {
            return Ok(copies.first().copied().unwrap_or(VReg::NONE));
        }
        let first_output = code.words.len() as u32;
        for (position, (&copy, output)) in (first_output..).zip(copies.iter().zip(selected.outputs))
        {
            let is_last = places.last_uses[output.vreg.index()] == position;
            let home = self.part(output.value, output.index);
            self.copy(
                home,
                copy,
                is_last || copy != places.names[output.vreg.index()],
            );
        }
        Ok(VReg::NONE)
    }

    fn places<'p>(&mut self, selected: &Selected<'_>, scratch: Region<'p>) -> Result<Places<'p>> {
        let code = &selected.code;
        let names = scratch.filled(code.classes.len(), VReg::NONE)?;
        for input in selected.inputs {
            names[input.vreg.index()] = self.part(input.value, input.index);
        }
        for (name, &class) in names.iter_mut().zip(code.classes) {
            if *name == VReg::NONE {
                *name = self.machine.temporary(class);
            }
        }
        let last_uses = scratch.filled(names.len(), 0)?;
        for (position, inst) in code.body(BlockId(0)) {
            inst.operands()
                .for_each(|operand| last_uses[operand.vreg().index()] = position);
        }
        for (position, output) in (code.words.len() as u32..).zip(selected.outputs) {
            last_uses[output.vreg.index()] = position;
        }
        let slots = scratch.filled(code.slots.len(), 0)?;
        for (place, slot) in slots.iter_mut().zip(code.slots) {
            *place = self.machine.temporary_area(slot.size, slot.alignment);
        }
        let first_constant = match code.constants {
            [] => 0,
            words => self
                .constants
                .add_aligned(words, code.constants_alignment)?,
        };
        Ok(Places {
            names,
            last_uses,
            slots,
            first_constant,
        })
    }

    /// `result` stands in for that of a constant's instruction.
    fn insert_instruction(
        &mut self,
        inst: &MachineInst<'_>,
        places: &Places<'_>,
        position: u32,
        result: Option<VReg>,
    ) -> Result {
        let mut draft = Draft::new(inst.header.without_counts());
        let mut dying = 0;
        for (index, operand) in inst.operands().enumerate() {
            let vreg = result.unwrap_or(operand.vreg());
            dying |= u32::from(places.last_uses[vreg.index()] == position) << index;
            draft.operand(Operand::renamed(operand, places.names[vreg.index()]));
        }
        let address = inst
            .header
            .has(Header::HAS_ADDRESS)
            .then(|| self.moved(inst.address().shape(), places).pack());
        let plain = inst.immediates.len() - address.map_or(0, |words| words.len());
        for &word in inst.immediates[..plain]
            .iter()
            .chain(address.iter().flatten())
        {
            draft.immediate(word);
        }
        let (header, operands, immediates) = draft.parts()?;
        self.machine
            .instruction(header, operands, immediates, dying);
        Ok(())
    }

    /// `address` in terms of the function's frame and its constants. The stretch numbers its own
    /// slots after the function's.
    fn moved(&self, address: Address<()>, places: &Places<'_>) -> Address<()> {
        let (anchor, start) = match address.anchor {
            Anchor::Constants => (Anchor::Constants, places.first_constant),
            Anchor::Slot(Slot(number))
                if let Some(own) = (number as usize).checked_sub(self.cx.function.slots.len()) =>
            {
                (self.cx.temporary_areas(), places.slots[own] as i32)
            }
            anchor => (anchor, 0),
        };
        Address {
            anchor,
            offset: address.offset.wrapping_add(start),
            ..address
        }
    }
}
