//! Adds the code of each function to its DWARF unit: lines, lexical blocks, inlined calls and
//! variables.
//!
//! Inlining copies scopes, so a scope in the metadata may have many instances in the code, one for
//! each call site. They are found from the source locations of the instructions, and each gets an
//! entry that refers to the scope's abstract entry.

use std::collections::HashMap;
use std::ops::Range;

use dagling_llvm::NodeId;
use gimli::constants::*;
use gimli::write::{self, AttributeValue, Expression, FileId, RangeList, UnitEntryId};

use super::Described;
use super::addresses::address_in;
use super::entries::{Entries, order_of};
use super::locations::Locator;
use super::nodes::{MOST_LINKS, Node};
use crate::image::Image;

/// A block, a function or a variable, with the call that this copy of it was inlined at.
type Placed = (NodeId, Option<NodeId>);

#[derive(Clone, Copy)]
struct Location {
    file: FileId,
    line: u64,
    column: u64,
    scope: Placed,
}

/// A copy of a function or a block that has code.
struct Instance {
    entry: UnitEntryId,
    parent: Option<usize>,
    depth: usize,
    ranges: Vec<Range<u32>>,
}

struct Scopes<'e, 's> {
    entries: &'e mut Entries<'s>,
    locations: HashMap<NodeId, Option<Location>>,
    /// For each scope, its file and the nearest block or function, which may be the scope itself.
    scopes: HashMap<NodeId, Option<(FileId, NodeId)>>,
    /// The instances in the current function. The first is the function itself.
    instances: Vec<Instance>,
    /// The position of each copy in `instances`. `None` if it is not in the function, or lies too
    /// deep.
    positions: HashMap<Placed, Option<usize>>,
}

pub fn add_functions(entries: &mut Entries<'_>, image: &Image<'_>, functions: &[&Described]) {
    let mut scopes = Scopes {
        entries,
        locations: HashMap::new(),
        scopes: HashMap::new(),
        instances: vec![],
        positions: HashMap::new(),
    };
    for range in functions.iter().flat_map(|function| &function.sources) {
        scopes.find_inlined(NodeId(range.source));
    }
    // Addresses are set before entries are filled in, since a function without them is marked
    // inline.
    let homes: Vec<_> = functions
        .iter()
        .map(|function| scopes.add_function(function))
        .collect();
    scopes.entries.fill_all();
    for (function, home) in functions.iter().zip(homes) {
        let Some(entry) = home else { continue };
        scopes.instances = vec![Instance {
            entry,
            parent: None,
            depth: 0,
            ranges: vec![],
        }];
        scopes.positions = HashMap::from([((function.subprogram, None), Some(0))]);
        scopes.add_lines(function);
        scopes.add_instances(function);
        // An inlined function gets all its parameters in order, before any copy asks for one.
        scopes.entries.fill_all();
        scopes.add_variables(function, image);
    }
}

impl Scopes<'_, '_> {
    fn scope(&mut self, id: NodeId) -> Option<(FileId, NodeId)> {
        *self.scopes.entry(id).or_insert_with(|| {
            let metadata = self.entries.metadata;
            let mut around =
                std::iter::successors(Some(id), |&inner| metadata.link(inner, b"scope"))
                    .take(MOST_LINKS);
            let whole = around.find(|&scope| metadata.read(scope).0 != b"DILexicalBlockFile")?;
            Some((self.entries.file(metadata.link(id, b"file")), whole))
        })
    }

    fn location(&mut self, id: NodeId) -> Option<Location> {
        if let Some(&known) = self.locations.get(&id) {
            return known;
        }
        let node = Node::read(&self.entries.metadata, id);
        let [line, column] =
            ["line", "column"].map(|name| node.number(name).unwrap_or(0).min(u32::MAX.into()));
        let scope = node.link("scope").and_then(|scope| self.scope(scope));
        let location = scope.map(|(file, scope)| Location {
            file,
            line,
            column,
            scope: (scope, node.link("inlinedAt")),
        });
        *self.locations.entry(id).or_insert(location)
    }

    /// Notes the scopes that the code at a location is inlined from.
    fn find_inlined(&mut self, mut id: NodeId) {
        while !self.locations.contains_key(&id)
            && let Some(Location {
                scope: (mut scope, Some(call)),
                ..
            }) = self.location(id)
        {
            let metadata = self.entries.metadata;
            while self.entries.inlined.insert(scope)
                && metadata.read(scope).0 != b"DISubprogram"
                && let Some(outer) = metadata.link(scope, b"scope")
            {
                scope = outer;
            }
            id = call;
        }
    }

    fn add_function(&mut self, function: &Described) -> Option<UnitEntryId> {
        let is_valid = function.placement.size > 0
            && self.entries.metadata.read(function.subprogram).0 == b"DISubprogram";
        let mut entry = is_valid.then(|| self.entries.entry(function.subprogram))??;
        if self.entries.inlined.contains(&function.subprogram) {
            entry = self.copy_of(entry, self.entries.unit.root(), DW_TAG_subprogram);
        }
        let mut frame = Expression::new();
        frame.op(DW_OP_call_frame_cfa);
        self.entries
            .set(entry, DW_AT_frame_base, AttributeValue::Exprloc(frame));
        self.set_ranges(
            entry,
            function,
            std::slice::from_ref(&(0..function.placement.size as u32)),
        );
        Some(entry)
    }

    fn copy_of(&mut self, origin: UnitEntryId, parent: UnitEntryId, tag: DwTag) -> UnitEntryId {
        let entry = self.entries.add(parent, tag);
        self.entries
            .refer(entry, DW_AT_abstract_origin, Some(origin));
        entry
    }

    /// The entry of a block or a variable within the instance at `parent`.
    fn entry_within(
        &mut self,
        function: &Described,
        parent: usize,
        (id, call): Placed,
    ) -> Option<UnitEntryId> {
        let origin = self.entries.entry(id)?;
        if call.is_none() && !self.entries.inlined.contains(&function.subprogram) {
            return Some(origin);
        }
        let tag = Some(self.entries.unit.get(origin).tag()).filter(|&tag| tag != DW_TAG_subprogram);
        Some(self.copy_of(
            origin,
            self.instances[parent].entry,
            tag.unwrap_or(DW_TAG_inlined_subroutine),
        ))
    }

    fn set_ranges(&mut self, entry: UnitEntryId, function: &Described, ranges: &[Range<u32>]) {
        if let [only] = ranges {
            self.entries.set(
                entry,
                DW_AT_low_pc,
                AttributeValue::Address(address_in(function.placement, only.start)),
            );
            return self.entries.set(
                entry,
                DW_AT_high_pc,
                AttributeValue::Udata(only.len() as u64),
            );
        }
        let pairs = ranges.iter().map(|range| write::Range::OffsetPair {
            begin: range.start.into(),
            end: range.end.into(),
        });
        let base = write::Range::BaseAddress {
            address: address_in(function.placement, 0),
        };
        let list = self
            .entries
            .unit
            .ranges
            .add(RangeList([base].into_iter().chain(pairs).collect()));
        self.entries
            .set(entry, DW_AT_ranges, AttributeValue::RangeListRef(list));
    }

    fn add_lines(&mut self, function: &Described) {
        let node = Node::read(&self.entries.metadata, function.subprogram);
        let line = node
            .number("scopeLine")
            .or(node.number("line"))
            .unwrap_or(0)
            .min(u32::MAX.into());
        let opening = Location {
            file: self.entries.file(node.link("file")),
            line,
            column: 0,
            scope: (function.subprogram, None),
        };
        self.entries
            .unit
            .line_program
            .begin_sequence(Some(address_in(function.placement, 0)));
        self.add_row(0, opening, true);
        let mut last = opening;
        let mut end = None;
        for range in &function.sources {
            // Until the first real line, all is prologue.
            let Some(next) = self
                .location(NodeId(range.source))
                .filter(|next| next.line > 0 || end.is_some())
            else {
                continue;
            };
            let gap = end.filter(|&end| end < range.start);
            gap.into_iter().for_each(|end| {
                self.add_row(
                    end,
                    Location {
                        line: 0,
                        column: 0,
                        ..last
                    },
                    false,
                )
            });
            self.entries.unit.line_program.row().prologue_end = end.is_none();
            let is_new =
                (next.file, next.line, next.scope.1) != (last.file, last.line, last.scope.1);
            self.add_row(
                range.start,
                next,
                next.line > 0 && (is_new || end.is_none() || gap.is_some()),
            );
            last = next;
            end = Some(range.end);
        }
        self.entries
            .unit
            .line_program
            .end_sequence(function.placement.size);
    }

    fn add_row(&mut self, offset: u32, location: Location, is_statement: bool) {
        let row = self.entries.unit.line_program.row();
        row.address_offset = offset.into();
        row.is_statement = is_statement;
        row.file = location.file;
        row.line = location.line;
        row.column = location.column;
        self.entries.unit.line_program.generate_row();
    }

    fn add_instances(&mut self, function: &Described) {
        for range in &function.sources {
            let mut next = self
                .location(NodeId(range.source))
                .and_then(|location| self.instance(function, location.scope));
            while let Some(Instance {
                ranges,
                parent: parent @ Some(_),
                ..
            }) = next.map(|at| &mut self.instances[at])
            {
                match ranges.last_mut() {
                    Some(last) if last.end == range.start => last.end = range.end,
                    _ => ranges.push(range.start..range.end),
                }
                next = *parent;
            }
        }
        for position in 1..self.instances.len() {
            let ranges = std::mem::take(&mut self.instances[position].ranges);
            if !ranges.is_empty() {
                self.set_ranges(self.instances[position].entry, function, &ranges);
            }
        }
    }

    /// The position of the instance of `copy`. If need be, it is made, and so are those that
    /// enclose it.
    fn instance(&mut self, function: &Described, mut copy: Placed) -> Option<usize> {
        let mut missing = vec![];
        // Each counts as absent until it is made, which also ends a cycle.
        while !self.positions.contains_key(&copy) {
            self.positions.insert(copy, None);
            let metadata = self.entries.metadata;
            let (outer, call) = match metadata.read(copy.0).0 {
                b"DISubprogram" => self
                    .location(copy.1?)
                    .map(|call| (call.scope, Some(call)))?,
                b"DILexicalBlock" => (
                    (self.scope(metadata.link(copy.0, b"scope")?)?.1, copy.1),
                    None,
                ),
                _ => return None,
            };
            missing.push((std::mem::replace(&mut copy, outer), call));
        }
        let mut parent = self.positions[&copy]?;
        for (copy, call) in missing.into_iter().rev() {
            let depth =
                Some(self.instances[parent].depth + 1).filter(|&depth| depth < MOST_LINKS)?;
            let entry = self.entry_within(function, parent, copy)?;
            if let Some(Location {
                file, line, column, ..
            }) = call
            {
                self.entries.set(
                    entry,
                    DW_AT_call_file,
                    AttributeValue::FileIndex(Some(file)),
                );
                self.entries
                    .set(entry, DW_AT_call_line, AttributeValue::Udata(line));
                self.entries
                    .set(entry, DW_AT_call_column, AttributeValue::Udata(column));
            }
            self.instances.push(Instance {
                entry,
                parent: Some(parent),
                depth,
                ranges: vec![],
            });
            parent = self.instances.len() - 1;
            self.positions.insert(copy, Some(parent));
        }
        Some(parent)
    }

    fn add_variables(&mut self, function: &Described, image: &Image<'_>) {
        let metadata = self.entries.metadata;
        let mut ranges = HashMap::<Placed, Vec<_>>::new();
        for range in &function.ranges {
            let description = &function.descriptions[super::locations::description_number(range)];
            ranges
                .entry((description.variable, description.inlined_at))
                .or_default()
                .push(range);
        }
        let retained = self
            .entries
            .retained_variables(&Node::read(&metadata, function.subprogram));
        let described = function
            .descriptions
            .iter()
            .map(|description| (description.variable, description.inlined_at));
        let mut copies: Vec<_> = retained
            .into_iter()
            .map(|variable| (variable, None))
            .chain(described)
            .collect();
        copies.sort_unstable();
        copies.dedup();
        let mut variables: Vec<_> = copies
            .into_iter()
            .map(|copy| (copy, Node::read(&metadata, copy.0)))
            .collect();
        variables.sort_by_key(|(_, node)| order_of(node));

        let locator = Locator::new(&metadata, image, function);
        for (copy, node) in variables
            .into_iter()
            .filter(|(_, node)| node.kind == b"DILocalVariable")
        {
            let scope = node.link("scope").and_then(|scope| self.scope(scope));
            let parent = scope.and_then(|(_, scope)| *self.positions.get(&(scope, copy.1))?);
            let Some(entry) = parent.and_then(|parent| self.entry_within(function, parent, copy))
            else {
                continue;
            };
            let bits = node.link("type").and_then(|ty| self.entries.bits_of(ty));
            let ranges = ranges.remove(&copy);
            if let Some(location) =
                locator.locate(&mut self.entries.unit, &ranges.unwrap_or_default(), bits)
            {
                self.entries.set(entry, DW_AT_location, location);
            }
        }
    }
}
