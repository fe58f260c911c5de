//! Runs the passes on machine IR, and writes the steps that they leave.

use dagling_core::arena::{Region, Vec};
use dagling_core::error::Result;
use dagling_core::ir::Block;
use dagling_core::mir::{BlockId, EdgeId, Exit, MachineFunction, MachineInst, RegClass, VReg};
use dagling_core::{Code, Error, Options, Phase, fault};

use super::body::{Body, Plan};
use super::edges::{Edge, Edges};
use super::encoding::*;
use super::frame::Frame;
use super::locals::{Locals, PackedHome};
use super::scopes::{Outline, Scopes};
use super::stackify::{self, Operation, Packed, Step};
use super::{Wasm, colouring, registers, roles, rules};

struct Emitter<'f, 'o, 's> {
    function: &'f MachineFunction<'f>,
    /// For each register.
    homes: &'f [PackedHome],
    body: Body<'f, 'o, 's>,
}

pub fn run<'o>(
    function: &MachineFunction<'_>,
    target: &Wasm,
    options: &Options<'_>,
    region: Region<'_>,
    output: &'o mut [u8],
) -> Result<Code<'o>, Error> {
    let allocate = || -> Result<_> {
        let steps = stackify::run(function, region)?;
        let params = colouring::params(function).map(|param| function.classes[param.index()]);
        let mut locals = Locals::new(params, region)?;
        let mut frame = Frame::new(function.needs, function.slots, &mut locals, region)?;
        let homes = colouring::run(function, steps, &mut locals, region)?;
        frame.add_spills(locals.spilled_bytes, &mut locals)?;
        Ok((steps, homes, locals, frame))
    };
    let (steps, homes, locals, frame) =
        allocate().map_err(|fault| fault.during(Phase::Allocate))?;
    let emit = || -> Result<Code<'o>> {
        region.burn(steps.len())?;
        let plan = Plan {
            target,
            options,
            scopes: &scopes(function, region)?,
            labelled: function.graph.labelled,
            results: result_classes(function, region)?,
        };
        let mut emitter = Emitter {
            function,
            homes,
            body: Body::new(plan, locals, frame, region, output),
        };
        emitter.write(steps)?;
        emitter.body.finish()
    };
    emit().map_err(|fault| fault.during(Phase::Emit))
}

fn scopes<'s>(function: &MachineFunction<'_>, region: Region<'s>) -> Result<Scopes<'s>> {
    let graph = &function.graph;
    let roles = roles::of_machine(function, region)?;
    region.scratch(|scratch| {
        let outlines = scratch.generated(graph.block_count(), |index| {
            let block = BlockId(index as u32);
            let first_edge = graph.incoming(block).first();
            Outline {
                earliest: first_edge.map_or(block, |&edge| graph.edge(edge).from),
                in_loop: graph.block(block).in_loop,
                may_fall: matches!(
                    graph.block(block).exit,
                    Exit::Jump | Exit::Branch | Exit::Invoke
                ),
            }
        })?;
        Scopes::new(outlines, graph.loops, roles, region, scratch)
    })
}

fn result_classes<'s>(
    function: &MachineFunction<'_>,
    region: Region<'s>,
) -> Result<&'s [RegClass]> {
    let (_, declaration) = function
        .body(BlockId(0))
        .find(|(_, inst)| inst.header.opcode() == rules::RESULT_CLASSES.opcode())
        .ok_or(fault!(Internal, "a function does not declare its results"))?;
    let mut classes = Vec::with_capacity(region, declaration.operands().len())?;
    for result in declaration.operands() {
        classes.push(function.classes[result.vreg().index()])?;
    }
    Ok(classes.into_slice())
}

impl Emitter<'_, '_, '_> {
    fn write(&mut self, steps: &[Packed]) -> Result {
        self.body.begin()?;
        self.enter(BlockId(0))?;
        for step in steps {
            match step.step() {
                Step::Run(position) => self.operation(Operation::at(self.function, position))?,
                Step::Get(vreg) | Step::Rematerialize(vreg) => self.get(vreg)?,
                Step::Set(vreg) => self.local(LOCAL_SET, vreg)?,
                Step::Tee(vreg) => self.local(LOCAL_TEE, vreg)?,
                Step::Drop => self.body.out.byte(DROP),
                Step::Base { is_in_frame: true } => self.body.frame_base()?,
                Step::Base { is_in_frame: false } => self.body.out.constant(0),
                Step::End(block) => self.leave(block)?,
            }
        }
        Ok(())
    }

    fn operation(&mut self, operation: Operation<'_>) -> Result {
        let class_of = |vreg: VReg| self.function.classes[vreg.index()];
        if Encoding::of(operation.inst.header).is_call() {
            let arguments = operation.arguments().map(class_of);
            return self.body.call(&operation.inst, arguments, class_of);
        }
        let class = operation.results().next().map_or(registers::I32, class_of);
        self.body.instruction(&operation.inst, class)
    }

    /// Pushes a value from its local, or rematerializes a constant.
    #[inline]
    fn get(&mut self, vreg: VReg) -> Result {
        if !self.function.is_constant(vreg) {
            return self.local(LOCAL_GET, vreg);
        }
        let inst = MachineInst::read(self.function.rematerialization(vreg));
        self.body
            .instruction(&inst, self.function.classes[vreg.index()])
    }

    #[inline]
    fn local(&mut self, opcode: u8, vreg: VReg) -> Result {
        let home = self.homes[vreg.index()].get();
        let home = home.ok_or(fault!(Internal, "a value has no local"))?;
        self.body
            .access_home(opcode, self.function.classes[vreg.index()], home)
    }

    fn enter(&mut self, block: BlockId) -> Result {
        self.body.enter(block)?;
        match self.function.graph.block(block).exit {
            exit @ (Exit::Table | Exit::Indirect) => self.open_landings(exit == Exit::Indirect),
            Exit::None | Exit::Jump | Exit::Branch | Exit::Invoke => Ok(()),
        }
    }

    fn leave(&mut self, block: BlockId) -> Result {
        let function = self.function;
        match function.graph.block(block).exit {
            Exit::None => {}
            Exit::Jump | Exit::Invoke => self.jump(Edge(0), true)?,
            Exit::Branch => self.branch()?,
            Exit::Indirect => self.computed_jump()?,
            Exit::Table => {
                let jump = function.body(block).last();
                let (_, jump) = jump.ok_or(fault!(Internal, "a table has no jump"))?;
                let first = self.id_of(Edge(0));
                let mut entries = function.table(&jump).map(|edge| Edge(edge.0 - first.0));
                self.table(function.table(&jump).count(), |_| entries.next())?;
            }
        }
        self.body.leave();
        let next = BlockId(block.0 + 1);
        if next.index() < function.graph.block_count() {
            self.enter(next)
        } else {
            Ok(())
        }
    }

    fn id_of(&self, edge: Edge) -> EdgeId {
        EdgeId(self.function.graph.edge_range(self.body.block).start + edge.0)
    }

    /// The parameter at `index` of the edge's target with its argument, if that must be copied.
    fn copy(&self, edge: Edge, index: u32) -> Option<(VReg, VReg)> {
        let function = self.function;
        let param = function.param(self.target(edge), index).vreg();
        let argument = function.argument(self.id_of(edge), index);
        let is_undefined = function.is_constant(argument)
            && Encoding::of(MachineInst::read(function.rematerialization(argument)).header).form
                == Form::Sequence(Sequence::Undefined);
        (!is_undefined
            && Some(self.homes[param.index()].get()?) != self.homes[argument.index()].get())
        .then_some((param, argument))
    }
}

impl<'f, 'o, 's> Edges<'f, 'o, 's> for Emitter<'f, 'o, 's> {
    fn body(&self) -> &Body<'f, 'o, 's> {
        &self.body
    }

    fn body_mut(&mut self) -> &mut Body<'f, 'o, 's> {
        &mut self.body
    }

    fn edge_count(&self) -> u32 {
        self.function.graph.outgoing(self.body.block).len() as u32
    }

    fn target(&self, edge: Edge) -> BlockId {
        self.function.graph.edge(self.id_of(edge)).to
    }

    fn target_in_ir(&self, edge: Edge) -> Block {
        self.function.graph.block(self.target(edge)).source
    }

    fn edge_to(&self, target: Block) -> Option<Edge> {
        let graph = &self.function.graph;
        let target = Some(graph.id_of(target)).filter(|&id| id != BlockId::NONE)?;
        let incoming = graph.incoming(target);
        let position = incoming
            .binary_search_by_key(&self.body.block, |&edge| graph.edge(edge).from)
            .ok()?;
        Some(Edge(incoming[position].0 - self.id_of(Edge(0)).0))
    }

    fn has_copies(&self, edge: Edge) -> bool {
        (0..self.function.param_count(self.target(edge)))
            .any(|index| self.copy(edge, index).is_some())
    }

    fn write_copies(&mut self, edge: Edge) -> Result {
        let indices = 0..self.function.param_count(self.target(edge));
        for index in indices.clone() {
            self.copy(edge, index)
                .map_or(Ok(()), |(_, argument)| self.get(argument))?;
        }
        for index in indices.rev() {
            self.copy(edge, index)
                .map_or(Ok(()), |(param, _)| self.local(LOCAL_SET, param))?;
        }
        Ok(())
    }
}
