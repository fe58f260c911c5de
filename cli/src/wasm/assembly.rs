//! Writes a unit as text from which llvm-mc makes an object like ours.

use std::fmt::Write;

use anyhow::{Context, Result, bail, ensure};
use dagling_llvm::Linkage;
use dagling_targets::Type;
use dagling_targets::wasm::{function_type, type_named};

use super::linking::{RelocationType, segment_name};
use super::{Datum, Item, ItemId, Kind, Unit};
use crate::directives::{plus, verbatim, write_data};

pub(super) struct Writer<'u, 's> {
    pub unit: &'u Unit<'s>,
    /// For each item that the object has.
    names: Vec<Option<String>>,
    /// The table that an indirect call means if it names none.
    pub function_table: ItemId,
    pub out: String,
}

/// llvm-mc reads no quoted name in WebAssembly's instructions and directives, and takes two words
/// for floats.
fn identifier(name: &str) -> Result<&str> {
    let is_plain = name
        .trim_start_matches('.')
        .starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "_.$".contains(letter))
        && !["nan", "infinity"]
            .iter()
            .any(|float| float.eq_ignore_ascii_case(name));
    ensure!(
        is_plain,
        "WebAssembly's assembly cannot spell the name `{:.100}`",
        name.escape_debug()
    );
    Ok(name)
}

/// Only a local item can take another name.
fn spelled(id: ItemId, item: &Item<'_>) -> Result<String> {
    match identifier(&item.name) {
        Ok(name) if item.linkage == Linkage::Private => Ok(format!(
            ".L{}{name}",
            if name.starts_with('.') { "" } else { "_" }
        )),
        Ok(name) if !name.starts_with(".L") => Ok(name.into()),
        _ if item.is_local() => Ok(format!(".L{}", id.0)),
        Ok(name) => {
            bail!("an assembler makes no symbol of `{name:.100}`, since it starts with `.L`")
        }
        Err(error) => Err(error),
    }
}

pub(super) fn value_type(ty: Type) -> &'static str {
    match ty.without_pointers(Type::I32) {
        Type::I32 => "i32",
        Type::I64 => "i64",
        Type::F32 => "f32",
        Type::F64 => "f64",
        Type::FUNCREF => "funcref",
        Type::EXTERNREF => "externref",
        _ => "v128",
    }
}

/// The parameters and the results of an encoded function type.
pub(super) fn value_types(ty: &[u8]) -> Result<[Vec<&'static str>; 2]> {
    let (_, lists) = function_type(ty, 0).context("internal error: a function has no type")?;
    Ok(lists.map(|list| {
        list.iter()
            .map(|&byte| value_type(type_named(byte)))
            .collect()
    }))
}

pub(super) fn signature(ty: &[u8]) -> Result<String> {
    value_types(ty)
        .map(|[params, results]| format!("({}) -> ({})", params.join(", "), results.join(", ")))
}

impl Unit<'_> {
    /// With one `char` for each byte.
    pub fn assembly(mut self) -> Result<String> {
        let (function_table, numbers, _) = self.prepare()?;
        let name = |id: ItemId| {
            numbers.symbols[id.0]
                .map(|_| spelled(id, &self.items[id.0]))
                .transpose()
        };
        let names = self.ids().map(name).collect::<Result<_>>()?;
        let mut writer = Writer {
            unit: &self,
            names,
            function_table,
            out: String::new(),
        };
        let features: Vec<_> = self
            .features()
            .filter(|&(sign, _)| sign == b'+')
            .map(|(_, name)| format!("+{name}"))
            .collect();
        let features = if features.is_empty() {
            String::new()
        } else {
            format!(" -mattr={}", features.join(","))
        };
        writeln!(
            writer.out,
            "# llvm-mc -filetype=obj -triple=wasm32{features}"
        )?;
        // Each use must come after the declaration, and each alias after what it names.
        for step in [Writer::declare, Writer::define, Writer::alias] {
            for id in self.ids().filter(|id| numbers.symbols[id.0].is_some()) {
                step(&mut writer, id)
                    .with_context(|| format!("in `{:.100}`", self.items[id.0].name))?;
            }
        }
        writer.ending()?;
        Ok(writer.out)
    }
}

impl Writer<'_, '_> {
    pub fn name(&self, id: ItemId) -> Result<String> {
        self.names[id.0]
            .clone()
            .context("internal error: a relocation has no symbol")
    }

    fn declare(&mut self, id: ItemId) -> Result<()> {
        let item = &self.unit.items[id.0];
        let name = self.name(id)?;
        let out = &mut self.out;
        match self.unit.original(id).kind {
            Kind::Function { ref ty, .. } => {
                writeln!(out, "\t.functype\t{name} {}", signature(ty)?)?
            }
            Kind::Global { ty, is_mutable, .. } => {
                writeln!(
                    out,
                    "\t.globaltype\t{name}, {}{}",
                    value_type(ty),
                    if is_mutable { "" } else { ", immutable" }
                )?;
            }
            Kind::Table { ty, size, .. } => {
                writeln!(out, "\t.tabletype\t{name}, {}, {size}", value_type(ty))?
            }
            Kind::Tag { .. } => writeln!(out, "\t.tagtype\t{name} i32")?,
            Kind::Data(_) | Kind::Alias { .. } => {}
        }
        let outside_names = match item.is_defined() {
            true => [("export_name", item.export_name), ("", None)],
            false => [
                ("import_module", item.import_module),
                ("import_name", item.import_name),
            ],
        };
        for (directive, outside) in outside_names
            .into_iter()
            .filter_map(|(directive, name)| Some((directive, name?)))
        {
            writeln!(out, "\t.{directive}\t{name}, {}", identifier(outside)?)?;
        }
        let directives = [
            (item.linkage == Linkage::Weak, "weak"),
            (
                item.linkage == Linkage::External && item.is_defined(),
                "globl",
            ),
            (item.is_hidden, "hidden"),
            (item.is_retained, "no_dead_strip"),
        ];
        let mut directives = directives.into_iter().filter(|(holds, _)| *holds);
        Ok(directives.try_for_each(|(_, directive)| writeln!(out, "\t.{directive}\t{name}"))?)
    }

    fn switch_to(&mut self, section: &str, item: &Item<'_>) -> Result<()> {
        let quoted = |name: &str| {
            verbatim(name.as_bytes()).with_context(|| format!("assembly cannot name `{name:.100}`"))
        };
        let is_string = matches!(&item.kind, Kind::Data(Some(datum)) if datum.is_string);
        let flags: String = [
            (is_string, 'S'),
            (item.is_thread_local, 'T'),
            (item.comdat.is_some(), 'G'),
        ]
        .iter()
        .filter(|flag| flag.0)
        .map(|flag| flag.1)
        .collect();
        let group = item
            .comdat
            .map(quoted)
            .transpose()?
            .map_or(String::new(), |group| format!(",{group},comdat"));
        Ok(writeln!(
            self.out,
            "\n\t.section\t{},\"{flags}\",@{group}",
            quoted(section)?
        )?)
    }

    fn define(&mut self, id: ItemId) -> Result<()> {
        let item = &self.unit.items[id.0];
        let name = self.name(id)?;
        match &item.kind {
            Kind::Function {
                ty,
                body: Some(body),
            } => {
                self.switch_to(&format!(".text.{name}"), item)?;
                writeln!(self.out, "{name}:\n\t.functype\t{name} {}", signature(ty)?)?;
                self.body(body)
            }
            Kind::Data(Some(datum)) => {
                self.switch_to(&segment_name(item, &name, datum), item)?;
                writeln!(self.out, "\t.p2align\t{}\n{name}:", datum.alignment.ilog2())?;
                self.datum(id, datum)?;
                Ok(writeln!(self.out, "\t.size\t{name}, {}", datum.size)?)
            }
            Kind::Global {
                first: Some(bytes), ..
            } if bytes.iter().any(|&byte| byte != 0) => {
                bail!("WebAssembly's assembly cannot give a global another first value than zero")
            }
            // Anywhere but among functions, the label would be taken for data.
            Kind::Global { first: Some(_), .. }
            | Kind::Table {
                is_defined: true, ..
            }
            | Kind::Tag { is_defined: true } => Ok(writeln!(self.out, "\n\t.text\n{name}:")?),
            Kind::Function { body: None, .. }
            | Kind::Data(None)
            | Kind::Global { first: None, .. }
            | Kind::Table {
                is_defined: false, ..
            }
            | Kind::Tag { is_defined: false }
            | Kind::Alias { .. } => Ok(()),
        }
    }

    fn datum(&mut self, id: ItemId, datum: &Datum<'_>) -> Result<()> {
        let bytes = |start: u32, end: u32, out: &mut String| {
            let given = datum
                .bytes
                .get(start as usize..datum.bytes.len().min(end as usize))
                .unwrap_or_default();
            write_data(given, (end - start).into(), out)
        };
        let mut offset = 0;
        for pointer in &datum.pointers {
            bytes(offset, pointer.offset, &mut self.out)?;
            let (ty, addend) = self.unit.pointer_type(id, pointer)?;
            let origin = if let RelocationType::DistanceWord = ty {
                "-."
            } else {
                ""
            };
            let target = self.name(pointer.target)?;
            writeln!(
                self.out,
                "\t.int32\t{target}{}{origin}",
                plus(addend.into())
            )?;
            offset = pointer.offset + 4;
        }
        Ok(bytes(offset, datum.size, &mut self.out)?)
    }

    fn alias(&mut self, id: ItemId) -> Result<()> {
        let Kind::Alias { target, offset } = self.unit.items[id.0].kind else {
            return Ok(());
        };
        let name = self.name(id)?;
        let original = self.name(target)?;
        match &self.unit.items[target.0].kind {
            Kind::Data(Some(datum)) => {
                writeln!(self.out, "\t.size\t{name}, {}", datum.size - offset as u32)?
            }
            _ => writeln!(self.out, "\t.type\t{name},@function")?,
        }
        Ok(writeln!(
            self.out,
            "{name} = {original}{}",
            plus(offset.into())
        )?)
    }

    fn ending(&mut self) -> Result<()> {
        for alike in self.unit.constructors.chunk_by(|one, next| one.0 == next.0) {
            let priority = u16::try_from(alike[0].0)
                .context("assembly has no priority of constructors past 65,535")?;
            writeln!(
                self.out,
                "\n\t.section\t.init_array.{priority},\"\",@\n\t.p2align\t2"
            )?;
            for &(_, id) in alike {
                let name = self.name(id)?;
                writeln!(self.out, "\t.int32\t{name}")?;
            }
        }
        for (name, contents) in &self.unit.custom_sections {
            let section = verbatim(format!("{}{name}", super::custom::PREFIX).as_bytes());
            let section = section.with_context(|| {
                format!("assembly cannot name the custom section `{name:.100}`")
            })?;
            writeln!(self.out, "\n\t.section\t{section},\"\",@")?;
            write_data(contents, contents.len() as u64, &mut self.out)?;
        }
        let count = self.unit.features().count();
        writeln!(
            self.out,
            "\n\t.section\t.custom_section.target_features,\"\",@\n\t.byte\t{count}"
        )?;
        for (sign, name) in self.unit.features() {
            writeln!(
                self.out,
                "\t.byte\t'{}', {}\n\t.ascii\t\"{name}\"",
                char::from(sign),
                name.len()
            )?;
        }
        Ok(())
    }
}
