//! Every operation at every type, on every target: that it compiles, and what `docs/operations.md`
//! says of it.

use std::collections::BTreeSet;
use std::fmt::Write;

use dagling_core::ir::Shape;
use dagling_core::target::legality::{Action, Legality, Query};
use dagling_host_tests::ARENA_BYTES;
use dagling_targets::{
    AArch64, Access, Arena, AtomicOp, Builder, Error, ErrorKind, FloatCondition, Function, Hexagon,
    IntCondition, Level, Opcode, Options, Ordering, Param, Signature, Symbol, Target, Type, Value,
    Wasm, X86, compile,
};
use expect_test::expect_file;

/// A target with one set of features. The document shows only how it differs from `base`, an
/// earlier row.
struct Configuration {
    name: &'static str,
    base: Option<&'static str>,
    target: Box<dyn Target>,
}

fn configurations() -> Vec<Configuration> {
    fn row(
        name: &'static str,
        base: Option<&'static str>,
        target: Result<impl Target + 'static, Error>,
    ) -> Configuration {
        Configuration {
            name,
            base,
            target: Box::new(target.unwrap()),
        }
    }
    vec![
        row("x86-64", None, X86::new("x86-64", "")),
        row(
            "x86-64 with SSE4.1",
            Some("x86-64"),
            X86::new("x86-64", "+sse4.1"),
        ),
        row(
            "x86-64 with AVX",
            Some("x86-64 with SSE4.1"),
            X86::new("x86-64", "+avx"),
        ),
        row(
            "x86-64-v3",
            Some("x86-64 with AVX"),
            X86::new("x86-64-v3", ""),
        ),
        row("AArch64", None, AArch64::new("", "")),
        row(
            "AArch64 with strict alignment and LSE",
            Some("AArch64"),
            AArch64::new("", "+strict-align,+lse"),
        ),
        row("WebAssembly MVP", None, Wasm::new("mvp", "")),
        row(
            "WebAssembly with every feature",
            Some("WebAssembly MVP"),
            Wasm::new("bleeding-edge", "+multivalue-abi"),
        ),
        row("Hexagon", None, Hexagon::new("", "").map(Hexagon::for_musl)),
        row(
            "Hexagon with HVX",
            Some("Hexagon"),
            Hexagon::new("", "+hvx").map(Hexagon::for_musl),
        ),
        row(
            "Hexagon with 64-byte HVX, outside musl",
            Some("Hexagon with HVX"),
            Hexagon::new("", "+hvx-length64b"),
        ),
    ]
}

const FLOATS: [Type; 6] = [
    Type::F16,
    Type::BF16,
    Type::F32,
    Type::F64,
    Type::F80,
    Type::F128,
];

fn int(bits: u32) -> Type {
    Type::int(bits).unwrap()
}

/// Scalars of each kind of layout, and vectors that are short, odd, legal and long.
fn sample_types() -> Vec<Type> {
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
struct Case {
    opcode: Opcode,
    ty: Type,
    operands: Vec<Type>,
    detail: u32,
    ends_in_constant: bool,
    strict_floats: bool,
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
fn build<'a>(arena: &'a mut Arena<'_>, case: &Case) -> Result<Function<'a>, Error> {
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
fn is_documented_error(case: &Case, legality: &Legality) -> bool {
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
    let is_instruction = !is_implied && !matches!(opcode.shape(), Shape::Floating | Shape::Node);
    assert_eq!(!cases.is_empty(), is_instruction, "the cases of {opcode:?}");
    cases
}

fn failures_on(
    position: usize,
    Configuration { name, base, target }: &Configuration,
    cases: &[Case],
) -> Vec<String> {
    let mut memory = Box::new_uninit_slice(ARENA_BYTES);
    let mut output = vec![0; 1 << 22];
    let mut arena = Arena::new(&mut memory);
    let mut failures = vec![];
    for (turn, level) in (position..).zip([Level::Fast, Level::Optimized]) {
        let mut options = Options::new(level);
        options.check_allocation = true;
        // Odd, so that it is out of step with the variants of a case, which come in twos.
        for case in dagling_host_tests::share(cases, turn, if base.is_some() { 5 } else { 3 }) {
            match compile(
                build(&mut arena, case).unwrap(),
                &**target,
                &options,
                &mut output,
            ) {
                Ok(_) => {}
                Err(error)
                    if error.kind() == ErrorKind::Unsupported
                        && is_documented_error(case, target.legality()) => {}
                Err(error) => {
                    let Case { opcode, ty, .. } = case;
                    let operands = names(case.operands.iter().take(3));
                    failures.push(format!(
                        "{opcode:?} {operands} -> {ty}, {name}, {level:?}: {error}"
                    ));
                }
            }
        }
    }
    failures
}

#[test]
fn every_operation_compiles_at_every_type() {
    let types = sample_types();
    let configurations = configurations();
    let mut memory = Box::new_uninit_slice(ARENA_BYTES);
    let arena = &mut Arena::new(&mut memory);
    let cases: Vec<_> = Opcode::ALL
        .iter()
        .flat_map(|&opcode| cases_of(opcode, &types, arena))
        .collect();
    let failures: BTreeSet<_> = std::thread::scope(|scope| {
        let rows = configurations.iter().enumerate();
        let cases = &cases;
        let threads: Vec<_> = rows
            .map(|(position, row)| scope.spawn(move || failures_on(position, row, cases)))
            .collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
            .collect()
    });
    assert!(
        failures.is_empty(),
        "{} failures, from {:#?}",
        failures.len(),
        Vec::from_iter(failures.iter().take(60))
    );
}

fn names<'t>(types: impl IntoIterator<Item = &'t Type>) -> String {
    types
        .into_iter()
        .map(Type::to_string)
        .collect::<Vec<_>>()
        .join(" ")
}

const ACTIONS: [Action; 4] = [
    Action::Legal,
    Action::Custom,
    Action::Promote,
    Action::Libcall,
];

/// The legal vectors, in groups of one size.
fn legal_vectors(legality: &Legality) -> Vec<Vec<Type>> {
    let lanes = [
        Type::I8,
        Type::I16,
        Type::I32,
        Type::I64,
        Type::F32,
        Type::F64,
    ];
    let of_size = |bits: u32| {
        let vectors = lanes
            .iter()
            .filter_map(|lane| lane.vector(bits / lane.bits()));
        vectors.filter(|&ty| legality.is_legal_type(ty)).collect()
    };
    [64, 128, legality.description.wide_vector_bits]
        .map(of_size)
        .to_vec()
}

/// Spells `types`, with a short name for all vectors of a size, or all integer or float ones.
fn abbreviate(types: &[Type], legality: &Legality) -> String {
    let mut words: Vec<_> = types
        .iter()
        .filter(|ty| !ty.is_vector())
        .map(Type::to_string)
        .collect();
    for vectors in legal_vectors(legality)
        .into_iter()
        .filter(|vectors| !vectors.is_empty())
    {
        let bits = vectors[0].bits();
        if vectors.iter().all(|ty| types.contains(ty)) {
            words.push(format!("V{bits}"));
            continue;
        }
        let (ints, floats): (Vec<_>, Vec<_>) = vectors.into_iter().partition(|ty| ty.is_int());
        for (group, letter) in [(ints, 'I'), (floats, 'F')] {
            let present = group.iter().filter(|ty| types.contains(ty));
            match present.clone().count() {
                0 => {}
                count if count == group.len() => words.push(format!("{letter}{bits}")),
                _ => words.push(names(present)),
            }
        }
    }
    words.join(" ")
}

/// The types that rules can name.
fn nameable_types(legality: &Legality) -> Vec<Type> {
    let scalars = [1, 8, 16, 32, 64, 128].map(int).into_iter().chain(FLOATS);
    scalars.chain(legal_vectors(legality).concat()).collect()
}

/// What refines `opcode` in a query, by name.
fn variants(opcode: Opcode) -> Vec<(u32, String)> {
    fn named<T: std::fmt::Debug>(all: &[T]) -> Vec<(u32, String)> {
        (0..)
            .zip(all)
            .map(|(index, variant)| (index, format!("{variant:?}")))
            .collect()
    }
    use Opcode::*;
    match opcode {
        ICmp => named(IntCondition::ALL),
        FCmp => named(FloatCondition::ALL)
            .into_iter()
            .filter(|(index, _)| (1..15).contains(index))
            .collect(),
        AtomicRmw => named(AtomicOp::ALL),
        Reduce => [
            Add, Mul, And, Or, Xor, SMin, SMax, UMin, UMax, FAdd, FMul, MinNum, MaxNum, Minimum,
            Maximum,
        ]
        .map(|operation| (operation as u32 - Add as u32, format!("{operation:?}")))
        .to_vec(),
        _ => vec![(0, String::new())],
    }
}

/// The cell for one action: its types, each with the second types that it takes them with.
fn cell(opcode: Opcode, variant: u32, action: Action, legality: &Legality) -> String {
    use Opcode::*;
    let has_second = opcode.shape() == Shape::Cast
        || matches!(
            opcode,
            LoadZExt
                | LoadSExt
                | StoreTrunc
                | SExtInReg
                | AnyExt
                | Subvector
                | Concat
                | SCmp
                | UCmp
        )
        || matches!(opcode, AtomicLoad | AtomicStore | AtomicRmw | CmpXchg);
    let types = nameable_types(legality);
    let applies = |ty, second| {
        legality.action(Query {
            opcode,
            ty,
            second,
            variant,
        }) == action
    };
    if matches!(
        opcode,
        Fence
            | Trap
            | DebugTrap
            | Prefetch
            | VaStart
            | VaCopy
            | StackRestore
            | MemCopy
            | MemMove
            | MemSet
    ) {
        return if applies(Type::VOID, Type::VOID) {
            "yes".into()
        } else {
            String::new()
        };
    }
    let mut groups: Vec<(Vec<Type>, Vec<Type>)> = vec![];
    for &ty in &types {
        let seconds: Vec<_> = match has_second {
            true => types
                .iter()
                .copied()
                .filter(|&second| applies(ty, second))
                .collect(),
            false if applies(ty, ty) => vec![],
            false => continue,
        };
        match groups.iter_mut().find(|group| group.1 == seconds) {
            _ if has_second && seconds.is_empty() => {}
            Some(group) => group.0.push(ty),
            None => groups.push((vec![ty], seconds)),
        }
    }
    let spell = |(types, seconds): &(Vec<Type>, Vec<Type>)| match has_second {
        true => format!(
            "{} ← {}",
            abbreviate(types, legality),
            abbreviate(seconds, legality)
        ),
        false => abbreviate(types, legality),
    };
    groups.iter().map(spell).collect::<Vec<_>>().join("; ")
}

/// Whether rules decide what becomes of `opcode`. The rest is control flow, or plumbing that every
/// target has.
fn follows_rules(opcode: Opcode) -> bool {
    use Opcode::*;
    opcode.shape() != Shape::Floating
        && opcode.effect() != dagling_core::ir::Effect::Terminator
        && !matches!(
            opcode,
            Result
                | Freeze
                | KeepAlive
                | PtrAdd
                | PtrToInt
                | IntToPtr
                | LifetimeStart
                | LifetimeEnd
                | Call
        )
        && !matches!(
            opcode,
            Input | Join | Part | Pair | Argument | CallResult | Temporary | Export
        )
        && !matches!(
            opcode,
            Target | TargetOrdered | Intrinsic | OrderedIntrinsic
        )
}

fn section(text: &mut String, row: &Configuration, base: Option<&Configuration>) {
    let legality = row.target.legality();
    let mut types = nameable_types(legality);
    types.retain(|&ty| legality.is_legal_type(ty));
    writeln!(
        text,
        "\n## {}\n\nLegal types: {}.",
        row.name,
        abbreviate(&types, legality)
    )
    .unwrap();
    if let Some(base) = base {
        writeln!(
            text,
            "Operations that are not listed are as on {}.",
            base.name
        )
        .unwrap();
    }

    // Operations that are treated alike share a line.
    let mut lines: Vec<([String; 4], Vec<String>)> = vec![];
    for &opcode in Opcode::ALL.iter().filter(|&&opcode| follows_rules(opcode)) {
        let mut groups: Vec<([String; 4], Vec<String>)> = vec![];
        for (variant, name) in variants(opcode) {
            let cells = |row: &Configuration| {
                ACTIONS.map(|action| cell(opcode, variant, action, row.target.legality()))
            };
            if base.is_none_or(|base| cells(base) != cells(row)) {
                add_to_group(&mut groups, cells(row), name);
            }
        }
        for (cells, refinements) in groups {
            let is_whole = refinements.len() == variants(opcode).len();
            let suffix = if is_whole {
                String::new()
            } else {
                format!(" ({})", refinements.join(" ").to_lowercase())
            };
            add_to_group(&mut lines, cells, format!("`{}`{suffix}", opcode.name()));
        }
    }
    let expanded = lines
        .iter()
        .position(|line| line.0.iter().all(String::is_empty))
        .map(|index| lines.remove(index));
    let used: Vec<_> = (0..ACTIONS.len())
        .filter(|&at| lines.iter().any(|line| !line.0[at].is_empty()))
        .collect();
    let headings: String = used
        .iter()
        .map(|&at| format!(" {:?} |", ACTIONS[at]))
        .collect();
    writeln!(
        text,
        "\n| Operations |{headings}\n|---|{}",
        "---|".repeat(used.len())
    )
    .unwrap();
    for (cells, operations) in lines {
        let cells: String = used.iter().map(|&at| format!(" {} |", cells[at])).collect();
        writeln!(text, "| {} |{cells}", operations.join(", ")).unwrap();
    }
    if let Some((_, operations)) = expanded {
        writeln!(text, "\nExpanded at every type: {}.", operations.join(", ")).unwrap();
    }
}

fn add_to_group(groups: &mut Vec<([String; 4], Vec<String>)>, cells: [String; 4], name: String) {
    match groups.iter_mut().find(|group| group.0 == cells) {
        Some(group) => group.1.push(name),
        None => groups.push((cells, vec![name])),
    }
}

const INTRODUCTION: &str = "\
# Operations by target

What each target does with each operation, from its legality rules. **At any type that a line does not list, the
operation is expanded**: into simpler operations, lanes or a call. [The legalizer](legalizer.md) explains the actions,
and how other types become legal ones. An action that a target never uses has no column.

| Spelling | Meaning |
|---|---|
| `I128`, `F128`, `V128` | All legal vectors of 128 bits with integer lanes, with float lanes, or with either |
| `a ← b` | A second type `b`: the operand of a conversion, or the type in memory. Pairs that make no sense never occur |
| `icmp` (eq) | Only for these conditions or operations |

Comparisons, reductions and extractions go by their operand's type, and stores by the stored value's.

This page is generated: `UPDATE_EXPECT=1 cargo test -p dagling-host-tests --test operations`.
";

#[test]
fn the_document_follows_the_legality_rules() {
    let mut text = INTRODUCTION.to_owned();
    let rows = configurations();
    for row in &rows {
        let base = row.base.map(|name| {
            rows.iter()
                .find(|row| row.name == name)
                .expect("the base is a row")
        });
        section(&mut text, row, base);
    }
    expect_file!["../../docs/operations.md"].assert_eq(&text);
}
