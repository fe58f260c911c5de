//! Runs the passes after selection, and writes the body of a function.
//!
//! A body starts with the declarations of its locals, but writing instructions can still add
//! scratch locals. So the instructions are written first, and the declarations are rotated to the
//! front at the end.

use dagling_core::arena::{List, Region, Vec};
use dagling_core::error::Result;
use dagling_core::mir::{BlockId, MachineFunction, MachineInst, RegClass, VReg};
use dagling_core::{Code, Error, Level, Options, Phase, Referent, Relocation, fault};

use super::bytes::{Bytes, padded};
use super::control::OpenScope;
use super::encoding::*;
use super::frame::Frame;
use super::locals::{Home, Locals};
use super::references::Use;
use super::registers::{self, value_type};
use super::scopes::Scopes;
use super::spills::CELLS;
use super::stackify::{self, Operation, Packed, Step};
use super::{Wasm, rules};

/// Locals that hold a value within one sequence.
#[derive(Clone, Copy)]
pub enum Scratch {
    First,
    Second,
    Third,
    Funcref,
}

/// What the latest instruction was, where the next can profit from that.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Latest {
    Other,
    /// With the opcode of its opposite.
    Test(u8),
    NonzeroConstant,
    Return,
}

pub struct Emitter<'f, 'o, 's> {
    pub function: &'f MachineFunction<'f>,
    pub target: &'f Wasm,
    pub options: &'f Options<'f>,
    pub out: Bytes<'o>,
    pub locals: Locals<'s>,
    pub frame: Frame<'s>,
    pub scopes: Scopes<'s>,
    /// The outermost first.
    pub open: Vec<'s, OpenScope>,
    /// Scopes within those, around pieces of one block.
    pub inner_scopes: u32,
    /// For each edge of a block that ends in a table, how many inner scopes surround the one that
    /// leads to its copies.
    pub landings: Vec<'s, Option<u32>>,
    /// The local that holds the target of an edge into the middle of a loop, and zero at other
    /// times.
    pub label: Option<u32>,
    /// Declares the function's results.
    pub results: Operation<'f>,
    scratch: [Option<u32>; 4],
    /// For each class, the local through which values go on their way to the frame.
    pub spill_scratch: [Option<u32>; CELLS.len()],
    /// Holds while the output has this length.
    latest: (Latest, usize),
    relocations: List<'s, Relocation>,
    types: List<'s, u8>,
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
        let mut locals = Locals::new(function, region)?;
        let mut frame = Frame::new(function, &mut locals, region)?;
        locals.colour(function, steps, options.level == Level::Optimized)?;
        frame.add_spills(&mut locals)?;
        Ok((steps, locals, frame))
    };
    let (steps, mut locals, frame) = allocate().map_err(|fault| fault.during(Phase::Allocate))?;
    let emit = || -> Result<Code<'o>> {
        region.burn(steps.len())?;
        let scopes = Scopes::new(&function.graph, region)?;
        let is_declaration =
            |inst: &MachineInst<'_>| inst.header.opcode() == rules::RESULT_CLASSES.opcode();
        let results = function
            .body(BlockId(0))
            .map(|(_, inst)| inst)
            .find(is_declaration);
        let mut emitter = Emitter {
            function,
            target,
            options,
            out: Bytes::new(output),
            label: scopes
                .has_side_entries
                .then(|| locals.reserve(registers::I32))
                .transpose()?,
            locals,
            frame,
            scopes,
            open: Vec::new(region),
            inner_scopes: 0,
            landings: Vec::new(region),
            results: Operation::alone(
                results.ok_or(fault!(Internal, "a function does not declare its results"))?,
            ),
            scratch: [None; 4],
            spill_scratch: [None; CELLS.len()],
            latest: (Latest::Other, 0),
            relocations: List::new(region),
            types: List::new(region),
        };
        emitter.body(steps)?;
        emitter.finish()
    };
    emit().map_err(|fault| fault.during(Phase::Emit))
}

impl<'o> Emitter<'_, 'o, '_> {
    fn body(&mut self, steps: &[Packed]) -> Result {
        let function = self.function;
        let params = super::locals::params(function).map(|param| function.classes[param.index()]);
        self.add_type(params, self.results)?;
        self.prologue()?;
        self.enter(BlockId(0))?;
        for step in steps {
            match step.step() {
                Step::Run(position) => self.operation(Operation::at(function, position), None)?,
                Step::Get(vreg) | Step::Rematerialize(vreg) => self.get(vreg)?,
                Step::Set(vreg) => self.local(LOCAL_SET, vreg)?,
                Step::Tee(vreg) => self.local(LOCAL_TEE, vreg)?,
                Step::Drop => self.out.byte(DROP),
                Step::Base { is_in_frame: true } => self.frame_base()?,
                Step::Base { is_in_frame: false } => self.out.constant(0),
                Step::End(block) => self.leave(block)?,
            }
        }
        match self.latest() {
            Latest::Return => self.out.length -= 1,
            // Control never gets here, but a validator would miss the results.
            Latest::Other | Latest::Test(_) | Latest::NonzeroConstant => {
                if self.results.results().next().is_some() {
                    self.out.byte(UNREACHABLE);
                }
            }
        }
        self.out.byte(END);
        Ok(())
    }

    /// Puts the declarations of the locals before the instructions, and the types and relocations
    /// after them.
    fn finish(mut self) -> Result<Code<'o>> {
        let instructions = self.out.length;
        let mut classes = self
            .locals
            .classes()
            .skip(self.locals.param_count as usize)
            .peekable();
        let runs = core::iter::from_fn(move || {
            let class = classes.next()?;
            Some((
                1 + core::iter::from_fn(|| classes.next_if_eq(&class)).count() as u32,
                class,
            ))
        });
        self.out.unsigned(runs.clone().count() as u32);
        for (count, class) in runs {
            self.out.unsigned(count);
            self.out.byte(value_type(class));
        }
        self.out.move_to_front(instructions);
        let text = self.out.length;
        self.types.iter().for_each(|byte| self.out.byte(byte));
        for mut relocation in self.relocations.iter() {
            relocation.offset = relocation.offset.wrapping_add((text - instructions) as u32);
            self.out.bytes(&relocation.to_bytes());
        }
        for &block in self.function.graph.labelled {
            self.out
                .bytes(&Code::block_entry(block, self.address_of(block)));
        }
        Ok(Code::packed(
            self.out.finish()?,
            text,
            self.types.len(),
            self.relocations.len(),
            self.frame.size,
        ))
    }

    /// Pushes a value from its local, or rematerializes a constant.
    #[inline]
    pub fn get(&mut self, vreg: VReg) -> Result {
        if !self.function.is_constant(vreg) {
            return self.local(LOCAL_GET, vreg);
        }
        self.operation(
            Operation::alone(MachineInst::read(self.function.rematerialization(vreg))),
            Some(vreg),
        )
    }

    #[inline]
    pub fn local(&mut self, opcode: u8, vreg: VReg) -> Result {
        match self
            .locals
            .of(vreg)
            .ok_or(fault!(Internal, "a value has no local"))?
        {
            Home::Local(index) => self.out.indexed(opcode, index),
            Home::Spilled(offset) => {
                self.spilled(opcode, self.function.classes[vreg.index()], offset)?
            }
        }
        Ok(())
    }

    pub fn use_scratch(&mut self, opcode: u8, scratch: Scratch) -> Result {
        let class = if let Scratch::Funcref = scratch {
            registers::FUNCREF
        } else {
            registers::I32
        };
        let index =
            self.scratch[scratch as usize].map_or_else(|| self.locals.reserve(class), Ok)?;
        self.scratch[scratch as usize] = Some(index);
        self.out.indexed(opcode, index);
        Ok(())
    }

    #[inline]
    pub fn note(&mut self, latest: Latest) {
        self.latest = (latest, self.out.length);
    }

    pub fn latest(&self) -> Latest {
        if self.latest.1 == self.out.length {
            self.latest.0
        } else {
            Latest::Other
        }
    }

    /// Adds, subtracts or masks, unless `number` is zero.
    pub fn apply_constant(&mut self, opcode: u8, number: i32) {
        if number != 0 {
            self.out.constant(number);
            self.out.byte(opcode);
        }
    }

    /// A number that the module fills in.
    pub fn reference(&mut self, kind: Use, referent: Referent, addend: i32) -> Result {
        self.relocations.push(Relocation::new(
            self.out.length as u32,
            kind as u16,
            referent,
            addend,
        ))?;
        self.out.bytes(&padded(0));
        Ok(())
    }

    /// An instruction on a global or a table that every module has.
    pub fn own_reference(&mut self, opcode: u8, kind: Use) -> Result {
        self.out.byte(opcode);
        self.reference(kind, Referent::Constants, 0)
    }

    /// Adds a function type to the constants, and returns its offset.
    pub fn add_type(
        &mut self,
        params: impl Iterator<Item = RegClass> + Clone,
        declaration: Operation<'_>,
    ) -> Result<i32> {
        let results = declaration
            .results()
            .map(|result| self.function.classes[result.index()]);
        self.add_type_of(params, results)
    }

    pub fn add_type_of(
        &mut self,
        params: impl Iterator<Item = RegClass> + Clone,
        results: impl Iterator<Item = RegClass> + Clone,
    ) -> Result<i32> {
        let offset = self.types.len() as i32;
        let mut outcome = Ok(());
        let mut write = |byte| outcome = outcome.and(self.types.push(byte).map(drop));
        super::references::write_function_type(params, results, &mut write);
        outcome.map(|()| offset)
    }
}
