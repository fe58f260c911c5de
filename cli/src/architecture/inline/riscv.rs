//! The operands of inline assembly on RISC-V.

use dagling_targets::RiscV;
use dagling_targets::mir::Reg;

use super::{
    Code, Dialect, GENERAL, Operand, Style, VECTOR, listed, numbered, print_constant, single,
};

pub static RV32: Dialect = Dialect {
    letters,
    named,
    print,
    boxes_floats: true,
    stack_pointer: Reg::new(GENERAL, 2),
    link_register: Some(Reg::new(GENERAL, 1)),
    copy: "mv $0, $1",
    constant: "li $0, $1",
    jump: "j $0",
    flag: "",
    system_register: |_, _| None,
    // A linker may not shorten this code, since the branches around it have no relocations.
    opening: |needs| match RiscV::has_feature(needs.features, "c") {
        true => ".option push\n.option norelax\n.option rvc",
        false => ".option push\n.option norelax\n.option norvc",
    },
    closing: ".option pop",
    nops: &[&[0x13, 0, 0, 0], &[0x01, 0]],
    checks_features: true,
    gnu_names: &[
        "riscv64-linux-gnu-as",
        "riscv64-unknown-elf-as",
        "riscv32-unknown-elf-as",
    ],
    gnu_flags: &["-march=rv32gc_zba_zbb_zbc_zbs", "-mabi=ilp32", "-mno-relax"],
};

pub static RV64: Dialect = Dialect {
    gnu_flags: &["-march=rv64gc_zba_zbb_zbc_zbs", "-mabi=lp64", "-mno-relax"],
    ..RV32
};

/// The ABI's names for each bank.
const NAMES: [&str; 2] = [
    "zero ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6",
    "ft0 ft1 ft2 ft3 ft4 ft5 ft6 ft7 fs0 fs1 fa0 fa1 fa2 fa3 fa4 fa5 fa6 fa7 fs2 fs3 fs4 fs5 fs6 fs7 fs8 fs9 \
     fs10 fs11 ft8 ft9 ft10 ft11",
];
/// The numbers of those that compressed instructions can name.
const COMPRESSED: u32 = 0xFF00;

fn letters(code: &str) -> Option<Code> {
    Some(match code {
        "r" | "R" => Code::Among(GENERAL, u32::MAX),
        "cr" | "cR" => Code::Among(GENERAL, COMPRESSED),
        "f" => Code::Among(VECTOR, u32::MAX),
        "cf" => Code::Among(VECTOR, COMPRESSED),
        "A" => Code::Memory,
        "I" => Code::Number(|number| (-2048..2048).contains(&number)),
        "J" => Code::Number(|number| number == 0),
        "K" => Code::Number(|number| (0..32).contains(&number)),
        "S" => Code::Constant,
        _ => return None,
    })
}

fn named(name: &str) -> Option<Code> {
    let name = if name == "fp" { "s0" } else { name };
    [(GENERAL, "x"), (VECTOR, "f")]
        .into_iter()
        .find_map(|(bank, prefix)| {
            let number = numbered(name, prefix, 32).or(listed(name, NAMES[usize::from(bank)]));
            Some(single(bank, number?))
        })
}

fn print(operand: &Operand, Style { modifier, .. }: Style) -> Option<String> {
    let name = |reg: Reg| {
        NAMES[reg.bank()]
            .split_ascii_whitespace()
            .nth(reg.number().into())
    };
    Some(match (operand, modifier) {
        (&Operand::Memory(reg), None) | (&Operand::Register(reg, _), Some('a')) => {
            format!("0({})", name(reg)?)
        }
        (&(Operand::Register(reg, _) | Operand::Pair(reg, _)), None | Some('z')) => {
            name(reg)?.into()
        }
        (Operand::Register(reg, _), Some('N')) => reg.number().to_string(),
        (Operand::Register(..), Some('i')) => String::new(),
        (_, Some('i')) => "i".into(),
        (Operand::Number(0), Some('z')) => "zero".into(),
        _ => print_constant(operand, modifier.filter(|&letter| letter != 'z'), "")?,
    })
}
