//! Writes a function that calls each intrinsic in a target's `intrinsics*.rules`.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use dagling_rulegen::{Declaration, Kind, Parameter, Type, describe_intrinsics, read_folder};

/// Each argument and each result has so many bytes, as in `driver.c`.
const ROOM: usize = 32;
/// The first bytes of the output are the memory that an intrinsic may access.
const MEMORY: usize = 256;

/// One `intrinsic` line.
pub struct Call(pub Declaration);

fn spell(name: &str) -> String {
    let Some(ty) = Type::parse(name).filter(|ty| ty.kind != Kind::Void) else {
        return name.into();
    };
    let lane = match (ty.kind, ty.lane_bits) {
        (Kind::Int, bits) => format!("i{bits}"),
        (_, 16) => "half".into(),
        (_, 32) => "float".into(),
        _ => "double".into(),
    };
    match ty.lanes {
        0 => lane,
        lanes => format!("<{lanes} x {lane}>"),
    }
}

fn constant(ty: &str, number: i64) -> String {
    match Type::parse(ty).filter(|ty| ty.lanes > 0) {
        Some(vector) => format!("splat (i{} {number})", vector.lane_bits),
        None => number.to_string(),
    }
}

/// The constants to try, if `param` must be one.
fn choices(param: &Parameter) -> Option<[i64; 4]> {
    match param.range {
        Some((low, high)) => Some([0, 37, 71, 100].map(|part| low + (high - low) * part / 100)),
        None => (param.name == "scale").then_some([1, 2, 4, 8]),
    }
}

impl Call {
    /// Those of the target whose folder is `target`.
    pub fn all(target: &str) -> Result<Vec<Self>> {
        let folder = format!("../targets/src/{target}/rules");
        let files = read_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder))?;
        let mut calls: Vec<Self> = vec![];
        for mut line in describe_intrinsics(&files)? {
            // A preferred rule needs what the general one before it does.
            if let Some(general) = calls.iter().find(|call| call.0.name == line.name) {
                line.needs.extend(general.0.needs.iter().cloned());
            }
            calls.push(Self(line));
        }
        calls.retain(|call| call.0.place.contains("rules/intrinsics"));
        Ok(calls)
    }

    pub fn needs(&self, feature: &str) -> bool {
        self.0.needs.iter().any(|need| need == feature)
    }

    /// What it needs, as `-mattr` spells that.
    pub fn features(&self) -> Vec<&str> {
        let spelled = self.0.needs.iter().filter_map(|need| match need.as_str() {
            "rv32" | "rv64" => None,
            "sse41" => Some("sse4.1"),
            "sse42" => Some("sse4.2"),
            "float_unit" => Some("fp-armv8"),
            "carryless" => Some("zbkc"),
            "single" if self.0.place.contains("riscv") => Some("f"),
            "single" => Some("vfp2sp"),
            "v8" => Some("v8m.main"),
            other => Some(other),
        });
        spelled.collect()
    }

    /// The function `name`, with the features that the intrinsic needs and with `more`.
    pub fn function(&self, name: &str, more: &str) -> String {
        let needed: String = self.features().iter().map(|it| format!(",+{it}")).collect();
        self.function_with(name, &format!("{more}{needed}"), None)
    }

    /// The function `name`, which reads arguments at `%in` and writes results at `%out`. `odd` is
    /// the position of a constant argument and its value.
    pub fn function_with(&self, name: &str, features: &str, odd: Option<(usize, i64)>) -> String {
        let Declaration {
            params, results, ..
        } = &self.0;
        let (callee, element) = match self.0.name.split_once(".of.") {
            Some((callee, ty)) => (callee, format!(" elementtype({ty})")),
            None => (self.0.name.as_str(), String::new()),
        };
        let fields: Vec<_> = results.iter().map(|ty| spell(ty)).collect();
        let result = match &fields[..] {
            [only] => only.clone(),
            _ => format!("{{ {} }}", fields.join(", ")),
        };
        let mut body = String::new();
        let mut line = |text: String| writeln!(body, "  {text}").unwrap();
        let rounds = if params.iter().any(|it| choices(it).is_some()) && callee != "aarch64.break" {
            4
        } else {
            1
        };
        for round in 0..rounds {
            let mut arguments = vec![];
            for (position, param) in params.iter().enumerate() {
                let ty = spell(&param.ty);
                let value = format!("%a{round}.{position}");
                let number = match odd {
                    Some((at, number)) if at == position => Some(number),
                    _ => choices(param).map(|choices| choices[(1 + round + position) % 4]),
                };
                if let Some(number) = number {
                    arguments.push(format!("{ty} {}", constant(&param.ty, number)));
                } else if param.ty == "ptr" && param.name != "frame" {
                    line(format!(
                        "{value} = getelementptr i8, ptr %out, i32 {}",
                        64 * round
                    ));
                    arguments.push(format!("ptr{element} {value}"));
                } else if param.ty != "ptr" {
                    let offset = ROOM * position;
                    line(format!(
                        "{value}.p = getelementptr i8, ptr %in, i32 {offset}"
                    ));
                    if param.name == "index" {
                        line(format!("{value}.any = load {ty}, ptr {value}.p"));
                        line(format!(
                            "{value} = and {ty} {value}.any, {}",
                            constant(&param.ty, 7)
                        ));
                    } else {
                        line(format!("{value} = load {ty}, ptr {value}.p"));
                    }
                    arguments.push(format!("{ty} {value}"));
                }
            }
            let call = format!("call {result} @llvm.{callee}({})", arguments.join(", "));
            if result == "void" {
                line(call);
                continue;
            }
            if callee == "arm.sel" && features.contains("+dsp") {
                line("call i32 @llvm.arm.usub8(i32 %a0.1, i32 %a0.0)".into());
            }
            if self.needs("fma") {
                // Which of several NaNs comes out depends on the form that a compiler chooses.
                let lanes = Type::parse(&results[0]).map_or(0, |ty| ty.lanes);
                line(format!(
                    "%any = {call}\n  %nan = fcmp uno {result} %any, %any"
                ));
                line(format!(
                    "%r0 = select <{lanes} x i1> %nan, {result} %a0.0, {result} %any"
                ));
            } else {
                line(format!("%r{round} = {call}"));
            }
            let mut kept = vec![];
            for (position, ty) in fields.iter().enumerate() {
                if fields.len() == 1 {
                    kept.push(format!("{ty} %r{round}"));
                } else {
                    line(format!(
                        "%r{round}.{position} = extractvalue {result} %r{round}, {position}"
                    ));
                    kept.push(format!("{ty} %r{round}.{position}"));
                }
            }
            if self.0.is_ordered && self.needs("dsp") {
                line("%flags = call i32 @llvm.arm.sel(i32 -1, i32 0)".into());
                kept.push("i32 %flags".into());
            }
            // RV64 keeps a word sign-extended, and counts on that.
            if result == "i32" {
                line(format!("%wide{round} = sext i32 %r{round} to i64"));
                kept.push(format!("i64 %wide{round}"));
            }
            for (position, value) in kept.iter().enumerate() {
                let offset = MEMORY + ROOM * (4 * round + position);
                line(format!(
                    "%o{round}.{position} = getelementptr i8, ptr %out, i32 {offset}"
                ));
                line(format!("store {value}, ptr %o{round}.{position}"));
            }
        }
        let features = features.trim_start_matches(',');
        format!(
            "define void @{name}(ptr %in, ptr %out) nounwind \"target-features\"=\"{features}\" {{\n{body}  ret void\n}}\n"
        )
    }
}
