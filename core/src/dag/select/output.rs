//! The machine IR that is being written, and the virtual registers that the IR's values have in it.
//!
//! Selection runs backward, so it meets the uses of a value before its definition. The first use
//! assigns the value its registers. A pure instruction whose value has none by the time it is
//! reached is therefore dead, or was folded into all its users, and no use count is needed.

use super::{Context, DagTarget};
use core::ops::Range;

use crate::arena::{Map, Region};
use crate::error::Result;
use crate::ir::{Function, Inst, Type, Value};
use crate::mir::{BlockId, FrameNeeds, Graph, MachineBuilder, Role, VReg};
use crate::target::legality::{Layout, Legality};

/// The registers of a value, in a stretch.
#[derive(Clone, Copy)]
pub(super) struct Named {
    pub value: Value,
    pub first: VReg,
    pub count: u32,
}

pub(super) struct Output<'f, 'm, 's> {
    function: &'f Function<'f>,
    target: &'f dyn DagTarget,
    legality: &'f Legality,
    pub machine: MachineBuilder<'m, 's>,
    /// For each value, the first of its consecutive registers, or `VReg::NONE`. It is empty for a
    /// stretch, which has its few values in `named` instead.
    pub registers: &'s mut [VReg],
    named: Map<'s, Named>,
    /// The block that is being written.
    pub block: BlockId,
}

impl<'f, 'm, 's> Output<'f, 'm, 's> {
    pub fn new(cx: Context<'f>, region: Region<'m>, scratch: Region<'s>) -> Result<Self> {
        let Context {
            function,
            target,
            legality,
            options,
            ..
        } = cx;
        let needs = FrameNeeds {
            attributes: function.attributes(),
            alignment: crate::lower::extensions::least_alignment(function, target),
            model: options.relocation_model,
            ..FrameNeeds::default()
        };
        let (graph, value_count) = match cx.request {
            Some(request) => (Graph::single(request.block, region)?, 0),
            None => (Graph::new(function, region)?, function.value_count()),
        };
        let mut machine = MachineBuilder::new(graph, needs, region, scratch)?;
        if cx.request.is_some() {
            machine.first_slot = function.slots.len() as u32;
        }
        let registers = scratch.filled(value_count, VReg::NONE)?;
        Ok(Self {
            function,
            target,
            legality,
            machine,
            registers,
            named: Map::new(scratch),
            block: BlockId(0),
        })
    }

    /// The first register of `value`. The first call assigns it, which obliges the value's
    /// definition to fill it.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn register_of(&mut self, value: Value) -> Result<VReg> {
        if self.registers.is_empty() {
            return self.name(value, self.function.type_of(value));
        }
        if self.registers[value.index()] == VReg::NONE {
            self.registers[value.index()] = self.new_registers(self.function.type_of(value))?;
        }
        Ok(self.registers[value.index()])
    }

    /// [`register_of`](Self::register_of) in a stretch.
    #[inline(never)]
    pub fn name(&mut self, value: Value, ty: Type) -> Result<VReg> {
        if let Some(first) = self.assigned(value) {
            return Ok(first);
        }
        let layout = self.legality.layout(ty);
        let first = self.registers_in(layout)?;
        self.named.intern(
            [value.0, 0],
            Named {
                value,
                first,
                count: layout.count,
            },
        )?;
        Ok(first)
    }

    pub fn named_count(&self) -> u32 {
        self.named.positions().end
    }

    /// The values of a stretch are in the order in which they got their registers.
    pub fn named(&self, position: u32) -> Named {
        self.named[position]
    }

    pub fn push_named(&mut self, role: Role, positions: Range<u32>) -> Result {
        for Named { first, count, .. } in positions.map(|position| self.named[position]) {
            (first.0..first.0 + count)
                .try_for_each(|part| self.machine.push_operand(role, VReg(part)))?;
        }
        Ok(())
    }

    /// The first register of `value`, if something has used it.
    #[inline]
    pub fn assigned(&self, value: Value) -> Option<VReg> {
        if self.registers.is_empty() {
            return self.named.get([value.0, 0]).map(|named| named.first);
        }
        self.registers
            .get(value.index())
            .copied()
            .filter(|&first| first != VReg::NONE)
    }

    /// Consecutive registers for the parts of a `ty`.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn new_registers(&mut self, ty: Type) -> Result<VReg> {
        self.registers_in(self.legality.layout(ty))
    }

    /// Consecutive registers for the parts in which a `ty` is passed.
    pub fn passed_registers(&mut self, ty: Type) -> Result<VReg> {
        self.registers_in(self.legality.passed_layout(ty))
    }

    #[inline]
    fn registers_in(&mut self, layout: Layout) -> Result<VReg> {
        let class = self.target.class_of(layout.part);
        let first = self.machine.new_vreg(class)?;
        (1..layout.count).try_for_each(|_| self.machine.new_vreg(class).map(drop))?;
        Ok(first)
    }

    pub fn push_parts(&mut self, role: Role, first: VReg, ty: Type) -> Result {
        (0..self.legality.layout(ty).count)
            .try_for_each(|part| self.machine.push_operand(role, VReg(first.0 + part)))
    }

    pub fn add_jump_table(&mut self, terminator: &Inst) -> Result<u32> {
        self.machine.add_table(
            self.block,
            self.function
                .cases(terminator)
                .iter()
                .map(|entry| entry.block),
        )
    }
}
