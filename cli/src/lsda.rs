//! A function's language-specific data area (LSDA), from which a personality routine learns where
//! each call unwinds to, and for which exceptions.
//!
//! ```text
//! header        the encodings, and the distance to the end of the types
//! call sites    a range of the text, its landing, and its first action
//! actions       lists of selectors: a type's number, a filter's place, or zero for a cleanup
//! types         a word for each, from the last to the first
//! filters       lists of types
//! ```
//!
//! The Itanium C++ ABI leaves this format to the compilers, and it is the one that they all write.

use std::collections::HashMap;

use anyhow::{Context, Result};
use dagling_llvm::{Clause, GlobalId, Handlers};
use dagling_targets::{Block, Code};
use gimli::constants::{DW_EH_PE_omit, DW_EH_PE_uleb128, DwEhPe};
use gimli::leb128::write::{signed, unsigned};

/// How an area refers to types.
#[derive(Clone, Copy)]
pub struct TypeFormat {
    pub encoding: DwEhPe,
    pub bytes: usize,
    /// A filter has a word for each type, as Arm's ABI asks, and not the type's number.
    pub has_words_in_filters: bool,
}

/// It must be placed at a multiple of the size of a type's word.
pub struct Lsda {
    pub bytes: Vec<u8>,
    /// The offset of each word that is to refer to a type.
    pub references: Vec<(usize, GlobalId)>,
}

/// The actions and the filters, with each list once.
pub struct Actions<'h> {
    handlers: &'h Handlers,
    format: TypeFormat,
    records: Vec<u8>,
    filters: Lsda,
    known_lists: HashMap<&'h [Clause], u64>,
    known_filters: HashMap<&'h [u32], i64>,
}

impl Lsda {
    /// The area of native `code`.
    pub fn new(code: &Code<'_>, handlers: &Handlers, format: TypeFormat) -> Result<Self> {
        let pads: HashMap<Block, _> = handlers.pads.iter().map(|(pad, all)| (*pad, all)).collect();
        let mut actions = Actions::new(handlers, format);
        let mut sites = vec![];
        let mut add = |start: u32, end: u32, landing: u32, action: u64| {
            let fields = [start.into(), (end - start).into(), landing.into(), action];
            fields
                .into_iter()
                .filter(|_| start < end)
                .try_for_each(|field| unsigned(&mut sites, field).map(drop))
        };
        // The program would end at a call that no entry covers. So the rest of the text gets entries
        // without a landing.
        let mut covered = 0;
        for site in code.call_sites() {
            let clauses = pads.get(&site.pad);
            let clauses = clauses.context("internal error: a landing pad has no clauses")?;
            add(covered, site.start, 0, 0)?;
            add(site.start, site.end, site.landing, actions.first(clauses)?)?;
            covered = site.end;
        }
        add(covered, code.text().len() as u32, 0, 0)?;
        actions.into_lsda(&sites)
    }

    fn add_type(&mut self, type_info: Option<GlobalId>, bytes: usize) {
        let start = self.bytes.len();
        self.references.extend(type_info.map(|id| (start, id)));
        self.bytes.resize(start + bytes, 0);
    }
}

impl<'h> Actions<'h> {
    pub fn new(handlers: &'h Handlers, format: TypeFormat) -> Self {
        Self {
            handlers,
            format,
            records: vec![],
            filters: Lsda {
                bytes: vec![],
                references: vec![],
            },
            known_lists: HashMap::new(),
            known_filters: HashMap::new(),
        }
    }

    /// What a call site names the first of `clauses` by: one more than its record's offset, or zero
    /// for just a cleanup.
    pub fn first(&mut self, clauses: &'h [Clause]) -> Result<u64> {
        if let [] | [Clause::Cleanup] = clauses {
            return Ok(0);
        }
        if let Some(&known) = self.known_lists.get(clauses) {
            return Ok(known);
        }
        let first = self.records.len() as u64 + 1;
        for (position, clause) in clauses.iter().enumerate() {
            let selector = match clause {
                Clause::Catch(number) => i64::from(*number),
                Clause::Filter(numbers) => self.filter(numbers)?,
                Clause::Cleanup => 0,
            };
            signed(&mut self.records, selector)?;
            // The distance from this byte to the next record, or zero after the last.
            self.records.push((position + 1 < clauses.len()).into());
        }
        self.known_lists.insert(clauses, first);
        Ok(first)
    }

    /// The selector of a filter, which counts its place down from -1.
    fn filter(&mut self, numbers: &'h [u32]) -> Result<i64> {
        if let Some(&known) = self.known_filters.get(numbers) {
            return Ok(known);
        }
        let filters = &mut self.filters;
        let mut place = filters.bytes.len();
        if self.format.has_words_in_filters {
            place /= self.format.bytes;
            let types = numbers
                .iter()
                .map(|&number| self.handlers.types[number as usize - 1]);
            types
                .chain([None])
                .for_each(|type_info| filters.add_type(type_info, self.format.bytes));
        } else {
            for &number in numbers.iter().chain(&[0]) {
                unsigned(&mut filters.bytes, number.into())?;
            }
        }
        let selector = -1 - place as i64;
        self.known_filters.insert(numbers, selector);
        Ok(selector)
    }

    /// The whole area, whose table of call sites is `sites`.
    pub fn into_lsda(self, sites: &[u8]) -> Result<Lsda> {
        let mut tables = vec![DW_EH_PE_uleb128.0];
        unsigned(&mut tables, sites.len() as u64)?;
        tables.extend(sites);
        tables.extend(&self.records);
        // Landings count from the start of the function.
        let mut lsda = Lsda {
            bytes: vec![DW_EH_PE_omit.0],
            references: vec![],
        };
        if self.records.is_empty() {
            lsda.bytes.push(DW_EH_PE_omit.0);
            lsda.bytes.extend(tables);
            return Ok(lsda);
        }
        let TypeFormat {
            encoding, bytes, ..
        } = self.format;
        lsda.bytes.push(encoding.0);
        // The distance includes the padding, which depends on how long the distance is. So that gets
        // room for any padding.
        let type_bytes = self.handlers.types.len() * bytes;
        let longest = tables.len() + bytes + type_bytes;
        let length = longest.ilog2() as usize / 7 + 1;
        let after_distance = lsda.bytes.len() + length;
        let types_start = (after_distance + tables.len()).next_multiple_of(bytes);
        let distance = types_start + type_bytes - after_distance;
        lsda.bytes.extend((0..length).map(|index| {
            (distance >> (7 * index)) as u8 & 0x7F | u8::from(index + 1 < length) << 7
        }));
        lsda.bytes.extend(tables);
        lsda.bytes.resize(types_start, 0);
        for &type_info in self.handlers.types.iter().rev() {
            lsda.add_type(type_info, bytes);
        }
        let end = lsda.bytes.len();
        let in_filters = self.filters.references.into_iter();
        lsda.references
            .extend(in_filters.map(|(offset, id)| (end + offset, id)));
        lsda.bytes.extend(self.filters.bytes);
        Ok(lsda)
    }
}
