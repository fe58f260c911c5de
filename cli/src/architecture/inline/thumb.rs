//! The operands of inline assembly on Thumb-2. The FPU's registers are counted as singles.

use dagling_targets::mir::Reg;

use super::{
    Code, Dialect, Direction, GENERAL, Operand, Style, VECTOR, listed, numbered, print_constant,
    single,
};

pub static DIALECT: Dialect = Dialect {
    letters,
    named,
    print,
    boxes_floats: false,
    stack_pointer: Reg::new(GENERAL, 13),
    link_register: Some(Reg::new(GENERAL, 14)),
    copy: "mov $0, $1",
    constant: "mov $0, $1",
    jump: "b $0",
    flag: "",
    system_register,
    opening: |_| ".syntax unified\n.thumb",
    closing: ".syntax unified\n.thumb",
    nops: &[&0xBF00_u16.to_le_bytes()],
    checks_features: true,
    gnu_names: &[
        "arm-none-eabi-as",
        "arm-linux-gnueabihf-as",
        "arm-linux-gnueabi-as",
    ],
    gnu_flags: &["-march=armv8.1-m.main+dsp+fp.dp", "-meabi=5"],
};

/// Eight bits at any place, which is the commonest kind of modified immediate.
fn is_shifted_byte(number: i64) -> bool {
    let bits = number as u32;
    bits.checked_shr(bits.trailing_zeros()).unwrap_or(0) < 0x100
}

fn letters(code: &str) -> Option<Code> {
    Some(match code {
        "r" => Code::Among(GENERAL, u32::MAX),
        "l" => Code::Among(GENERAL, 0xFF),
        "h" => Code::Among(GENERAL, 0xFF00),
        "Te" => Code::Among(GENERAL, 0x5555),
        "To" => Code::Among(GENERAL, 0xAAAA),
        "t" | "w" => Code::Among(VECTOR, u32::MAX),
        "x" => Code::Among(VECTOR, 0xFFFF),
        "Q" | "Um" | "Un" | "Uq" | "Us" | "Ut" | "Uv" | "Uy" => Code::Memory,
        "I" => Code::Number(is_shifted_byte),
        "J" => Code::Number(|number| (-4095..4096).contains(&number)),
        "K" => Code::Number(|number| is_shifted_byte(!number)),
        "L" => Code::Number(|number| is_shifted_byte(number.wrapping_neg())),
        "M" => Code::Number(|number| (0..=32).contains(&number)),
        "j" => Code::Number(|number| u16::try_from(number).is_ok()),
        _ => return None,
    })
}

fn named(name: &str) -> Option<Code> {
    let alias = listed(name, "sb sl fp ip sp lr pc").map(|position| 9 + position);
    if let Some(number) = numbered(name, "r", 16).or(alias) {
        return Some(single(GENERAL, number));
    }
    [("s", 1), ("d", 2), ("q", 4)]
        .into_iter()
        .find_map(|(prefix, singles)| {
            let number = numbered(name, prefix, 32 / singles)?;
            Some(Code::Register(Reg::new(VECTOR, number * singles), singles))
        })
}

fn print(operand: &Operand, Style { modifier, .. }: Style) -> Option<String> {
    Some(match (operand, modifier) {
        (&Operand::Register(reg, ty), _) if reg.bank() == usize::from(VECTOR) => match modifier {
            None | Some('P') if ty.bits() > 32 => format!("d{}", reg.number() / 2),
            None | Some('P') => format!("s{}", reg.number()),
            Some('y') => format!("d{}[{}]", reg.number() / 2, reg.number() % 2),
            _ => return None,
        },
        (Operand::Memory(reg), None) | (Operand::Register(reg, _), Some('a')) => {
            format!("[r{}]", reg.number())
        }
        (Operand::Register(reg, _), None)
        | (Operand::Memory(reg), Some('m'))
        | (Operand::Pair(reg, _), None | Some('Q'))
        | (Operand::Pair(_, reg), Some('R' | 'H')) => format!("r{}", reg.number()),
        (Operand::Pair(low, high), Some('M')) => {
            format!("{{r{}, r{}}}", low.number(), high.number())
        }
        (Operand::Number(number), Some('B')) => (!number).to_string(),
        (Operand::Number(number), Some('L')) => (number & 0xFFFF).to_string(),
        _ => print_constant(operand, modifier, "#")?,
    })
}

fn system_register(name: &str, direction: Direction) -> Option<String> {
    let prefix = if name == "fpscr" { "v" } else { "" };
    // A name with colons is that of a coprocessor's register.
    (!name.contains(':')).then(|| match direction {
        Direction::Read => format!("{prefix}mrs $0, {name}"),
        _ => format!("{prefix}msr {name}, $0"),
    })
}
