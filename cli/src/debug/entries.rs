//! The entries of a unit that say what things are, whatever their code: types, namespaces,
//! functions and variables.
//!
//! An entry is made when it is first asked for, and filled in later from a list, so that no chain
//! of types recurses.

mod types;

use std::collections::{HashMap, HashSet};

use dagling_llvm::{Metadata, NodeId};
use gimli::constants::*;
use gimli::write::{AttributeValue, FileId, LineProgram, LineString, Unit, UnitEntryId};
use gimli::{Encoding, Format};

use super::nodes::{MOST_LINKS, Node};

/// A file needs a name: gdb crashes on an empty one.
const UNNAMED: &[u8] = b"<unknown>";

pub struct Entries<'s> {
    pub metadata: Metadata<'s>,
    pub unit: Unit,
    /// The functions that are inlined somewhere, and their blocks. Their entries are abstract.
    pub inlined: HashSet<NodeId>,
    made: HashMap<NodeId, UnitEntryId>,
    unfilled: Vec<(NodeId, UnitEntryId)>,
    /// How deeply each entry is nested. That is bounded, because `gimli` writes entries
    /// recursively.
    depths: HashMap<UnitEntryId, usize>,
    files: HashMap<Option<NodeId>, FileId>,
    /// Files by their whole paths, since clang splits one path into directory and name in several
    /// ways.
    paths: HashMap<Vec<u8>, FileId>,
    sizes: HashMap<NodeId, Option<u64>>,
}

fn tag_of(node: &Node<'_>) -> Option<DwTag> {
    Some(match node.kind {
        b"DISubprogram" => DW_TAG_subprogram,
        b"DILexicalBlock" => DW_TAG_lexical_block,
        b"DINamespace" => DW_TAG_namespace,
        b"DILocalVariable" if node.number("arg").is_some_and(|position| position > 0) => {
            DW_TAG_formal_parameter
        }
        b"DILocalVariable" | b"DIGlobalVariable" => DW_TAG_variable,
        _ => return types::tag_of(node),
    })
}

impl<'s> Entries<'s> {
    pub fn new(metadata: Metadata<'s>, node: &Node<'s>, address_size: u8) -> Self {
        let encoding = Encoding {
            format: Format::Dwarf32,
            version: 5,
            address_size,
        };
        let (directory, name) = path_of(&metadata, node.link("file"));
        let [folder, file] =
            [directory.unwrap_or(b"."), name].map(|text| LineString::String(text.into()));
        let mut unit = Unit::new(
            encoding,
            LineProgram::new(encoding, Default::default(), folder, None, file, None),
        );
        let root = unit.get_mut(unit.root());
        for (attribute, text) in [
            (DW_AT_producer, node.text("producer")),
            (DW_AT_name, Some(name)),
            (DW_AT_comp_dir, directory),
        ] {
            text.into_iter()
                .for_each(|text| root.set(attribute, AttributeValue::String(text.into())));
        }
        if let Some(language) = node.constant("language") {
            root.set(DW_AT_language, AttributeValue::Language(DwLang(language)));
        }
        let paths = unit
            .line_program
            .files()
            .map(|(id, ..)| (joined(directory, name), id))
            .collect();
        Self {
            metadata,
            unit,
            inlined: Default::default(),
            made: Default::default(),
            unfilled: Default::default(),
            depths: Default::default(),
            files: Default::default(),
            paths,
            sizes: Default::default(),
        }
    }

    pub fn finish(mut self) -> Unit {
        self.fill_all();
        self.unit
    }

    pub fn set(&mut self, entry: UnitEntryId, attribute: DwAt, value: AttributeValue) {
        self.unit.get_mut(entry).set(attribute, value);
    }

    fn flag(&mut self, entry: UnitEntryId, attribute: DwAt, holds: bool) {
        if holds {
            self.set(entry, attribute, AttributeValue::FlagPresent);
        }
    }

    pub fn refer(&mut self, entry: UnitEntryId, attribute: DwAt, other: Option<UnitEntryId>) {
        other
            .into_iter()
            .for_each(|other| self.set(entry, attribute, AttributeValue::UnitRef(other)));
    }

    /// A new entry in `parent`, or at the top if that lies too deep.
    pub fn add(&mut self, parent: UnitEntryId, tag: DwTag) -> UnitEntryId {
        let depth = self.depths.get(&parent).map_or(1, |depth| depth + 1);
        let (parent, depth) = if depth > 2 * MOST_LINKS {
            (self.unit.root(), 1)
        } else {
            (parent, depth)
        };
        let entry = self.unit.add(parent, tag);
        self.depths.insert(entry, depth);
        entry
    }

    /// The entry of `id`, which is made in `parent` if there is none yet.
    fn entry_in(&mut self, parent: UnitEntryId, id: NodeId, tag: DwTag) -> UnitEntryId {
        self.made.get(&id).copied().unwrap_or_else(|| {
            let entry = self.add(parent, tag);
            self.made.insert(id, entry);
            self.unfilled.push((id, entry));
            entry
        })
    }

    /// The entry of `id`, in those of its scopes.
    pub fn entry(&mut self, id: NodeId) -> Option<UnitEntryId> {
        let mut missing = vec![];
        let mut next = Some(id);
        let mut parent = self.unit.root();
        for _ in 0..MOST_LINKS {
            let Some(id) = next else { break };
            if let Some(&known) = self.made.get(&id) {
                parent = known;
                break;
            }
            let node = Node::read(&self.metadata, id);
            missing.extend(tag_of(&node).map(|tag| (id, tag)));
            // The definition of a member lies apart, and refers to its declaration.
            next = node
                .link("scope")
                .filter(|_| node.link("declaration").is_none());
        }
        missing
            .into_iter()
            .rev()
            .fold(parent, |parent, (id, tag)| self.entry_in(parent, id, tag));
        self.made.get(&id).copied()
    }

    /// Whether `scope` is a block that has neither code nor an abstract entry.
    pub fn is_absent_block(&self, scope: NodeId) -> bool {
        let has_code = |&entry| {
            [DW_AT_low_pc, DW_AT_ranges]
                .iter()
                .any(|&at| self.unit.get(entry).get(at).is_some())
        };
        self.metadata.read(scope).0 == b"DILexicalBlock"
            && !self.inlined.contains(&scope)
            && !self.made.get(&scope).is_some_and(has_code)
    }

    pub fn file(&mut self, file: Option<NodeId>) -> FileId {
        *self.files.entry(file).or_insert_with(|| {
            let (directory, name) = path_of(&self.metadata, file);
            let lines = &mut self.unit.line_program;
            *self
                .paths
                .entry(joined(directory, name))
                .or_insert_with(|| {
                    let directory = directory
                        .map(|directory| lines.add_directory(LineString::String(directory.into())));
                    lines.add_file(
                        LineString::String(name.into()),
                        directory.unwrap_or(lines.default_directory()),
                        None,
                    )
                })
        })
    }

    pub fn fill_all(&mut self) {
        while let Some((id, entry)) = self.unfilled.pop() {
            let node = Node::read(&self.metadata, id);
            self.fill_common(entry, &node);
            match node.kind {
                b"DISubprogram" => self.fill_function(entry, id, &node),
                b"DILocalVariable" => self.set_type(entry, node.link("type")),
                b"DIGlobalVariable" => {
                    self.set_type(entry, node.link("type"));
                    self.flag(entry, DW_AT_external, !node.has("isLocal", "true"));
                    self.flag(entry, DW_AT_declaration, node.has("isDefinition", "false"));
                }
                b"DINamespace" => self.flag(
                    entry,
                    DW_AT_export_symbols,
                    node.has("exportSymbols", "true"),
                ),
                b"DILexicalBlock" => {}
                _ => self.fill_type(entry, &node),
            }
        }
    }

    fn fill_common(&mut self, entry: UnitEntryId, node: &Node<'_>) {
        for (attribute, name) in [(DW_AT_name, "name"), (DW_AT_linkage_name, "linkageName")] {
            node.text(name)
                .into_iter()
                .for_each(|text| self.set(entry, attribute, AttributeValue::String(text.into())));
        }
        if let (Some(line @ 1..), false) = (node.number("line"), node.kind == b"DILexicalBlock") {
            let file = self.file(node.link("file"));
            self.set(
                entry,
                DW_AT_decl_file,
                AttributeValue::FileIndex(Some(file)),
            );
            self.set(entry, DW_AT_decl_line, AttributeValue::Udata(line));
        }
        let declaration = node
            .link("declaration")
            .and_then(|declaration| self.entry(declaration));
        self.refer(
            entry,
            DW_AT_specification,
            declaration.filter(|&declaration| declaration != entry),
        );
        let flags = [
            (DW_AT_prototyped, "DIFlagPrototyped"),
            (DW_AT_noreturn, "DIFlagNoReturn"),
            (DW_AT_declaration, "DIFlagFwdDecl"),
            (DW_AT_enum_class, "DIFlagEnumClass"),
            (DW_AT_GNU_vector, "DIFlagVector"),
            (DW_AT_artificial, "DIFlagArtificial"),
        ];
        flags
            .into_iter()
            .for_each(|(attribute, flag)| self.flag(entry, attribute, node.has("flags", flag)));
        let accesses = [
            ("DIFlagPublic", DW_ACCESS_public),
            ("DIFlagProtected", DW_ACCESS_protected),
            ("DIFlagPrivate", DW_ACCESS_private),
        ];
        if let Some((_, access)) = accesses
            .into_iter()
            .find(|(flag, _)| node.has("flags", flag))
        {
            self.set(
                entry,
                DW_AT_accessibility,
                AttributeValue::Accessibility(access),
            );
        }
    }

    fn fill_function(&mut self, entry: UnitEntryId, id: NodeId, node: &Node<'s>) {
        let has = |flag| node.has("spFlags", flag);
        let metadata = self.metadata;
        let types = node
            .link("type")
            .map(|ty| Node::read(&metadata, ty).list(&metadata, "types"))
            .unwrap_or_default();
        self.flag(entry, DW_AT_external, !has("DISPFlagLocalToUnit"));
        self.flag(entry, DW_AT_main_subprogram, has("DISPFlagMainSubprogram"));
        if !has("DISPFlagDefinition") {
            self.flag(entry, DW_AT_declaration, true);
            if has("DISPFlagVirtual") || has("DISPFlagPureVirtual") {
                self.make_virtual(entry, node);
            }
            return self.fill_signature(entry, &types);
        }
        self.set_type(entry, types.first().copied().flatten());
        // A function with code of its own has its address by now, so this one was only ever
        // inlined.
        if self.unit.get(entry).get(DW_AT_low_pc).is_none() {
            self.set(entry, DW_AT_inline, AttributeValue::Inline(DW_INL_inlined));
        }
        if self.inlined.contains(&id) {
            let mut variables = self.retained_variables(node);
            variables.sort_by_cached_key(|&variable| order_of(&Node::read(&metadata, variable)));
            variables
                .into_iter()
                .for_each(|variable| _ = self.entry(variable));
        }
    }

    /// The variables that a function has, even if no record names them.
    pub fn retained_variables(&self, function: &Node<'s>) -> Vec<NodeId> {
        let retained = function
            .list(&self.metadata, "retainedNodes")
            .into_iter()
            .flatten();
        retained
            .filter(|&node| self.metadata.read(node).0 == b"DILocalVariable")
            .collect()
    }
}

/// The sort key that puts parameters first, by position, and other variables after them.
pub fn order_of(variable: &Node<'_>) -> u64 {
    variable.number("arg").unwrap_or(0).wrapping_sub(1)
}

fn path_of<'s>(metadata: &Metadata<'s>, file: Option<NodeId>) -> (Option<&'s [u8]>, &'s [u8]) {
    let file = file.map(|file| Node::read(metadata, file));
    let text = |name| file.as_ref()?.text(name);
    (text("directory"), text("filename").unwrap_or(UNNAMED))
}

fn joined(directory: Option<&[u8]>, name: &[u8]) -> Vec<u8> {
    match directory {
        Some(directory) if !name.starts_with(b"/") => [directory, name].join(&b'/'),
        _ => name.into(),
    }
}
