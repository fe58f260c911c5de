//! Instructions of machine IR whose words depend on their immediates or the frame, or that are several in a row.

use dagling_core::error::Result;
use dagling_core::ir::{Block, GuardBase, ThreadLocalModel};
use dagling_core::mir::{Address, Anchor, Header, MachineInst, Reg};
use dagling_core::support::low_mask;
use dagling_core::{Profile, Referent, RelocationModel, Symbol, ensure, fault};

use super::abi::PARAMS;
use super::encoding::{condition::*, *};
use super::memory::Transfer;
use super::registers::{FP, GENERAL, LR, SCRATCH, SECOND_SCRATCH, SP, VECTOR, ZR};
use super::writer::{Arrival, Writer, relocation};
use super::{atomics, frame, immediates};

/// `xpaclri`, which a processor without signing ignores.
const STRIP_SIGNATURE: u32 = 0xD503_20FF;
const BRANCH_TO_REGISTER: Encoding = op(0xD61F_0000, "n");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sequence {
    Nothing,
    Constant,
    /// A place in the frame, or a block.
    LoadAddress,
    SymbolAddress,
    SymbolCell,
    ThreadLocal(ThreadLocalModel),
    LoadGuard,
    /// Its immediates are a shift left, and then one right.
    ShiftPair {
        signed: bool,
    },
    /// Its immediates are a position and a width: moves the bits that lie there down, or low bits up there.
    Extract {
        signed: bool,
    },
    Deposit {
        signed: bool,
    },
    /// Its immediates are the positions and widths of a hole, and of the field that is put in, most often the same.
    Insert,
    /// `adcs` or `sbcs`, where the instruction's condition says whether there is a carry or a borrow.
    WithCarry {
        subtracts: bool,
    },
    /// A branch around a move, for registers that have no `fcsel`.
    SelectVector,
    /// Its immediates are the index and the bytes of a lane.
    #[cfg_attr(not(feature = "simd"), allow(dead_code))]
    Lane(LaneUse),
    CopyBytes,
    ClearCache,
    AtomicUpdate,
    CompareExchange,
    ExchangePair,
    Call,
    TailCall,
    Return,
    JumpThroughTable,
    DynamicAlloca,
    FrameAddress,
    VaStart,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "simd"), allow(dead_code))]
pub enum LaneUse {
    FromGeneral,
    FromFloat,
    ToGeneral,
    ToGeneralSigned,
    ToFloat,
    Load,
    Store,
}

pub fn write(writer: &mut Writer<'_, '_, '_>, sequence: Sequence, inst: &MachineInst<'_>) -> Result {
    let bytes = inst.header.bytes();
    let reg = |index| inst.reg(index);
    let condition = inst.header.condition();
    let [first, second] = [0, 1].map(|index| inst.immediates.get(index).copied().unwrap_or(0));
    let symbol = Referent::of(Symbol::from_raw(first));
    let bits = 8 * bytes;
    let field = |signed| if signed { SIGNED_FIELD } else { UNSIGNED_FIELD };
    match sequence {
        Sequence::Nothing => {}
        Sequence::Constant => writer.constant(reg(0), u64::from(second) << 32 | u64::from(first)),
        Sequence::LoadAddress => load_address(writer, reg(0), inst.address()),
        Sequence::SymbolAddress | Sequence::SymbolCell if writer.has(Profile::LARGE_MODEL) => {
            let is_static = writer.out.model == RelocationModel::Static;
            ensure!(is_static, Unsupported, "AArch64's large code model needs the static relocation model");
            writer.far_address(reg(0), symbol, second as i32);
        }
        Sequence::SymbolAddress => {
            let add = ADD_IMMEDIATE.word(8, [reg(0)].into_iter());
            writer.paged(reg(0), add, [relocation::PAGE, relocation::ADD_LOW], symbol, second as i32);
        }
        Sequence::SymbolCell => {
            writer.load_cell(reg(0), relocation::GOT, symbol);
            writer.add_constant(reg(0), reg(0), second as i32);
        }
        Sequence::ThreadLocal(model) => writer.thread_local(reg(0), model, symbol),
        Sequence::LoadGuard => return writer.load_guard(reg(0), GuardBase::from_raw(first), reg(1)),
        Sequence::ShiftPair { signed } => {
            writer.op(
                field(signed),
                bytes,
                &[reg(0), reg(1)],
                rotation(second.wrapping_sub(first), bits - 1 - first, bits),
            );
        }
        Sequence::Extract { signed } => {
            writer.op(field(signed), bytes, &[reg(0), reg(1)], rotation(first, (first + second).min(bits) - 1, bits));
        }
        Sequence::Deposit { signed } => {
            writer.op(field(signed), bytes, &[reg(0), reg(1)], deposit(first, second, bits))
        }
        Sequence::Insert => insert(writer, inst),
        Sequence::WithCarry { subtracts } => {
            if condition != if subtracts { LO } else { HS } {
                // The carry flag means a carry, or no borrow.
                writer.op(SET, 4, &[SCRATCH], u32::from(condition ^ u8::from(!subtracts)) << 12);
                writer.op(COMPARE_IMMEDIATE, 4, &[SCRATCH], 1 << 10);
            }
            writer.op(int(0x3A00_0000, "dnm"), bytes, &[reg(0), reg(1), reg(2)], u32::from(subtracts) << 30);
        }
        Sequence::SelectVector => {
            writer.skip_if(condition ^ 1, 1);
            writer.op(MOVE_VECTOR, bytes, &[reg(0), reg(2)], 0);
        }
        Sequence::Lane(lane_use) => lane(writer, lane_use, inst),
        Sequence::CopyBytes => {
            let at = |base| Address { base: Some(base), index: Some(SCRATCH), ..Address::at(Anchor::None, 0) };
            writer.add_constant(SCRATCH, reg(2), 0);
            let start = writer.start_loop();
            writer.op(SUB_IMMEDIATE, 8, &[SCRATCH, SCRATCH], 1 << 10);
            writer.access(Transfer::Load, 1, SECOND_SCRATCH, at(reg(1)), true);
            writer.access(Transfer::Store, 1, SECOND_SCRATCH, at(reg(0)), true);
            writer.repeat_unless_zero(SCRATCH, start);
        }
        Sequence::ClearCache => clear_cache(writer, reg(0), reg(1)),
        Sequence::AtomicUpdate => return atomics::update(writer, inst),
        Sequence::CompareExchange => atomics::compare_exchange(writer, inst),
        Sequence::ExchangePair => atomics::exchange_pair(writer, inst),
        Sequence::Call | Sequence::TailCall => return call(writer, inst, sequence == Sequence::TailCall),
        Sequence::Return => {
            frame::epilogue(writer);
            writer.word(0xD65F_03C0);
            writer.out.end_epilogue();
        }
        Sequence::JumpThroughTable => {
            let entry = Address { base: Some(SCRATCH), index: Some(reg(0)), shift: 2, ..Address::at(Anchor::None, 0) };
            writer.address_ahead(SCRATCH, 4);
            writer.access(Transfer::LoadSignedTo64, 4, SECOND_SCRATCH, entry, true);
            writer.op(ADD, 8, &[SCRATCH, SCRATCH, SECOND_SCRATCH], 0);
            writer.op(BRANCH_TO_REGISTER, 8, &[SCRATCH], 0);
        }
        Sequence::DynamicAlloca => {
            let needs = writer.out.frame.needs;
            let outgoing = needs.outgoing_bytes(frame::STACK_ALIGNMENT) as i32;
            writer.add_constant(reg(0), SP, outgoing);
            writer.op(SUB, 8, &[reg(0), reg(0), reg(1)], 0);
            writer.align_down(reg(0), reg(0), first.max(needs.alignment).max(frame::STACK_ALIGNMENT));
            writer.add_constant(SCRATCH, reg(0), -outgoing);
            writer.lower_stack_to_scratch();
        }
        Sequence::FrameAddress => {
            ensure!(first <= dagling_core::limits::FRAME_DEPTH, Limit, "a frame's depth passes the limit of 1,024");
            writer.add_constant(reg(0), FP, 0);
            (0..first).for_each(|_| writer.access_at(Transfer::Load, 8, reg(0), reg(0), 0));
            if second != 0 {
                // Any function on the way may have signed its address. The frame record restores the link register.
                writer.access_at(Transfer::Load, 8, LR, reg(0), 8);
                writer.word(STRIP_SIGNATURE);
                writer.op(ORR, 8, &[reg(0), ZR, LR], 0);
            }
        }
        Sequence::VaStart => return va_start(writer, reg(0)),
    }
    Ok(())
}

impl Writer<'_, '_, '_> {
    /// A call, or a jump if it `is_tail`.
    pub fn branch_to(&mut self, target: Reg, is_tail: bool) {
        self.op(BRANCH_TO_REGISTER, 8, &[target], u32::from(!is_tail) << 21);
    }

    pub fn branch_to_referent(&mut self, target: Referent, is_tail: bool) {
        // Static code in the large model has neither stubs nor a table.
        if self.out.frame.needs.avoids_stub(target) && !self.has(Profile::LARGE_MODEL) {
            self.load_cell(SCRATCH, relocation::GOT, target);
            return self.branch_to(SCRATCH, is_tail);
        }
        let (word, kind) = if is_tail { (0x1400_0000, relocation::JUMP) } else { (0x9400_0000, relocation::CALL) };
        self.relocated(word, kind, target, 0);
    }

    fn address_ahead(&mut self, reg: Reg, words: u32) {
        self.op(op(0x1000_0000, "d"), 8, &[reg], words << 5);
    }

    /// `adr` alone would not span a large function, so the distance lies in the code, behind a jump.
    pub fn block_address(&mut self, reg: Reg, block: Block) {
        self.address_ahead(reg, 2);
        self.word(0x1400_0002);
        self.out.distance_to_block(block, 0);
        self.access_at(Transfer::LoadSignedTo64, 4, SCRATCH, reg, 0);
        self.op(ADD, 8, &[reg, reg, SCRATCH], 0);
    }
}

/// The fields of a bit-field move that rotates right by `right`, and takes the source's bits up to `top`.
fn rotation(right: u32, top: u32, bits: u32) -> u32 {
    (right % bits) << 16 | top << 10
}

fn deposit(position: u32, width: u32, bits: u32) -> u32 {
    rotation(position.wrapping_neg(), width.min(bits - position) - 1, bits)
}

/// Makes instruction fetch see the stores between two addresses. It needs no runtime, which firmware may lack.
fn clear_cache(writer: &mut Writer<'_, '_, '_>, start: Reg, end: Reg) {
    const READ_CACHE_TYPE: Encoding = op(0xD53B_0020, "d");
    const CLEAN_DATA_LINE: Encoding = op(0xD50B_7B20, "d");
    const DROP_INSTRUCTION_LINE: Encoding = op(0xD50B_7520, "d");
    const SHIFT_LEFT: Encoding = int(0x1AC0_2000, "dnm");
    const WAIT_FOR_LINES: u32 = 0xD503_3B9F;
    const FETCH_AGAIN: u32 = 0xD503_3FDF;
    const BACK_FOUR_WORDS: u32 = 0x17FF_FFFC;
    let line = SCRATCH;
    let step = SECOND_SCRATCH;
    // The cache type has, for each cache, the logarithm of the words in its shortest line.
    for (position, maintain) in [(16, CLEAN_DATA_LINE), (0, DROP_INSTRUCTION_LINE)] {
        writer.op(READ_CACHE_TYPE, 8, &[line], 0);
        writer.op(UNSIGNED_FIELD, 8, &[line, line], rotation(position, position + 3, 64));
        writer.constant(step, 4);
        writer.op(SHIFT_LEFT, 8, &[step, step, line], 0);
        writer.op(SUB, 8, &[line, ZR, step], 0);
        writer.op(AND, 8, &[line, line, start], 0);
        writer.op(COMPARE, 8, &[line, end], 0);
        writer.skip_if(HS, 3);
        writer.op(maintain, 8, &[line], 0);
        writer.op(ADD, 8, &[line, line, step], 0);
        writer.word(BACK_FOUR_WORDS);
        writer.word(WAIT_FOR_LINES);
    }
    writer.word(FETCH_AGAIN);
}

fn insert(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>) {
    let bytes = inst.header.bytes();
    let [kept, field] = [inst.reg(0), inst.reg(2)];
    let [hole, hole_width, position, width] = core::array::from_fn(|index| inst.immediates[index]);
    let placed = deposit(position, width, 8 * bytes);
    if (hole, hole_width) == (position, width) {
        return writer.op(bit_field(0x3300_0000, "dn"), bytes, &[kept, field], placed);
    }
    let around = writer.out.require(immediates::logical(!(low_mask(hole_width) << hole), 8 * bytes));
    writer.op(UNSIGNED_FIELD, bytes, &[SCRATCH, field], placed);
    writer.op(AND_IMMEDIATE, bytes, &[kept, kept], around);
    writer.op(ORR, bytes, &[kept, kept, SCRATCH], 0);
}

fn lane(writer: &mut Writer<'_, '_, '_>, lane_use: LaneUse, inst: &MachineInst<'_>) {
    let size = inst.immediates[1];
    let is_long = u32::from(inst.header.bytes() == 8);
    let offset = inst.immediates[0].wrapping_mul(size) % 16;
    let in_register = (2 * offset + size) << 16;
    let in_memory = offset >> 3 << 30 | (size / 2).min(2) << 14 | (offset & 7 | size >> 3) << 10;
    let template = match lane_use {
        LaneUse::FromGeneral => 0x4E00_1C00 | in_register,
        LaneUse::FromFloat => 0x6E00_0400 | in_register,
        LaneUse::ToGeneral => 0x0E00_3C00 | in_register | size >> 3 << 30,
        LaneUse::ToGeneralSigned => 0x0E00_2C00 | in_register | is_long << 30,
        LaneUse::ToFloat => 0x5E00_0400 | in_register,
        LaneUse::Load => 0x0D40_0000 | in_memory,
        LaneUse::Store => 0x0D00_0000 | in_memory,
    };
    writer.op(op(template, "dn"), 16, &[inst.reg(0), inst.reg(inst.header.operand_count() - 1)], 0);
}

fn load_address(writer: &mut Writer<'_, '_, '_>, reg: Reg, address: Address<Reg>) {
    let Anchor::Block(block) = address.anchor else {
        let Address { base, offset, .. } = frame::resolve(&writer.out.frame, address);
        return writer.add_constant(reg, base.unwrap_or(SP), offset);
    };
    writer.block_address(reg, block);
}

fn call(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>, is_tail: bool) -> Result {
    if is_tail {
        frame::epilogue(writer);
    }
    if inst.header.has(Header::HAS_ADDRESS) {
        writer.branch_to_referent(inst.direct_callee()?, is_tail);
    } else {
        writer.branch_to(inst.indirect_callee()?, is_tail);
    }
    writer.out.end_epilogue();
    // A second return comes by a jump, and machine IR does not say which call has one.
    if writer.out.frame.needs.attributes.calls_returns_twice && !is_tail {
        writer.landing_pad(Arrival::Jump);
    }
    Ok(())
}

fn va_start(writer: &mut Writer<'_, '_, '_>, list: Reg) -> Result {
    let fixed = writer.out.frame.needs.variadic;
    let fixed = fixed.ok_or(fault!(Invalid, "va_start is used in a function that is not variadic"))?;
    for (field, offset) in [(0, fixed.stack as i32), (8, 0), (16, -frame::SAVED_GENERAL_BYTES)] {
        load_address(writer, SECOND_SCRATCH, Address::at(Anchor::Incoming, offset));
        writer.access_at(Transfer::Store, 8, SECOND_SCRATCH, list, field);
    }
    let left = |bank: usize, bytes: u32| u64::from((u32::from(PARAMS - fixed.registers[bank]) * bytes).wrapping_neg());
    writer.constant(SECOND_SCRATCH, left(VECTOR, 16) << 32 | left(GENERAL, 8));
    writer.access_at(Transfer::Store, 8, SECOND_SCRATCH, list, 24);
    Ok(())
}
