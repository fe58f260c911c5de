//! Prefixes, ModRM, SIB and displacements: the bytes of one instruction.

use super::encoding::property::*;
use super::encoding::{Encoding, Fields};
use super::frame;
use dagling_core::assembler::Assembler;
use dagling_core::mir::{Address, Anchor, Reg};
use dagling_core::{Profile, Referent, RelocationModel};

/// ELF's relocation types.
pub mod relocation {
    pub const ABSOLUTE_64: u16 = 1;
    pub const PC32: u16 = 2;
    pub const PLT32: u16 = 4;
    pub const ABSOLUTE_32: u16 = 10;
    pub const ABSOLUTE_32_SIGNED: u16 = 11;
    pub const TLS_GENERAL_DYNAMIC: u16 = 19;
    pub const TLS_LOCAL_DYNAMIC: u16 = 20;
    pub const DTP_OFFSET_32: u16 = 21;
    pub const GOT_TP_OFFSET: u16 = 22;
    pub const TP_OFFSET_32: u16 = 23;
    pub const PC64: u16 = 24;
    pub const GOT64: u16 = 27;
    pub const GOT_PC64: u16 = 29;
    pub const GOT_PC_RELAXABLE: u16 = 41;
    pub const REX_GOT_PC_RELAXABLE: u16 = 42;
}

#[derive(Clone, Copy)]
pub enum Rm {
    Reg(Reg),
    Memory(Address<Reg>),
}

impl Rm {
    pub const fn at(base: Reg, offset: i32) -> Self {
        Self::Memory(Address { base: Some(base), ..Address::at(Anchor::None, offset) })
    }

    pub const fn sum(base: Reg, index: Reg) -> Self {
        Self::Memory(Address { base: Some(base), index: Some(index), ..Address::at(Anchor::None, 0) })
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
        if is_needed {
            self.add(byte);
        }
    }
}

fn vex(map: u8, prefix: u8, rex: u8, vvvv: u8, is_long: bool) -> Head {
    let implied = u8::from(matches!(prefix, 0x66 | 0xF2)) | u8::from(matches!(prefix, 0xF3 | 0xF2)) << 1;
    let last = (!vvvv & 15) << 3 | u8::from(is_long) << 2 | implied;
    let (bytes, count) = match map == 1 && rex & 0b1011 == 0 {
        true => ([0xC5, (!rex & 4) << 5 | last, 0, 0], 2),
        false => ([0xC4, (!rex & 7) << 5 | map, (rex & 8) << 4 | last, 0], 3),
    };
    Head { bytes: u32::from_le_bytes(bytes).into(), count }
}

/// The assembler, and whether SSE instructions take their VEX forms.
pub struct Writer<'w, 'o, 's> {
    pub out: &'w mut Assembler<'o, 's>,
    pub avx: bool,
}

impl Writer<'_, '_, '_> {
    /// `reg = reg op rm`, or whatever else the encoding does with the two.
    pub fn op(&mut self, encoding: Encoding, bytes: u32, reg: Reg, rm: impl Into<Rm>) {
        self.write(&Fixed { encoding, bytes, reg, vvvv: reg, rm: rm.into(), immediate: 0 });
    }

    /// An instruction with a digit, on `rm` and perhaps an immediate.
    pub fn op_with(&mut self, encoding: Encoding, bytes: u32, rm: impl Into<Rm>, immediate: i32) {
        self.write(&Fixed { encoding, bytes, reg: Reg(0), vvvv: Reg(0), rm: rm.into(), immediate });
    }

    /// An opcode whose low three bits name a register.
    pub fn op_in_opcode(&mut self, opcode: &[u8], is_wide: bool, reg: Reg) {
        let rex = u8::from(is_wide) << 3 | reg.number() >> 3;
        if rex != 0 {
            self.out.byte(0x40 | rex);
        }
        if let [escapes @ .., last] = opcode {
            escapes.iter().for_each(|&byte| self.out.byte(byte));
            self.out.byte(last | reg.number() & 7);
        }
    }

    #[inline(never)]
    pub fn write(&mut self, fixed: &Fixed) {
        self.write_in_line(fixed);
    }

    #[cfg_attr(feature = "speed", inline(always))]
    pub fn write_in_line(&mut self, fixed: &Fixed) {
        let Fixed { encoding, bytes, immediate, .. } = *fixed;
        let rm = match fixed.rm {
            Rm::Memory(address) if address.anchor.is_in_frame() => Rm::Memory(frame::resolve(&self.out.frame, address)),
            rm => rm,
        };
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
            Rm::Reg(rm) => (0, rm.number(), (is_byte || encoding.has(BYTE_SOURCE)) && rm.number() >= 4),
            Rm::Memory(address) => (address.index.map_or(0, Reg::number), address.base.map_or(0, Reg::number), false),
        };
        let is_wide = encoding.has(WIDE) || encoding.has(SIZED) && bytes == 8;
        let rex = u8::from(is_wide) << 3 | reg >> 3 << 2 | index >> 3 << 1 | base >> 3;
        let prefix = match encoding.has(SCALAR) {
            true if bytes == 8 => 0xF2,
            true => 0xF3,
            false => encoding.prefix,
        };
        let mut head = Head::default();
        if encoding.has(VEX_ONLY) || encoding.has(VECTOR) && self.avx {
            let vvvv = if encoding.has(TWO_OPERANDS) { 0 } else { fixed.vvvv.number() };
            head = vex(encoding.map, prefix, rex, vvvv, bytes == 32);
        } else {
            head.add_if(encoding.has(LOCKED), 0xF0);
            head.add_if(bytes == 2 && encoding.properties & (SIZED | VECTOR) == SIZED, 0x66);
            head.add_if(prefix != 0, prefix);
            head.add_if((rex != 0) | is_byte_reg | is_byte_rm, 0x40 | rex);
            head.add_if(encoding.map > 0, 0x0F);
            if encoding.map > 1 {
                head.add(if encoding.map == 2 { 0x38 } else { 0x3A });
            }
        }
        head.add(opcode);
        match rm {
            Rm::Memory(address) if encoding.fields != Fields::Bare => {
                self.memory(head, (reg & 7) << 3, &address, immediate_bytes as i32)
            }
            _ => {
                head.add_if(encoding.fields != Fields::Bare, 0xC0 | (reg & 7) << 3 | base & 7);
                self.out.low_bytes(head.bytes, head.count);
            }
        }
        self.out.low_bytes(immediate as u64, immediate_bytes);
    }

    /// `trailing` bytes of immediate follow, which a displacement from the next instruction must allow for.
    #[cfg_attr(feature = "speed", inline(always))]
    fn memory(&mut self, mut head: Head, reg_field: u8, address: &Address<Reg>, trailing: i32) {
        const NO_INDEX: u8 = 4;
        const NO_BASE: u8 = 5;
        let Address { anchor, base, index, shift, offset, .. } = *address;
        let low_base = base.map_or(NO_BASE, |base| base.number() & 7);
        let is_relative = anchor != Anchor::None && base.is_none();
        let (mode, displacement_bytes) = match offset {
            _ if base.is_none() => (0x00, 4),
            _ if anchor != Anchor::None => (0x80, 4),
            0 if low_base != NO_BASE => (0x00, 0),
            -128..=127 => (0x40, 1),
            _ => (0x80, 4),
        };
        let has_sib = !is_relative && (index.is_some() || base.is_none() || low_base == NO_INDEX);
        head.add(mode | reg_field | if has_sib { NO_INDEX } else { low_base });
        head.add_if(has_sib, shift << 6 | index.map_or(NO_INDEX, |index| index.number() & 7) << 3 | low_base);
        self.out.low_bytes(head.bytes, head.count);
        match anchor {
            _ if is_relative => self.relative(anchor, offset - 4 - trailing),
            Anchor::Symbol(symbol) => self.relocated(relocation::ABSOLUTE_32_SIGNED, Referent::of(symbol), offset),
            _ => self.out.low_bytes(offset as u64, displacement_bytes),
        }
    }

    /// Four bytes that hold the distance to `anchor`.
    fn relative(&mut self, anchor: Anchor, addend: i32) {
        match anchor {
            Anchor::Block(block) => self.out.distance_to_block(block, addend),
            Anchor::Symbol(symbol) => self.relocated(relocation::PC32, Referent::of(symbol), addend),
            Anchor::SymbolCell(symbol) => {
                self.relocated(relocation::REX_GOT_PC_RELAXABLE, Referent::of(symbol), addend)
            }
            Anchor::Constants => self.relocated(relocation::PC32, Referent::Constants, addend),
            Anchor::None | Anchor::Slot(_) | Anchor::Outgoing | Anchor::Incoming => _ = self.out.require(None),
        }
    }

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
