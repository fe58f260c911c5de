//! Makes valid eBPF programs, whose accesses mostly lie within a region or just beyond its ends.

use dagling_ebpf::Region;

use super::{EXIT, GRANT, MIX, slot};
use crate::generate::Choices;

const ADD: u8 = 0x07;
const MUL: u8 = 0x27;
const AND: u8 = 0x57;
const MOVE: u8 = 0xB7;
const CALL: u8 = 0x85;
/// Added to an opcode, it takes a register in place of the immediate.
const REGISTER: u8 = 8;

/// It always points to the input.
const INPUT: u8 = 9;
const FRAME: u8 = 10;

const EDGES: [i32; 12] = [0, 1, -1, 2, 7, 31, 32, 63, 64, 255, i32::MAX, i32::MIN];

struct Generator<'c, 'b> {
    choices: &'c mut Choices<'b>,
    slots: Vec<[u8; 8]>,
    /// Each jump or call, with the number of the statement that it goes to.
    jumps: Vec<(usize, usize)>,
    statement_count: usize,
    /// Such programs have a frame pointer that varies, and a stack of several frames.
    has_local_calls: bool,
    exposes_stack: bool,
}

pub fn generate(choices: &mut Choices<'_>) -> Vec<u8> {
    let mut generator = Generator {
        statement_count: choices.usize(1..40),
        has_local_calls: choices.one_in(3),
        exposes_stack: choices.bool(),
        slots: vec![slot(MOVE + REGISTER, INPUT, 1, 0, 0)],
        jumps: vec![],
        choices,
    };
    let mut starts = vec![];
    for number in 0..generator.statement_count {
        starts.push(generator.slots.len());
        generator.statement(number);
    }
    starts.push(generator.slots.len());
    generator.finish();
    for (at, statement) in generator.jumps {
        let distance = starts[statement] as i32 - at as i32 - 1;
        match &mut generator.slots[at] {
            [CALL | 0x06, _, _, _, imm @ ..] => *imm = distance.to_le_bytes(),
            jump => jump[2..4].copy_from_slice(&(distance as i16).to_le_bytes()),
        }
    }
    generator.slots.into_flattened()
}

impl Generator<'_, '_> {
    fn push(&mut self, opcode: u8, dst: u8, src: u8, offset: i16, imm: i32) {
        self.slots.push(slot(opcode, dst, src, offset, imm));
    }

    fn destination(&mut self) -> u8 {
        self.choices.u8(..INPUT)
    }

    fn source(&mut self) -> u8 {
        self.choices.u8(..FRAME + u8::from(self.exposes_stack))
    }

    fn immediate(&mut self) -> i32 {
        match self.choices.u8(..3) {
            0 => self.choices.u32(..) as i32,
            1 => self.choices.i8(..).into(),
            _ => self.choices.pick(&EDGES),
        }
    }

    fn wide(&mut self, dst: u8, value: u64) {
        self.push(0x18, dst, 0, 0, value as i32);
        self.push(0, 0, 0, 0, (value >> 32) as i32);
    }

    /// An instruction with either kind of source.
    fn with_source(&mut self, opcode: u8, dst: u8, offset: i16) {
        if self.choices.bool() {
            let src = self.source();
            self.push(opcode + REGISTER, dst, src, offset, 0);
        } else {
            let imm = self.immediate();
            self.push(opcode, dst, 0, offset, imm);
        }
    }

    fn statement(&mut self, number: usize) {
        match self.choices.u8(..32) {
            0..13 => self.arithmetic(),
            13..16 => {
                let dst = self.destination();
                let [high, low] = [(); 2].map(|()| u64::from(self.immediate() as u32));
                self.wide(dst, high << 32 | low);
            }
            16..24 => self.access(),
            24..29 => self.jump(number),
            29 => self.call_helper(),
            _ if !self.has_local_calls => self.arithmetic(),
            30 => {
                self.aim(number);
                self.push(CALL, 0, 1, 0, 0);
            }
            _ => self.slots.push(EXIT),
        }
    }

    fn arithmetic(&mut self) {
        let dst = self.destination();
        let class = self.choices.pick(&[0x04, 0x07]);
        match self.choices.u8(..15) << 4 {
            0x80 => self.push(0x80 + class, dst, 0, 0, 0),
            0xD0 => {
                let opcode = self.choices.pick(&[0xD4, 0xDC, 0xD7]);
                let bits = self.choices.pick(&[16, 32, 64]);
                self.push(opcode, dst, 0, 0, bits);
            }
            0xE0 => {
                let bits = 8 << self.choices.u8(..if class == 0x04 { 2 } else { 3 });
                let src = self.source();
                self.push(0xB0 + REGISTER + class, dst, src, bits, 0);
            }
            code => {
                let is_signed = matches!(code, 0x30 | 0x90) && self.choices.bool();
                self.with_source(code + class, dst, is_signed.into());
            }
        }
    }

    /// Makes `dst` point to 32 bytes or more.
    fn pointer(&mut self, dst: u8) {
        match self.choices.u8(..8) {
            0 => {
                let position = u8::from(!self.choices.one_in(4));
                self.wide(dst, Region::address(position));
            }
            1 => {
                self.push(CALL, 0, 0, 0, GRANT as i32);
                self.push(MOVE + REGISTER, dst, 0, 0, 0);
            }
            2..4 if self.exposes_stack => {
                let depth = self.choices.pick(&[-32, -512]);
                self.push(MOVE + REGISTER, dst, FRAME, 0, 0);
                self.push(ADD, dst, 0, 0, depth);
            }
            // Nothing is known of what comes back from the stack.
            4 => {
                self.push(0x7B, FRAME, INPUT, -8, 0);
                self.push(0x79, dst, FRAME, -8, 0);
            }
            _ => self.push(MOVE + REGISTER, dst, INPUT, 0, 0),
        }
    }

    /// The base and the offset of an access of `bytes`.
    fn place(&mut self, bytes: i16, is_aligned: bool) -> (u8, i16) {
        let mask = if is_aligned { -bytes } else { -1 };
        let offset = match self.choices.u8(..40) {
            0 => self.choices.pick(&[-1, i16::MIN, i16::MAX]),
            1..4 => self.choices.pick(&[32, 64]) - bytes + self.choices.i16(0..2),
            _ => self.choices.i16(0..16) & mask,
        };
        let base = self.destination();
        match self.choices.u8(..40) {
            0 => return (base, offset),
            1..12 => return (FRAME, -8 - (self.choices.i16(0..32) & mask)),
            12..18 => return (INPUT, offset),
            _ => self.pointer(base),
        }
        let index = self.destination();
        if index != base && self.choices.bool() {
            // The second reaches past 32 bits, which a 32-bit host must not drop.
            match self.choices.one_in(24) {
                false => self.push(AND, index, 0, 0, (15 & mask).into()),
                true => self.push(0x67, index, 0, 0, 32),
            }
            self.push(ADD + REGISTER, base, index, 0, 0);
        }
        (base, offset)
    }

    fn access(&mut self) {
        let (size, bytes) = self
            .choices
            .pick(&[(0x00, 4), (0x08, 2), (0x10, 1), (0x18, 8)]);
        let kind = self.choices.u8(..8);
        let is_atomic = kind >= 6 && bytes >= 4;
        let is_aligned = is_atomic && !self.choices.one_in(16);
        let (base, offset) = self.place(bytes, is_aligned);
        let [dst, src] = [self.destination(), self.source()];
        match kind {
            _ if is_atomic => {
                let codes = [0x00, 0x01, 0x40, 0x41, 0x50, 0x51, 0xA0, 0xA1, 0xE1, 0xF1];
                let code = self.choices.pick(&codes);
                if code == 0xF1 && base != 0 && self.choices.bool() {
                    self.push(0x61 + size, 0, base, offset, 0);
                }
                self.push(0xC3 + size, base, dst, offset, code);
            }
            0 => {
                let imm = self.immediate();
                self.push(0x62 + size, base, 0, offset, imm);
            }
            1 | 2 => self.push(0x63 + size, base, src, offset, 0),
            3 if bytes < 8 => self.push(0x81 + size, dst, base, offset, 0),
            _ => self.push(0x61 + size, dst, base, offset, 0),
        }
    }

    /// Chooses where the next instruction goes, which is in the statement `number`.
    fn aim(&mut self, number: usize) {
        let target = match self.choices.one_in(5) {
            true => self.choices.usize(0..=number),
            false => (number + self.choices.usize(1..8)).min(self.statement_count),
        };
        self.jumps.push((self.slots.len(), target));
    }

    fn jump(&mut self, number: usize) {
        let class = self.choices.pick(&[0x05, 0x06]);
        let code = self.choices.pick(&[0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12, 13]) << 4;
        self.aim(number);
        if code == 0 {
            self.push(class, 0, 0, 0, 0);
        } else {
            let left = self.source();
            self.with_source(code + class, left, 0);
        }
    }

    fn call_helper(&mut self) {
        match self.choices.u8(..16) {
            0 => self.push(CALL, 0, 0, 0, 99),
            1..4 => self.push(CALL, 0, 2, 0, MIX as i32),
            kind @ 4..9 => {
                let number = self.destination();
                self.wide(number, u64::from(kind == 4) << 32 | u64::from(MIX));
                self.push(CALL + REGISTER, number, 0, 0, 0);
            }
            _ => self.push(CALL, 0, 0, 0, MIX as i32),
        }
    }

    /// Mixes most registers into the result. The others are dead.
    fn finish(&mut self) {
        for register in 1..FRAME {
            if !self.choices.one_in(4) {
                self.push(MUL, 0, 0, 0, 33);
                self.push(ADD + REGISTER, 0, register, 0, 0);
            }
        }
        self.slots.push(EXIT);
    }
}
