//! Prints a function's body. Assembly names the kind of each `end` and the type of each `select`,
//! which the bytes do not, so this follows the scopes and the operand stack.

use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use dagling_targets::Relocation;
use dagling_targets::wasm::assembly::{EXNREF, Immediate, Instruction, Reader};
use dagling_targets::wasm::{Use, type_named};

use super::assembly::{Writer, signature, value_type, value_types};
use super::linking::RelocationType;
use super::{Body, ItemId, Kind, use_of};
use crate::directives::plus;

/// Deeper scopes are indented no further, which keeps the text linear.
const DEEPEST_INDENT: usize = 16;

struct Listing<'l> {
    writer: &'l Writer<'l, 'l>,
    body: &'l Body,
    relocations: &'l [Relocation],
    locals: Vec<&'static str>,
    stack: Vec<&'static str>,
    /// Each with the height of the stack at its start, and the type of its result.
    scopes: Vec<(String, usize, Option<&'static str>)>,
    out: String,
}

impl Writer<'_, '_> {
    pub(super) fn body(&mut self, body: &Body) -> Result<()> {
        let [mut locals, _] = value_types(body.ty(0))?;
        let mut reader = Reader {
            bytes: &body.text,
            offset: 0,
        };
        let params = locals.len();
        let runs = reader.unsigned().unwrap_or(0);
        for (count, ty) in (0..runs).map_while(|_| reader.unsigned().zip(reader.byte())) {
            locals.extend(std::iter::repeat_n(name_of_type(ty), count as usize));
        }
        let scopes = vec![("function".into(), 0, None)];
        let relocations = &body.relocations[..];
        let mut listing = Listing {
            writer: self,
            body,
            relocations,
            locals,
            stack: vec![],
            scopes,
            out: String::new(),
        };
        while reader.offset < body.text.len() {
            let start = reader.offset;
            let inst = reader.instruction();
            listing.instruction(&inst.with_context(|| {
                format!("the instruction at offset {start:#x} cannot be printed")
            })?)?;
        }
        let Listing {
            locals,
            out,
            relocations,
            ..
        } = listing;
        ensure!(
            relocations.is_empty(),
            "internal error: a relocation is in no instruction"
        );
        if locals.len() > params {
            writeln!(self.out, "\t.local\t{}", locals[params..].join(", "))?;
        }
        self.out += &out;
        Ok(())
    }
}

fn name_of_type(byte: u8) -> &'static str {
    if byte == EXNREF {
        "exnref"
    } else {
        value_type(type_named(byte))
    }
}

/// The type that the instruction of this name gives, if its name tells.
fn result_type(mnemonic: &str) -> &'static str {
    let (shape, operation) = mnemonic.split_once('.').unwrap_or_default();
    let lane = ["i64", "f32", "f64"]
        .into_iter()
        .find(|lane| shape.starts_with(lane))
        .unwrap_or("i32");
    match (
        shape.contains('x') || shape == "v128",
        operation.split('_').next().unwrap_or_default(),
    ) {
        (false, "eq" | "ne" | "lt" | "gt" | "le" | "ge" | "eqz")
        | (true, "any" | "all" | "bitmask") => "i32",
        (false, _) | (true, "extract") => lane,
        (true, _) => "v128",
    }
}

/// A float that an assembler reads exactly. Nothing for a NaN, whose payload it would lose.
fn hexadecimal(number: f64) -> Option<String> {
    let sign = if number.is_sign_negative() { "-" } else { "" };
    let bits = number.abs().to_bits();
    let fraction = format!(".{:013x}", bits % (1 << 52));
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    match (bits >> 52) as i32 {
        _ if bits == 0 => Some(format!("{sign}0x0p0")),
        0 => Some(format!("{sign}0x0{fraction}p-1022")),
        0x7FF => number.is_infinite().then(|| format!("{sign}infinity")),
        exponent => Some(format!("{sign}0x1{fraction}p{}", exponent - 1023)),
    }
}

impl Listing<'_> {
    fn line(&mut self, mnemonic: &str, operands: &str) {
        let indent = 2 * self.scopes.len().saturating_sub(1).min(DEEPEST_INDENT);
        self.out += format!("\t{:indent$}{mnemonic} {operands}", "").trim_end();
        self.out.push('\n');
    }

    /// Takes the relocation at `offset`, if there is one.
    fn relocation(&mut self, offset: usize) -> Option<Relocation> {
        self.relocations
            .first()
            .filter(|next| next.offset as usize == offset)?;
        self.relocations.split_off_first().copied()
    }

    fn apply(&mut self, taken: usize, given: impl IntoIterator<Item = &'static str>) {
        self.stack.truncate(self.stack.len().saturating_sub(taken));
        self.stack.extend(given);
    }

    fn instruction(&mut self, inst: &Instruction<'_>) -> Result<()> {
        let mnemonic = inst.to_string();
        let mut operands = vec![];
        let mut named = None;
        let mut result = None;
        let number = if let Some(Immediate::Number(number, _)) = inst.immediates[0] {
            number
        } else {
            0
        };
        for immediate in inst.immediates.into_iter().flatten() {
            match immediate {
                Immediate::Number(_, offset) if let Some(relocation) = self.relocation(offset) => {
                    named = named.or(Some(relocation));
                    operands.extend(self.referent(&relocation)?);
                }
                Immediate::Number(..) if mnemonic.ends_with("call_indirect") => {}
                Immediate::Number(number, _) => operands.push(number.to_string()),
                Immediate::Type(byte) => result = Some(name_of_type(byte)),
                Immediate::Alignment(power) => write!(operands[0], ":p2align={power}")?,
                Immediate::Bytes(bytes) if bytes.len() < 16 => return self.float(bytes),
                Immediate::Bytes(bytes) => operands.extend(bytes.iter().map(u8::to_string)),
                Immediate::List(mut reader, count) => {
                    let depths: Vec<_> = (0..count)
                        .map_while(|_| Some(reader.unsigned()?.to_string()))
                        .collect();
                    operands.push(format!("{{{}}}", depths.join(", ")));
                }
            }
        }
        let item = named
            .and_then(|named| ItemId::of(named.referent))
            .map(|id| &self.writer.unit.original(id).kind);
        match (&*mnemonic, item) {
            ("end" | "delegate" | "catch" | "catch_all", _) => {
                let (kind, height, result) = self
                    .scopes
                    .pop()
                    .context("internal error: a body has too many ends")?;
                self.stack.truncate(height);
                if mnemonic == "end" {
                    self.stack.extend(result);
                    self.line(&format!("end_{kind}"), "");
                    return Ok(());
                }
                self.line(&mnemonic, &operands.concat());
                if mnemonic != "delegate" {
                    self.scopes.push((kind, height, result));
                }
                return Ok(());
            }
            ("block" | "loop" | "if" | "try" | "try_table", _) => {
                self.apply(usize::from(mnemonic == "if"), None);
                let operand = match &operands[..] {
                    [tag, depth] => format!("(catch {tag} {depth})"),
                    [depth] => format!("(catch_all_ref {depth})"),
                    _ => result.unwrap_or_default().into(),
                };
                self.line(&mnemonic, &operand);
                self.scopes.push((mnemonic, self.stack.len(), result));
                return Ok(());
            }
            ("select", _) => return self.select(),
            ("ref.null", _) => {
                let ty = value_type(type_named(number as u8));
                self.stack.push(ty);
                self.line(&format!("ref.null_{}", ty.trim_end_matches("ref")), "");
                return Ok(());
            }
            ("local.get", _) => self.stack.extend(self.locals.get(number as usize)),
            ("local.set" | "br_if" | "br_table" | "drop", _) => self.apply(1, None),
            ("memory.copy" | "memory.fill", _) => self.apply(3, None),
            (
                "global.get" | "table.get",
                Some(&(Kind::Global { ty, .. } | Kind::Table { ty, .. })),
            ) => {
                self.apply(inst.arity().0, [value_type(ty)]);
            }
            _ if let Some(call) = named.filter(|_| mnemonic.contains("call")) => {
                let ty = if let Some(Kind::Function { ty, .. }) = item {
                    ty
                } else {
                    self.body.ty(call.addend)
                };
                let [params, results] = value_types(ty)?;
                self.apply(params.len() + usize::from(item.is_none()), results);
                operands.extend(item.is_none().then(|| signature(ty)).transpose()?);
            }
            _ => self.apply(
                inst.arity().0,
                (inst.arity().1 > 0).then(|| result_type(&mnemonic)),
            ),
        }
        self.line(&mnemonic, &operands.join(", "));
        Ok(())
    }

    /// Nothing for the type of a call, which comes last, or for the table that a call means anyway.
    fn referent(&self, relocation: &Relocation) -> Result<Option<String>> {
        let Some(id) =
            ItemId::of(relocation.referent).filter(|&id| id != self.writer.function_table)
        else {
            return Ok(None);
        };
        let (modifier, addend) = match self.writer.unit.relocation_type(use_of(relocation)?, id)? {
            _ if use_of(relocation)? == Use::Cell => ("@GOT", 0),
            RelocationType::AccessOffset | RelocationType::AddressConstant => {
                ("", relocation.addend)
            }
            RelocationType::RelativeAddressConstant => ("@MBREL", relocation.addend),
            RelocationType::RelativeFunctionConstant => ("@TBREL", 0),
            RelocationType::ThreadAddressConstant => ("@TLSREL", relocation.addend),
            RelocationType::FunctionIndex
            | RelocationType::FunctionConstant
            | RelocationType::GlobalIndex
            | RelocationType::TagIndex
            | RelocationType::TableIndex => ("", 0),
            RelocationType::FunctionWord
            | RelocationType::AddressWord
            | RelocationType::DistanceWord
            | RelocationType::TypeIndex(_) => {
                anyhow::bail!("internal error: code has a relocation that names no operand")
            }
        };
        Ok(Some(format!(
            "{}{modifier}{}",
            self.writer.name(id)?,
            plus(addend.into())
        )))
    }

    fn float(&mut self, bytes: &[u8]) -> Result<()> {
        let (ty, integer, number, bits) = match bytes.try_into() {
            Ok(single) => (
                "f32",
                "i32",
                f32::from_le_bytes(single).into(),
                i32::from_le_bytes(single).into(),
            ),
            Err(_) => (
                "f64",
                "i64",
                f64::from_le_bytes(bytes.try_into()?),
                i64::from_le_bytes(bytes.try_into()?),
            ),
        };
        match hexadecimal(number) {
            Some(text) => self.line(&format!("{ty}.const"), &format!("{text} # {number:?}")),
            None => {
                self.line(&format!("{integer}.const"), &bits.to_string());
                self.line(&format!("{ty}.reinterpret_{integer}"), "");
            }
        }
        self.stack.push(ty);
        Ok(())
    }

    fn select(&mut self) -> Result<()> {
        let ty = *self
            .stack
            .iter()
            .nth_back(1)
            .context("internal error: a select has no operands")?;
        self.apply(3, [ty]);
        if !ty.ends_with("ref") {
            self.line(&format!("{ty}.select"), "");
            return Ok(());
        }
        // llvm-mc would encode a select with no type, which references may not have.
        let [condition, other, chosen] =
            [0, 1, 2].map(|offset| (self.locals.len() + offset).to_string());
        self.locals.extend(["i32", ty, ty]);
        [&condition, &other, &chosen]
            .into_iter()
            .for_each(|local| self.line("local.set", local));
        self.line("local.get", &condition);
        let lines = [
            ("if", ty),
            ("  local.get", &chosen),
            ("else", ""),
            ("  local.get", &other),
            ("end_if", ""),
        ];
        lines
            .into_iter()
            .for_each(|(mnemonic, operand)| self.line(mnemonic, operand));
        Ok(())
    }
}
