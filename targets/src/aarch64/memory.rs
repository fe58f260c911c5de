//! Loads and stores, and two peephole optimizations on the words already written.
//!
//! Selection sees one access at a time, so it cannot use pairs or write-back. Instead, each new
//! access looks at the word before it, and each addition to a register looks a few words back:
//!
//! ```text
//! ldr x0, [x2]; ldr x1, [x2, 8]   ->  ldp x0, x1, [x2]
//! add x2, x2, 8; ldr x0, [x2]     ->  ldr x0, [x2, 8]!
//! ldr x0, [x2]; add x2, x2, 8     ->  ldr x0, [x2], 8
//! ```
//!
//! Only [`recent`](dagling_core::assembler::Assembler::recent) words change, and never a volatile
//! access.

use super::encoding::field;
use super::relocate::relocation;
use super::rules::asm;
use crate::shared::based;
use dagling_core::Referent;
use dagling_core::assembler::Destination;
use dagling_core::ir::Extension;
use dagling_core::mir::{Address, Anchor, Reg};
use dagling_core::support::sign_extend;

use super::frame;
use super::registers::{FP, SCRATCH, SECOND_SCRATCH, VECTOR, x};
use super::writer::Writer;

/// How many words back an addition looks for an access to join.
const WINDOW: usize = 8;

const SINGLE: u32 = 0x3800_0000;
const SCALED: u32 = 1 << 24;
const PAIR: u32 = 0x2800_0000;
const IS_VECTOR: u32 = 1 << 26;
/// Makes a single access add an index register.
const INDEXED: u32 = 0x0020_0800;
/// The bits that tell a pair without write-back, and those that tell a single access.
const PAIR_MASK: u32 = 0x3B80_0000;
const SINGLE_MASK: u32 = 0x3B00_0000;
/// In a single access that is not scaled, the bits that ask for an index or for write-back.
const MODE_MASK: u32 = 0x0020_0C00;

/// In the order of their encodings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    Store,
    Load,
    LoadSignedTo64,
    LoadSignedTo32,
}

/// When the offset is added to the base register itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WriteBack {
    After = 1,
    Never = 2,
    Before = 3,
}

/// An access to one register or two, at a base and an offset.
#[derive(Clone, Copy)]
pub struct Move {
    pub transfer: Transfer,
    pub bytes: u32,
    pub reg: Reg,
    pub second: Option<Reg>,
    pub base: Reg,
    pub offset: i32,
}

/// The field of a single access that holds `offset` in units of its size.
pub fn scaled(offset: i32, bytes: u32) -> Option<u32> {
    let units = (offset as u32).rotate_right(bytes.trailing_zeros());
    (offset >= 0 && units < 4096).then_some(units)
}

impl Move {
    fn registers(&self) -> u32 {
        let bank = if self.reg.bank() == VECTOR {
            IS_VECTOR
        } else {
            0
        };
        bank | u32::from(self.base.number()) << 5 | u32::from(self.reg.number())
    }

    /// All but the offset of a single access.
    fn single(&self) -> u32 {
        let size = self.bytes.trailing_zeros();
        SINGLE | size << 30 | (size >> 2 << 1 | self.transfer as u32) << 22 | self.registers()
    }

    /// Unless the offset or the registers do not suit.
    pub fn word(&self, write_back: WriteBack) -> Option<u32> {
        let size = self.bytes.trailing_zeros();
        let offset = self.offset;
        if write_back != WriteBack::Never
            && (self.reg == self.base || self.second == Some(self.base))
        {
            return None;
        }
        let Some(second) = self.second else {
            if let (WriteBack::Never, Some(units)) = (write_back, scaled(offset, self.bytes)) {
                return Some(self.single() | SCALED | units << 10);
            }
            let mode = if write_back == WriteBack::Never {
                0
            } else {
                write_back as u32
            };
            return (-256..256)
                .contains(&offset)
                .then(|| self.single() | (offset as u32 & 511) << 12 | mode << 10);
        };
        let kind = match self.transfer {
            _ if size < 2 || second == self.reg && self.transfer != Transfer::Store => return None,
            Transfer::LoadSignedTo64 => 1,
            _ if self.reg.bank() == VECTOR => size - 2,
            _ => 2 * (size - 2),
        };
        let loads = u32::from(self.transfer != Transfer::Store);
        let word = PAIR
            | kind << 30
            | (write_back as u32) << 23
            | loads << 22
            | u32::from(second.number()) << 10;
        let fits = offset.trailing_zeros() >= size && (-64..64).contains(&(offset >> size));
        fits.then(|| word | ((offset >> size) as u32 & 127) << 15 | self.registers())
    }

    /// What `word` does, if it is a plain access without write-back.
    fn read(word: u32) -> Option<Self> {
        let is_vector = word & IS_VECTOR != 0;
        let top = word >> 30;
        let field = |start: u32| (word >> start & 31) as u8;
        let reg = |start| Reg::new(is_vector.into(), field(start));
        let transfer = |code: u32| {
            [
                Transfer::Store,
                Transfer::Load,
                Transfer::LoadSignedTo64,
                Transfer::LoadSignedTo32,
            ][code as usize & 3]
        };
        let signed = |start: u32, bits| sign_extend((word >> start).into(), bits) as i32;
        if word & PAIR_MASK == PAIR | (WriteBack::Never as u32) << 23 {
            let size = 2 + if is_vector { top } else { top / 2 };
            let transfer = transfer(if top == 1 && !is_vector {
                2
            } else {
                word >> 22 & 1
            });
            let second = Some(reg(10));
            let offset = signed(15, 7) << size;
            return Some(Self {
                transfer,
                bytes: 1 << size,
                reg: reg(0),
                second,
                base: x(field(5)),
                offset,
            });
        }
        let (size, code) = if is_vector {
            (top | word >> 21 & 4, word >> 22 & 1)
        } else {
            (top, word >> 22)
        };
        let offset = match word & SINGLE_MASK {
            // A prefetch has the place of a signed load of eight bytes, and no forms with
            // write-back.
            _ if size == 3 && code & 2 != 0 => return None,
            class if class == SINGLE | SCALED => ((word >> 10 & 0xFFF) << size) as i32,
            SINGLE if word & MODE_MASK == 0 => signed(12, 9),
            _ => return None,
        };
        Some(Self {
            transfer: transfer(code),
            bytes: 1 << size,
            reg: reg(0),
            second: None,
            base: x(field(5)),
            offset,
        })
    }

    /// One word that does `earlier`, and then this.
    fn joined_to(&self, earlier: u32) -> Option<u32> {
        if let Some(offset) = step_of(earlier, self.base).filter(|_| self.offset == 0) {
            return Self { offset, ..*self }.word(WriteBack::Before);
        }
        let first = Self::read(earlier)?;
        let kind = |access: &Self| {
            (
                access.transfer,
                access.bytes,
                access.reg.bank(),
                access.base,
                access.second,
            )
        };
        let keeps_base = first.reg != first.base || first.transfer == Transfer::Store;
        let (low, high) = if first.offset < self.offset {
            (&first, self)
        } else {
            (self, &first)
        };
        let is_next = kind(&first) == kind(self)
            && keeps_base
            && high.offset - low.offset == self.bytes as i32;
        is_next
            .then_some(Self {
                second: Some(high.reg),
                ..*low
            })?
            .word(WriteBack::Never)
    }
}

/// What `word` adds to `reg` in place, if that is all that it does.
fn step_of(word: u32, reg: Reg) -> Option<i32> {
    /// All but the immediate, and the bit that turns `add` into `sub`.
    const FIXED: u32 = 0xBFC0_03FF;
    let magnitude = (word >> 10 & 0xFFF) as i32;
    let is_step =
        word & FIXED == asm::ADD_IMM.word(8, [reg, reg].into_iter()) && reg.number() < FP.number();
    is_step.then_some(if word >> 30 & 1 != 0 {
        -magnitude
    } else {
        magnitude
    })
}

impl Writer<'_, '_, '_> {
    /// A volatile access stays one instruction of its own, as devices and hypervisors need.
    pub fn access(
        &mut self,
        transfer: Transfer,
        bytes: u32,
        reg: Reg,
        address: Address<Reg>,
        is_volatile: bool,
    ) {
        let Address {
            anchor,
            base,
            index,
            index_extension,
            shift,
            offset,
        } = frame::resolve(&self.out.frame, address);
        let mut access = Move {
            transfer,
            bytes,
            reg,
            second: None,
            base: base.unwrap_or(SCRATCH),
            offset,
        };
        if anchor == Anchor::Constants {
            let kinds = [
                relocation::PAGE,
                relocation::ACCESS_LOW[bytes.trailing_zeros() as usize],
            ];
            return self.paged(
                SCRATCH,
                access.single() | SCALED,
                kinds,
                Referent::Constants,
                offset,
            );
        }
        if let Anchor::Block(block) = anchor {
            self.code_address(SECOND_SCRATCH, Destination::Block(block));
            access.base = SECOND_SCRATCH;
        }
        if let Some(index) = index {
            let option = match index_extension {
                Extension::Zero => field::extension(false, 4),
                Extension::Any => field::UXTX,
                Extension::Sign => field::extension(true, 4),
            };
            let scaling = option | u32::from(shift != 0) << 12;
            return self
                .word(access.single() | INDEXED | u32::from(index.number()) << 16 | scaling);
        }
        if let Some(last) = self.out.recent().last_chunk_mut().filter(|_| !is_volatile)
            && let Some(joined) = access.joined_to(u32::from_le_bytes(*last))
        {
            *last = joined.to_le_bytes();
            return;
        }
        if access.word(WriteBack::Never).is_none() {
            let near = if offset > 0 && scaled(offset & 0xFFF, bytes).is_some() {
                offset & 0xFFF
            } else {
                0
            };
            self.add_constant(SCRATCH, access.base, offset - near);
            access.base = SCRATCH;
            access.offset = near;
        }
        let word = self.out.require(access.word(WriteBack::Never));
        self.word(word);
        if is_volatile {
            self.out.seal();
        }
    }

    pub fn access_at(&mut self, transfer: Transfer, bytes: u32, reg: Reg, base: Reg, offset: i32) {
        self.access(transfer, bytes, reg, based(base, offset), false);
    }

    pub fn pair(
        &mut self,
        transfer: Transfer,
        bytes: u32,
        [first, second]: [Reg; 2],
        base: Reg,
        offset: i32,
    ) {
        self.access_at(transfer, bytes, first, base, offset);
        self.access_at(transfer, bytes, second, base, offset + bytes as i32);
    }

    /// Writes `word`, an addition or subtraction of an immediate, or makes a recent access do it.
    pub fn step(&mut self, word: u32) {
        let reg = x(word as u8 & 31);
        let Some(step) = step_of(word, reg) else {
            return self.word(word);
        };
        // Branches and system instructions end the search, and so does any field that might name
        // the register.
        let is_in_the_way = |word: u32| {
            word >> 26 & 7 == 5
                || [0, 5, 10, 16]
                    .into_iter()
                    .any(|start| word >> start & 31 == reg.number().into())
        };
        let mut recent = self
            .out
            .recent()
            .as_chunks_mut()
            .0
            .iter_mut()
            .rev()
            .take(WINDOW)
            .enumerate();
        if let Some((between, earlier)) =
            recent.find(|(_, earlier)| is_in_the_way(u32::from_le_bytes(**earlier)))
            && let Some(access) =
                Move::read(u32::from_le_bytes(*earlier)).filter(|access| access.base == reg)
            && let Some(joined) = match access.offset {
                0 => Move {
                    offset: step,
                    ..access
                }
                .word(WriteBack::After),
                offset => access.word(WriteBack::Before).filter(|_| offset == step),
            }
        {
            *earlier = joined.to_le_bytes();
            return self.out.joined_earlier(4 * between);
        }
        self.word(word);
    }
}
