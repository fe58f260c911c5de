//! The rules for one instruction: the types of its operands and results, and what its detail may
//! be.

use crate::error::{Fault, Result};
use crate::ir::{
    Access, AtomicOp, Block, Effect, Flags, FloatCondition, Function, GuardBase, Inst,
    IntCondition, Opcode, Ordering, Param, Shape, ThreadLocalAccess, Type, Value,
};
use crate::support::{BLINDS, EXTENSIONS, RAW, READS_LLVM, UNWINDS};
use crate::{ensure, fault, limits};

pub const WRONG_TYPES: Fault = fault!(Invalid, "an operation does not take or give these types");
const WRONG_DETAIL: Fault = fault!(
    Invalid,
    "an operation has a flag, scale, ordering or alignment that it cannot have"
);

/// Whether an instruction of `opcode` may have more than three operands, or is checked as if so.
#[inline]
pub fn has_long_list(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(
        opcode,
        Call | Return | Intrinsic | OrderedIntrinsic | BuildVector
    ) || RAW && opcode.is_pseudo()
}

/// Checks an instruction with no long list, whose operands have these `types`.
#[inline(always)]
pub fn short_list(function: &Function<'_>, inst: &Inst, types: &[Type]) -> Result {
    use Opcode::*;
    let opcode = inst.opcode();
    ensure!(
        opcode != VaStart || function.signature().fixed_params.is_some(),
        Invalid,
        "a function that is not variadic starts a list of arguments"
    );
    let mut has_reference = inst.ty().is_reference();
    for ty in types {
        has_reference |= ty.is_reference();
        ensure!(
            *ty != Type::VOID,
            Invalid,
            "an operand is void, or not of this function"
        );
    }
    ensure!(
        !has_reference || matches!(opcode, Select | Freeze | KeepAlive),
        Invalid,
        "a reference has no bits to store or to compute with"
    );
    if EXTENSIONS && types.iter().any(|ty| ty.is_in_segment()) {
        check_segments(opcode, types)?;
    }
    if !are_types_right(opcode, inst.ty(), types) {
        return Err(WRONG_TYPES);
    }
    match opcode {
        Jump | Branch | Switch | IndirectJump => targets(function, inst, types),
        Invoke if UNWINDS => targets(function, inst, types),
        _ if opcode.inline_operands() == Some(3) || is_detail_right(function, inst) => Ok(()),
        _ => Err(WRONG_DETAIL),
    }
}

/// Checks an instruction with a long list. If it passes, `type_of` has been asked about each
/// operand.
#[inline]
pub fn long_list(
    function: &Function<'_>,
    inst: &Inst,
    type_of: &mut impl FnMut(Value) -> Type,
) -> Result {
    let operands = function.operands(inst);
    match (inst.opcode(), operands) {
        (Opcode::Call, [callee, arguments @ ..]) => {
            let signature = function.signature_of(function.call_site(inst));
            let ty = type_of(*callee);
            ensure!(
                ty.is_scalar_pointer() || ty == Type::FUNCREF,
                Invalid,
                "a callee is not a pointer"
            );
            ensure!(
                agree(arguments, signature.params, type_of),
                Invalid,
                "a call's arguments are not those of its signature"
            );
            signature.verify()
        }
        (Opcode::Return, _) => {
            let is_right =
                inst.ty() == Type::VOID && agree(operands, function.signature().results, type_of);
            ensure!(
                is_right,
                Invalid,
                "the returned values are not the function's results"
            );
            Ok(())
        }
        (Opcode::BuildVector, _) => {
            let ty = inst.ty();
            let is_full = ty.is_vector() && operands.len() == ty.lanes() as usize;
            let is_lane = |&lane: &Value| type_of(lane) == ty.lane();
            if is_full && operands.iter().all(is_lane) && inst.detail() == 0 {
                Ok(())
            } else {
                Err(WRONG_TYPES)
            }
        }
        // The builder has compared the operands of an intrinsic with its declaration, and checked
        // those of a pseudo-instruction.
        _ => {
            operands.iter().for_each(|&operand| _ = type_of(operand));
            Ok(())
        }
    }
}

fn agree(values: &[Value], params: &[Param], type_of: &mut impl FnMut(Value) -> Type) -> bool {
    let is_right = |(&value, param): (&Value, &Param)| type_of(value) == param.ty();
    values.len() == params.len() && values.iter().zip(params).all(is_right)
}

/// Whether both are scalars, or vectors of one length.
fn is_alike(one: Type, other: Type) -> bool {
    one.with_lane(other) == other
}

/// No tier has an access to one of x86's segments. The reader of LLVM IR has its own way to make those.
#[cold]
fn check_segments(opcode: Opcode, types: &[Type]) -> Result {
    use Opcode::*;
    let addresses = match opcode {
        MemCopy | MemMove | VaCopy | Gather | Scatter => 2,
        _ => usize::from(takes_address(opcode)),
    };
    ensure!(
        !types.iter().take(addresses).any(|ty| ty.is_in_segment()),
        Unsupported,
        "only a load or a store of a scalar or a vector can access a segment's address space"
    );
    Ok(())
}

#[inline(never)]
fn is_atomic(ty: Type) -> bool {
    ty.bits() >= 8 && ty.bits().is_power_of_two()
}

/// Whether the first operand of `opcode` is a scalar pointer.
#[inline(always)]
fn takes_address(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, Load | Store | MaskedLoad | MaskedStore | Prefetch)
        || matches!(opcode, AtomicLoad | AtomicStore | AtomicRmw | CmpXchg)
        || matches!(
            opcode,
            MemCopy | MemMove | MemSet | VaStart | VaArg | VaCopy
        )
        || matches!(opcode, IndirectJump | StackRestore)
}

#[inline(always)]
fn has_no_result(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(
        opcode,
        Store | MaskedStore | Scatter | Prefetch | AtomicStore | Fence
    ) || matches!(
        opcode,
        MemCopy | MemMove | MemSet | VaStart | VaCopy | StackRestore
    ) || matches!(
        opcode,
        Trap | DebugTrap | LifetimeStart | LifetimeEnd | KeepAlive
    ) || opcode.effect() == Effect::Terminator
}

/// `ty` is that of the result. No operand is void.
#[cfg_attr(feature = "speed", inline(always))]
fn are_types_right(opcode: Opcode, ty: Type, operands: &[Type]) -> bool {
    use Opcode::*;
    // An opcode that holds its operands has the right number of them. Any other here takes three.
    let is_complete = opcode.inline_operands().is_some() || operands.len() == 3;
    let operand = |position: usize| operands.get(position).copied().unwrap_or(Type::VOID);
    let (first, second, third) = (operand(0), operand(1), operand(2));
    if !is_complete
        || has_no_result(opcode) != (ty == Type::VOID)
        || takes_address(opcode) && !first.is_scalar_pointer()
    {
        return false;
    }
    let mask = |vector: Type| vector.with_lane(Type::I1);
    let is_lane_of = |vector: Type| vector.is_vector() && ty == vector.lane();
    let all_same = operands.iter().all(|&operand| operand == ty);
    match opcode {
        MaskedLoad | MaskedStore | Gather | Scatter | IsFpClass | ReduceOrdered | VaStart
        | VaArg | VaCopy | LifetimeStart | LifetimeEnd | FrameAddress | ReturnAddress
            if !READS_LLVM =>
        {
            false
        }
        Load | Store | Prefetch | VaArg | VaStart | StackRestore | KeepAlive => true,
        Jump | IndirectJump | Unreachable => true,
        Invoke if UNWINDS => true,
        Fence | Trap | DebugTrap | LifetimeStart | LifetimeEnd => true,
        PtrAdd => first == ty && ty.is_pointer() && second.is_int() && is_alike(second, ty),
        ICmp | FCmp => first == second && first.is_float() == (opcode == FCmp) && ty == mask(first),
        Select => second == ty && third == ty && (first == Type::I1 || first == mask(ty)),
        Branch => first == Type::I1,
        Switch => first.is_scalar_int(),
        VaCopy => second.is_scalar_pointer(),
        ThreadLocal | FrameAddress | ReturnAddress | StackSave | LoadGuard => {
            ty == Type::PTR && all_same
        }
        CycleCounter => ty == Type::I64,
        DynamicAlloca => first.is_scalar_int() && ty == Type::PTR,
        Freeze => all_same,
        Opaque => BLINDS && all_same,
        Frexp => ty.is_float() && all_same,
        BSwap => ty.is_int() && ty.lane_bits().is_multiple_of(16) && all_same,
        IsFpClass => first.is_float() && ty == mask(first),
        PowI => first == ty && ty.is_float() && second == Type::I32,
        Ldexp => first == ty && ty.is_float() && second.is_int() && is_alike(second, ty),
        Splat => ty.is_vector() && first == ty.lane(),
        Reduce => is_lane_of(first),
        ReduceOrdered => is_lane_of(second) && first == ty && ty.is_float(),
        ExtractLane => is_lane_of(first) && second.is_scalar_int(),
        InsertLane => ty.is_vector() && first == ty && second == ty.lane() && third.is_scalar_int(),
        Shuffle => first.is_vector() && first == second,
        MaskedLoad => ty.is_vector() && second == mask(ty) && third == ty,
        MaskedStore => second.is_vector() && third == mask(second),
        Gather => third == ty && are_lane_addresses(first, ty, second),
        Scatter => are_lane_addresses(first, second, third),
        AtomicLoad => is_atomic(ty),
        AtomicStore => is_atomic(second),
        AtomicRmw => is_atomic(ty) && second == ty,
        CmpXchg => {
            let is_comparable = ty.is_scalar_int() || ty.is_scalar_pointer();
            is_atomic(ty) && is_comparable && second == ty && third == ty
        }
        MemCopy | MemMove => second.is_scalar_pointer() && third.is_scalar_int(),
        MemSet => second == Type::I8 && third.is_scalar_int(),
        _ => match opcode.shape() {
            Shape::IntUnary
            | Shape::IntBinary
            | Shape::IntTernary
            | Shape::Overflow
            | Shape::FixedPoint => ty.is_int() && all_same,
            Shape::FloatUnary | Shape::FloatBinary | Shape::FloatTernary | Shape::FloatPair => {
                ty.is_float() && all_same
            }
            Shape::ThreeWay => {
                let holds_three = ty.is_int() && ty.lane_bits() >= 2;
                first == second && first.is_int() && holds_three && is_alike(first, ty)
            }
            Shape::Cast => can_convert(opcode, first, ty),
            _ => false,
        },
    }
}

fn are_lane_addresses(addresses: Type, vector: Type, mask: Type) -> bool {
    vector.is_vector()
        && addresses.is_pointer()
        && is_alike(addresses, vector)
        && mask == vector.with_lane(Type::I1)
}

fn can_convert(opcode: Opcode, from: Type, to: Type) -> bool {
    use Opcode::*;
    let narrows = to.lane_bits() < from.lane_bits();
    let widens = to.lane_bits() > from.lane_bits();
    let lanes_fit = match opcode {
        Bitcast if from.is_pointer() || to.is_pointer() => {
            return from.is_pointer() && to.is_pointer() && from.lanes() == to.lanes();
        }
        Bitcast => return from.bits() == to.bits(),
        Trunc => from.is_int() && to.is_int() && narrows,
        ZExt | SExt => from.is_int() && to.is_int() && widens,
        FpTrunc => from.is_float() && to.is_float() && narrows,
        FpExt => from.is_float() && to.is_float() && widens,
        SiToFp | UiToFp => from.is_int() && to.is_float(),
        PtrToInt => from.is_pointer() && to.is_int(),
        IntToPtr => from.is_int() && to.is_pointer(),
        _ => from.is_float() && to.is_int(),
    };
    lanes_fit && is_alike(from, to)
}

#[cfg_attr(feature = "speed", inline(always))]
fn is_detail_right(function: &Function<'_>, inst: &Inst) -> bool {
    use Opcode::*;
    let detail = inst.detail();
    let ty = inst.ty();
    let access = Access(inst.detail());
    let plain = Access::PLAIN_BITS;
    let is_within = |allowed: Access| detail & !allowed.0 == 0;
    // The ordering and the operation must survive being read and written back.
    let is_atomic = |operation: AtomicOp| {
        let flags = Access(detail & plain.single_thread().0);
        flags
            .with_ordering(access.ordering())
            .with_operation(operation)
            == access
    };
    let is_ordered_as = |orderings: &[Ordering]| {
        is_atomic(AtomicOp::Exchange) && orderings.contains(&access.ordering())
    };
    match inst.opcode() {
        Load | Store | MaskedLoad | MaskedStore | Gather | Scatter | MemMove => is_within(plain),
        MemCopy | MemSet => is_within(if READS_LLVM { plain.inline() } else { plain }),
        PtrAdd | Shuffle | FrameAddress | ReturnAddress => true,
        ICmp => (detail as usize) < IntCondition::ALL.len(),
        FCmp => (detail as usize) < FloatCondition::ALL.len(),
        LifetimeStart | LifetimeEnd => (detail as usize) < function.slots().len(),
        AtomicLoad => is_ordered_as(&[Ordering::Relaxed, Ordering::Acquire, Ordering::SeqCst]),
        AtomicStore => is_ordered_as(&[Ordering::Relaxed, Ordering::Release, Ordering::SeqCst]),
        Fence => is_ordered_as(&Ordering::ALL[1..]),
        CmpXchg => is_ordered_as(Ordering::ALL),
        AtomicRmw => is_atomic(access.operation()) && can_update(access.operation(), ty),
        DynamicAlloca => detail.is_power_of_two() && detail <= limits::FRAME_BYTES,
        ThreadLocal => {
            let access = ThreadLocalAccess::from_detail(detail);
            access.detail() == detail && access.symbol.runtime().is_none()
        }
        Trap => detail == 0 || detail & !0xFF == Inst::NUMBERED_TRAP,
        LoadGuard => (detail as usize) < GuardBase::ALL.len(),
        IsFpClass => detail < 1 << 10,
        Prefetch => detail < 8,
        ReduceOrdered => matches!(Opcode::from_raw(detail), FAdd | FMul),
        Reduce => match Opcode::from_raw(detail) {
            Add | Mul | And | Or | Xor | SMin | SMax | UMin | UMax => ty.is_int(),
            FAdd | FMul | MinNum | MaxNum | Minimum | Maximum => ty.is_float(),
            _ => false,
        },
        SMulFix | SMulFixSat | SDivFix | SDivFixSat => detail < ty.lane_bits(),
        opcode => match opcode.shape() {
            Shape::FixedPoint => detail <= ty.lane_bits(),
            Shape::IntUnary
            | Shape::IntBinary
            | Shape::FloatUnary
            | Shape::FloatBinary
            | Shape::Cast => detail < 2 * Flags::REASSOCIATE.0,
            _ => detail == 0,
        },
    }
}

fn can_update(operation: AtomicOp, ty: Type) -> bool {
    use AtomicOp::*;
    match operation {
        Exchange => !ty.is_vector(),
        FAdd | FSub | FMax | FMin | FMaximum | FMinimum => ty.is_float(),
        _ => ty.is_scalar_int(),
    }
}

#[cfg_attr(feature = "speed", inline(always))]
fn targets(function: &Function<'_>, terminator: &Inst, types: &[Type]) -> Result {
    for Block(target) in (0..).map_while(|position| function.successor(terminator, position)) {
        ensure!(
            (target as usize) < function.block_count(),
            Invalid,
            "a block is not of this function"
        );
        ensure!(
            Block(target) != Function::ENTRY,
            Invalid,
            "a jump leads to the entry block"
        );
    }
    if let (Opcode::Switch, &[ty]) = (terminator.opcode(), types) {
        let mut cases = function
            .cases(terminator)
            .iter()
            .map(|case| function.inst(case.value));
        let are_constants = cases.all(|case| case.opcode() == Opcode::Const && case.ty() == ty);
        ensure!(
            are_constants,
            Invalid,
            "a case is not a constant of its switch's type"
        );
    }
    Ok(())
}
