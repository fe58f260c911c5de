//! The second pass: types, the headers of functions, variables and aliases.

use core::ops::Range;

use super::attributes::{self, FunctionAttributes, Groups, ParamAttributes};
use super::constants::{Expression, Node, Term};
use super::cursor::{Cursor, Name};
use super::globals::{Formal, Header};
use super::layout::DataLayout;
use super::outline::EntityKind;
use super::types::{Ty, Types};
use super::{
    Bump, Contents, Data, Global, GlobalId, LabelId, Linkage, Map, Metadata, ModuleFlags, Outline, Place, Storage,
    Structor, TextError, Vec, Visibility, new_map,
};
use crate::error::Result;
use crate::ir::{Intrinsic, Type};
use crate::{Profile, Target, ensure, fault, limits};

/// A block whose address is taken by name.
#[derive(Clone, Copy)]
pub(super) struct Label<'s> {
    pub function: GlobalId,
    pub name: Name<'s>,
    pub at: usize,
}

/// Everything in a text but the bodies of its functions.
pub struct Module<'s> {
    /// In the order of the text.
    pub globals: Vec<'s, Global<'s>>,
    /// From `llvm.global_ctors`.
    pub constructors: Vec<'s, Structor>,
    /// From `llvm.global_dtors`.
    pub destructors: Vec<'s, Structor>,
    /// What it asks of all its code.
    pub flags: ModuleFlags,
    /// Its debug information, if it has a compile unit.
    pub metadata: Option<Metadata<'s>>,
    /// Functions get their unwind rules if they may unwind, ask for them, or have debug information.
    pub wants_unwind_rules: bool,
    /// The target's own, by [`use_intrinsics_of`](Self::use_intrinsics_of).
    pub(super) intrinsics: &'static [Intrinsic],
    pub(super) source: &'s [u8],
    pub(super) bump: &'s Bump,
    pub(super) types: Types<'s>,
    pub(super) groups: Groups<'s>,
    pub(super) branch_weights: Map<'s, u64, (u32, u32)>,
    pub(super) labels: Vec<'s, Label<'s>>,
    /// The labels that initializers name, by function.
    pub(super) data_labels: Vec<'s, (GlobalId, LabelId)>,
    pub(super) expression: Expression<'s>,
    comdats: Map<'s, Name<'s>, bool>,
    pub(super) names: Map<'s, Name<'s>, GlobalId>,
    /// The globals whose symbols are not spelled as their names are, each with the place of its name.
    pub(super) renamed: Vec<'s, (GlobalId, usize)>,
    /// The room that the variables so far take, and the padding that they and the functions may need.
    data_bytes: u64,
}

/// What waits until every global has its name.
struct Initializer {
    global: GlobalId,
    text: Range<usize>,
    is_available_elsewhere: bool,
    /// `None` unless it is a variable.
    declaration: Option<Declaration>,
}

/// `global` or `constant`, and the type after it.
#[derive(Clone, Copy)]
struct Declaration {
    is_constant: bool,
    ty: Ty,
    end: usize,
}

impl<'s> Module<'s> {
    /// Reads the entities of `outline`. The target's `data_layout` serves if the text has none.
    pub fn new(outline: Outline<'s>, data_layout: &str) -> Result<Self, TextError<'s>> {
        let Outline { source, bump, entities, groups, comdats, branch_weights, flags, .. } = outline;
        if let Some((at, fault)) = outline.refused_flag {
            return Err(TextError::at_token(source, at, fault));
        }
        let (at, description) = outline.data_layout.unwrap_or((0, data_layout.as_bytes()));
        let data_layout = DataLayout::parse(description, data_layout, bump)
            .map_err(|fault| TextError::at_token(source, at, fault))?;
        let metadata = outline.units.map(|units| Metadata::new(source, bump, outline.nodes, units)).transpose();
        let mut module = Self {
            globals: Vec::with_capacity_in(entities.len(), bump),
            constructors: Vec::new_in(bump),
            destructors: Vec::new_in(bump),
            flags,
            metadata: metadata.map_err(|fault| TextError::at_token(source, 0, fault))?,
            wants_unwind_rules: false,
            intrinsics: &[],
            source,
            bump,
            types: Types::new(data_layout, bump),
            groups,
            branch_weights,
            labels: Vec::new_in(bump),
            data_labels: Vec::new_in(bump),
            expression: Expression::new(bump),
            comdats,
            names: new_map(bump),
            renamed: Vec::new_in(bump),
            data_bytes: 0,
        };
        module.names.reserve(entities.len());
        let mut text = Cursor::new(source, 0, bump);
        module.read_entities(&mut text, &entities).map_err(|fault| TextError::at_token(source, text.at, fault))?;
        Ok(module)
    }

    /// Lets the functions that are read from now on call the intrinsics of `target`.
    pub fn use_intrinsics_of(&mut self, target: &dyn Target) {
        self.intrinsics = target.rules().intrinsics;
    }

    /// What the profile of the target that compiles `function` must have.
    pub fn profile_of(&self, function: &Global<'_>) -> Profile {
        function.header.map_or(Profile::NONE, |header| self.flags.profile_for(&header.attributes))
    }

    /// The width of a pointer, by the data layout.
    pub fn pointer_bits(&self) -> u32 {
        self.types.data_layout.as_integers(Type::PTR).bits()
    }

    /// How many blocks have their addresses in initializers.
    pub fn label_count(&self) -> usize {
        self.data_labels.len()
    }

    /// The function that `label` is in.
    pub fn label_function(&self, label: LabelId) -> GlobalId {
        self.labels[label.index()].function
    }

    pub(super) fn cursor(&self, range: &Range<usize>) -> Cursor<'s> {
        Cursor::new(&self.source[..range.end], range.start, self.bump)
    }

    fn read_entities(&mut self, text: &mut Cursor<'s>, entities: &[(EntityKind, Range<usize>)]) -> Result {
        let types = entities.iter().filter(|(kind, _)| *kind == EntityKind::Type);
        for (_, range) in types.clone() {
            *text = self.cursor(range);
            self.types.declare(text)?;
        }
        for (_, range) in types {
            *text = self.cursor(range);
            self.types.define(text)?;
            expect_end(text)?;
        }
        let mut initializers = Vec::new_in(self.bump);
        for (kind, range) in entities {
            *text = self.cursor(range);
            match kind {
                EntityKind::Type => {}
                EntityKind::Function => self.function(text, range.end)?,
                EntityKind::Data => initializers.push(self.name_data(text, range.end)?),
            }
        }
        for initializer in &initializers {
            *text = self.cursor(&initializer.text);
            self.data(text, initializer)?;
        }
        for initializer in &initializers {
            self.resolve_alias(initializer.global).or_else(|fault| text.blame(initializer.text.start, fault))?;
        }
        self.check_symbols(text)?;
        self.data_labels.extend((0..).zip(&self.labels).map(|(id, label)| (label.function, LabelId(id))));
        self.data_labels.sort_unstable();
        Ok(())
    }

    /// Reads the words that say how a global links. The flag is for `available_externally`.
    fn linking(&self, text: &mut Cursor<'s>) -> Result<(Global<'s>, bool)> {
        let mut global = Global {
            name: &[],
            linkage: Linkage::External,
            visibility: Visibility::Default,
            is_near: false,
            is_thread_local: false,
            is_retained: false,
            section: None,
            comdat: None,
            alignment: 1,
            storage: Storage::Memory,
            contents: Contents::Declared,
            debug: None,
            header: None,
        };
        let mut is_available_elsewhere = false;
        loop {
            match super::types::address_space(text)? {
                // The type follows later.
                Some(space) if self.types.data_layout.is_outside_memory(space) => {
                    global.storage = Storage::Global(Type::VOID)
                }
                space => ensure!(
                    space.is_none_or(|space| space == Type::PTR),
                    Unsupported,
                    "only pointers may name another address space"
                ),
            }
            let word = text.peek_word();
            match word {
                b"private" => global.linkage = Linkage::Private,
                b"internal" => global.linkage = Linkage::Internal,
                b"weak" | b"weak_odr" | b"linkonce" | b"linkonce_odr" | b"extern_weak" => {
                    global.linkage = Linkage::Weak
                }
                b"common" => global.linkage = Linkage::Common,
                b"available_externally" => is_available_elsewhere = true,
                b"hidden" => global.visibility = Visibility::Hidden,
                b"protected" => global.visibility = Visibility::Protected,
                b"dso_local" => global.is_near = true,
                b"thread_local" => global.is_thread_local = true,
                b"external"
                | b"appending"
                | b"default"
                | b"dso_preemptable"
                | b"unnamed_addr"
                | b"local_unnamed_addr"
                | b"externally_initialized"
                | b"dllimport"
                | b"dllexport" => {}
                _ => break,
            }
            text.advance(word.len());
            if word == b"thread_local" && text.peek() == b'(' {
                text.skip_group()?;
            }
        }
        global.is_near |= global.is_local() || global.visibility != Visibility::Default;
        Ok((global, is_available_elsewhere))
    }

    /// Counts room in the object, since a few bytes of text can ask for gigabytes of it.
    fn reserve(&mut self, bytes: u64) -> Result {
        self.data_bytes += bytes;
        ensure!(self.data_bytes <= limits::DATA_BYTES, Limit, "the module's data passes the limit of 2 GiB");
        Ok(())
    }

    /// Reads one of the words that place a function or a variable, if one comes next.
    fn placement(&self, text: &mut Cursor<'s>, global: &mut Global<'s>) -> Result<bool> {
        let at = text.at;
        if text.peek() == b'!' {
            let metadata = self.metadata.as_ref().filter(|_| text.rest().starts_with(b"!dbg "));
            text.skip_metadata()?;
            match metadata {
                Some(metadata) => global.debug = metadata.reference(text)?,
                None => text.skip_metadata()?,
            }
        } else if text.eat_word(b"align") {
            global.alignment = text.alignment()?;
            if global.alignment > limits::ALIGNMENT {
                return text.blame(at, fault!(Limit, "an alignment passes the limit of 1 GiB"));
            }
        } else if text.eat_word(b"section") {
            global.section = Some(text.string()?).filter(|name| !name.is_empty());
            ensure!(!global.section.is_some_and(|name| name.contains(&0)), Invalid, "a name has a zero byte");
        } else if text.eat_word(b"comdat") {
            let mut name = Name::Text(global.name);
            if text.eat(b'(') {
                name = text.name()?;
                text.expect(b')')?;
            }
            let (Name::Text(signature), Some(&keeps_one)) = (name, self.comdats.get(&name)) else {
                return text.blame(at, fault!(Invalid, "a comdat is not defined"));
            };
            global.comdat = keeps_one.then_some(signature);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn function(&mut self, text: &mut Cursor<'s>, end: usize) -> Result {
        let (start, is_definition) = (text.at, text.word() == b"define");
        while text.peek() == b'!' {
            text.skip_metadata()?;
        }
        let (mut global, is_available_elsewhere) = self.linking(text)?;
        let convention = attributes::convention(text)?;
        let result_attributes = ParamAttributes::parse(text, &mut self.types)?;
        let result = self.types.parse(text)?;
        global.name = self.claim_name(text)?;
        let (params, is_variadic) = self.formals(text)?;
        let mut attributes = FunctionAttributes::default();
        loop {
            attributes::default_address_space(text)?;
            let word = text.peek_word();
            ensure!(
                !matches!(word, b"gc" | b"prefix" | b"prologue" | b"partition"),
                Unsupported,
                "unsupported property"
            );
            if text.eat_word(b"personality") {
                // It matters only to landing pads, which are refused.
                self.types.parse(text)?;
                if text.peek() == b'@' {
                    text.name().map(drop)
                } else {
                    text.word();
                    text.skip_group()
                }?;
            } else if !self.placement(text, &mut global)? && !attributes.eat(text, &self.groups)? {
                break;
            }
        }
        let body = text.at..end;
        if !is_definition {
            expect_end(text)?;
        } else if !is_available_elsewhere {
            ensure!(text.peek() == b'{', Invalid, "expected `{`");
            global.contents = Contents::Function;
            self.reserve(global.alignment.into()).or_else(|fault| text.blame(start, fault))?;
        }
        let header = Header { result, result_attributes, params, is_variadic, convention, attributes, start, body };
        global.header = Some(self.bump.alloc(header));
        self.globals.push(global);
        Ok(())
    }

    fn formals(&mut self, text: &mut Cursor<'s>) -> Result<(&'s [Formal<'s>], bool)> {
        let (mut formals, mut is_variadic) = (Vec::new_in(self.bump), false);
        text.expect(b'(')?;
        while text.peek() != b')' && !is_variadic {
            if !formals.is_empty() {
                text.expect(b',')?;
            }
            is_variadic = text.eat_word(b"...");
            if !is_variadic {
                let ty = self.types.parse(text)?;
                let attributes = ParamAttributes::parse(text, &mut self.types)?;
                let name = (text.peek() == b'%').then(|| text.name()).transpose()?;
                formals.push(Formal { ty, attributes, name });
            }
        }
        text.expect(b')')?;
        Ok((formals.into_bump_slice(), is_variadic))
    }

    fn name_data(&mut self, text: &mut Cursor<'s>, end: usize) -> Result<Initializer> {
        let name = self.claim_name(text)?;
        text.expect(b'=')?;
        let (global, is_available_elsewhere) = self.linking(text)?;
        let id = GlobalId(self.globals.len() as u32);
        self.globals.push(Global { name, ..global });
        let range = text.at..end;
        let declaration = self.declaration(text)?;
        Ok(Initializer { global: id, text: range, is_available_elsewhere, declaration })
    }

    fn declaration(&mut self, text: &mut Cursor<'s>) -> Result<Option<Declaration>> {
        let kind @ (b"global" | b"constant") = text.word() else { return Ok(None) };
        let (at, ty) = (text.at, self.types.parse(text)?);
        // Every size counts before any initializer takes memory.
        if has_initializer(text) {
            self.types
                .layout(ty)
                .and_then(|layout| self.reserve(layout.size))
                .or_else(|fault| text.blame(at, fault))?;
        }
        Ok(Some(Declaration { is_constant: kind == b"constant", ty, end: text.at }))
    }

    fn data(&mut self, text: &mut Cursor<'s>, initializer: &Initializer) -> Result {
        let (at, id) = (text.at, initializer.global);
        let mut global = Global { ..self.globals[id.index()] };
        match (initializer.declaration, text.word()) {
            (None, b"alias") => global.contents = self.alias(text)?,
            (Some(Declaration { is_constant, ty, end }), _) => {
                text.at = end;
                if global.storage != Storage::Memory {
                    global.storage = self.storage_outside_memory(ty)?;
                }
                if has_initializer(text) {
                    let data = Data { is_constant, ..self.initializer(text, ty)? };
                    global.contents = Contents::Variable(data);
                    // LLVM's code assumes its preferred alignment: 16 for anything larger than that.
                    global.alignment = self.types.layout(ty)?.alignment.max(if data.size > 16 { 16 } else { 1 });
                }
            }
            (None, b"ifunc") => return text.blame(at, fault!(Unsupported, "indirect functions are not supported")),
            _ => return text.blame(at, fault!(Invalid, "expected `global`, `constant` or `alias`")),
        }
        while text.eat(b',') {
            let is_hint =
                |word: &[u8]| (word.starts_with(b"no_sanitize") || word.starts_with(b"sanitize")).then_some(());
            let is_known = self.placement(text, &mut global)? || text.keyword(is_hint).is_some();
            ensure!(is_known, Unsupported, "unsupported property");
        }
        let mut attributes = FunctionAttributes::default();
        while attributes.eat(text, &self.groups)? {}
        attributes.check_definable(text)?;
        expect_end(text)?;
        let is_special = global.name.starts_with(b"llvm.") || global.section == Some(b"llvm.metadata");
        if let (true, Contents::Variable(data)) = (is_special, global.contents) {
            self.special_variable(global.name, data);
        }
        if is_special || initializer.is_available_elsewhere {
            global.contents = Contents::Declared;
        }
        if let Contents::Variable(Data { size, .. }) = global.contents {
            let padding = size.max(1).next_multiple_of(global.alignment.into()) - size;
            self.reserve(padding).or_else(|fault| text.blame(initializer.text.start, fault))?;
        }
        self.globals[id.index()] = global;
        Ok(())
    }

    fn alias(&mut self, text: &mut Cursor<'s>) -> Result<Contents<'s>> {
        self.types.parse(text)?;
        text.expect(b',')?;
        let at = text.at;
        // An expression comes without its type.
        let is_bare = matches!(text.peek_word(), b"bitcast" | b"getelementptr" | b"addrspacecast" | b"inttoptr");
        let ty = if is_bare { Type::PTR } else { self.types.parse_leaf(text)? };
        self.constant(text, ty)?;
        match self.expression.nodes[..] {
            [Node { term: Term::Address(Place::Global(target), offset), .. }] => Ok(Contents::Alias { target, offset }),
            _ => text.blame(at, fault!(Unsupported, "an alias is not a global plus a constant")),
        }
    }

    fn resolve_alias(&mut self, id: GlobalId) -> Result {
        for _ in 0..limits::NESTING {
            let Contents::Alias { target, offset } = self.globals[id.index()].contents else { return Ok(()) };
            self.globals[id.index()].contents = match self.globals[target.index()].contents {
                Contents::Alias { target, offset: more } => {
                    Contents::Alias { target, offset: offset.wrapping_add(more) }
                }
                Contents::Declared => return Err(fault!(Invalid, "an alias is of something that is not defined")),
                Contents::Function | Contents::Variable(_) => return Ok(()),
            };
        }
        Err(fault!(Limit, "aliases form a cycle, or a chain past the limit of 256"))
    }

    /// Obeys a variable that instructs the compiler.
    fn special_variable(&mut self, name: &[u8], data: Data<'s>) {
        let mut named = data.relocations.iter().filter_map(|relocation| match relocation.target {
            Place::Global(id) => Some((relocation.offset as usize, id)),
            Place::Label(_) => None,
        });
        let pointer = self.pointer_bits().max(32) as usize / 8;
        let structors = match name {
            b"llvm.global_ctors" => &mut self.constructors,
            b"llvm.global_dtors" => &mut self.destructors,
            b"llvm.used" => return named.for_each(|(_, id)| self.globals[id.index()].is_retained = true),
            _ => return,
        };
        // Each entry is a priority, a function and a datum, a pointer apart.
        for (offset, id) in &mut named {
            let priority = data.bytes.get(offset.wrapping_sub(pointer)..).and_then(<[u8]>::first_chunk);
            let priority = priority.map_or(0, |bytes| u32::from_le_bytes(*bytes));
            match (offset / pointer % 3, structors.last_mut()) {
                (2, Some(last)) => last.associated = Some(id),
                _ => structors.push(Structor { priority, function: id, associated: None }),
            }
        }
    }
}

fn has_initializer(text: &Cursor<'_>) -> bool {
    !text.is_at_end() && !matches!(text.peek(), b',' | b'#')
}

pub(super) fn expect_end(text: &Cursor<'_>) -> Result {
    ensure!(text.is_at_end(), Invalid, "expected a new line with a definition or a declaration");
    Ok(())
}
