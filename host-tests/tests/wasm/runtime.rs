//! The routines of compiler-rt and the C library, as imports. The evaluator does their arithmetic.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use dagling_targets::ir::eval::{Operand, Operation, Outcome, Output, evaluate, scratch_words};
use dagling_targets::{FloatCondition, Opcode, Runtime, Type};
use wasmi::{F32, F64, Val};

pub fn named(name: &str) -> Option<Runtime> {
    // Of those that share a name, the first has no types that the name leaves open.
    static ALL: LazyLock<HashMap<String, Runtime>> = LazyLock::new(|| {
        let all = (0..(Opcode::ALL.len() as u16) << 8)
            .rev()
            .map(Runtime::from_raw);
        let is_typed = |routine: &Runtime| match routine.operation() {
            (Opcode::MemCopy | Opcode::MemMove | Opcode::MemSet, ..) => true,
            (Opcode::Mul | Opcode::SDiv, _, operand) => operand.is_int(),
            (_, _, operand) => {
                ![Type::VOID, Type::F80, Type::BF16].contains(&operand)
                    && (operand.is_float() || routine.to_string().starts_with("__"))
            }
        };
        all.filter(is_typed)
            .map(|routine| (routine.to_string(), routine))
            .collect()
    });
    ALL.get(name).copied()
}

fn bits_of(value: &Val) -> u64 {
    match value {
        Val::I32(number) => (*number as u32).into(),
        Val::I64(number) => *number as u64,
        Val::F32(number) => number.to_bits().into(),
        Val::F64(number) => number.to_bits(),
        _ => panic!("a routine takes only numbers"),
    }
}

fn apply(
    opcode: Opcode,
    detail: u32,
    types: [Type; 2],
    operands: &[(Type, [u64; 2])],
) -> Result<[[u64; 2]; 2]> {
    let [mut first, mut second] = [[0; 2]; 2];
    let mut scratch = vec![0; scratch_words(128)];
    let length = |ty: Type| ty.bits().div_ceil(64) as usize;
    let mut outputs = [(types[0], &mut first), (types[1], &mut second)].map(|(ty, words)| Output {
        ty,
        words: &mut words[..length(ty)],
    });
    let operand = |at: usize| Operand {
        ty: operands[at].0,
        words: &operands[at].1[..length(operands[at].0)],
    };
    let outcome = evaluate(
        &Operation {
            opcode,
            detail,
            mask: &[],
        },
        &operand,
        &mut outputs,
        &mut scratch,
    );
    ensure!(
        outcome <= Outcome::Poison,
        "{} is {outcome:?}",
        opcode.name()
    );
    Ok([first, second])
}

/// What compiler-rt's comparisons give: a number that compares with zero as the name says.
fn order(name: &str, operands: &[(Type, [u64; 2])]) -> Result<i64> {
    let holds = |condition: FloatCondition| {
        apply(
            Opcode::FCmp,
            condition as u32,
            [Type::I1, Type::VOID],
            operands,
        )
        .map(|[[bit, _], _]| bit as i64)
    };
    Ok(match (&name[2..4], holds(FloatCondition::Uno)?) {
        ("un", unordered) => unordered,
        ("gt" | "ge", 1) => -1,
        (_, 1) => 1,
        _ => holds(FloatCondition::Ogt)? - holds(FloatCondition::Olt)?,
    })
}

pub fn call(
    routine: Runtime,
    memory: &mut [u8],
    arguments: &[Val],
    results: &mut [Val],
) -> Result<()> {
    use Opcode::{
        AShr, FCmp, Frexp, LRint, LRound, LShr, Ldexp, MemCopy, MemMove, MemSet, Modf, PowI, Shl,
    };
    let (opcode, named_result, ty) = routine.operation();
    let mut words = arguments.iter().map(bits_of);
    if let MemCopy | MemMove | MemSet = opcode {
        let [to, from, count] = [0, 1, 2].map(|at| bits_of(&arguments[at]) as usize);
        if opcode == MemSet {
            memory[to..][..count].fill(from as u8)
        } else {
            memory.copy_within(from..from + count, to)
        }
        results[0] = arguments[0].clone();
        return Ok(());
    }
    let result = match opcode {
        LRint | LRound => {
            if let Val::I32(_) = results[0] {
                Type::I32
            } else {
                Type::I64
            }
        }
        _ if named_result == Type::VOID => ty,
        _ => named_result,
    };
    let result_address = results.is_empty().then(|| words.next()).flatten();
    let mut take = |ty: Type| {
        let low = words.next().context("an argument is missing")?;
        let high = if ty.bits() > 64 {
            words.next().context("half of an argument is missing")?
        } else {
            0
        };
        anyhow::Ok((ty, [if ty.bits() == 16 { low & 0xFFFF } else { low }, high]))
    };
    let operands = (0..opcode.inline_operands().unwrap_or(0)).map(|at| match opcode {
        PowI | Ldexp if at == 1 => take(Type::I32),
        Shl | LShr | AShr if at == 1 => take(Type::I32).map(|(_, amount)| (ty, amount)),
        _ => take(ty),
    });
    let operands = operands.collect::<Result<Vec<_>>>()?;
    let second_type = match opcode {
        Frexp => Type::I32,
        Modf => ty,
        _ => Type::VOID,
    };
    let [first, second] = match opcode {
        FCmp => [[order(&routine.to_string(), &operands)? as u64, 0]; 2],
        _ => apply(opcode, 0, [result, second_type], &operands)?,
    };
    let mut store = |address: u64, words: [u64; 2], ty: Type| {
        memory[address as usize..][..ty.bytes() as usize]
            .copy_from_slice(&words.map(u64::to_le_bytes).as_flattened()[..ty.bytes() as usize]);
    };
    words.for_each(|address| store(address, second, second_type));
    result_address
        .into_iter()
        .for_each(|address| store(address, first, result));
    for (place, bits) in results.iter_mut().zip(first) {
        *place = match place {
            Val::I32(_) => Val::I32(bits as i32),
            Val::F32(_) => Val::F32(F32::from_bits(bits as u32)),
            Val::F64(_) => Val::F64(F64::from_bits(bits)),
            _ => Val::I64(bits as i64),
        };
    }
    Ok(())
}
