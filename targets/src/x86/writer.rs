//! Writes the bytes of one instruction: prefixes, opcode, ModRM, SIB, displacement and immediate.
//!
//! Every instruction goes through [`Writer::write`], which picks the shortest form that its
//! encoding allows. Addresses in the frame get their base register here, so callers need not know
//! the frame's layout.

use super::encoding::prefix::*;
use super::encoding::property::*;
use super::encoding::{Encoding, Fields};
use super::frame;
use super::relocate::relocation;
use super::rules::asm;
use crate::shared::{based, indexed};
use dagling_core::assembler::Assembler;
use dagling_core::assembler::Destination;
use dagling_core::mir::{Address, Anchor, Reg};
use dagling_core::support::SPEED;
use dagling_core::{Profile, Referent, RelocationModel};

/// The top two bits of ModRM.
mod mode {
    pub const NO_DISPLACEMENT: u8 = 0x00;
    pub const DISPLACEMENT_8: u8 = 0x40;
    pub const DISPLACEMENT_32: u8 = 0x80;
    pub const REGISTER: u8 = 0xC0;
}

/// As an index, it means none. In `rm`, it means that a SIB byte follows.
const NO_INDEX: u8 = 4;
/// Without a displacement mode, it means no base in a SIB byte, and `rip` in `rm`.
const NO_BASE: u8 = 5;

/// The operand that can be a register or memory.
#[derive(Clone, Copy)]
pub enum Rm {
    Reg(Reg),
    Memory(Address<Reg>),
}

impl Rm {
    pub const fn at(base: Reg, offset: i32) -> Self {
        Self::Memory(based(base, offset))
    }

    pub const fn sum(base: Reg, index: Reg) -> Self {
        Self::Memory(indexed(base, index, 0))
    }
}

impl From<Reg> for Rm {
    fn from(reg: Reg) -> Self {
        Self::Reg(reg)
    }
}

/// One instruction, with its fields chosen.
#[derive(Clone, Copy)]
pub struct Fixed {
    pub encoding: Encoding,
    pub bytes: u32,
    pub reg: Reg,
    pub vvvv: Reg,
    pub rm: Rm,
    pub immediate: i32,
}

/// The bytes before an instruction's displacement, the first lowest. No form has more than eight.
#[derive(Clone, Copy, Default)]
struct Head {
    bytes: u64,
    count: usize,
}

impl Head {
    #[inline]
    fn add(&mut self, byte: u8) {
        self.bytes |= u64::from(byte) << (8 * self.count % 64);
        self.count += 1;
    }

    #[inline]
    fn add_if(&mut self, is_needed: bool, byte: u8) {
        self.bytes |= u64::from(if is_needed { byte } else { 0 }) << (8 * self.count % 64);
        self.count += usize::from(is_needed);
    }
}

fn vex(map: u8, prefix: u8, rex: u8, vvvv: u8, is_long: bool) -> Head {
    let implied = u8::from(matches!(prefix, DATA16 | DOUBLE))
        | u8::from(matches!(prefix, SINGLE | DOUBLE)) << 1;
    let last = (!vvvv & 15) << 3 | u8::from(is_long) << 2 | implied;
    let (bytes, count) = match map == 1 && rex & 0b1011 == 0 {
        true => ([VEX2, (!rex & 4) << 5 | last, 0, 0], 2),
        false => ([VEX3, (!rex & 7) << 5 | map, (rex & 8) << 4 | last, 0], 3),
    };
    Head {
        bytes: u32::from_le_bytes(bytes).into(),
        count,
    }
}

/// The assembler, and whether SSE instructions take their VEX forms.
pub struct Writer<'w, 'o, 's> {
    pub out: &'w mut Assembler<'o, 's>,
    pub avx: bool,
}

impl Writer<'_, '_, '_> {
    /// `reg = reg op rm`, or whatever else the encoding does with the two.
    pub fn op(&mut self, encoding: Encoding, bytes: u32, reg: Reg, rm: impl Into<Rm>) {
        self.op_in_full(encoding, bytes, reg, &rm.into(), 0);
    }

    /// [`op`](Self::op) with an immediate.
    #[inline(never)]
    pub fn op_in_full(
        &mut self,
        encoding: Encoding,
        bytes: u32,
        reg: Reg,
        rm: &Rm,
        immediate: i32,
    ) {
        let rm = self.resolved(*rm);
        let operand = match rm {
            Rm::Reg(rm) => Some((rm, None)),
            Rm::Memory(Address {
                anchor: Anchor::None,
                base: Some(base),
                index: None,
                offset,
                ..
            }) => Some((base, Some(offset))),
            Rm::Memory(_) => None,
        };
        if !(SPEED && operand.is_some_and(|rm| self.ordinary(&encoding, bytes, reg, rm, immediate)))
        {
            self.write(&Fixed {
                encoding,
                bytes,
                reg,
                vvvv: reg,
                rm,
                immediate,
            });
        }
    }

    /// `rm`, with a base register if it lies in the frame.
    #[inline]
    fn resolved(&self, rm: Rm) -> Rm {
        match rm {
            Rm::Memory(address) if address.anchor.is_in_frame() => {
                Rm::Memory(frame::resolve(&self.out.frame, address))
            }
            rm => rm,
        }
    }

    /// Writes the commonest forms in few steps, just as [`write`](Self::write) would: an
    /// [ordinary](Encoding::is_ordinary) encoding of four or eight bytes, on a register `rm` or on
    /// memory at an `offset` from that. False for any other.
    #[inline(always)]
    pub fn ordinary(
        &mut self,
        encoding: &Encoding,
        bytes: u32,
        reg: Reg,
        (rm, offset): (Reg, Option<i32>),
        immediate: i32,
    ) -> bool {
        if bytes < 4 || !encoding.is_ordinary() {
            return false;
        }
        let reg = if let Fields::Digit(digit) = encoding.fields {
            digit
        } else {
            reg.number()
        };
        let rm = rm.number();
        let rex = u8::from(encoding.has(SIZED) & (bytes == 8)) << 3 | reg >> 3 << 2 | rm >> 3;
        let needs_rex = (rex != 0) | (offset.is_none() & encoding.has(BYTE_SOURCE) & (rm >= 4));
        let is_short = encoding.has(SHORT_FORM) & i8::try_from(immediate).is_ok();
        let immediate_bytes = if is_short | encoding.has(IMM8) {
            1
        } else {
            4 * usize::from(encoding.has(IMM))
        };
        self.out.in_place(
            #[inline(always)]
            |code: &mut [u8; 16]| {
                code[0] = REX | rex;
                let mut end = usize::from(needs_rex);
                code[end] = ESCAPE;
                end += usize::from(encoding.map != 0);
                code[end] = encoding.opcode + 2 * u8::from(is_short);
                let mode_at = end + 1;
                end += 2;
                let mut mode = mode::REGISTER;
                if let Some(offset) = offset {
                    code[end] = NO_INDEX << 3 | NO_INDEX;
                    end += usize::from(rm & 7 == NO_INDEX);
                    code[end..][..4].copy_from_slice(&offset.to_le_bytes());
                    let is_displaced = (offset != 0) | (rm & 7 == NO_BASE);
                    let is_far = i8::try_from(offset).is_err();
                    mode = mode::DISPLACEMENT_8 * (u8::from(is_displaced) + u8::from(is_far));
                    end += usize::from(is_displaced) + 3 * usize::from(is_far);
                }
                code[mode_at] = mode | (reg & 7) << 3 | rm & 7;
                code[end..][..4].copy_from_slice(&immediate.to_le_bytes());
                end + immediate_bytes
            },
        )
    }

    /// An instruction whose `reg` field is part of its opcode, on `rm` and perhaps an immediate.
    pub fn op_with(&mut self, encoding: Encoding, bytes: u32, rm: impl Into<Rm>, immediate: i32) {
        self.op_in_full(encoding, bytes, Reg(0), &rm.into(), immediate);
    }

    /// An instruction with no operands, or with one register in the low three bits of its opcode.
    /// Any immediate is left to the caller.
    #[inline]
    pub fn op_in_opcode(&mut self, encoding: Encoding, reg: Reg) {
        let rex = u8::from(encoding.has(WIDE)) << 3 | reg.number() >> 3;
        if encoding.prefix != 0 {
            self.out.byte(encoding.prefix);
        }
        if rex != 0 {
            self.out.byte(REX | rex);
        }
        if encoding.map > 0 {
            self.out.byte(ESCAPE);
        }
        self.out.byte(encoding.opcode | reg.number() & 7);
    }

    /// An instruction with no ModRM byte, up to its opcode.
    #[inline]
    pub fn opcode(&mut self, encoding: Encoding) {
        self.op_in_opcode(encoding, Reg(0));
    }

    /// An instruction whose only operand is an immediate, such as the distance of a jump.
    pub fn op_immediate(&mut self, encoding: Encoding, immediate: i32) {
        self.op_with(encoding, 4, Reg(0), immediate);
    }

    /// An instruction on `[rip + distance]`, without the four bytes of that distance. Unless the
    /// encoding has a digit, it works on all 64 bits of `reg`.
    pub fn rip_relative(&mut self, encoding: Encoding, reg: Reg) {
        let field = if let Fields::Digit(digit) = encoding.fields {
            digit
        } else {
            self.out.byte(REX64 | reg.number() >> 3 << 2);
            reg.number() & 7
        };
        self.out.bytes(&[
            encoding.opcode,
            mode::NO_DISPLACEMENT | field << 3 | NO_BASE,
        ]);
    }

    pub fn mov(&mut self, bytes: u32, to: Reg, from: impl Into<Rm>) {
        self.op(asm::LOAD, bytes, to, from);
    }

    pub fn store(&mut self, bytes: u32, to: Rm, from: Reg) {
        self.op(asm::STORE, bytes, from, to);
    }

    pub fn lea(&mut self, bytes: u32, to: Reg, address: Rm) {
        self.op(asm::LEA, bytes, to, address);
    }

    /// The rules add a constant only to memory in this form, but it takes a register as well.
    pub fn add_imm(&mut self, bytes: u32, reg: Reg, addend: i32) {
        self.op_with(asm::ADD_IMM_TO_MEMORY, bytes, reg, addend);
    }

    /// Rounds `reg` down to a multiple of `alignment`, which is a power of two.
    pub fn align_down(&mut self, reg: Reg, alignment: u32) {
        self.op_with(asm::AND_IMM, 8, reg, (alignment as i32).wrapping_neg());
    }

    pub fn push(&mut self, reg: Reg) {
        self.op_in_opcode(asm::PUSH, reg);
    }

    pub fn pop(&mut self, reg: Reg) {
        self.op_in_opcode(asm::POP, reg);
    }

    #[inline(never)]
    pub fn write(&mut self, fixed: &Fixed) {
        let Fixed {
            encoding,
            bytes,
            immediate,
            ..
        } = *fixed;
        let rm = self.resolved(fixed.rm);
        let is_byte = encoding.has(BYTE_FORM) && bytes == 1;
        let is_short = encoding.has(SHORT_FORM) && !is_byte && i8::try_from(immediate).is_ok();
        let opcode = encoding.opcode - u8::from(is_byte) + 2 * u8::from(is_short);
        let immediate_bytes = match encoding.properties & (IMM | IMM8) {
            0 => 0,
            _ if is_short || encoding.has(IMM8) => 1,
            _ => bytes.min(4) as usize,
        };
        let (reg, is_byte_reg) = match encoding.fields {
            Fields::Digit(digit) => (digit, false),
            _ => (fixed.reg.number(), is_byte && fixed.reg.number() >= 4),
        };
        let (index, base, is_byte_rm) = match rm {
            Rm::Reg(rm) => (
                0,
                rm.number(),
                (is_byte || encoding.has(BYTE_SOURCE)) && rm.number() >= 4,
            ),
            Rm::Memory(address) => (
                address.index.map_or(0, Reg::number),
                address.base.map_or(0, Reg::number),
                false,
            ),
        };
        let is_wide = encoding.has(WIDE) || encoding.has(SIZED) && bytes == 8;
        let rex = u8::from(is_wide) << 3 | reg >> 3 << 2 | index >> 3 << 1 | base >> 3;
        let prefix = match encoding.has(SCALAR) {
            true if bytes == 8 => DOUBLE,
            true => SINGLE,
            false => encoding.prefix,
        };
        let mut head = Head::default();
        if encoding.has(VEX_ONLY) || encoding.has(VECTOR) && self.avx {
            let vvvv = if encoding.has(TWO_OPERANDS) {
                0
            } else {
                fixed.vvvv.number()
            };
            head = vex(encoding.map, prefix, rex, vvvv, bytes == 32);
        } else {
            head.add_if(encoding.has(LOCKED), LOCK);
            head.add_if(
                bytes == 2 && encoding.properties & (SIZED | VECTOR) == SIZED,
                DATA16,
            );
            head.add_if(prefix != 0, prefix);
            head.add_if((rex != 0) | is_byte_reg | is_byte_rm, REX | rex);
            head.add_if(encoding.map > 0, ESCAPE);
            if encoding.map > 1 {
                head.add(if encoding.map == 2 {
                    ESCAPE_38
                } else {
                    ESCAPE_3A
                });
            }
        }
        head.add(opcode);
        match rm {
            Rm::Memory(address) if encoding.fields != Fields::Bare => {
                self.memory(head, (reg & 7) << 3, &address, immediate_bytes as i32)
            }
            _ => {
                head.add_if(
                    encoding.fields != Fields::Bare,
                    mode::REGISTER | (reg & 7) << 3 | base & 7,
                );
                self.out.low_bytes(head.bytes, head.count);
            }
        }
        if immediate_bytes > 0 {
            self.out.low_bytes(immediate as u64, immediate_bytes);
        }
    }

    /// Writes `head`, and then the ModRM byte, SIB byte and displacement of `address`.
    ///
    /// A `rip`-relative displacement counts from the next instruction, so it allows for `trailing`
    /// bytes of immediate.
    #[cfg_attr(feature = "speed", inline(always))]
    fn memory(&mut self, mut head: Head, reg_field: u8, address: &Address<Reg>, trailing: i32) {
        let Address {
            anchor,
            base,
            index,
            shift,
            offset,
            ..
        } = *address;
        let low_base = base.map_or(NO_BASE, |base| base.number() & 7);
        let is_relative = anchor != Anchor::None && base.is_none();
        let (mode, displacement_bytes) = match offset {
            _ if base.is_none() => (mode::NO_DISPLACEMENT, 4),
            _ if anchor != Anchor::None => (mode::DISPLACEMENT_32, 4),
            0 if low_base != NO_BASE => (mode::NO_DISPLACEMENT, 0),
            -128..=127 => (mode::DISPLACEMENT_8, 1),
            _ => (mode::DISPLACEMENT_32, 4),
        };
        let has_sib = !is_relative && (index.is_some() || base.is_none() || low_base == NO_INDEX);
        head.add(mode | reg_field | if has_sib { NO_INDEX } else { low_base });
        head.add_if(
            has_sib,
            shift << 6 | index.map_or(NO_INDEX, |index| index.number() & 7) << 3 | low_base,
        );
        self.out.low_bytes(head.bytes, head.count);
        match anchor {
            _ if is_relative => self.relative(anchor, offset - 4 - trailing),
            Anchor::Symbol(symbol) => {
                self.relocated(relocation::ABSOLUTE_32_SIGNED, Referent::of(symbol), offset)
            }
            _ => self.out.low_bytes(offset as u64, displacement_bytes),
        }
    }

    /// Four bytes that hold the distance to `anchor`.
    fn relative(&mut self, anchor: Anchor, addend: i32) {
        match anchor {
            Anchor::Block(block) => self
                .out
                .distance_from_here(Destination::Block(block), addend),
            Anchor::Symbol(symbol) => {
                self.relocated(relocation::PC32, Referent::of(symbol), addend)
            }
            Anchor::SymbolCell(symbol) => self.relocated(
                relocation::REX_GOT_PC_RELAXABLE,
                Referent::of(symbol),
                addend,
            ),
            Anchor::Constants => self.relocated(relocation::PC32, Referent::Constants, addend),
            Anchor::None | Anchor::Slot(_) | Anchor::Outgoing | Anchor::Incoming => {
                _ = self.out.require(None)
            }
        }
    }

    /// Four bytes that a linker fills in.
    pub fn relocated(&mut self, kind: u16, referent: Referent, addend: i32) {
        self.out.relocate(kind, referent, addend);
        self.out.bytes(&[0; 4]);
    }

    pub fn has(&self, option: Profile) -> bool {
        self.out.frame.needs.attributes.profile.has(option)
    }

    pub fn is_static(&self) -> bool {
        self.out.model == RelocationModel::Static
    }
}
