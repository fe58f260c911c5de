//! The custom sections that make a module an object, by the WebAssembly tool conventions.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use dagling_llvm::Linkage;
use wasm_encoder::{CustomSection, Encode, SymbolTable};

use super::numbering::{List, Numbers};
use super::{Datum, Item, ItemId, Kind, Unit};

const VERSION: u8 = 2;
const THREAD_LOCAL_SYMBOL: u32 = 0x100;
const STRINGS_SEGMENT: u32 = 1;
const THREAD_LOCAL_SEGMENT: u32 = 2;
const RETAINED_SEGMENT: u32 = 4;

enum Subsection {
    Segments = 5,
    Constructors,
    Comdats,
    Symbols,
}

enum SymbolKind {
    Function,
    Data,
    Global,
    Tag = 4,
    Table,
}

/// A constant or an offset is a padded number in code, and a word is four bytes of data.
#[derive(Clone, Copy)]
pub(super) enum RelocationType {
    FunctionIndex,
    FunctionConstant,
    FunctionWord,
    AccessOffset,
    AddressConstant,
    AddressWord,
    TypeIndex(u32),
    GlobalIndex,
    TagIndex,
    RelativeAddressConstant,
    RelativeFunctionConstant,
    TableIndex,
    ThreadAddressConstant,
    DistanceWord,
}

impl RelocationType {
    /// Its number, and whether an addend follows.
    fn encoding(self) -> (u8, bool) {
        match self {
            Self::FunctionIndex => (0, false),
            Self::FunctionConstant => (1, false),
            Self::FunctionWord => (2, false),
            Self::AccessOffset => (3, true),
            Self::AddressConstant => (4, true),
            Self::AddressWord => (5, true),
            Self::TypeIndex(_) => (6, false),
            Self::GlobalIndex => (7, false),
            Self::TagIndex => (10, false),
            Self::RelativeAddressConstant => (11, true),
            Self::RelativeFunctionConstant => (12, false),
            Self::TableIndex => (20, false),
            Self::ThreadAddressConstant => (21, true),
            Self::DistanceWord => (23, true),
        }
    }
}

pub(super) struct Relocation {
    pub ty: RelocationType,
    /// Among the entries of its section.
    pub offset: usize,
    pub item: Option<ItemId>,
    pub addend: i32,
}

/// The relocations of `section`, which is at `position` among all of them.
pub(super) fn relocation_section(
    name: &'static str,
    position: u32,
    section: &List,
    relocations: &[Relocation],
    numbers: &Numbers,
) -> Result<CustomSection<'static>> {
    let mut bytes = vec![];
    let head = section.head().len();
    position.encode(&mut bytes);
    relocations.len().encode(&mut bytes);
    for &Relocation {
        ty,
        offset,
        item,
        addend,
    } in relocations
    {
        let (number, has_addend) = ty.encoding();
        let index = if let RelocationType::TypeIndex(index) = ty {
            Some(index)
        } else {
            item.and_then(|id| numbers.symbols[id.0])
        };
        bytes.push(number);
        (head + offset).encode(&mut bytes);
        index
            .context("internal error: a relocation has no symbol")?
            .encode(&mut bytes);
        if has_addend {
            addend.encode(&mut bytes);
        }
    }
    Ok(CustomSection {
        name: name.into(),
        data: bytes.into(),
    })
}

impl Unit<'_> {
    pub(super) fn linking_section(&self, numbers: &Numbers) -> CustomSection<'static> {
        let mut bytes = vec![VERSION];
        let mut segments = List::default();
        let mut constructors = List::default();
        for item in &self.items {
            if let Kind::Data(Some(datum)) = &item.kind {
                write_segment(item, datum, segments.entry());
            }
        }
        for &(priority, id) in &self.constructors {
            priority.encode(constructors.entry());
            numbers.symbols[id.0]
                .unwrap_or(0)
                .encode(&mut constructors.bytes);
        }
        let comdats = self.comdats(numbers);
        let lists = [
            (Subsection::Symbols, self.symbol_table(numbers)),
            (Subsection::Segments, segments),
            (Subsection::Constructors, constructors),
            (Subsection::Comdats, comdats),
        ];
        for (subsection, list) in lists {
            bytes.push(subsection as u8);
            list.encoded().encode(&mut bytes);
        }
        CustomSection {
            name: "linking".into(),
            data: bytes.into(),
        }
    }

    fn symbol_table(&self, numbers: &Numbers) -> List {
        let mut table = List::default();
        let mut ids = self
            .ids()
            .filter(|id| numbers.symbols[id.0].is_some())
            .collect::<Vec<_>>();
        ids.sort_by_key(|id| numbers.symbols[id.0]);
        for id in ids {
            let item = &self.items[id.0];
            let index = numbers.indices[id.0];
            let is_renamed = !item.is_defined() && item.import_name.is_some();
            let is_exported = item.is_defined() && item.export_name.is_some();
            let flags = [
                (
                    item.linkage == Linkage::Weak,
                    SymbolTable::WASM_SYM_BINDING_WEAK,
                ),
                (item.is_local(), SymbolTable::WASM_SYM_BINDING_LOCAL),
                (item.is_hidden, SymbolTable::WASM_SYM_VISIBILITY_HIDDEN),
                (!item.is_defined(), SymbolTable::WASM_SYM_UNDEFINED),
                (is_exported, SymbolTable::WASM_SYM_EXPORTED),
                (is_renamed, SymbolTable::WASM_SYM_EXPLICIT_NAME),
                (item.is_retained, SymbolTable::WASM_SYM_NO_STRIP),
                (self.original(id).is_thread_local, THREAD_LOCAL_SYMBOL),
            ];
            let flags: u32 = flags
                .into_iter()
                .filter_map(|(holds, flag)| holds.then_some(flag))
                .sum();
            let name = (item.is_defined() || is_renamed).then_some(&*item.name);
            let offset = if let Kind::Alias { offset, .. } = item.kind {
                offset as u32
            } else {
                0
            };
            let original = &self.original(id).kind;
            let bytes = table.entry();
            bytes.push(match original {
                Kind::Function { .. } | Kind::Alias { .. } => SymbolKind::Function,
                Kind::Data(_) => SymbolKind::Data,
                Kind::Global { .. } => SymbolKind::Global,
                Kind::Tag { .. } => SymbolKind::Tag,
                Kind::Table { .. } => SymbolKind::Table,
            } as u8);
            flags.encode(bytes);
            if let Kind::Data(datum) = original {
                item.name.encode(bytes);
                let place = datum
                    .iter()
                    .flat_map(|datum| [index, offset, datum.size - offset]);
                place.for_each(|number| number.encode(bytes));
            } else {
                index.encode(bytes);
                name.into_iter().for_each(|name| name.encode(bytes));
            }
        }
        table
    }

    fn comdats(&self, numbers: &Numbers) -> List {
        let mut groups = BTreeMap::<&str, List>::new();
        let mut comdats = List::default();
        for (item, index) in self.items.iter().zip(&numbers.indices) {
            let (kind, name) = match (&item.kind, item.comdat) {
                (Kind::Data(Some(_)), Some(name)) => (0, name),
                (Kind::Function { body: Some(_), .. }, Some(name)) => (1, name),
                _ => continue,
            };
            let member = groups.entry(name).or_default().entry();
            member.push(kind);
            index.encode(member);
        }
        for (name, members) in groups {
            name.encode(comdats.entry());
            // No flags.
            comdats.bytes.push(0);
            comdats.bytes.extend(members.encoded());
        }
        comdats
    }

    /// Tells the linker what the code uses, and whether it would go wrong in a shared memory.
    pub(super) fn features(&self) -> impl Iterator<Item = (u8, &'static str)> {
        let used = self
            .target
            .feature_names()
            .filter(|&name| !["multivalue-abi", "exnref"].contains(&name))
            .chain(self.has_exceptions.then_some("exception-handling"))
            .map(|name| (b'+', name));
        used.chain(self.is_single_threaded.then_some((b'-', "shared-mem")))
    }

    pub(super) fn features_section(&self) -> CustomSection<'static> {
        let mut features = List::default();
        for (prefix, name) in self.features() {
            features.entry().push(prefix);
            name.encode(&mut features.bytes);
        }
        CustomSection {
            name: "target_features".into(),
            data: features.encoded().into(),
        }
    }
}

/// The linker merges segments by the first part of their names.
pub(super) fn segment_name(item: &Item<'_>, name: &str, datum: &Datum<'_>) -> String {
    let is_zeros = datum.bytes.is_empty() && datum.pointers.is_empty();
    let prefix = match (item.is_thread_local, datum.is_constant, is_zeros) {
        (true, _, _) => ".tdata",
        (_, true, _) => ".rodata",
        (_, _, true) => ".bss",
        _ => ".data",
    };
    item.section
        .map_or_else(|| format!("{prefix}.{name}"), str::to_owned)
}

fn write_segment(item: &Item<'_>, datum: &Datum<'_>, bytes: &mut Vec<u8>) {
    segment_name(item, &item.name, datum).encode(bytes);
    datum.alignment.ilog2().encode(bytes);
    let flags = [
        (datum.is_string, STRINGS_SEGMENT),
        (item.is_thread_local, THREAD_LOCAL_SEGMENT),
        (item.is_retained, RETAINED_SEGMENT),
    ];
    flags
        .into_iter()
        .filter_map(|(holds, flag)| holds.then_some(flag))
        .sum::<u32>()
        .encode(bytes);
}
