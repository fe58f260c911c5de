//! Constant blinding: keeps the constants of a function out of its code.
//!
//! Whoever chooses a constant chooses bytes of executable memory, and a jump into the middle of an
//! instruction would run them. So each constant `c` becomes `opaque(c ^ k) ^ k`, where `k` comes
//! from a secret key and differs for each use.
//!
//! Nothing can be inserted into a block. So the block is cut before an instruction with a constant,
//! and a new block there computes that constant and the next few: those of one *window*.
//!
//! It runs twice. The first run precedes the expansions, since some depend on which operands are
//! constants. The second covers the instructions that those have made, such as the comparisons of a
//! switch.

use siphasher::sip::SipHasher13;

use super::edit::Editor;
use crate::error::Result;
use crate::ir::{Block, Function, Inst, Opcode, Type, Value};
use crate::support::{low_mask, sign_extend};

/// More would crowd the registers, and fewer would take more blocks.
const WINDOW_CONSTANTS: u32 = 4;
/// A number below this is one byte of an instruction, which is no more than the choice of a register
/// gives away.
const SMALL: u64 = 1 << 8;

pub(super) struct Blinder {
    hasher: SipHasher13,
    drawn: u64,
    /// The instructions before this one are done.
    first: Value,
    /// The block that is being read. After a cut, it is the rest.
    block: Block,
    /// The latest place where that can be cut.
    cut: u32,
    window: Option<Window>,
}

/// The editor's open block, which is to lead on to the rest.
#[derive(Clone, Copy)]
struct Window {
    start: u32,
    constants: u32,
}

impl Blinder {
    /// The first run, if the function asks for blinding.
    #[inline(never)]
    pub fn start(editor: &mut Editor<'_, '_>) -> Result<Option<Self>> {
        let Some(key) = editor.function.attributes.blinding_key else {
            return Ok(None);
        };
        let mut blinder = Self {
            hasher: SipHasher13::new_with_key(&key),
            drawn: 0,
            first: Value(0),
            block: Function::ENTRY,
            cut: 0,
            window: None,
        };
        let region = editor.function.region;
        region.scratch(|scratch| -> Result {
            let visitors = scratch.filled(editor.function.block_count(), Block::NONE)?;
            for block in (0..visitors.len() as u32).map(Block) {
                blinder.instructions(editor, block)?;
                blinder.edges(editor, block, visitors)?;
                blinder.close(editor)?;
            }
            Ok(())
        })?;
        blinder.first = Value(editor.function.value_count() as u32);
        Ok(Some(blinder))
    }

    /// The second run.
    #[inline(never)]
    pub fn finish(mut self, editor: &mut Editor<'_, '_>) -> Result {
        for block in (0..editor.function.block_count() as u32).map(Block) {
            self.instructions(editor, block)?;
            self.close(editor)?;
        }
        Ok(())
    }

    fn instructions(&mut self, editor: &mut Editor<'_, '_>, block: Block) -> Result {
        let data = *editor.function.block(block);
        editor
            .function
            .region
            .burn(1 + (data.end - data.start) as usize)?;
        self.block = block;
        // The instructions from a `FaultsAs` or a `BeginCatch` to its end must stay in one block,
        // and so must a call and its `Invoke`.
        let mut is_in_group = false;
        for index in data.start..=data.end {
            let value = if index < data.end {
                Value(index)
            } else {
                data.terminator
            };
            let inst = editor.function.inst(value);
            if !is_in_group {
                self.cut = index;
            }
            is_in_group = match inst.opcode() {
                Opcode::FaultsAs => inst.detail() != 0,
                Opcode::BeginCatch => true,
                Opcode::EndCatch => false,
                _ => is_in_group || editor.function.is_invoked(&inst),
            };
            if value >= self.first && !inst.is_floating() {
                let count = editor.function.value_count();
                self.instruction(editor, value)?;
                editor.function.inherit_source(count, value)?;
            }
        }
        Ok(())
    }

    fn instruction(&mut self, editor: &mut Editor<'_, '_>, value: Value) -> Result {
        let inst = editor.function.inst(value);
        if inst.opcode() == Opcode::PtrAdd {
            self.stride(editor, value)?;
        }
        let inst = editor.function.inst(value);
        for position in 0..editor.function.operands(&inst).len() {
            let operand = editor.function.operands(&inst)[position];
            let is_small = editor
                .function
                .small_constant(operand)
                .is_some_and(|bits| bits < SMALL);
            if !(is_small && may_stay_small(&inst, position)) {
                let blinded = self.blinded(editor, operand)?;
                editor.function.operands_mut(value)[position] = blinded;
            }
        }
        Ok(())
    }

    /// Takes the stride out of the `PtrAdd` at `value`, unless it is only a shift.
    fn stride(&mut self, editor: &mut Editor<'_, '_>, value: Value) -> Result {
        let inst = editor.function.inst(value);
        let sum = inst.as_pointer_sum();
        let from = editor.function.type_of(sum.index);
        let word = editor.legality.word();
        let offset = match editor.function.small_constant(sum.index) {
            Some(bits) if !from.is_vector() => {
                let bytes = sign_extend(bits, from.bits()).wrapping_mul(sum.stride.into());
                editor.int(word, bytes as u64)
            }
            _ if sum.stride.is_power_of_two() => return Ok(()),
            _ => {
                // The product needs the index, so its window must start right here.
                self.close(editor)?;
                self.open(editor)?;
                let ty = from.with_lane(word);
                let stride = editor.int(word, sum.stride.into());
                let mut stride = self.blinded(editor, stride)?;
                if ty.is_vector() {
                    stride = editor.push(Opcode::Splat, ty, &[stride], 0);
                }
                let index = self.blinded(editor, sum.index)?;
                let resize = if from.lane_bits() < word.bits() {
                    Opcode::SExt
                } else {
                    Opcode::Trunc
                };
                let index = editor.cast(resize, index, ty);
                editor.binary(Opcode::Mul, index, stride)
            }
        };
        editor.function.insts[value.index()] =
            Inst::with_operands(Opcode::PtrAdd, inst.ty(), &[sum.base, offset], 1);
        editor.status
    }

    /// Blinds what the edges from `origin` pass to phis. `visitors` has for each block the latest
    /// origin that led there.
    fn edges(
        &mut self,
        editor: &mut Editor<'_, '_>,
        origin: Block,
        visitors: &mut [Block],
    ) -> Result {
        let count = editor.function.value_count();
        let terminator = editor.function.terminator(self.block);
        for position in 0..editor.function.successor_count(&terminator) {
            let successor = editor
                .function
                .successor(&terminator, position)
                .unwrap_or(origin);
            editor.function.region.burn(1)?;
            if core::mem::replace(&mut visitors[successor.index()], origin) == origin {
                continue;
            }
            let mut next = editor.function.block(successor).first_phi;
            while next != Value::NONE {
                editor.function.region.burn(1)?;
                let inst = editor.function.inst(next);
                let phi = inst.as_phi();
                next = phi.next;
                let Some(argument) = editor.function.incoming_from(&inst, origin) else {
                    continue;
                };
                let blinded = self.blinded(editor, argument)?;
                for edge in editor.function.edges_from(phi.incoming, origin) {
                    edge.value = blinded;
                }
            }
        }
        editor.function.inherit_source(count, Value::NONE)
    }

    /// Makes sure of a window with room. One that starts at the place to cut takes all that comes.
    fn open(&mut self, editor: &mut Editor<'_, '_>) -> Result {
        let cut = self.cut;
        let has_room =
            |window: &&mut Window| window.constants < WINDOW_CONSTANTS || window.start == cut;
        if let Some(window) = self.window.as_mut().filter(has_room) {
            window.constants += 1;
            return Ok(());
        }
        self.close(editor)?;
        self.block = editor.insert_block(self.block, cut);
        self.window = Some(Window {
            start: cut,
            constants: 1,
        });
        editor.status
    }

    fn close(&mut self, editor: &mut Editor<'_, '_>) -> Result {
        if self.window.take().is_some() {
            editor.jump(editor.current, self.block);
        }
        editor.status
    }

    /// What stands for `value`: itself, unless it is a constant that could plant anything.
    fn blinded(&mut self, editor: &mut Editor<'_, '_>, value: Value) -> Result<Value> {
        let inst = editor.function.inst(value);
        let ty = inst.ty();
        match inst.opcode() {
            Opcode::Global if inst.bits() >= SMALL => {
                self.open(editor)?;
                let offset = editor.int(editor.legality.word(), inst.bits());
                let offset = self.blinded(editor, offset)?;
                let symbol = Value::inline_symbol(inst.symbol());
                return Ok(editor.push(Opcode::PtrAdd, Type::PTR, &[symbol, offset], 1));
            }
            Opcode::Const if ty != Type::I1 && !ty.is_reference() => {}
            _ => return Ok(value),
        }
        let wide = editor.function.wide_words(&inst);
        if inst.bits() == 0 && wide.iter().all(|&word| word == 0) {
            return Ok(value);
        }
        self.open(editor)?;
        let lane = Type::int(ty.lane_bits()).unwrap_or(Type::I64);
        let bits = ty.with_lane(lane);
        let [hidden, mask] = self.split(editor.function, &inst, bits)?;
        let hidden = editor.push(Opcode::Opaque, bits, &[hidden], 0);
        let plain = editor.binary(Opcode::Xor, hidden, mask);
        let cast = if ty.is_pointer() {
            Opcode::IntToPtr
        } else {
            Opcode::Bitcast
        };
        let result = editor.cast(cast, plain, ty);
        editor.status.map(|()| result)
    }

    /// Two constants of `ty` whose exclusive or has the bits of `constant`.
    fn split(
        &mut self,
        function: &mut Function<'_>,
        constant: &Inst,
        ty: Type,
    ) -> Result<[Value; 2]> {
        let count = ty.bits().div_ceil(64) as usize;
        function.region.burn(count)?;
        let region = function.region;
        region.scratch(|scratch| {
            let hidden =
                scratch.generated(count, |index| function.constant_word(constant, index))?;
            let mask = scratch.filled(count, 0)?;
            for (index, (word, mask)) in (0..).zip(hidden.iter_mut().zip(&mut *mask)) {
                *mask = self.draw(*word, ty.bits() - 64 * index);
                *word ^= *mask;
            }
            Ok([
                function.add_constant(ty, hidden, 0)?,
                function.add_constant(ty, mask, 0)?,
            ])
        })
    }

    /// A mask for the low `bits` bits of `word`. Where there is a choice, neither it nor what it
    /// makes of the word is that word.
    fn draw(&mut self, word: u64, bits: u32) -> u64 {
        self.drawn += 1;
        let message = [self.drawn, word].map(u64::to_le_bytes);
        let mask = self.hasher.hash(message.as_flattened()) & low_mask(bits);
        if mask == 0 || mask == word {
            1 + (word & 1)
        } else {
            mask
        }
    }
}

/// Whether the operand at `position` of `inst` is worth far more as a constant: an amount to shift
/// by, a lane, a length or an offset.
fn may_stay_small(inst: &Inst, position: usize) -> bool {
    use Opcode::*;
    match inst.opcode() {
        Shl | LShr | AShr | RotL | RotR | ExtractLane | PtrAdd => position == 1,
        FShl | FShr | InsertLane | MemCopy | MemMove | MemSet => position == 2,
        Intrinsic | OrderedIntrinsic => true,
        _ => false,
    }
}
