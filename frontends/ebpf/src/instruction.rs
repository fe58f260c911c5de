//! The instructions of RFC 9669, and their little-endian encoding.
//!
//! Decoding is also checking: an [`Instruction`] has only registers that exist, never writes the
//! frame pointer, and jumps only to the start of another. A field that its opcode does not use must
//! be zero, so that no future instruction is taken for one of these.

use dagling_targets::IntCondition;

use crate::error::FaultKind;

/// An instruction takes one of these, but a wide immediate takes two.
pub type Slot = [u8; 8];

/// Why an instruction is refused.
type Result<T> = core::result::Result<T, &'static str>;

const UNKNOWN: &str = "the opcode is unknown";

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Register(u8);

impl Register {
    pub const RESULT: Self = Self(0);
    pub const ARGUMENTS: [Self; 5] = [Self(1), Self(2), Self(3), Self(4), Self(5)];
    pub const CALLEE_SAVED: [Self; 4] = [Self(6), Self(7), Self(8), Self(9)];
    pub const FRAME_POINTER: Self = Self(10);
    /// How many can be written. They come first.
    pub const WRITABLE: usize = 10;

    pub fn all_writable() -> impl Iterator<Item = Self> {
        (0..Self::WRITABLE as u8).map(Self)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct RegisterSet(u16);

impl RegisterSet {
    pub const ALL: Self = Self(u16::MAX);

    pub fn of(registers: &[Register]) -> Self {
        let bits = registers.iter().map(|register| 1 << register.0);
        Self(bits.fold(0, |set, bit| set | bit))
    }

    pub fn has(self, register: Register) -> bool {
        self.0 >> register.0 & 1 != 0
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn within(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Register(Register),
    /// It is sign-extended to 64 bits.
    Immediate(i32),
}

/// How many bytes an access or an extension takes. Each is numbered by their logarithm.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    Byte,
    Half,
    Word,
    Double,
}

impl Size {
    pub const ALL: [Self; 4] = [Self::Byte, Self::Half, Self::Word, Self::Double];

    pub fn bytes(self) -> u32 {
        1 << self as u32
    }

    fn of_bits(bits: i32) -> Option<Self> {
        let has_them = |size: &Self| 8 * size.bytes() as i32 == bits;
        Self::ALL.into_iter().find(has_them)
    }
}

/// The bits that an operation reads. A result of 32 bits is zero-extended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    W32,
    W64,
}

impl Width {
    pub fn bits(self) -> u32 {
        match self {
            Self::W32 => 32,
            Self::W64 => 64,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AluOp {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    Or,
    And,
    Xor,
    Shl,
    LShr,
    AShr,
    Neg,
    Move,
    MoveSigned(Size),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    Compare(IntCondition),
    /// The operands have a set bit in common.
    Overlap,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AtomicOp {
    Add,
    Or,
    And,
    Xor,
    Exchange,
    /// It stores only if the old value is that of `r0`.
    CompareExchange,
}

/// The function of the host that a program calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Helper {
    /// By its number, from `call` or `callx`.
    Number(u32),
    /// By its BTF identifier.
    Btf(u32),
}

impl Helper {
    /// The helper that `callx` names by `number`.
    pub(crate) fn from_register(number: u64) -> core::result::Result<Self, FaultKind> {
        let number = u32::try_from(number).map_err(|_| FaultKind::UnknownHelper)?;
        Ok(Self::Number(number))
    }
}

/// The bytes that an access touches.
#[derive(Clone, Copy)]
pub struct Place {
    pub base: Register,
    pub offset: i16,
    pub size: Size,
}

#[derive(Clone, Copy)]
pub enum Instruction {
    Alu {
        op: AluOp,
        width: Width,
        dst: Register,
        src: Operand,
    },
    /// Keeps the low bytes of `dst`, and may reverse them.
    Swap {
        dst: Register,
        size: Size,
        reverses: bool,
    },
    Wide {
        dst: Register,
        value: u64,
    },
    Load {
        dst: Register,
        place: Place,
        is_signed: bool,
    },
    Store {
        place: Place,
        src: Operand,
    },
    Atomic {
        op: AtomicOp,
        place: Place,
        src: Register,
        /// Where the old value goes.
        fetched: Option<Register>,
    },
    Jump {
        target: usize,
    },
    Branch {
        condition: Condition,
        width: Width,
        left: Register,
        right: Operand,
        target: usize,
    },
    CallHelper(Helper),
    /// `callx`: the register has the helper's number.
    CallRegister(Register),
    CallLocal {
        target: usize,
    },
    Exit,
}

impl Instruction {
    pub fn slots(self) -> usize {
        1 + usize::from(matches!(self, Self::Wide { .. }))
    }

    pub fn place(self) -> Option<Place> {
        match self {
            Self::Load { place, .. } | Self::Store { place, .. } | Self::Atomic { place, .. } => {
                Some(place)
            }
            _ => None,
        }
    }

    pub fn target(self) -> Option<usize> {
        match self {
            Self::Jump { target } | Self::Branch { target, .. } | Self::CallLocal { target } => {
                Some(target)
            }
            _ => None,
        }
    }

    pub fn ends_block(self) -> bool {
        self.target().is_some() || matches!(self, Self::Exit)
    }

    /// Whether the next instruction can follow this one, if only after a return.
    pub fn continues(self) -> bool {
        !matches!(self, Self::Jump { .. } | Self::Exit)
    }

    /// The registers whose values it takes, apart from the base of its [place](Self::place).
    pub fn operands(self) -> RegisterSet {
        let one = |register| RegisterSet::of(&[register]);
        let of = |operand| match operand {
            Operand::Register(register) => one(register),
            Operand::Immediate(_) => RegisterSet::default(),
        };
        match self {
            Self::Alu {
                op: AluOp::Move | AluOp::MoveSigned(_),
                src,
                ..
            }
            | Self::Store { src, .. } => of(src),
            Self::Alu { dst, src, .. } => one(dst).with(of(src)),
            Self::Swap { dst, .. } => one(dst),
            Self::Atomic {
                op: AtomicOp::CompareExchange,
                src,
                ..
            } => one(src).with(one(Register::RESULT)),
            Self::Atomic { src, .. } => one(src),
            Self::Branch { left, right, .. } => one(left).with(of(right)),
            Self::CallHelper(_) => RegisterSet::of(&Register::ARGUMENTS),
            Self::CallRegister(number) => RegisterSet::of(&Register::ARGUMENTS).with(one(number)),
            Self::Exit => one(Register::RESULT),
            Self::Wide { .. } | Self::Load { .. } | Self::Jump { .. } | Self::CallLocal { .. } => {
                RegisterSet::default()
            }
        }
    }

    /// The register that it writes. What a local call writes is left to its callee.
    pub fn result(self) -> Option<Register> {
        match self {
            Self::Alu { dst, .. }
            | Self::Swap { dst, .. }
            | Self::Wide { dst, .. }
            | Self::Load { dst, .. } => Some(dst),
            Self::Atomic { fetched, .. } => fetched,
            Self::CallHelper(_) | Self::CallRegister(_) => Some(Register::RESULT),
            _ => None,
        }
    }
}

/// What a wide immediate can ask the host for, in RFC 9669's section 5.4.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reference {
    /// The handle by which helpers know the map of this file descriptor.
    MapByDescriptor(u32),
    /// The address of that map's first value.
    ValueByDescriptor(u32),
    /// The address of the variable of this number.
    Variable(u32),
    /// The handle by which helpers know the instruction of this number. It cannot be jumped to.
    Code(u32),
    /// The handle by which helpers know the map at this index.
    MapByIndex(u32),
    /// The address of that map's first value.
    ValueByIndex(u32),
}

/// The fields of a slot.
#[derive(Clone, Copy)]
pub struct Fields {
    pub opcode: u8,
    pub dst: u8,
    pub src: u8,
    pub offset: i16,
    pub imm: i32,
}

impl Fields {
    pub const WIDE: u8 = 0x18;
    pub const CALL: u8 = 0x85;
    /// The values of a call's `src`.
    pub const CALLS_HELPER: u8 = 0;
    pub const CALLS_LOCAL: u8 = 1;
    const CALLS_BY_BTF: u8 = 2;
    /// The second slot of a wide immediate has this, and no instruction does.
    const CONTINUATION: u8 = 0;

    pub fn of([opcode, registers, low, high, imm @ ..]: Slot) -> Self {
        Self {
            opcode,
            dst: registers & 0xF,
            src: registers >> 4,
            offset: i16::from_le_bytes([low, high]),
            imm: i32::from_le_bytes(imm),
        }
    }

    pub fn encode(self) -> Slot {
        let [low, high] = self.offset.to_le_bytes();
        let [a, b, c, d] = self.imm.to_le_bytes();
        [self.opcode, self.src << 4 | self.dst, low, high, a, b, c, d]
    }
}

/// Makes the wide immediate at `pc` load `value`. Nothing changes unless both its slots exist.
pub fn set_wide(slots: &mut [Slot], pc: usize, value: u64) {
    if let Some([first, second, ..]) = slots.get_mut(pc..) {
        let low = Fields {
            src: 0,
            imm: value as i32,
            ..Fields::of(*first)
        };
        let high = Fields {
            imm: (value >> 32) as i32,
            ..Fields::of(*second)
        };
        [*first, *second] = [low.encode(), high.encode()];
    }
}

/// What the slot at `pc` refers to, if anything, and the offset to add to that.
pub fn reference(slots: &[Slot], pc: usize) -> Result<Option<(Reference, i32)>> {
    let mut decoder = Decoder::new(slots, pc)?;
    if decoder.rest.opcode != Fields::WIDE || decoder.rest.src == 0 {
        return Ok(None);
    }
    let offset = decoder.second_immediate()?;
    let imm = decoder.take_imm();
    let reference = match (decoder.rest.src, offset) {
        (1, 0) => Reference::MapByDescriptor(imm as u32),
        (2, _) => Reference::ValueByDescriptor(imm as u32),
        (3, 0) => Reference::Variable(imm as u32),
        (4, 0) => Reference::Code(decoder.target(imm)? as u32),
        (5, 0) => Reference::MapByIndex(imm as u32),
        (6, _) => Reference::ValueByIndex(imm as u32),
        _ => return Err("the kind of wide immediate is unknown"),
    };
    Ok(Some((reference, offset)))
}

pub fn decode(slots: &[Slot], pc: usize) -> Result<Instruction> {
    let mut decoder = Decoder::new(slots, pc)?;
    let instruction = decoder.instruction()?;
    let rest = decoder.rest;
    if rest.dst != 0 || rest.src != 0 || rest.offset != 0 || rest.imm != 0 {
        return Err("a field that the opcode does not use is not zero");
    }
    if instruction.result() == Some(Register::FRAME_POINTER) {
        return Err("the frame pointer is read-only");
    }
    Ok(instruction)
}

/// Whether an instruction starts at `pc`, if all of them are valid.
pub fn starts_instruction(slots: &[Slot], pc: usize) -> bool {
    let is_start = |&slot| Fields::of(slot).opcode != Fields::CONTINUATION;
    slots.get(pc).is_some_and(is_start)
}

struct Decoder<'p> {
    slots: &'p [Slot],
    pc: usize,
    /// Each field is cleared as it is taken, so those that are left are unused.
    rest: Fields,
}

/// The low three bits of an opcode.
mod class {
    pub const LD: u8 = 0;
    pub const LDX: u8 = 1;
    pub const ST: u8 = 2;
    pub const STX: u8 = 3;
    pub const ALU: u8 = 4;
    pub const JMP: u8 = 5;
    pub const JMP32: u8 = 6;
    pub const ALU64: u8 = 7;
}

/// The high three bits of the opcode of a load or a store.
mod mode {
    pub const ABS: u8 = 1;
    pub const IND: u8 = 2;
    pub const MEM: u8 = 3;
    pub const MEMSX: u8 = 4;
    pub const ATOMIC: u8 = 6;
}

fn take_register(field: &mut u8) -> Result<Register> {
    match core::mem::take(field) {
        number @ ..=10 => Ok(Register(number)),
        _ => Err("there is no such register"),
    }
}

impl<'p> Decoder<'p> {
    fn new(slots: &'p [Slot], pc: usize) -> Result<Self> {
        let rest = Fields::of(*slots.get(pc).ok_or("it lies past the end")?);
        Ok(Self { slots, pc, rest })
    }

    fn take_offset(&mut self) -> i16 {
        core::mem::take(&mut self.rest.offset)
    }

    fn take_imm(&mut self) -> i32 {
        core::mem::take(&mut self.rest.imm)
    }

    /// The opcode's source bit.
    fn has_register_source(&self) -> bool {
        self.rest.opcode & 8 != 0
    }

    fn take_source(&mut self) -> Result<Operand> {
        Ok(match self.has_register_source() {
            true => Operand::Register(take_register(&mut self.rest.src)?),
            false => Operand::Immediate(self.take_imm()),
        })
    }

    fn target(&self, distance: i32) -> Result<usize> {
        let target = (self.pc + 1).checked_add_signed(distance as isize);
        target
            .filter(|&target| starts_instruction(self.slots, target))
            .ok_or("the target is not an instruction of the program")
    }

    fn second_immediate(&self) -> Result<i32> {
        match self.slots.get(self.pc + 1) {
            Some(&[0, 0, 0, 0, ref imm @ ..]) => Ok(i32::from_le_bytes(*imm)),
            _ => Err("a wide immediate lacks its second half"),
        }
    }

    fn instruction(&mut self) -> Result<Instruction> {
        match self.rest.opcode & 7 {
            class::ALU => self.arithmetic(Width::W32),
            class::ALU64 => self.arithmetic(Width::W64),
            class::JMP32 => self.jump(Width::W32),
            class::JMP => self.jump(Width::W64),
            class => self.access(class),
        }
    }

    fn arithmetic(&mut self, width: Width) -> Result<Instruction> {
        let dst = take_register(&mut self.rest.dst)?;
        let has_register = self.has_register_source();
        let op = match (self.rest.opcode >> 4, self.take_offset()) {
            (0x0, 0) => AluOp::Add,
            (0x1, 0) => AluOp::Sub,
            (0x2, 0) => AluOp::Mul,
            (0x3, 0) => AluOp::UDiv,
            (0x3, 1) => AluOp::SDiv,
            (0x4, 0) => AluOp::Or,
            (0x5, 0) => AluOp::And,
            (0x6, 0) => AluOp::Shl,
            (0x7, 0) => AluOp::LShr,
            (0x8, 0) if !has_register => AluOp::Neg,
            (0x9, 0) => AluOp::URem,
            (0x9, 1) => AluOp::SRem,
            (0xA, 0) => AluOp::Xor,
            (0xB, 0) => AluOp::Move,
            (0xB, 8) if has_register => AluOp::MoveSigned(Size::Byte),
            (0xB, 16) if has_register => AluOp::MoveSigned(Size::Half),
            (0xB, 32) if has_register && width == Width::W64 => AluOp::MoveSigned(Size::Word),
            (0xC, 0) => AluOp::AShr,
            (0xD, 0) if width == Width::W32 || !has_register => {
                let size = Size::of_bits(self.take_imm()).filter(|&size| size != Size::Byte);
                return Ok(Instruction::Swap {
                    dst,
                    size: size.ok_or("a byte swap takes 16, 32 or 64 bits")?,
                    // Here the source bit means big-endian, and every target is little-endian.
                    reverses: has_register || width == Width::W64,
                });
            }
            (_, 0) => return Err(UNKNOWN),
            _ => return Err("the opcode has no variant with this offset"),
        };
        let src = match op {
            AluOp::Neg => Operand::Immediate(0),
            _ => self.take_source()?,
        };
        Ok(Instruction::Alu {
            op,
            width,
            dst,
            src,
        })
    }

    fn jump(&mut self, width: Width) -> Result<Instruction> {
        use IntCondition::*;
        let condition = match (self.rest.opcode >> 4, width, self.has_register_source()) {
            (0x0, _, false) => {
                let distance = match width {
                    Width::W32 => self.take_imm(),
                    Width::W64 => self.take_offset().into(),
                };
                let target = self.target(distance)?;
                return Ok(Instruction::Jump { target });
            }
            (0x1, ..) => Condition::Compare(Eq),
            (0x2, ..) => Condition::Compare(Ugt),
            (0x3, ..) => Condition::Compare(Uge),
            (0x4, ..) => Condition::Overlap,
            (0x5, ..) => Condition::Compare(Ne),
            (0x6, ..) => Condition::Compare(Sgt),
            (0x7, ..) => Condition::Compare(Sge),
            (0x8, Width::W64, false) => return self.call(),
            (0x8, Width::W64, true) => {
                return take_register(&mut self.rest.dst).map(Instruction::CallRegister);
            }
            (0x9, Width::W64, false) => return Ok(Instruction::Exit),
            (0xA, ..) => Condition::Compare(Ult),
            (0xB, ..) => Condition::Compare(Ule),
            (0xC, ..) => Condition::Compare(Slt),
            (0xD, ..) => Condition::Compare(Sle),
            _ => return Err(UNKNOWN),
        };
        let distance = self.take_offset();
        Ok(Instruction::Branch {
            condition,
            width,
            left: take_register(&mut self.rest.dst)?,
            right: self.take_source()?,
            target: self.target(distance.into())?,
        })
    }

    fn call(&mut self) -> Result<Instruction> {
        let imm = self.take_imm();
        Ok(match core::mem::take(&mut self.rest.src) {
            Fields::CALLS_HELPER => Instruction::CallHelper(Helper::Number(imm as u32)),
            Fields::CALLS_LOCAL => Instruction::CallLocal {
                target: self.target(imm)?,
            },
            Fields::CALLS_BY_BTF => Instruction::CallHelper(Helper::Btf(imm as u32)),
            _ => return Err("the kind of call is unknown"),
        })
    }

    fn access(&mut self, class: u8) -> Result<Instruction> {
        let opcode = self.rest.opcode;
        if opcode == Fields::WIDE {
            return self.wide();
        }
        let size = [Size::Word, Size::Half, Size::Byte, Size::Double][usize::from(opcode >> 3 & 3)];
        let offset = self.take_offset();
        let place = |base| Place { base, offset, size };
        let dst = take_register(&mut self.rest.dst)?;
        Ok(match (class, opcode >> 5, size) {
            (class::LD, mode::ABS | mode::IND, _) => {
                return Err("the deprecated packet instructions are not supported");
            }
            (class::LDX, mode::MEMSX, Size::Double) => return Err(UNKNOWN),
            (class::LDX, mode @ (mode::MEM | mode::MEMSX), _) => Instruction::Load {
                dst,
                place: place(take_register(&mut self.rest.src)?),
                is_signed: mode == mode::MEMSX,
            },
            (class::ST, mode::MEM, _) => Instruction::Store {
                place: place(dst),
                src: Operand::Immediate(self.take_imm()),
            },
            (class::STX, mode::MEM, _) => Instruction::Store {
                place: place(dst),
                src: Operand::Register(take_register(&mut self.rest.src)?),
            },
            (class::STX, mode::ATOMIC, Size::Word | Size::Double) => self.atomic(place(dst))?,
            _ => return Err(UNKNOWN),
        })
    }

    fn wide(&mut self) -> Result<Instruction> {
        if reference(self.slots, self.pc)?.is_some() {
            return Err("the host does not resolve this map, variable or code address");
        }
        let high = self.second_immediate()? as u32;
        Ok(Instruction::Wide {
            dst: take_register(&mut self.rest.dst)?,
            value: u64::from(high) << 32 | u64::from(self.take_imm() as u32),
        })
    }

    fn atomic(&mut self, place: Place) -> Result<Instruction> {
        const FETCH: i32 = 1;
        let src = take_register(&mut self.rest.src)?;
        let code = self.take_imm();
        let fetched = (code & FETCH != 0).then_some(src);
        let (op, fetched) = match (code & !FETCH, fetched) {
            (0x00, _) => (AtomicOp::Add, fetched),
            (0x40, _) => (AtomicOp::Or, fetched),
            (0x50, _) => (AtomicOp::And, fetched),
            (0xA0, _) => (AtomicOp::Xor, fetched),
            (0xE0, Some(_)) => (AtomicOp::Exchange, fetched),
            (0xF0, Some(_)) => (AtomicOp::CompareExchange, Some(Register::RESULT)),
            _ => return Err("the atomic operation is unknown"),
        };
        Ok(Instruction::Atomic {
            op,
            place,
            src,
            fetched,
        })
    }
}
