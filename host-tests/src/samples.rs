//! The function that `fixtures/stored/` keeps for each target, as the first version stored it.
//!
//! Those files are never made again: every later version must load and run them.

use std::path::{Path, PathBuf};

use dagling_targets::{
    Access, Builder, Code, IntCondition, Opcode, Param, Referent, Signature, Symbol, TrapCode, Type,
};

use crate::platform::Platform;

/// The platforms that have a file.
pub const PLATFORMS: [&str; 7] = [
    "x86-64", "aarch64", "riscv32", "riscv64", "thumb", "hexagon", "wasm32",
];

pub const UNARY: Signature<'static> = Signature::new(&[Param::I32], &[Param::I32]);
/// A function of [`UNARY`], which computes [`helper`].
pub const HELPER: Symbol = Symbol::new(1).unwrap().near();
/// A constant with [`NUMBER_BYTES`].
pub const NUMBERS: Symbol = Symbol::new(2).unwrap();
pub const NUMBER_BYTES: [u8; 8] = [0, 0, 0, 0, 40, 0, 0, 0];
/// The code of the load from [`NUMBERS`].
pub const FAULT: TrapCode = TrapCode::new(21).unwrap();
const ABSENT: Symbol = Symbol::new(3).unwrap().weak();

pub fn path(platform: &Platform) -> PathBuf {
    Path::new(crate::FIXTURES).join(format!("stored/{}.v1", platform.name))
}

pub fn helper(x: i32) -> i32 {
    x * 1000
}

pub fn build_helper(b: &mut Builder<'_>) {
    let x = b.param(0);
    let product = b.mul_imm(x, 1000);
    b.ret(&[product]);
}

/// What the sample gives for `x`.
pub fn expected(x: i32) -> i32 {
    (f64::from(helper(x)) % 37.7) as i32 + 40
}

/// The sample, which has every kind of referent and of section. WebAssembly's has no trap table.
pub fn build(b: &mut Builder<'_>, is_native: bool) {
    b.set_source(Some(7));
    let x = b.param(0);
    let [helper, absent] = [HELPER, ABSENT].map(|symbol| b.symbol(symbol, 0));
    let helped = b.call(helper, &UNARY, &[x]);
    let operands = [b.cast(Opcode::SiToFp, helped, Type::F64), b.f64(37.7)];
    let remainder = b.apply(Opcode::FRem, &operands);
    let whole = b.cast(Opcode::FpToSi, remainder, Type::I32);
    let [right, wrong] = [b.block(), b.block()];
    let labels = [right, wrong].map(|block| b.block_address(block));
    let is_absent = b.icmp_imm(IntCondition::Eq, absent, 0);
    let label = b.select(is_absent, labels[0], labels[1]);
    b.indirect_jump(label, &[right, wrong]);

    b.switch_to(right);
    let place = b.symbol(NUMBERS, 4);
    let number = match is_native {
        true => b.trapping_load(Type::I32, place, Access::aligned(4), FAULT),
        false => b.load(Type::I32, place, Access::aligned(4)),
    };
    let sum = b.add(whole, number);
    b.ret(&[sum]);

    b.switch_to(wrong);
    b.ret(&[x]);
}

/// The names of the routines that `code` needs of its host.
pub fn routines<'c>(code: &Code<'c>) -> impl Iterator<Item = String> + use<'c> {
    code.relocations()
        .filter_map(|relocation| match relocation.referent {
            Referent::Runtime(routine) if !routine.is_named("_GLOBAL_OFFSET_TABLE_") => {
                Some(routine.to_string())
            }
            _ => None,
        })
}
