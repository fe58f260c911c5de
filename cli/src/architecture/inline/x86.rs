//! The operands of inline assembly on x86-64.

use dagling_targets::mir::Reg;

use super::{Code, Dialect, GENERAL, Operand, Style, VECTOR, numbered, print_constant, single};

pub static DIALECT: Dialect = Dialect {
    letters,
    named,
    print,
    boxes_floats: false,
    stack_pointer: Reg::new(GENERAL, 4),
    link_register: None,
    copy: "mov ${1:q}, ${0:q}",
    constant: "mov $1, ${0:k}",
    jump: "jmp ${0:l}",
    flag: "set${1:c} ${0:b}\nmovzbl ${0:b}, ${0:k}",
    system_register: |_, _| None,
    opening: |_| "",
    closing: ".att_syntax\n.code64",
    nops: &[&[0x0F, 0x1F, 0x40, 0x00], &[0x90]],
    checks_features: false,
    gnu_names: &["x86_64-linux-gnu-as", "as"],
    gnu_flags: &["--64"],
};

/// The names of the low 16 bits of the first eight registers.
const WORDS: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];

fn letters(code: &str) -> Option<Code> {
    Some(match code {
        "r" | "q" | "l" => Code::Among(GENERAL, u32::MAX),
        "R" => Code::Among(GENERAL, 0xFF),
        "Q" => Code::Among(GENERAL, 0xF),
        "a" => single(GENERAL, 0),
        "c" => single(GENERAL, 1),
        "d" => single(GENERAL, 2),
        "b" => single(GENERAL, 3),
        "S" => single(GENERAL, 6),
        "D" => single(GENERAL, 7),
        "A" => Code::Pair(Reg::new(GENERAL, 0), Reg::new(GENERAL, 2)),
        "x" | "v" | "Yi" | "Yt" | "Y2" => Code::Among(VECTOR, u32::MAX),
        "Yz" | "Y0" => single(VECTOR, 0),
        "f" => Code::FloatStack(None),
        "t" => Code::FloatStack(Some(0)),
        "u" => Code::FloatStack(Some(1)),
        "I" => Code::Number(|number| (0..32).contains(&number)),
        "J" => Code::Number(|number| (0..64).contains(&number)),
        "K" => Code::Number(|number| i8::try_from(number).is_ok()),
        "L" => Code::Number(|number| matches!(number, 0xFF | 0xFFFF | 0xFFFF_FFFF)),
        "M" => Code::Number(|number| (0..4).contains(&number)),
        "N" => Code::Number(|number| u8::try_from(number).is_ok()),
        "O" => Code::Number(|number| (0..128).contains(&number)),
        "e" => Code::Number(|number| i32::try_from(number).is_ok()),
        "Z" => Code::Number(|number| u32::try_from(number).is_ok()),
        "Ws" => Code::Constant,
        _ => return None,
    })
}

fn named(name: &str) -> Option<Code> {
    let is_named = |&number: &u8| {
        [1, 2, 4, 8]
            .iter()
            .any(|&bytes| general(number, bytes) == name)
    };
    let vector = ["xmm", "ymm", "zmm"]
        .iter()
        .find_map(|prefix| numbered(name, prefix, 16));
    let depth = name
        .strip_suffix(')')
        .and_then(|rest| numbered(rest, "st(", 8));
    Some(match name {
        "st" => Code::FloatStack(Some(0)),
        _ if name.starts_with("@cc") => Code::Flag,
        _ if depth.is_some() => Code::FloatStack(depth),
        _ if let Some(number) = vector => single(VECTOR, number),
        _ => single(GENERAL, (0..16).find(is_named)?),
    })
}

/// The name of the low `bytes` of a general register.
fn general(number: u8, bytes: u32) -> String {
    match (WORDS.get(usize::from(number)), bytes) {
        (Some(word), 1) => format!("{}l", word.trim_end_matches('x')),
        (Some(word), 2) => (*word).into(),
        (Some(word), 4) => format!("e{word}"),
        (Some(word), _) => format!("r{word}"),
        (None, 1) => format!("r{number}b"),
        (None, 2) => format!("r{number}w"),
        (None, 4) => format!("r{number}d"),
        (None, _) => format!("r{number}"),
    }
}

fn register(reg: Reg, own_bytes: u32, modifier: Option<char>) -> Option<String> {
    let number = reg.number();
    if reg.bank() == usize::from(VECTOR) {
        let letter = match modifier {
            Some('t') => 'y',
            Some('g') => 'z',
            None if own_bytes > 16 => 'y',
            None | Some('x' | 'V') => 'x',
            _ => return None,
        };
        return Some(format!("{letter}mm{number}"));
    }
    Some(match modifier {
        None => general(number, own_bytes.next_power_of_two()),
        Some('b') => general(number, 1),
        Some('w') => general(number, 2),
        Some('k') => general(number, 4),
        Some('q' | 'V' | 'P' | 'A') => general(number, 8),
        Some('h') if number < 4 => WORDS[usize::from(number)].replace('x', "h"),
        _ => return None,
    })
}

fn print(operand: &Operand, style: Style) -> Option<String> {
    let Style { modifier, is_intel } = style;
    // A modifier of size says nothing about memory or a constant.
    let other_modifier = modifier.filter(|letter| !"bhwkq".contains(*letter));
    let memory = |displacement: &str, base: &str| match (is_intel, displacement) {
        (true, "") => format!("[{base}]"),
        (true, _) => format!("[{base} + {displacement}]"),
        (false, _) => format!("{displacement}(%{base})"),
    };
    Some(match (operand, other_modifier) {
        (&Operand::Register(reg, _), Some('a'))
        | (&Operand::Memory(reg), None | Some('a' | 'P')) => memory("", &general(reg.number(), 8)),
        (&Operand::Memory(reg), Some('H')) => memory("8", &general(reg.number(), 8)),
        (Operand::NearMemory(name), None)
        | (Operand::NearMemory(name) | Operand::Symbol(name), Some('a')) => memory(name, "rip"),
        (Operand::NearMemory(name), Some('H')) => memory(&format!("{name}+8"), "rip"),
        (Operand::NearMemory(name) | Operand::Symbol(name), Some('P' | 'p')) => name.clone(),
        (Operand::Number(number), Some('P')) => number.to_string(),
        (Operand::Symbol(name), None) if is_intel => format!("offset {name}"),
        (Operand::Symbol(name), None) => format!("${name}"),
        (&Operand::Register(reg, ty), _) => {
            let bytes = if ty.is_pointer() { 8 } else { ty.bytes() };
            let sigil = match modifier {
                _ if is_intel => "",
                Some('V') => "",
                Some('A') => "*%",
                _ => "%",
            };
            format!("{sigil}{}", register(reg, bytes, modifier)?)
        }
        (&Operand::InSegment(name, reg), _) => {
            let sigil = if is_intel { "" } else { "%" };
            format!("{sigil}{name}:{}", print(&Operand::Memory(reg), style)?)
        }
        (&Operand::Pair(low, _), _) => {
            print(&Operand::Register(low, dagling_targets::Type::I64), style)?
        }
        _ => print_constant(operand, other_modifier, if is_intel { "" } else { "$" })?,
    })
}
