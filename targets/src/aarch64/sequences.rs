//! Pseudo-instructions: those of machine IR that no single encoding describes.
//!
//! Their form depends on the registers that they got, on their immediates or on the frame, so they
//! are expanded only when they are encoded. The allocator sees each as one instruction, and never
//! puts a spill or a move inside it.

use super::relocate::relocation;
use super::rules::asm;
use crate::shared::indexed;
use crate::shared::stack;
use dagling_core::assembler::Destination;
use dagling_core::error::Result;
use dagling_core::ir::{GuardBase, ThreadLocalModel};
use dagling_core::mir::{Address, Anchor, MachineInst, Reg};
use dagling_core::support::low_mask;
use dagling_core::{Profile, Referent, RelocationModel, Symbol, ensure};

use super::abi::{PARAMS, va_list};
use super::encoding::{condition::*, *};
use super::memory::Transfer;
use super::registers::{FP, GENERAL, LR, SCRATCH, SECOND_SCRATCH, SP, VECTOR, ZR};
use super::writer::Writer;
use super::{atomics, branches, frame, immediates};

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
    /// Its immediates are a position and a width: moves the bits that lie there down, or low bits
    /// up there.
    Extract {
        signed: bool,
    },
    Deposit {
        signed: bool,
    },
    /// Its immediates are the positions and widths of a hole, and of the field that is put in, most
    /// often the same.
    Insert,
    /// `adcs` or `sbcs`, where the instruction's condition says whether there is a carry or a
    /// borrow.
    WithCarry {
        subtracts: bool,
    },
    /// A branch around a move, for registers that have no `fcsel`.
    SelectVector,
    /// Its immediates are the index and the bytes of a lane.
    #[cfg(feature = "simd")]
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
    /// The stack pointer as it was when the function was entered.
    #[cfg(feature = "intrinsics")]
    StackOnEntry,
    /// `chkfeat`, which works on the scratch register.
    #[cfg(feature = "intrinsics")]
    CheckFeatures,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg(feature = "simd")]
pub enum LaneUse {
    FromGeneral,
    FromFloat,
    ToGeneral,
    ToGeneralSigned,
    ToFloat,
    Load,
    Store,
}

pub fn write(
    writer: &mut Writer<'_, '_, '_>,
    sequence: Sequence,
    inst: &MachineInst<'_>,
) -> Result {
    let bytes = inst.header.bytes();
    let reg = |index| inst.reg(index);
    let condition = inst.header.condition();
    let [first, second] = [0, 1].map(|index| inst.immediates.get(index).copied().unwrap_or(0));
    let symbol = Referent::of(Symbol::from_raw(first));
    let bits = 8 * bytes;
    let bit_move = |signed| if signed { asm::SBFM } else { asm::UBFM };
    match sequence {
        Sequence::Nothing => {}
        Sequence::Constant => writer.constant(reg(0), u64::from(second) << 32 | u64::from(first)),
        Sequence::LoadAddress => load_address(writer, reg(0), inst.address()),
        #[cfg(feature = "intrinsics")]
        Sequence::StackOnEntry => load_address(writer, reg(0), Address::at(Anchor::Incoming, 0)),
        #[cfg(feature = "intrinsics")]
        Sequence::CheckFeatures => {
            writer.op(asm::ORR, 8, &[SCRATCH, ZR, reg(1)], 0);
            writer.bare(asm::CHKFEAT);
            writer.op(asm::ORR, 8, &[reg(0), ZR, SCRATCH], 0);
        }
        Sequence::SymbolAddress | Sequence::SymbolCell => {
            let is_direct = sequence == Sequence::SymbolAddress;
            return writer.symbol_address(reg(0), symbol, second as i32, is_direct);
        }
        Sequence::ThreadLocal(model) => writer.thread_local(reg(0), model, symbol),
        Sequence::LoadGuard => {
            return writer.load_guard(reg(0), GuardBase::from_raw(first), reg(1));
        }
        Sequence::ShiftPair { signed } => {
            writer.op(
                bit_move(signed),
                bytes,
                &[reg(0), reg(1)],
                rotation(second.wrapping_sub(first), bits - 1 - first, bits),
            );
        }
        Sequence::Extract { signed } => {
            writer.op(
                bit_move(signed),
                bytes,
                &[reg(0), reg(1)],
                rotation(first, (first + second).min(bits) - 1, bits),
            );
        }
        Sequence::Deposit { signed } => writer.op(
            bit_move(signed),
            bytes,
            &[reg(0), reg(1)],
            deposit(first, second, bits),
        ),
        Sequence::Insert => insert(writer, inst),
        Sequence::WithCarry { subtracts } => {
            if condition != if subtracts { LO } else { HS } {
                // The carry flag means a carry, or no borrow.
                writer.op(
                    asm::CSET,
                    4,
                    &[SCRATCH],
                    field::cond(if subtracts {
                        condition
                    } else {
                        inverse(condition)
                    }),
                );
                writer.op(asm::CMP_IMM, 4, &[SCRATCH], field::imm12(1));
            }
            let encoding = if subtracts {
                asm::SBC_FLAGS
            } else {
                asm::ADC_FLAGS
            };
            writer.op(encoding, bytes, &[reg(0), reg(1), reg(2)], 0);
        }
        Sequence::SelectVector => {
            writer.skip_if(inverse(condition), 1);
            writer.op(asm::MOV_VECTOR, bytes, &[reg(0), reg(2)], 0);
        }
        #[cfg(feature = "simd")]
        Sequence::Lane(lane_use) => lane(writer, lane_use, inst),
        Sequence::CopyBytes => {
            let at = |base| indexed(base, SCRATCH, 0);
            writer.add_constant(SCRATCH, reg(2), 0);
            let start = writer.start_loop();
            writer.op(asm::SUB_IMM, 8, &[SCRATCH, SCRATCH], field::imm12(1));
            writer.access(Transfer::Load, 1, SECOND_SCRATCH, at(reg(1)), true);
            writer.access(Transfer::Store, 1, SECOND_SCRATCH, at(reg(0)), true);
            writer.repeat_unless_zero(SCRATCH, start);
        }
        Sequence::ClearCache => clear_cache(writer, reg(0), reg(1)),
        Sequence::AtomicUpdate => return atomics::update(writer, inst),
        Sequence::CompareExchange => atomics::compare_exchange(writer, inst),
        Sequence::ExchangePair => atomics::exchange_pair(writer, inst),
        Sequence::Call | Sequence::TailCall => {
            return branches::call(writer, inst, sequence == Sequence::TailCall);
        }
        Sequence::Return => branches::ret(writer, inst),
        Sequence::JumpThroughTable => super::jump_tables::jump(writer, reg(0), inst.header.bytes()),
        Sequence::DynamicAlloca => {
            let needs = writer.out.frame.needs;
            let outgoing = frame::STACK.outgoing_bytes(&needs) as i32;
            writer.add_constant(reg(0), SP, outgoing);
            writer.op(asm::SUB, 8, &[reg(0), reg(0), reg(1)], 0);
            writer.align_down(
                reg(0),
                reg(0),
                frame::STACK.allocation_alignment(&needs, first),
            );
            writer.add_constant(SCRATCH, reg(0), -outgoing);
            writer.lower_stack_to_scratch();
        }
        Sequence::FrameAddress => {
            stack::check_frame_depth(first)?;
            writer.add_constant(reg(0), FP, 0);
            (0..first).for_each(|_| writer.access_at(Transfer::Load, 8, reg(0), reg(0), 0));
            if second != 0 {
                // Any function on the way may have signed its address. The frame record restores
                // the link register.
                writer.access_at(Transfer::Load, 8, LR, reg(0), 8);
                writer.bare(asm::XPACLRI);
                writer.op(asm::ORR, 8, &[reg(0), ZR, LR], 0);
            }
        }
        Sequence::VaStart => return va_start(writer, reg(0)),
    }
    Ok(())
}

impl Writer<'_, '_, '_> {
    /// Unless it `is_direct`, the address comes from the GOT.
    pub fn symbol_address(
        &mut self,
        reg: Reg,
        symbol: Referent,
        offset: i32,
        is_direct: bool,
    ) -> Result {
        if self.has(Profile::LARGE_MODEL) {
            ensure!(
                self.out.model == RelocationModel::Static,
                Unsupported,
                "AArch64's large code model needs the static relocation model"
            );
            self.far_address(reg, symbol, offset);
        } else if is_direct {
            let add = asm::ADD_IMM.word(8, [reg].into_iter());
            self.paged(
                reg,
                add,
                [relocation::PAGE, relocation::ADD_LOW],
                symbol,
                offset,
            );
        } else {
            self.load_cell(reg, relocation::GOT, symbol);
            self.add_constant(reg, reg, offset);
        }
        Ok(())
    }

    pub fn address_ahead(&mut self, reg: Reg, words: i32) {
        self.op(asm::ADR, 8, &[reg], field::words19(words));
    }

    /// `adr` alone would not span a large function, so the distance lies in the code, behind a
    /// jump.
    pub fn code_address(&mut self, reg: Reg, destination: Destination) {
        self.address_ahead(reg, 2);
        self.jump_by(2);
        self.out.distance_from_here(destination, 0);
        self.access_at(Transfer::LoadSignedTo64, 4, SCRATCH, reg, 0);
        self.op(asm::ADD, 8, &[reg, reg, SCRATCH], 0);
    }
}

/// The fields of a bit-field move that rotates right by `right`, and takes the source's bits up to
/// `top`.
fn rotation(right: u32, top: u32, bits: u32) -> u32 {
    (right % bits) << 16 | top << 10
}

fn deposit(position: u32, width: u32, bits: u32) -> u32 {
    rotation(
        position.wrapping_neg(),
        width.min(bits - position) - 1,
        bits,
    )
}

/// Makes instruction fetch see the stores between two addresses. It needs no runtime, which
/// firmware may lack.
fn clear_cache(writer: &mut Writer<'_, '_, '_>, start: Reg, end: Reg) {
    let line = SCRATCH;
    let step = SECOND_SCRATCH;
    // The cache type has, for each cache, the logarithm of the words in its shortest line.
    for (position, maintain) in [(16, asm::DC_CVAU), (0, asm::IC_IVAU)] {
        writer.op(asm::MRS_CTR_EL0, 8, &[line], 0);
        writer.op(
            asm::UBFM,
            8,
            &[line, line],
            rotation(position, position + 3, 64),
        );
        writer.constant(step, 4);
        writer.op(asm::LSL, 8, &[step, step, line], 0);
        writer.op(asm::SUB, 8, &[line, ZR, step], 0);
        writer.op(asm::AND, 8, &[line, line, start], 0);
        writer.op(asm::CMP, 8, &[line, end], 0);
        writer.skip_if(HS, 3);
        writer.op(maintain, 8, &[line], 0);
        writer.op(asm::ADD, 8, &[line, line, step], 0);
        writer.jump_by(-4);
        writer.bare(asm::DSB_ISH);
    }
    writer.bare(asm::ISB);
}

fn insert(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>) {
    let bytes = inst.header.bytes();
    let [kept, field] = [inst.reg(0), inst.reg(2)];
    let [hole, hole_width, position, width] = core::array::from_fn(|index| inst.immediates[index]);
    let placed = deposit(position, width, 8 * bytes);
    if (hole, hole_width) == (position, width) {
        return writer.op(asm::BFM, bytes, &[kept, field], placed);
    }
    let around = writer.out.require(immediates::logical(
        !(low_mask(hole_width) << hole),
        8 * bytes,
    ));
    writer.op(asm::UBFM, bytes, &[SCRATCH, field], placed);
    writer.op(asm::AND_IMM, bytes, &[kept, kept], around);
    writer.op(asm::ORR, bytes, &[kept, kept, SCRATCH], 0);
}

/// Moves one lane between a vector and a register or memory.
#[cfg(feature = "simd")]
fn lane(writer: &mut Writer<'_, '_, '_>, lane_use: LaneUse, inst: &MachineInst<'_>) {
    const Q: u32 = 1 << 30;
    let size = inst.immediates[1];
    let offset = inst.immediates[0].wrapping_mul(size) % 16;
    // The lowest one of `imm5` gives the lane's size, and the bits above it the index.
    let imm5 = (2 * offset + size) << 16;
    // An access spreads the lane's offset over `Q`, `S` and `size`, and has its size in `opcode`.
    let in_memory = ((offset >> 3) * Q) | (size / 2).min(2) << 14 | (offset & 7 | size >> 3) << 10;
    let (encoding, fields) = match lane_use {
        LaneUse::FromGeneral => (asm::MOV_LANE_FROM_GENERAL, imm5),
        LaneUse::FromFloat => (asm::INS, imm5),
        LaneUse::ToGeneral => (asm::UMOV_LANE, imm5 | if size == 8 { Q } else { 0 }),
        LaneUse::ToGeneralSigned if inst.header.bytes() == 8 => (asm::SMOV_LANE_64, imm5),
        LaneUse::ToGeneralSigned => (asm::SMOV_LANE_32, imm5),
        LaneUse::ToFloat => (asm::MOV_LANE_TO_FLOAT, imm5),
        LaneUse::Load => (asm::LD1_ONE, in_memory),
        LaneUse::Store => (asm::ST1_ONE, in_memory),
    };
    // A tied operand may lie between these two, and has no field.
    let registers = [inst.reg(0), inst.reg(inst.header.operand_count() - 1)];
    writer.op(op(encoding.bits(), "dn"), 8, &registers, fields);
}

fn load_address(writer: &mut Writer<'_, '_, '_>, reg: Reg, address: Address<Reg>) {
    let Anchor::Block(block) = address.anchor else {
        let Address { base, offset, .. } = frame::resolve(&writer.out.frame, address);
        return writer.add_constant(reg, base.unwrap_or(SP), offset);
    };
    writer.code_address(reg, Destination::Block(block));
}

fn va_start(writer: &mut Writer<'_, '_, '_>, list: Reg) -> Result {
    let fixed = stack::fixed_params(&writer.out.frame.needs)?;
    for (field, offset) in [
        (va_list::STACK, fixed.stack as i32),
        (va_list::GR_TOP, 0),
        (va_list::VR_TOP, -frame::SAVED_GENERAL_BYTES),
    ] {
        load_address(
            writer,
            SECOND_SCRATCH,
            Address::at(Anchor::Incoming, offset),
        );
        writer.access_at(Transfer::Store, 8, SECOND_SCRATCH, list, field as i32);
    }
    let left = |bank: usize, bytes: u32| {
        u64::from((u32::from(PARAMS - fixed.registers[bank]) * bytes).wrapping_neg())
    };
    writer.constant(SECOND_SCRATCH, left(VECTOR, 16) << 32 | left(GENERAL, 8));
    writer.access_at(
        Transfer::Store,
        8,
        SECOND_SCRATCH,
        list,
        va_list::GR_OFFS as i32,
    );
    Ok(())
}
