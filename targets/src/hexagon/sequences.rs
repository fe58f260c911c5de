//! Pseudo-instructions: those of machine IR that no single encoding describes.
//!
//! Their form depends on the registers that they got, on their immediates or on the frame, so they
//! are expanded only when they are encoded. The allocator sees each as one instruction, and never
//! puts a spill or a move inside it.

use super::relocate::relocation;
use crate::shared::stack;
use dagling_core::assembler::Destination;
use dagling_core::error::Result;
use dagling_core::mir::{Address, Anchor, MachineInst, Reg};
use dagling_core::support::low_mask;
use dagling_core::{Referent, Runtime, Symbol};

use super::memory::Transfer;
use super::packet::{CONTINUES, ENDS_PACKET, WORD_BYTES, extender};
use super::registers::{FP, GENERAL, LR, SCRATCH, SECOND_SCRATCH, SP};
use super::writer::{Writer, encoding};
use super::{branches, frame, rules};

#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "simd"), allow(dead_code))]
pub enum Sequence {
    Nothing,
    PairConstant,
    /// A vector with one word in every place.
    RepeatedWord,
    Access(Transfer),
    /// For both, the condition says whether the address is aligned.
    VectorLoad,
    VectorStore,
    StoreConstant,
    /// A place in the frame, or a block.
    LoadAddress,
    SymbolAddress,
    SymbolCell,
    /// A thread-local variable in either dynamic model. This is a call, and its result is in `r0`.
    FindThreadLocal,
    InitialExec,
    LocalExec,
    /// Its immediates are the positions and widths of a hole, and of the field that is put in, most
    /// often the same.
    Insert,
    CopyBytes,
    CompareExchange,
    Call,
    TailCall,
    Return,
    JumpThroughTable,
    Trap,
    DynamicAlloca,
    StackSave,
    StackRestore,
    FrameAddress,
    VaStart,
}

pub fn write(
    writer: &mut Writer<'_, '_, '_>,
    sequence: Sequence,
    inst: &MachineInst<'_>,
    is_musl: bool,
) -> Result {
    let bytes = inst.header.bytes();
    let reg = |index| inst.reg(index);
    let [first, second] =
        [0, 1].map(|index| inst.immediates.get(index).map_or(0, |&word| word as i32));
    let symbol = Referent::of(Symbol::from_raw(first as u32));
    match sequence {
        Sequence::PairConstant => writer.pair_constant(reg(0), first, second),
        #[cfg(feature = "simd")]
        Sequence::RepeatedWord if first == 0 => {
            let mut clear = writer.encode(encoding(rules::VXOR), &[reg(0); 3], &[]);
            clear.reads = super::registers::Touched::EMPTY;
            writer.issue(clear);
        }
        #[cfg(feature = "simd")]
        Sequence::RepeatedWord => {
            writer.op(rules::CONSTANT, &[SECOND_SCRATCH], &[first]);
            writer.op(rules::VSPLAT_W, &[reg(0), SECOND_SCRATCH], &[]);
        }
        #[cfg(feature = "simd")]
        Sequence::VectorLoad | Sequence::VectorStore => {
            let transfer = if sequence == Sequence::VectorLoad {
                Transfer::Load
            } else {
                Transfer::Store
            };
            writer.vector_access(
                transfer,
                bytes,
                reg(0),
                inst.address(),
                inst.header.condition() == super::encoding::condition::ALIGNED,
            );
        }
        Sequence::Access(transfer) => writer.access(transfer, bytes, reg(0), inst.address()),
        Sequence::StoreConstant => writer.store_constant(bytes, first, inst.address()),
        Sequence::LoadAddress => load_address(writer, reg(0), inst.address()),
        Sequence::SymbolAddress => writer.near_address(reg(0), symbol, second),
        Sequence::SymbolCell => {
            writer.table_entry(reg(0), relocation::GOT, symbol);
            writer.add_constant(reg(0), reg(0), second);
        }
        Sequence::FindThreadLocal => {
            writer.table_address(reg(0));
            writer.relocated(
                rules::ADD_IMM,
                &[reg(0), reg(0)],
                relocation::THREAD_ENTRY,
                symbol,
                0,
            );
            // The ABI's `call variable@GDPLT` means the same, but in a static link lld leaves its
            // stub unbound.
            branches::call_by_name(
                writer,
                Referent::Runtime(Runtime::THREAD_LOCAL_ADDRESS),
                false,
            );
        }
        Sequence::InitialExec => {
            writer.table_entry(reg(0), relocation::THREAD_OFFSET_GOT, symbol);
            add_thread_pointer(writer, reg(0));
        }
        Sequence::LocalExec => {
            writer.relocated(
                rules::CONSTANT,
                &[reg(0)],
                relocation::THREAD_OFFSET,
                symbol,
                0,
            );
            add_thread_pointer(writer, reg(0));
        }
        Sequence::Insert => insert(writer, inst),
        Sequence::CopyBytes => writer.copy_bytes(reg(0), reg(1), reg(2)),
        Sequence::CompareExchange => writer.compare_exchange(bytes, core::array::from_fn(reg)),
        Sequence::Call | Sequence::TailCall => {
            return branches::call(writer, inst, sequence == Sequence::TailCall);
        }
        Sequence::Return => writer.epilogue(true, 0),
        Sequence::JumpThroughTable => writer.in_order(|writer| {
            // The table follows these three words, and each entry is a jump.
            writer.op(rules::ADD_PC, &[SCRATCH], &[3 * WORD_BYTES as i32]);
            writer.op(rules::ADDASL, &[SCRATCH, SCRATCH, reg(0)], &[2]);
            writer.op(rules::JUMPR, &[SCRATCH], &[]);
        }),
        Sequence::Trap => writer.trap(),
        Sequence::DynamicAlloca => {
            let needs = writer.out.frame.needs;
            let outgoing = frame::STACK.outgoing_bytes(&needs) as i32;
            let alignment = frame::STACK.allocation_alignment(&needs, first as u32);
            writer.add_constant(reg(0), SP, outgoing);
            writer.op(rules::SUB, &[reg(0), reg(0), reg(1)], &[]);
            writer.op(
                rules::AND_IMM,
                &[reg(0), reg(0)],
                &[alignment.wrapping_neg() as i32],
            );
            writer.set_stack_pointer(rules::ADD_IMM, reg(0), -outgoing);
        }
        Sequence::StackSave => writer.add_constant(reg(0), SP, 0),
        Sequence::StackRestore => writer.set_stack_pointer(rules::ADD_IMM, reg(0), 0),
        Sequence::FrameAddress
            if (first, second) == (0, 1) && !writer.out.frame.needs.makes_calls =>
        {
            writer.op(rules::TRANSFER, &[reg(0), LR], &[]);
        }
        Sequence::FrameAddress => {
            stack::check_frame_depth(first as u32)?;
            writer.add_constant(reg(0), FP, 0);
            (0..first).for_each(|_| writer.access_at(Transfer::Load, 4, reg(0), reg(0), 0));
            if second != 0 {
                // `allocframe` scrambles the address that it saves.
                writer.access_at(Transfer::Load, 4, reg(0), reg(0), 4);
                writer.op(rules::FRAME_KEY, &[SCRATCH], &[]);
                writer.op(rules::XOR, &[reg(0), reg(0), SCRATCH], &[]);
            }
        }
        Sequence::VaStart => return va_start(writer, reg(0), is_musl),
        Sequence::Nothing => {}
        #[cfg(not(feature = "simd"))]
        Sequence::RepeatedWord | Sequence::VectorLoad | Sequence::VectorStore => {
            return Err(dagling_core::fault!(
                Internal,
                "a vector instruction is selected without the `simd` feature"
            ));
        }
    }
    Ok(())
}

fn add_thread_pointer(writer: &mut Writer<'_, '_, '_>, reg: Reg) {
    writer.op(rules::THREAD_POINTER, &[SCRATCH], &[]);
    writer.op(rules::ADD, &[reg, reg, SCRATCH], &[]);
}

fn insert(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>) {
    let [kept, field] = [inst.reg(0), inst.reg(2)];
    let [hole, hole_width, position, width] =
        core::array::from_fn(|index| inst.immediates[index] as i32);
    if (hole, hole_width) == (position, width) {
        return writer.op(rules::INSERT, &[kept, kept, field], &[width, position]);
    }
    let ones = |width: i32| low_mask(width as u32) as i32;
    writer.op(rules::AND_IMM, &[SCRATCH, field], &[ones(width)]);
    writer.op(rules::ASL_IMM, &[SCRATCH, SCRATCH], &[position]);
    writer.op(
        rules::AND_IMM,
        &[kept, kept],
        &[!(ones(hole_width) << hole)],
    );
    writer.op(rules::OR, &[kept, kept, SCRATCH], &[]);
}

fn load_address(writer: &mut Writer<'_, '_, '_>, reg: Reg, address: Address<Reg>) {
    let Anchor::Block(block) = address.anchor else {
        let Address { base, offset, .. } = frame::resolve(&writer.out.frame, address);
        return writer.add_constant(reg, base.unwrap_or(SP), offset);
    };
    writer.code_address(reg, Destination::Block(block));
}

impl Writer<'_, '_, '_> {
    pub fn trap(&mut self) {
        self.in_order(|writer| {
            // A misaligned load faults, whatever is mapped.
            writer.op(rules::CONSTANT, &[SCRATCH], &[1]);
            writer.access_at(Transfer::Load, 4, SCRATCH, SCRATCH, 0);
        });
    }

    pub fn code_address(&mut self, reg: Reg, destination: Destination) {
        self.flush();
        self.out.distance_from_here(destination, CONTINUES as i32);
        self.out.bytes(
            &(encoding(rules::ADD_PC).encode(&[reg], &[], None).slot.word | ENDS_PACKET)
                .to_le_bytes(),
        );
    }
}

/// Completes the two words of a block's address.
pub fn add_distance(bytes: &mut [u8], distance: u32) {
    let low = encoding(rules::ADD_PC)
        .immediate(0)
        .field((distance % 64) as i32);
    for (place, bits) in bytes
        .as_chunks_mut()
        .0
        .iter_mut()
        .zip([extender(distance), low])
    {
        *place = (u32::from_le_bytes(*place) | bits).to_le_bytes();
    }
}

/// musl's `va_list` has the next saved register, the end of those, and the next place on the stack.
/// The other kind has only the last.
fn va_start(writer: &mut Writer<'_, '_, '_>, list: Reg, is_musl: bool) -> Result {
    let fixed = stack::fixed_params(&writer.out.frame.needs)?;
    let end = frame::saved_arguments_end(&writer.out.frame);
    let next = end - frame::SAVED_ARGUMENT_BYTES + 4 * i32::from(fixed.registers[GENERAL]);
    // A struct may end the named arguments within a word.
    let unnamed = Address::at(Anchor::Incoming, fixed.stack.next_multiple_of(4) as i32);
    let on_stack = frame::resolve(&writer.out.frame, unnamed).offset;
    for (field, &offset) in (0..)
        .step_by(4)
        .zip(&[next, end, on_stack][if is_musl { 0 } else { 2 }..])
    {
        writer.add_constant(SECOND_SCRATCH, FP, offset);
        writer.access_at(Transfer::Store, 4, SECOND_SCRATCH, list, field);
    }
    Ok(())
}
