//! Each operation at each type, in a function of its own.

use dagling_core::ir::Shape;
use dagling_core::target::legality::Legality;
use dagling_host_tests::ARENA_BYTES;
use dagling_targets::{
    Access, Arena, AtomicOp, Builder, Error, FloatCondition, Function, IntCondition, Opcode,
    Ordering, Param, Signature, Symbol, Type, Value,
};

use crate::{FLOATS, int};

/// Scalars of each kind of layout, and vectors that are short, odd, legal and long.
pub fn sample_types() -> Vec<Type> {
    let scalars = [1, 7, 8, 16, 24, 32, 48, 64, 65, 128, 256, 592]
        .map(int)
        .into_iter()
        .chain(FLOATS)
        .chain([Type::PTR]);
    let common = [1, 8, 16, 32, 64]
        .map(int)
        .into_iter()
        .chain([Type::F32, Type::F64]);
    let common =
        common.flat_map(|lane| [1, 2, 3, 4, 8, 16, 32].map(|lanes| lane.vector(lanes).unwrap()));
    let rare = [
        int(13),
        Type::I128,
        Type::F16,
        Type::BF16,
        Type::F80,
        Type::F128,
        Type::PTR,
    ];
    let rare = rare
        .into_iter()
        .flat_map(|lane| [3, 4].map(|lanes| lane.vector(lanes).unwrap()));
    scalars.chain(common).chain(rare).collect()
}

/// One instruction, which the verifier may or may not accept.
#[derive(Clone, Debug)]
pub struct Case {
    pub opcode: Opcode,
    pub ty: Type,
    pub operands: Vec<Type>,
    pub detail: u32,
    pub ends_in_constant: bool,
    pub strict_floats: bool,
}

/// The details that take different paths through the legalizer.
fn details(opcode: Opcode, ty: Type) -> Vec<u32> {
    use Opcode::*;
    let accesses = [
        Access::UNALIGNED,
        Access::aligned(ty.bytes().max(1).next_power_of_two()),
    ];
    let atomic = accesses.map(|access| access.with_ordering(Ordering::SeqCst));
    match opcode {
        ICmp => (0..IntCondition::ALL.len() as u32).collect(),
        FCmp => (0..FloatCondition::ALL.len() as u32).collect(),
        Reduce | ReduceOrdered => (Add as u32..=Maximum as u32).collect(),
        IsFpClass => vec![0x3, 0x108, 0x2d1],
        DynamicAlloca => vec![1, 64],
        FrameAddress | ReturnAddress | Prefetch => vec![0, 2],
        PtrAdd => vec![1, 12],
        MemCopy | MemMove | MemSet => vec![
            0,
            Access::UNALIGNED.volatile().0,
            Access::aligned(8).inline().0,
        ],
        AtomicRmw => AtomicOp::ALL
            .iter()
            .flat_map(|&op| atomic.map(|access| access.with_operation(op).0))
            .collect(),
        AtomicLoad | AtomicStore | CmpXchg | Fence => atomic.map(|access| access.0).to_vec(),
        Load | Store | MaskedLoad | MaskedStore | Gather | Scatter => {
            accesses.map(|access| access.0).to_vec()
        }
        _ if opcode.shape() == Shape::FixedPoint => vec![0, ty.lane_bits() / 2],
        _ => vec![0],
    }
}

/// The result and operand types of `opcode` when it works on `ty`. Where there is a second type, it
/// is each of `all`.
fn forms(opcode: Opcode, ty: Type, all: &[Type]) -> Vec<(Type, Vec<Type>)> {
    use Opcode::*;
    let void = Type::VOID;
    let ptr = Type::PTR;
    let lane = ty.lane();
    let mask = ty.with_lane(Type::I1);
    let indices = [Type::I8, Type::I32, Type::I64, Type::I128];
    match opcode {
        _ if matches!(opcode.shape(), Shape::Floating | Shape::Node) => vec![],
        _ if opcode.shape() == Shape::Cast => all.iter().map(|&to| (to, vec![ty])).collect(),
        SCmp | UCmp => [int(2), Type::I8, Type::I128]
            .map(|to| (ty.with_lane(to), vec![ty; 2]))
            .to_vec(),
        Ldexp | PtrAdd => indices
            .map(|other| (ty, vec![ty, ty.with_lane(other)]))
            .to_vec(),
        ExtractLane => indices.map(|index| (lane, vec![ty, index])).to_vec(),
        InsertLane => indices.map(|index| (ty, vec![ty, lane, index])).to_vec(),
        Select => vec![(ty, vec![Type::I1, ty, ty]), (ty, vec![mask, ty, ty])],
        ICmp | FCmp => vec![(mask, vec![ty; 2])],
        IsFpClass => vec![(mask, vec![ty])],
        PowI => vec![(ty, vec![ty, Type::I32])],
        Splat => vec![(ty, vec![lane])],
        BuildVector => vec![(ty, vec![lane; ty.lanes() as usize])],
        Reduce => vec![(lane, vec![ty])],
        ReduceOrdered => vec![(lane, vec![lane, ty])],
        Load | AtomicLoad | VaArg => vec![(ty, vec![ptr])],
        Store | AtomicStore | VaCopy => vec![(void, vec![ptr, ty])],
        AtomicRmw => vec![(ty, vec![ptr, ty])],
        CmpXchg => vec![(ty, vec![ptr, ty, ty])],
        MaskedLoad => vec![(ty, vec![ptr, mask, ty])],
        MaskedStore => vec![(void, vec![ptr, ty, mask])],
        Gather => vec![(ty, vec![ty.with_lane(ptr), mask, ty])],
        Scatter => vec![(void, vec![ty.with_lane(ptr), ty, mask])],
        MemCopy | MemMove => vec![(void, vec![ptr, ptr, ty])],
        MemSet => vec![(void, vec![ptr, Type::I8, ty])],
        DynamicAlloca => vec![(ptr, vec![ty])],
        StackRestore | KeepAlive | VaStart | Prefetch | Switch | IndirectJump | Branch | Return => {
            vec![(void, vec![ty])]
        }
        Call => vec![(ty, vec![ty])],
        Fence | Trap | DebugTrap | LifetimeStart | LifetimeEnd | Jump | Unreachable
            if ty == ptr =>
        {
            vec![(void, vec![])]
        }
        _ => vec![(ty, vec![ty; opcode.inline_operands().unwrap_or(0)])],
    }
}

/// Builds a function that loads the operands of `case`, or has a constant for the last, and stores
/// every result.
pub fn build<'a>(arena: &'a mut Arena<'_>, case: &Case) -> Result<Function<'a>, Error> {
    let params: Vec<_> = case.operands.iter().map(|&ty| Param::new(ty)).collect();
    let results = if case.opcode == Opcode::Return {
        &params[..]
    } else {
        &[]
    };
    let mut signature = Signature::new(&[Param::PTR], results);
    signature.fixed_params = (case.opcode == Opcode::VaStart).then_some(1);
    let mut b = Builder::new(arena, &signature);
    let address = b.param(0);
    let access = Access::UNALIGNED.volatile();
    b.attributes().strict_floats = case.strict_floats;
    // For the lifetime markers.
    b.stack_slot(8, 8);
    let mut operands: Vec<_> = case
        .operands
        .iter()
        .map(|&ty| b.load(ty, address, access))
        .collect();
    if let (true, Some(last), Some(&ty)) = (
        case.ends_in_constant,
        operands.last_mut(),
        case.operands.last(),
    ) {
        *last = repeated(&mut b, ty, 7);
    }
    let mut results = vec![];
    let onward = |b: &mut Builder<'_>, end: &dyn Fn(&mut Builder<'_>, _, _)| {
        let one = b.block();
        let other = b.block();
        end(b, one, other);
        b.switch_to(one);
        b.trap();
        b.unreachable();
        b.switch_to(other);
    };
    match case.opcode {
        Opcode::Jump => onward(&mut b, &|b, _, other| b.jump(other)),
        Opcode::Branch => onward(&mut b, &|b, one, other| b.branch(operands[0], one, other)),
        Opcode::IndirectJump => onward(&mut b, &|b, one, other| {
            b.indirect_jump(operands[0], &[one, other])
        }),
        Opcode::Switch => onward(&mut b, &|b, one, other| {
            let ty = case.operands[0];
            let numbers =
                (0..12).filter(|number| number % 2 == 1 && number >> ty.bits().min(8) == 0);
            let cases: Vec<_> = numbers.map(|number| (one, b.int(ty, number))).collect();
            b.switch(operands[0], &cases, other);
        }),
        Opcode::Call => results.push(b.call(address, &Signature::new(&params, &params), &operands)),
        Opcode::ThreadLocal if case.ty == Type::PTR => {
            results.push(b.thread_local(Symbol::new(0).unwrap()))
        }
        Opcode::Shuffle => {
            let lanes = case.ty.lanes();
            for count in [1, 3, lanes, 2 * lanes] {
                let mask: Vec<_> = (0..count)
                    .map(|lane| ((lane * 5 + 1) % (2 * lanes)) as u16)
                    .collect();
                results.push(b.shuffle(operands[0], operands[1], &mask));
            }
        }
        opcode => results.push(b.instruction(opcode, case.ty, &operands, case.detail)),
    }
    let has_two = matches!(case.opcode.shape(), Shape::Overflow | Shape::FloatPair);
    if has_two || matches!(case.opcode, Opcode::Frexp | Opcode::CmpXchg) {
        results.push(b.result(results[0], 1));
    }
    for result in results {
        if b.type_of(result) != Type::VOID {
            b.store(address, result, access);
        }
    }
    if !matches!(case.opcode, Opcode::Return | Opcode::Unreachable) {
        b.ret(&[]);
    }
    b.finish()
}

/// The constant with the low bits of `bits` in every lane.
fn repeated(b: &mut Builder<'_>, ty: Type, bits: u8) -> Value {
    let mut words = vec![0; ty.bits().div_ceil(64) as usize];
    for (lane, bit) in
        (0..ty.lanes()).flat_map(|lane| (0..ty.lane_bits().min(8)).map(move |bit| (lane, bit)))
    {
        let position = lane * ty.lane_bits() + bit;
        words[position as usize / 64] |= u64::from(bits >> bit & 1) << (position % 64);
    }
    b.constant(ty, &words)
}

/// Whether `docs/legalizer.md` lists the case among the errors.
pub fn is_documented_error(case: &Case, legality: &Legality) -> bool {
    let mut types = case.operands.iter().chain([&case.ty]);
    match case.opcode {
        Opcode::MaskedLoad => !case.ty.lane_bits().is_multiple_of(8),
        Opcode::MaskedStore => !case.operands[1].lane_bits().is_multiple_of(8),
        // Each base register belongs to one target.
        Opcode::LoadGuard => true,
        Opcode::ReturnAddress => {
            !legality.selects(case.opcode, legality.word(), legality.word(), 0)
        }
        Opcode::VaArg => !legality.has(Opcode::VaArg, case.ty.without_pointers(legality.word())),
        _ => {
            legality.description.long_double != Type::F80 && types.any(|ty| ty.lane() == Type::F80)
        }
    }
}

/// The cases of `opcode` that the verifier accepts.
fn cases_of(opcode: Opcode, types: &[Type], arena: &mut Arena<'_>) -> Vec<Case> {
    let mut cases = vec![];
    for &subject in types {
        for (ty, operands) in forms(opcode, subject, types) {
            let has_floats = operands.iter().chain([&ty]).any(|ty| ty.is_float());
            for detail in details(opcode, subject) {
                let plain = Case {
                    opcode,
                    ty,
                    operands: operands.clone(),
                    detail,
                    ends_in_constant: false,
                    strict_floats: false,
                };
                if build(arena, &plain).is_ok() {
                    cases.extend(has_floats.then(|| Case {
                        strict_floats: true,
                        ..plain.clone()
                    }));
                    cases.extend([
                        Case {
                            ends_in_constant: true,
                            ..plain.clone()
                        },
                        plain,
                    ]);
                }
            }
        }
    }
    // `Result` comes with each operation that has two, and `JumpTable` from a `Switch`. An
    // intrinsic's types are those of its one rule.
    let is_implied = matches!(
        opcode,
        Opcode::Result | Opcode::JumpTable | Opcode::Intrinsic | Opcode::OrderedIntrinsic
    );
    let is_instruction = !is_implied
        && !opcode.is_pseudo()
        && opcode != Opcode::Invoke
        && !matches!(opcode.shape(), Shape::Floating | Shape::Node);
    assert_eq!(!cases.is_empty(), is_instruction, "the cases of {opcode:?}");
    cases
}

/// The cases of every operation on `types`.
pub fn all_cases(types: &[Type]) -> Vec<Case> {
    let mut memory = Box::new_uninit_slice(ARENA_BYTES);
    let arena = &mut Arena::new(&mut memory);
    Opcode::ALL
        .iter()
        .flat_map(|&opcode| cases_of(opcode, types, arena))
        .collect()
}
