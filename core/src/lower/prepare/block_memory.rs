//! Copies and fills that must not become calls, as loops. The DAG unrolls those of a constant
//! length.

use super::edit::Editor;
use crate::ir::{Access, Function, Inst, IntCondition, Opcode, Type, Value};
use crate::support::READS_LLVM;

pub(super) fn forbids_call(inst: &Inst) -> bool {
    READS_LLVM && Access(inst.detail()).is_inline()
}

pub(super) fn needs_loop(function: &Function<'_>, inst: &Inst) -> bool {
    forbids_call(inst) && function.inst(function.operands(inst)[2]).opcode() != Opcode::Const
}

/// Moves whole words while they last, if the alignment allows that, and then bytes.
pub(super) fn by_loops(editor: &mut Editor<'_, '_>, inst: &Inst) -> [Value; 2] {
    let word = editor.legality.word();
    let length = editor.resize(editor.function.operands(inst)[2], word);
    let mut done = editor.int(word, 0);
    if editor
        .legality
        .allows_alignment(word, Access(inst.detail()).alignment())
    {
        let whole_words =
            editor.binary_with(Opcode::And, length, u64::from(word.bytes()).wrapping_neg());
        move_pieces(editor, inst, word, done, whole_words);
        done = whole_words;
    }
    move_pieces(editor, inst, Type::I8, done, length);
    [Value::NONE; 2]
}

/// Copies or fills from the offset `start` up to `end`, a `piece` at a time.
fn move_pieces(editor: &mut Editor<'_, '_>, inst: &Inst, piece: Type, start: Value, end: Value) {
    let operands = editor.function.operands(inst);
    let to = operands[0];
    let mut source = operands[1];
    let asked = Access(inst.detail());
    let aligned = Access::aligned(asked.alignment().min(piece.bytes()));
    let access = if asked.is_volatile() {
        aligned.volatile()
    } else {
        aligned
    };
    if inst.opcode() == Opcode::MemSet {
        let byte = editor.resize(source, piece);
        source = editor.binary_with(Opcode::Mul, byte, u64::MAX / 255);
    }

    let before = editor.current;
    let first = editor.block();
    let after = editor.block();
    let is_empty = editor.compare(IntCondition::Eq, start, end);
    editor.branch(before, is_empty, after, first);
    editor.open(first);
    let (turns, [offset]) = editor.begin_loop([start]);
    if inst.opcode() == Opcode::MemCopy {
        let from = editor.push(
            Opcode::PtrAdd,
            editor.function.type_of(source),
            &[source, offset],
            1,
        );
        source = editor.push(Opcode::Load, piece, &[from], access.0);
    }
    let place = editor.push(
        Opcode::PtrAdd,
        editor.function.type_of(to),
        &[to, offset],
        1,
    );
    editor.push(Opcode::Store, Type::VOID, &[place, source], access.0);
    let next = editor.binary_with(Opcode::Add, offset, piece.bytes().into());
    let repeats = editor.compare(IntCondition::Ne, next, end);
    editor.end_loop(&turns, [next], repeats);
    editor.jump(editor.current, after);
    editor.open(after);
}
