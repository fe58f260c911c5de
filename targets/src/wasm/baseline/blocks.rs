//! Walks the blocks in their order, and finds what their edges copy into phis.
//!
//! Nothing can be carried into a scope or out of one, so **no value is pending between blocks**.

use dagling_core::arena::{Region, Vec};
use dagling_core::baseline::Machine;
use dagling_core::error::Result;
use dagling_core::fault;
use dagling_core::ir::{Block, Function, Inst, Opcode, Value};
use dagling_core::lower::calls::TailCallSite;
use dagling_core::mir::{BlockId, VReg};

use super::layout::Layout;
use super::machine::WasmSelector;
use super::stack::Input;
use crate::wasm::body::Body;
use crate::wasm::edges::{Edge, Edges};
use crate::wasm::encoding::UNREACHABLE;
use crate::wasm::features::TAIL_CALL;

#[derive(Clone, Copy)]
struct Successor {
    block: Block,
    /// Where its copies end among those of all edges.
    copies_end: u32,
}

#[derive(Clone, Copy)]
struct PhiCopy {
    phi: VReg,
    argument: VReg,
}

pub struct Blocks<'b, 'c, 'm, 'f, 'o, 's> {
    selector: &'b mut WasmSelector<'c, 'm, 'f, 'o, 's>,
    layout: &'b Layout<'b>,
    /// For each edge of the current block.
    successors: Vec<'s, Successor>,
    copies: Vec<'s, PhiCopy>,
    /// For each block, the edge that led to it from the latest table. Empty before the first.
    latest_edges: &'s mut [Edge],
}

impl<'b, 'c, 'm, 'f, 'o, 's> Blocks<'b, 'c, 'm, 'f, 'o, 's> {
    pub fn new(
        selector: &'b mut WasmSelector<'c, 'm, 'f, 'o, 's>,
        layout: &'b Layout<'b>,
        region: Region<'s>,
    ) -> Self {
        Self {
            selector,
            layout,
            successors: Vec::new(region),
            copies: Vec::new(region),
            latest_edges: &mut [],
        }
    }

    /// Writes all the instructions of the function.
    #[inline(never)]
    pub fn write(&mut self) -> Result {
        self.body_mut().begin()?;
        for (id, &block) in (0..).map(BlockId).zip(self.layout.order.blocks) {
            self.selector.enter_block(block)?;
            self.body_mut().enter(id)?;
            self.block(block)?;
            self.body_mut().leave();
            self.selector.leave_block()?;
        }
        Ok(())
    }

    #[inline]
    fn block(&mut self, block: Block) -> Result {
        if block == Function::ENTRY {
            self.selector.receive_params();
        }
        let terminator = self.selector.cx.function.terminator(block);
        if terminator.opcode() == Opcode::Return {
            let tail_call = self.required_tail_call()?;
            self.selector.leave_function(tail_call);
            self.selector.machine.failure()?;
            return self.selector.machine.store_from(0);
        }
        self.selector.body();
        self.find_successors(&terminator)?;
        self.selector.machine.failure()?;
        match self.successors.len() {
            0 => {
                self.body_mut().out.byte(UNREACHABLE);
                self.selector.machine.store_from(0)
            }
            1 => self.take_only_edge(),
            _ => self.choose_edge(&terminator),
        }
    }

    /// The call that must take the place of the current block's return, if there is one.
    #[inline]
    fn required_tail_call(&self) -> Result<Option<Value>> {
        let cx = self.selector.cx;
        let Some(site) = TailCallSite::find(cx.function, self.selector.block, cx.target, false)?
        else {
            return Ok(None);
        };
        let has_tail_calls = self.body().plan.target.has(TAIL_CALL);
        Ok(site.can_pass_operands(has_tail_calls)?.then_some(site.call))
    }

    #[inline]
    fn find_successors(&mut self, terminator: &Inst) -> Result {
        self.successors.clear();
        self.copies.clear();
        let sides = terminator.as_branch();
        match terminator.opcode() {
            Opcode::Branch if sides.if_true != sides.if_false => {
                self.add_successor(sides.if_true)?;
                self.add_successor(sides.if_false)
            }
            // No code takes the edge to a pad.
            Opcode::Branch | Opcode::Jump | Opcode::Invoke => {
                self.add_successor(terminator.direct_successor(0))
            }
            Opcode::Unreachable => Ok(()),
            _ => self.add_cases(terminator),
        }
    }

    #[inline(never)]
    fn add_cases(&mut self, terminator: &Inst) -> Result {
        let function = self.selector.cx.function;
        let region = self.successors.region();
        if self.latest_edges.is_empty() {
            self.latest_edges = region.filled(function.block_count(), Edge::NONE)?;
        }
        let cases = function.cases(terminator);
        region.burn(cases.len())?;
        for case in cases {
            if self.edge_to(case.block).is_none() {
                self.latest_edges[case.block.index()] = Edge(self.edge_count());
                self.add_successor(case.block)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn add_successor(&mut self, block: Block) -> Result {
        if self.selector.cx.function.block(block).first_phi != Value::NONE {
            self.add_copies(block)?;
        }
        self.successors.push(Successor {
            block,
            copies_end: self.copies.len() as u32,
        })
    }

    /// An argument that shares the slot of its phi needs no copy. It must get there, though, even
    /// where another phi seems to be its last reader.
    #[inline(never)]
    fn add_copies(&mut self, target: Block) -> Result {
        let function = self.selector.cx.function;
        let is_branch = function.terminator(self.selector.block).opcode() == Opcode::Branch;
        self.selector
            .phi_arguments(target, |machine, phi, argument| {
                let outcome = if machine.homes.slot(phi) != machine.homes.slot(argument) {
                    self.copies.push(PhiCopy { phi, argument })
                } else if is_branch {
                    machine.failure()
                } else {
                    machine
                        .failure()
                        .and_then(|()| machine.store_if_pending(argument))
                };
                machine.keep(outcome);
            });
        Ok(())
    }

    fn copies_of(&self, edge: Edge) -> core::ops::Range<usize> {
        let before = edge.index().checked_sub(1);
        let start = before.map_or(0, |before| self.successors[before].copies_end);
        start as usize..self.successors[edge.index()].copies_end as usize
    }

    #[inline]
    fn take_only_edge(&mut self) -> Result {
        let function = self.selector.cx.function;
        let machine = &mut self.selector.machine;
        if function.terminator(self.selector.block).opcode() == Opcode::Jump {
            // The edge has the next position, so what it reads last can go straight to its phi.
            machine.through += 1;
        }
        if self.copies.is_empty() {
            machine.store_from(0)?;
        }
        self.jump(Edge(0), true)
    }

    #[inline]
    fn choose_edge(&mut self, terminator: &Inst) -> Result {
        self.selector.terminator(terminator);
        self.selector.machine.failure()?;
        if terminator.opcode() == Opcode::Branch {
            self.push_exit_operand()?;
            return self.branch();
        }
        self.dispatch(terminator)
    }

    /// A jump table or a computed jump.
    #[inline(never)]
    fn dispatch(&mut self, terminator: &Inst) -> Result {
        let is_computed = terminator.opcode() == Opcode::IndirectJump;
        self.selector.machine.store_from(0)?;
        self.open_landings(is_computed)?;
        self.push_exit_operand()?;
        if is_computed {
            return self.computed_jump();
        }
        let mut cases = self.selector.cx.function.cases(terminator).iter();
        self.table(cases.len(), |this| this.edge_to(cases.next()?.block))
    }

    /// Leaves the terminator's operand alone on the stack.
    fn push_exit_operand(&mut self) -> Result {
        let machine = &mut self.selector.machine;
        let operand = machine.exit_operand.take();
        machine
            .inputs
            .push(operand.ok_or(fault!(Internal, "a branch has no operand"))?)?;
        machine.gather_alone()
    }
}

impl<'f, 'o, 's> Edges<'f, 'o, 's> for Blocks<'_, '_, '_, 'f, 'o, 's> {
    #[inline]
    fn body(&self) -> &Body<'f, 'o, 's> {
        &self.selector.machine.body
    }

    #[inline]
    fn body_mut(&mut self) -> &mut Body<'f, 'o, 's> {
        &mut self.selector.machine.body
    }

    fn edge_count(&self) -> u32 {
        self.successors.len() as u32
    }

    #[inline]
    fn target(&self, edge: Edge) -> BlockId {
        self.layout.ids[self.target_in_ir(edge).index()]
    }

    #[inline]
    fn target_in_ir(&self, edge: Edge) -> Block {
        self.successors[edge.index()].block
    }

    fn edge_to(&self, target: Block) -> Option<Edge> {
        let edge = self.latest_edges[target.index()];
        (self.successors.get(edge.index())?.block == target).then_some(edge)
    }

    #[inline]
    fn has_copies(&self, edge: Edge) -> bool {
        !self.copies_of(edge).is_empty()
    }

    fn write_copies(&mut self, edge: Edge) -> Result {
        let copies = &self.copies[self.copies_of(edge)];
        if copies.is_empty() {
            return Ok(());
        }
        let machine = &mut self.selector.machine;
        for copy in copies {
            machine.inputs.push(Input::Register {
                vreg: copy.argument,
                dies: true,
            })?;
        }
        machine.gather_alone()?;
        copies
            .iter()
            .rev()
            .try_for_each(|copy| machine.set(copy.phi))
    }
}
