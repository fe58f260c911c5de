//! The operands of inline assembly on Hexagon.

use dagling_targets::mir::Reg;

use super::{
    Code, Dialect, GENERAL, Operand, Style, VECTOR, listed, numbered, print_constant, single,
};

pub static DIALECT: Dialect = Dialect {
    letters,
    named,
    print,
    boxes_floats: false,
    stack_pointer: Reg::new(GENERAL, 29),
    link_register: Some(Reg::new(GENERAL, 31)),
    copy: "$0 = $1",
    constant: "$0 = #$1",
    jump: "jump $0",
    flag: "",
    system_register: |_, _| None,
    opening: |_| "",
    closing: "",
    nops: &[&0x7F00_C000_u32.to_le_bytes()],
    checks_features: true,
    gnu_names: &[],
    gnu_flags: &[],
};

fn letters(code: &str) -> Option<Code> {
    match code {
        "r" => Some(Code::Among(GENERAL, u32::MAX)),
        "v" => Some(Code::Among(VECTOR, u32::MAX)),
        _ => None,
    }
}

fn named(name: &str) -> Option<Code> {
    if let Some(position) = listed(name, "sp fp lr") {
        return Some(single(GENERAL, 29 + position));
    }
    // A pair goes by both of its numbers, as in `r1:0`, or by a letter of its own.
    let banks = [(GENERAL, "r", "d"), (VECTOR, "v", "w")];
    banks.into_iter().find_map(|(bank, prefix, pair_prefix)| {
        let odd = name
            .split_once(':')
            .and_then(|(high, _)| numbered(high, prefix, 32));
        match odd.map(|high| high / 2).or(numbered(name, pair_prefix, 16)) {
            Some(pair) => Some(Code::Register(Reg::new(bank, 2 * pair), 2)),
            None => numbered(name, prefix, 32).map(|number| single(bank, number)),
        }
    })
}

fn print(operand: &Operand, Style { modifier, .. }: Style) -> Option<String> {
    Some(match (operand, modifier) {
        (Operand::Register(reg, _), None) if reg.bank() == usize::from(VECTOR) => {
            format!("v{}", reg.number())
        }
        (Operand::Register(reg, ty), None) if ty.bits() == 64 && !ty.is_pointer() => {
            format!("r{}:{}", reg.number() + 1, reg.number())
        }
        (Operand::Register(reg, _), Some('H')) => format!("r{}", reg.number() | 1),
        (Operand::Register(reg, _), None | Some('L')) | (Operand::Memory(reg), None) => {
            format!("r{}", reg.number())
        }
        (Operand::Number(_), Some('I')) => "i".into(),
        (_, Some('I')) => String::new(),
        _ => print_constant(operand, modifier, "")?,
    })
}
