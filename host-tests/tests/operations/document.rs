//! `docs/operations.md` says what the legality rules do.

use std::fmt::Write;

use dagling_core::ir::Shape;
use dagling_core::target::legality::{Action, Legality, Query};
use dagling_targets::{AtomicOp, FloatCondition, IntCondition, Opcode, Type};
use expect_test::expect_file;

use crate::{Configuration, FLOATS, configurations, int, names};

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
        && !opcode.is_pseudo()
        && opcode.effect() != dagling_core::ir::Effect::Terminator
        && !matches!(
            opcode,
            Result
                | Freeze
                | Opaque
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
    expect_file!["../../../docs/operations.md"].assert_eq(&text);
}
