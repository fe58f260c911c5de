//! A function as a simple front end writes it: variables in slots, nothing shared, and a check
//! wherever one may be needed.
//!
//! It has no undefined behaviour, and each promise that it makes is true. It draws on few variables
//! and few constants, so that expressions, addresses and comparisons often repeat.

use dagling_host_tests::generate::Choices;
use dagling_targets::IntCondition::{self, *};
use dagling_targets::Opcode::*;
use dagling_targets::{
    Access, Arena, AtomicOp, Block, Builder, Error, Flags, Function, Ordering, Param, Signature,
    Symbol, TrapCode, Type, Value,
};

pub const AREA_BYTES: u32 = 64;
const RECORD_BYTES: u32 = 24;
const WIDTHS: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];

/// Two areas, a read-only one, a pointer into the first, and two numbers.
const PARAMS: [Param; 6] = [
    Param::PTR,
    Param::PTR,
    Param::PTR,
    Param::PTR,
    Param::I64,
    Param::I64,
];
const CALLEE: Signature = Signature::new(&[Param::PTR, Param::I64], &[Param::I64]);

pub fn number(choices: &mut Choices<'_>) -> i64 {
    match choices.u8(..8) {
        0 => choices.pick(&[
            127,
            128,
            255,
            -128,
            i32::MAX.into(),
            i32::MIN.into(),
            i64::MAX,
        ]),
        1 => choices.pick(&[-1, -2, 15, 16, 31, 32]),
        _ => choices.u8(..9).into(),
    }
}

#[derive(Clone, Copy)]
struct Local {
    slot: Value,
    ty: Type,
}

struct Writer<'w, 'a> {
    b: Builder<'a>,
    choices: Choices<'w>,
    /// The counters of the loops come last, and only those loops set them.
    locals: Vec<Local>,
    assignable: usize,
    /// Slots with fields of any type.
    records: [Value; 3],
    /// A slot that holds the address of one of those, or of an area.
    pointer: Value,
    /// A slot that counts down the jumps to labels.
    jumps_left: Value,
    labels: Vec<Block>,
    /// Where to leave each loop that is open.
    exits: Vec<Block>,
    /// The kinds of place that this function uses. With all of them, few slots would be private.
    places: Vec<u8>,
    statements_left: u32,
    describes: bool,
}

/// With `describes`, the same function has debug information.
pub fn build<'a>(
    arena: &'a mut Arena<'_>,
    bytes: &[u8],
    describes: bool,
) -> std::result::Result<Function<'a>, Error> {
    let mut choices = Choices::new(bytes);
    let mut b = Builder::new(arena, &Signature::new(&PARAMS, &[Param::I64]));
    let assignable = choices.usize(2..5);
    let usual = choices.pick(&WIDTHS);
    let locals: Vec<_> = (0..assignable + 3)
        .map(|position| {
            let ty = if choices.one_in(3) {
                choices.pick(&WIDTHS)
            } else {
                usual
            };
            let slot = b.stack_slot(8, 8);
            let given = b.param(4 + position % 2);
            let start = if choices.bool() {
                given
            } else {
                b.int(Type::I64, number(&mut choices))
            };
            let start = resize(&mut b, start, ty, false);
            b.store(slot, start, Access::UNALIGNED);
            if describes {
                b.describe_slot(position as u32, slot);
            }
            Local { slot, ty }
        })
        .collect();
    let records = [(); 3].map(|()| {
        let record = b.stack_slot(RECORD_BYTES, 8);
        let length = b.int(Type::I64, RECORD_BYTES.into());
        let (filler, area) = (b.int(Type::I8, number(&mut choices)), b.param(1));
        match choices.bool() {
            true => b.memset(record, filler, length, Access::UNALIGNED),
            false => b.memcpy(record, area, length, Access::UNALIGNED),
        }
        record
    });
    let [pointer, jumps_left] = [(); 2].map(|()| b.stack_slot(8, 8));
    let (area, jumps) = (b.param(0), b.int(Type::I64, 4));
    b.store(pointer, area, Access::UNALIGNED);
    b.store(jumps_left, jumps, Access::UNALIGNED);
    let mut writer = Writer {
        places: (0..choices.usize(1..5)).map(|_| choices.u8(..8)).collect(),
        statements_left: choices.pick(&[6, 12, 30]),
        b,
        choices,
        locals,
        assignable,
        records,
        pointer,
        jumps_left,
        labels: vec![],
        exits: vec![],
        describes,
    };
    while writer.statements_left > 0 {
        writer.statement(0);
    }
    let mut sum = writer.b.int(Type::I64, 0);
    for position in 0..writer.locals.len() {
        if !writer.choices.one_in(4) {
            let term = writer.local(position, Type::I64);
            let scaled = writer.b.mul_imm(sum, 31);
            sum = writer.b.add(scaled, term);
        }
    }
    writer.b.ret(&[sum]);
    writer.b.finish()
}

fn resize(b: &mut Builder<'_>, value: Value, ty: Type, is_signed: bool) -> Value {
    match b.type_of(value).bits().cmp(&ty.bits()) {
        std::cmp::Ordering::Less => b.cast(if is_signed { SExt } else { ZExt }, value, ty),
        std::cmp::Ordering::Equal => value,
        std::cmp::Ordering::Greater => b.trunc(value, ty),
    }
}

impl Writer<'_, '_> {
    fn local(&mut self, position: usize, ty: Type) -> Value {
        let local = self.locals[position];
        let value = self.b.load(local.ty, local.slot, Access::UNALIGNED);
        resize(&mut self.b, value, ty, self.choices.bool())
    }

    fn any_type(&mut self) -> Type {
        match self.choices.one_in(4) {
            true => self.choices.pick(&WIDTHS),
            false => self.choices.pick(&self.locals).ty,
        }
    }

    /// An address with 8 bytes or more after it, and what is true of an access there.
    fn place(&mut self, is_written: bool, depth: u32) -> (Value, Access) {
        let plain = Access::UNALIGNED;
        let (base, access) = match self.choices.pick(&self.places) {
            0 => (self.b.param(0), plain.in_region(self.choices.u8(..2))),
            1 => (self.b.param(1), plain.in_region(2)),
            2 if !is_written => (self.b.param(2), plain.read_only()),
            2 | 3 => (self.b.param(3), plain),
            4 => {
                let symbol = Symbol::new(self.choices.u32(..2)).unwrap();
                (self.b.symbol(symbol, 0), plain)
            }
            5 => (self.b.load(Type::PTR, self.pointer, plain), plain),
            _ => (self.choices.pick(&self.records), plain),
        };
        let address = match self.choices.u8(..12) {
            0 if depth < 2 => {
                let index = self.expression(Type::I32, depth + 1);
                let index = self.b.and_imm(index, 3);
                let one = self.b.int(Type::I32, self.choices.u8(..2).into());
                let index = self.b.apply_with(Add, &[index, one], Flags::NO_SIGNED_WRAP);
                let index = self.b.sext(index, Type::I64);
                self.b.element(base, index, 4)
            }
            1 => {
                let number = self.b.cast(PtrToInt, base, Type::I64);
                let number = self.b.add_imm(number, 8);
                self.b.cast(IntToPtr, number, Type::PTR)
            }
            2 => self.b.offset(base, self.choices.pick(&[1, 2, 4, 12])),
            _ => self.b.offset(base, self.choices.pick(&[0, 0, 8, 16])),
        };
        (
            address,
            if self.choices.one_in(24) {
                access.volatile()
            } else {
                access
            },
        )
    }

    fn expression(&mut self, ty: Type, depth: u32) -> Value {
        let kind = self.choices.u8(..if depth < 3 { 20 } else { 8 });
        let mut operand = |writer: &mut Self| writer.expression(ty, depth + 1);
        match kind {
            0..2 => self.b.int(ty, number(&mut self.choices)),
            2..8 => {
                let position = self.choices.usize(..self.locals.len());
                self.local(position, ty)
            }
            8..10 => {
                let (address, access) = self.place(false, depth);
                if ty == Type::I32 && self.choices.one_in(4) {
                    let float = self.b.load(Type::F32, address, access);
                    return self.b.cast(Bitcast, float, ty);
                }
                self.b.load(ty, address, access)
            }
            10..15 => {
                let all = [
                    Add, Add, Add, Sub, Sub, Mul, And, And, Or, Xor, UMin, UMax, SMin, USubSat,
                ];
                let left = operand(self);
                let right = match self.choices.bool() {
                    true => self.b.int(ty, number(&mut self.choices)),
                    false => operand(self),
                };
                self.b.apply(self.choices.pick(&all), &[left, right])
            }
            15 => {
                let [left, right] = [(); 2].map(|()| operand(self));
                let amount = self.b.and_imm(right, i64::from(ty.bits()) - 1);
                self.b
                    .apply(self.choices.pick(&[Shl, LShr, AShr]), &[left, amount])
            }
            16 => {
                let [left, right] = [(); 2].map(|()| operand(self));
                let opcode = self.choices.pick(&[UDiv, URem, SDiv, SRem]);
                self.b
                    .trapping_division(opcode, left, right, TrapCode::new(1).unwrap())
            }
            17 => {
                let other = self.choices.pick(&WIDTHS);
                let value = match self.choices.bool() {
                    true => self.condition(depth + 1),
                    false => self.expression(other, depth + 1),
                };
                resize(&mut self.b, value, ty, self.choices.bool())
            }
            18 => {
                let condition = self.condition(depth + 1);
                let [one, other] = [(); 2].map(|()| operand(self));
                self.b.select(condition, one, other)
            }
            _ => self.guarded_increment(&mut operand),
        }
    }

    /// A sum that is poison just when it is not chosen.
    fn guarded_increment(&mut self, operand: &mut dyn FnMut(&mut Self) -> Value) -> Value {
        let value = operand(self);
        let ty = self.b.type_of(value);
        let one = self.b.int(ty, 1);
        let sum = self.b.apply_with(Add, &[value, one], Flags::NO_SIGNED_WRAP);
        let fits = self.b.icmp_imm(Ne, value, i64::MAX >> (64 - ty.bits()));
        self.b.select(fits, sum, one)
    }

    fn condition(&mut self, depth: u32) -> Value {
        match self.choices.u8(..if depth < 2 { 10 } else { 7 }) {
            0..7 => {
                let ty = self.any_type();
                let [left, right] = [2, 3].map(|more| self.expression(ty, depth + more));
                self.b
                    .icmp(self.choices.pick(IntCondition::ALL), left, right)
            }
            7 => {
                let sides = [(); 2].map(|()| self.condition(depth + 1));
                self.b.apply(self.choices.pick(&[And, Or, Xor]), &sides)
            }
            8 => {
                let opposite = self.condition(depth + 1);
                self.b.not(opposite)
            }
            // `&&` or `||`.
            _ => {
                let result = self.b.variable(Type::I1);
                let is_or = self.choices.bool();
                let settled = self.b.int(Type::I1, is_or.into());
                let first = self.condition(depth + 1);
                self.b.set(result, settled);
                let [rest, end] = [(); 2].map(|()| self.b.block());
                let [if_true, if_false] = if is_or { [end, rest] } else { [rest, end] };
                self.b.branch(first, if_true, if_false);
                self.b.switch_to(rest);
                let second = self.condition(depth + 1);
                self.b.set(result, second);
                self.go_on_to(end);
                self.b.get(result)
            }
        }
    }

    fn go_on_to(&mut self, block: Block) {
        self.b.jump(block);
        self.b.switch_to(block);
    }

    fn leave_if(&mut self, condition: Value, target: Block) {
        let rest = self.b.block();
        self.b.branch(condition, target, rest);
        self.b.switch_to(rest);
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.choices.u8(..4) {
            self.statement(depth + 1);
        }
    }

    fn statement(&mut self, depth: u32) {
        let Some(left) = self.statements_left.checked_sub(1) else {
            return;
        };
        self.statements_left = left;
        if self.describes {
            self.b.set_source(Some(left));
        }
        match self.choices.u8(..if depth < 4 { 24 } else { 16 }) {
            0..6 => {
                let local = self.choices.pick(&self.locals[..self.assignable]);
                let value = self.expression(local.ty, 0);
                self.b.store(local.slot, value, Access::UNALIGNED);
                if self.describes {
                    self.b.describe_value(100, Some(value));
                }
            }
            6..10 => {
                let ty = self.any_type();
                let value = self.expression(ty, 1);
                let (address, access) = self.place(true, 0);
                self.b.store(address, value, access);
            }
            10..14 => self.effect(),
            14 => {
                let label = self.b.block();
                self.go_on_to(label);
                self.labels.push(label);
            }
            15 => self.jump(),
            16..20 => {
                let condition = self.condition(0);
                let [if_true, if_false, end] = [(); 3].map(|()| self.b.block());
                self.b.branch(condition, if_true, if_false);
                self.arms(&[if_true, if_false], end, depth);
            }
            20 => {
                let value = self.expression(Type::I8, 2);
                let [one, two, other, end] = [(); 4].map(|()| self.b.block());
                let cases = [(one, 0), (two, 1), (one, 2), (end, 3)];
                let cases = cases.map(|(block, case)| (block, self.b.int(Type::I8, case)));
                self.b.switch(value, &cases, other);
                self.arms(&[one, two, other], end, depth);
            }
            _ if self.exits.len() < 3 => self.counted_loop(depth),
            _ => {}
        }
    }

    fn arms(&mut self, arms: &[Block], end: Block, depth: u32) {
        for &arm in arms {
            self.b.switch_to(arm);
            self.statements(depth);
            self.b.jump(end);
        }
        self.b.switch_to(end);
    }

    fn effect(&mut self) {
        let (address, access) = self.place(true, 0);
        let value = self.expression(Type::I64, 2);
        match self.choices.u8(..8) {
            0..2 => {
                let callee = self.b.symbol(Symbol::new(9).unwrap(), 0);
                self.b.call(callee, &CALLEE, &[address, value]);
            }
            2..4 => {
                let (from, _) = self.place(false, 0);
                let length = self.b.int(Type::I64, self.choices.pick(&[3, 4, 8]));
                self.b.memmove(address, from, length, Access::UNALIGNED);
            }
            4 => {
                let filler = self.b.trunc(value, Type::I8);
                let length = self.b.int(Type::I64, self.choices.pick(&[2, 8]));
                self.b.memset(address, filler, length, access);
            }
            5 => {
                let access = Access::aligned(1);
                let term = self.b.trunc(value, Type::I8);
                self.b
                    .atomic_update(AtomicOp::Add, address, term, access, Ordering::SeqCst);
            }
            6 => {
                let target = self.choices.pick(&self.records);
                self.b.store(self.pointer, target, Access::UNALIGNED);
            }
            _ => {
                let condition = self.condition(1);
                self.b.trap_if(condition, TrapCode::new(2).unwrap());
            }
        }
    }

    /// Leaves a loop, or goes back to any label, which may lie within one.
    fn jump(&mut self) {
        let condition = self.condition(1);
        if !self.exits.is_empty() && self.choices.bool() {
            let exit = self.choices.pick(&self.exits);
            self.leave_if(condition, exit);
        } else if !self.labels.is_empty() {
            let left = self.b.load(Type::I64, self.jumps_left, Access::UNALIGNED);
            let fewer = self.b.add_imm(left, -1);
            self.b.store(self.jumps_left, fewer, Access::UNALIGNED);
            let may_jump = self.b.icmp_imm(Sgt, left, 0);
            let jumps = self.b.and(condition, may_jump);
            let label = self.choices.pick(&self.labels);
            self.leave_if(jumps, label);
        }
    }

    fn counted_loop(&mut self, depth: u32) {
        let position = self.assignable + self.exits.len();
        let Local { slot, ty } = self.locals[position];
        let step = self.choices.pick(&[1, 1, 1, 2, -1, -2]);
        let mut goes_on = self.choices.pick(&[Ne, Ult, Slt, Sle]);
        let mut ends = [
            self.choices.pick(&[0, 0, 2, -2]),
            self.choices.pick(&[4, 6, 8]),
        ];
        if step < 0 {
            goes_on = goes_on.swapped();
            ends.reverse();
        }
        let start = self.b.int(ty, ends[0]);
        self.b.store(slot, start, Access::UNALIGNED);
        // A limit that is no constant is computed before the loop, so no label may lie within that.
        let labels = self.labels.len();
        let limit = match step == 1 && self.choices.bool() {
            true => {
                let any = self.expression(ty, 2);
                self.b.and_imm(any, 7)
            }
            false => self.b.int(ty, ends[1]),
        };
        let is_constant = self.b.function().small_constant(limit).is_some();
        let [top, exit] = [(); 2].map(|()| self.b.block());
        let test = |writer: &mut Self| {
            let counter = writer.b.load(ty, slot, Access::UNALIGNED);
            let is_over = writer.b.icmp(goes_on.inverse(), counter, limit);
            writer.leave_if(is_over, exit);
        };
        let tests_at_top = self.choices.bool();
        if !tests_at_top && (goes_on == Ne || self.choices.bool()) {
            test(self);
        }
        self.go_on_to(top);
        if tests_at_top {
            test(self);
        }
        self.exits.push(exit);
        self.statements(depth);
        self.exits.pop();
        let counter = self.b.load(ty, slot, Access::UNALIGNED);
        // A jump into the loop may leave the counter anywhere, and so may a limit that it starts past.
        let is_bounded = self.labels.len() == labels && (is_constant || goes_on != Ne);
        let promises = is_bounded && self.choices.bool();
        let flags = if promises {
            Flags::NO_SIGNED_WRAP
        } else {
            Flags::NONE
        };
        let step = self.b.int(ty, step);
        let next = self.b.apply_with(Add, &[counter, step], flags);
        self.b.store(slot, next, Access::UNALIGNED);
        if !tests_at_top {
            test(self);
        }
        self.b.jump(top);
        self.b.switch_to(exit);
        if !is_constant {
            self.labels.truncate(labels);
        }
    }
}
