//! The code that the firmware does not trust, and the function through which it calls that.

use core::mem::offset_of;

use dagling_targets::{
    Access, Base, Builder, GlobalValue, IntCondition, Opcode, Param, Signature, StackLimit, Symbol,
    TrapCode, TrapExit, Type,
};

pub const DIVISION: TrapCode = TrapCode::new(1).unwrap();
pub const OVERFLOW: TrapCode = TrapCode::new(2).unwrap();
pub const BAD_ADDRESS: TrapCode = TrapCode::new(3).unwrap();

pub const ENTER: Symbol = Symbol::new(0).unwrap().near();
const DESCEND: Symbol = Symbol::new(1).unwrap().near();

type Build = fn(&mut Builder<'_>);

/// In the order in which they are stored.
pub const FUNCTIONS: [(Symbol, Build); 2] = [(ENTER, enter), (DESCEND, descend)];

/// Stored code has these offsets built in, so later firmware must keep them.
#[repr(C)]
pub struct Context {
    pub exit: TrapExit,
    /// The lowest address of the stack that the guest may take.
    pub limit: usize,
    pub result: i32,
}

/// That of both functions.
pub const SIGNATURE: Signature<'_> =
    Signature::new(&[Param::PTR, Param::I32, Param::PTR], &[Param::I32]);
pub type Enter =
    unsafe extern "C" fn(context: *mut Context, depth: u32, divisor: *const i32) -> u32;

const WORD: Access = Access::aligned(4);

/// Calls [`descend`] and keeps its result in the context. It gives the code of a trap, or zero.
fn enter(b: &mut Builder<'_>) {
    let arguments @ [context, ..] = [0, 1, 2].map(|position| b.param(position));
    let exit = b.field(context, offset_of!(Context, exit) as u32);
    let callee = b.symbol(DESCEND, 0);
    let caught = b.call_catching(exit, callee, &SIGNATURE, &arguments);
    let result = b.field(context, offset_of!(Context, result) as u32);
    b.store(result, caught.result, WORD);
    b.ret(&[caught.code]);
}

/// `if depth == 0 { 100 / *divisor } else { 1 + descend(context, depth - 1, divisor) }`
fn descend(b: &mut Builder<'_>) {
    let lowest = GlobalValue::loaded(Base::Param(0), offset_of!(Context, limit) as i16);
    let exit = GlobalValue::new(Base::Param(0), offset_of!(Context, exit) as i16);
    b.attributes().stack_limit = Some(StackLimit::new(lowest, OVERFLOW));
    b.attributes().trap_exit = Some(exit);

    let [context, depth, address] = [0, 1, 2].map(|position| b.param(position));
    let [bottom, deeper] = [b.block(), b.block()];
    let is_bottom = b.icmp_imm(IntCondition::Eq, depth, 0);
    b.branch(is_bottom, bottom, deeper);

    b.switch_to(bottom);
    let hundred = b.int(Type::I32, 100);
    let divisor = b.trapping_load(Type::I32, address, WORD, BAD_ADDRESS);
    let quotient = b.trapping_division(Opcode::SDiv, hundred, divisor, DIVISION);
    b.ret(&[quotient]);

    b.switch_to(deeper);
    let itself = b.symbol(DESCEND, 0);
    let less = b.sub_imm(depth, 1);
    let below = b.call(itself, &SIGNATURE, &[context, less, address]);
    let sum = b.add_imm(below, 1);
    b.ret(&[sum]);
}
