//! Encodes instructions, and hands them on in program order.
//!
//! When optimizing they go to the scheduler's [`Window`], which may hold them back and reorder
//! them. Otherwise each is written at once, as a packet of its own. Code that counts bytes must
//! therefore use [`Writer::in_order`].

use super::encoding::Encoding;
use super::packet::{Instruction, Symbolic};
use super::registers::high;
use super::relocate::relocation::{self, Kinds};
use super::rules;
use super::schedule::Window;
use dagling_core::assembler::Assembler;
use dagling_core::mir::{Header, Reg};
use dagling_core::{Opcode, Referent, RelocationModel, Runtime};

#[inline]
pub fn encoding(header: Header) -> &'static Encoding {
    &rules::ENCODINGS[header.opcode()]
}

pub struct Writer<'w, 'o, 's> {
    pub out: &'w mut Assembler<'o, 's>,
    pub window: Option<&'w mut Window>,
}

impl Instruction {
    /// With `referent` plus `addend` in its extendable immediate, which holds zero so far.
    pub fn relocated(mut self, kinds: Kinds, referent: Referent, addend: i32) -> Self {
        self.slot.symbolic = Some(Symbolic {
            kinds,
            referent,
            addend,
        });
        self.slot.extension = kinds.extender.map(|_| 0);
        self
    }
}

impl Writer<'_, '_, '_> {
    #[inline]
    pub fn with<R>(
        out: &mut Assembler<'_, '_>,
        work: impl FnOnce(&mut Writer<'_, '_, '_>) -> R,
    ) -> R {
        let mut scheduler = out.scheduler.take();
        let result = work(&mut Writer {
            out,
            window: scheduler.as_deref_mut().and_then(|any| any.downcast_mut()),
        });
        out.scheduler = scheduler;
        result
    }

    pub fn encode(
        &mut self,
        encoding: &Encoding,
        registers: &[Reg],
        numbers: &[i32],
    ) -> Instruction {
        encoding.encode(
            registers,
            numbers,
            self.window.as_mut().map(|window| &mut window.predicates),
        )
    }

    pub fn issue(&mut self, instruction: Instruction) {
        match &mut self.window {
            Some(window) => window.place(self.out, &instruction),
            None => instruction.write_alone(self.out),
        }
    }

    pub fn op(&mut self, header: Header, registers: &[Reg], numbers: &[i32]) {
        let instruction = self.encode(encoding(header), registers, numbers);
        self.issue(instruction);
    }

    pub fn relocated(
        &mut self,
        header: Header,
        registers: &[Reg],
        kinds: Kinds,
        referent: Referent,
        addend: i32,
    ) {
        let instruction = self.encode(encoding(header), registers, &[]);
        self.issue(instruction.relocated(kinds, referent, addend));
    }

    pub fn flush(&mut self) {
        self.window
            .iter_mut()
            .for_each(|window| window.write_until(self.out, 0));
    }

    /// A writer whose instructions stay in order, a packet each, so that it can count the bytes
    /// between them.
    pub fn in_order<R>(&mut self, work: impl FnOnce(&mut Writer<'_, '_, '_>) -> R) -> R {
        self.flush();
        work(&mut Writer {
            out: self.out,
            window: None,
        })
    }

    pub fn add_constant(&mut self, to: Reg, from: Reg, number: i32) {
        let is_done = to == from
            && (number == 0
                || self
                    .window
                    .as_mut()
                    .is_some_and(|w| w.step_base(to, number)));
        if !is_done {
            self.op(rules::ADD_IMM, &[to, from], &[number]);
        }
    }

    pub fn pair_constant(&mut self, pair: Reg, low: i32, upper: i32) {
        if i8::try_from(low).is_ok() {
            self.op(rules::COMBINE_CONSTANTS, &[pair], &[upper, low]);
        } else if i8::try_from(upper).is_ok() {
            self.op(rules::COMBINE_LONG_CONSTANT, &[pair], &[upper, low]);
        } else {
            self.op(rules::CONSTANT, &[pair], &[low]);
            self.op(rules::CONSTANT, &[high(pair)], &[upper]);
        }
    }

    /// The address of something that lies in the same image.
    pub fn near_address(&mut self, to: Reg, referent: Referent, addend: i32) {
        match self.out.model {
            RelocationModel::Static => self.relocated(
                rules::CONSTANT,
                &[to],
                relocation::ABSOLUTE_16,
                referent,
                addend,
            ),
            _ => self.relocated(rules::ADD_PC, &[to], relocation::RELATIVE, referent, addend),
        }
    }

    /// The address of the global offset table.
    pub fn table_address(&mut self, to: Reg) {
        self.near_address(to, Referent::Runtime(Runtime::untyped(Opcode::Global)), 0);
    }

    /// Loads the entry of the global offset table that `kinds` make for `referent`.
    pub fn table_entry(&mut self, to: Reg, kinds: Kinds, referent: Referent) {
        self.table_address(to);
        let load = self.encode(
            &encoding(rules::LOAD_OFFSET).of_type(super::memory::WORD, false),
            &[to, to],
            &[],
        );
        self.issue(load.relocated(kinds, referent, 0));
    }
}
