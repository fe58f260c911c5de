//! DWARF 5: a unit for each compile unit, and the sections that hold them.

use std::collections::HashMap;

use anyhow::{Context, Result};
use dagling_llvm::{GlobalId, Metadata, NodeId};
use gimli::write::{
    self, Address, AttributeValue, Dwarf, EndianVec, Range, RangeList, RelocateWriter,
    RelocationTarget, Sections,
};
use gimli::{LittleEndian, constants::*};

use super::addresses::{address_in, has_address, referent};
use super::entries::Entries;
use super::nodes::{Node, elements};
use super::{Described, locations, scopes};
use crate::image::{Image, Referent, Relocation};

#[derive(Clone)]
struct Written {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<write::Relocation>,
}

impl RelocateWriter for Written {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: write::Relocation) {
        self.relocations.push(relocation);
    }
}

pub fn write<'s>(
    image: &mut Image<'s>,
    metadata: Metadata<'s>,
    functions: &[Described],
) -> Result<()> {
    let mut by_unit = HashMap::<_, Vec<_>>::new();
    for function in functions {
        by_unit
            .entry(metadata.link(function.subprogram, b"unit"))
            .or_default()
            .push(function);
    }
    let globals = (0..)
        .map(GlobalId)
        .zip(&image.module.globals)
        .filter(|&(id, _)| has_address(image, id));
    let holders: HashMap<_, _> = globals
        .filter_map(|(id, global)| Some((global.debug?, id)))
        .collect();

    let mut dwarf = Dwarf::new();
    for id in elements(&metadata, metadata.units).into_iter().flatten() {
        let node = Node::read(&metadata, id);
        let functions = by_unit.remove(&Some(id)).unwrap_or_default();
        if node.kind == b"DICompileUnit" && !node.has("emissionKind", "NoDebug") {
            let mut entries = Entries::new(
                metadata,
                &node,
                (image.architecture.pointer_bits() / 8) as u8,
            );
            scopes::add_functions(&mut entries, image, &functions);
            add_ranges(&mut entries, &functions);
            for global in node.list(&metadata, "globals").into_iter().flatten() {
                add_global(&mut entries, global, holders.get(&global).copied());
            }
            for kept in ["enums", "retainedTypes"]
                .into_iter()
                .flat_map(|name| node.list(&metadata, name))
                .flatten()
            {
                entries.type_entry(kept);
            }
            dwarf.units.add(entries.finish());
        }
    }
    let mut sections = Sections::new(Written {
        bytes: EndianVec::new(LittleEndian),
        relocations: vec![],
    });
    dwarf
        .write(&mut sections)
        .context("cannot write the debug information")?;
    place(image, &sections)
}

fn add_ranges(entries: &mut Entries<'_>, functions: &[&Described]) {
    let range = |function: &&Described| Range::StartLength {
        begin: address_in(function.placement, 0),
        length: function.placement.size,
    };
    let ranges: Vec<_> = functions
        .iter()
        .filter(|function| function.placement.size > 0)
        .map(range)
        .collect();
    if !ranges.is_empty() {
        let root = entries.unit.root();
        let ranges = entries.unit.ranges.add(RangeList(ranges));
        entries.set(
            root,
            DW_AT_low_pc,
            AttributeValue::Address(Address::Constant(0)),
        );
        entries.set(root, DW_AT_ranges, AttributeValue::RangeListRef(ranges));
    }
}

/// Adds the variable of a `DIGlobalVariableExpression`. Its expression starts from the address of
/// `holder`, or is a constant if the variable was optimized away.
fn add_global(entries: &mut Entries<'_>, pair: NodeId, holder: Option<GlobalId>) {
    let metadata = entries.metadata;
    let pair = Node::read(&entries.metadata, pair);
    let Some(variable) = pair.link("var") else {
        return;
    };
    let node = Node::read(&metadata, variable);
    // A debugger would take a block without code for a part of the scope around it.
    if node.text("name").is_none()
        || node
            .link("scope")
            .is_some_and(|scope| entries.is_absent_block(scope))
    {
        return;
    }
    let bits = node.link("type").and_then(|ty| entries.bits_of(ty));
    let location = locations::of_global(&metadata, pair.link("expr"), holder, bits);
    if let (Some(entry), Some(location)) = (entries.entry(variable), location) {
        entries.set(entry, DW_AT_location, AttributeValue::Exprloc(location));
    }
}

fn place(image: &mut Image<'_>, sections: &Sections<Written>) -> Result<()> {
    let mut placements = HashMap::new();
    sections.for_each(|id, written| {
        let bytes = written.bytes.slice();
        if !bytes.is_empty() {
            let section = image.unloaded_section(id.name());
            placements.insert(id, image.append(section, bytes, bytes.len() as u64, 1)?);
        }
        anyhow::Ok(())
    })?;
    let absolute = image.dialect.absolute;
    sections.for_each(|id, written| {
        for relocation in &written.relocations {
            let (referent, bias) = match relocation.target {
                RelocationTarget::Symbol(symbol) => (referent(symbol), 0),
                RelocationTarget::Section(other) => (
                    Referent::Section(placements[&other].section),
                    placements[&other].offset,
                ),
            };
            image.sections[placements[&id].section.0]
                .relocations
                .push(Relocation {
                    offset: placements[&id].offset + relocation.offset as u64,
                    kind: absolute.of(relocation.size.into())?,
                    referent,
                    addend: relocation.addend.wrapping_add_unsigned(bias),
                });
        }
        // `gimli` fills in some offsets late.
        placements.get(&id).into_iter().for_each(|own| {
            image.sections[own.section.0]
                .relocations
                .sort_by_key(|each| each.offset)
        });
        Ok(())
    })
}
