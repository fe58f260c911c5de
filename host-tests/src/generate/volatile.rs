//! A function of volatile accesses, each of which every target can make with one instruction.

use std::fmt::Write;

use dagling_targets::Type;

use super::{Choices, int, spell};

/// The text of the function, and the number of its accesses.
///
/// They overlap, repeat and adjoin, and their values are often unused or partly used. All of that
/// invites a compiler to drop, merge or split one. The function touches no other memory, apart from
/// its frame.
pub fn volatile_accesses(choices: &mut Choices<'_>) -> (String, usize) {
    let count = choices.u32(1..8);
    let mut ty = any_type(choices);
    // The code before, among and after the accesses. Only accesses with nothing between them can be
    // merged.
    let mut pieces = [String::new(), String::new(), String::new()];
    let (before, among, after) = if choices.bool() { (0, 1, 2) } else { (1, 1, 1) };
    for n in 0..count {
        if choices.one_in(3) {
            ty = any_type(choices);
        }
        let spelled = spell(ty);
        let bits = int(ty.bits());
        let offset = ty.bytes() * choices.pick(&[n, n, n, 0, 1, 600]);
        let place = format!("ptr %address{n}, align {}", ty.bytes());
        _ = writeln!(
            pieces[before],
            "  %address{n} = getelementptr i8, ptr %base, i64 {offset}"
        );
        let mut term = "0".to_owned();
        if choices.one_in(3) {
            let source = if before == among { n } else { 0 };
            _ = writeln!(
                pieces[before],
                "  %bits{n} = {} i64 %sum{source} to {bits}",
                resize(Type::I64, bits)
            );
            _ = writeln!(
                pieces[before],
                "  %value{n} = bitcast {bits} %bits{n} to {spelled}"
            );
            let value = if choices.one_in(3) {
                "zeroinitializer".to_owned()
            } else {
                format!("%value{n}")
            };
            _ = writeln!(pieces[among], "  store volatile {spelled} {value}, {place}");
        } else {
            let used = choices.pick(&[bits, bits, Type::I8]);
            let extension = if used == Type::I64 {
                "bitcast"
            } else {
                choices.pick(&["zext", "sext"])
            };
            _ = writeln!(
                pieces[among],
                "  %value{n} = load volatile {spelled}, {place}"
            );
            _ = writeln!(
                pieces[after],
                "  %bits{n} = bitcast {spelled} %value{n} to {bits}"
            );
            _ = writeln!(
                pieces[after],
                "  %part{n} = {} {bits} %bits{n} to {used}",
                resize(bits, used)
            );
            _ = writeln!(
                pieces[after],
                "  %term{n} = {extension} {used} %part{n} to i64"
            );
            if !choices.one_in(3) {
                term = format!("%term{n}");
            }
        }
        _ = writeln!(pieces[after], "  %sum{} = xor i64 %sum{n}, {term}", n + 1);
    }
    let text = format!(
        "define i64 @device(ptr %base, i64 %sum0) {{\n{}  ret i64 %sum{count}\n}}\n",
        pieces.concat()
    );
    (text, count as usize)
}

/// A scalar or a vector of at most eight bytes.
fn any_type(choices: &mut Choices<'_>) -> Type {
    let lane = choices.pick(&[
        Type::I8,
        Type::I16,
        Type::I32,
        Type::I64,
        Type::F16,
        Type::F32,
        Type::F64,
    ]);
    let lanes = (1 << choices.u32(..4)).min(8 / lane.bytes());
    if choices.bool() && lanes > 1 {
        lane.with_lanes(lanes)
    } else {
        lane
    }
}

/// The cast from an integer to one that is no wider.
fn resize(from: Type, to: Type) -> &'static str {
    if from == to { "bitcast" } else { "trunc" }
}
