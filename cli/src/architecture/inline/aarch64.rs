//! The operands of inline assembly on AArch64.

use dagling_targets::mir::Reg;

use super::{
    Code, Dialect, Direction, GENERAL, Operand, Style, VECTOR, numbered, print_constant, single,
};

pub static DIALECT: Dialect = Dialect {
    letters,
    named,
    print,
    boxes_floats: false,
    stack_pointer: STACK_POINTER,
    link_register: Some(Reg::new(GENERAL, 30)),
    copy: "mov $0, $1",
    constant: "mov $0, $1",
    jump: "b $0",
    flag: "cset ${0:w}, $1",
    system_register,
    opening: |_| "",
    closing: "",
    nops: &[&0xD503_201F_u32.to_le_bytes()],
    checks_features: true,
    gnu_names: &["aarch64-linux-gnu-as", "aarch64-none-elf-as"],
    gnu_flags: &["-march=all"],
};

const STACK_POINTER: Reg = Reg::new(GENERAL, 31);

fn is_addend(number: i64) -> bool {
    number & !0xFFF == 0 || number & !0xFF_F000 == 0
}

/// One run of ones, which is the commonest kind of logical immediate.
fn is_run(number: u64) -> bool {
    number != 0
        && (number >> number.trailing_zeros())
            .checked_add(1)
            .is_some_and(u64::is_power_of_two)
}

fn letters(code: &str) -> Option<Code> {
    Some(match code {
        "r" => Code::Among(GENERAL, u32::MAX),
        "Uci" => Code::Among(GENERAL, 0x0F00),
        "Ucj" => Code::Among(GENERAL, 0xF000),
        "w" => Code::Among(VECTOR, u32::MAX),
        "x" => Code::Among(VECTOR, 0xFFFF),
        "y" => Code::Among(VECTOR, 0xFF),
        "Q" | "Ump" => Code::Memory,
        "I" => Code::Number(is_addend),
        "J" => Code::Number(|number| is_addend(number.wrapping_neg())),
        "K" => Code::Number(|number| (1..0xFFFF_FFFF).contains(&number) && is_run(number as u64)),
        "L" => Code::Number(|number| is_run(number as u64)),
        "M" | "N" => Code::Number(|number| u16::try_from(number).is_ok()),
        "Z" | "z" => Code::Number(|number| number == 0),
        "S" => Code::Constant,
        _ => return None,
    })
}

fn named(name: &str) -> Option<Code> {
    let among = |prefixes: &[&str], count| {
        prefixes
            .iter()
            .find_map(|prefix| numbered(name, prefix, count))
    };
    Some(match name {
        "fp" => single(GENERAL, 29),
        "lr" => single(GENERAL, 30),
        "sp" | "wsp" => Code::Register(STACK_POINTER, 1),
        _ if name.starts_with("@cc") => Code::Flag,
        _ if let Some(number) = among(&["x", "w", "r"], 31) => single(GENERAL, number),
        _ => single(VECTOR, among(&["v", "q", "d", "s", "h", "b", "z"], 32)?),
    })
}

fn print(operand: &Operand, Style { modifier, .. }: Style) -> Option<String> {
    let general = |letter: char, reg: Reg| match (reg, letter) {
        (STACK_POINTER, 'x') => "sp".to_owned(),
        (STACK_POINTER, _) => "wsp".to_owned(),
        _ => format!("{letter}{}", reg.number()),
    };
    Some(match (operand, modifier) {
        (&Operand::Memory(reg), None | Some('a')) | (&Operand::Register(reg, _), Some('a')) => {
            format!("[{}]", general('x', reg))
        }
        (&Operand::Register(reg, _), None | Some('b' | 'h' | 's' | 'd' | 'q' | 'z'))
            if reg.bank() == usize::from(VECTOR) =>
        {
            format!("{}{}", modifier.unwrap_or('v'), reg.number())
        }
        (&(Operand::Register(reg, _) | Operand::Pair(reg, _)), None | Some('w' | 'x'))
            if reg.bank() == usize::from(GENERAL) =>
        {
            general(modifier.unwrap_or('x'), reg)
        }
        (&Operand::Pair(_, high), Some('H')) => general('x', high),
        (Operand::Number(0), Some(letter @ ('w' | 'x'))) => format!("{letter}zr"),
        (_, Some('w' | 'x')) => print_constant(operand, None, "")?,
        _ => print_constant(operand, modifier, "")?,
    })
}

/// A register may also go by its five numbers, as in `3:3:13:0:2`.
fn system_register(name: &str, direction: Direction) -> Option<String> {
    const FIELDS: [&str; 8] = [
        "spsel", "daifset", "daifclr", "pan", "uao", "dit", "ssbs", "tco",
    ];
    let name = match name.split(':').collect::<Vec<_>>()[..] {
        [first, second, n, m, last] => format!("s{first}_{second}_c{n}_c{m}_{last}"),
        _ => name.to_owned(),
    };
    Some(match direction {
        Direction::Read => format!("mrs $0, {name}"),
        Direction::WriteNumber(number) if FIELDS.contains(&&*name) => {
            format!("msr {name}, {number}")
        }
        _ => format!("msr {name}, $0"),
    })
}
