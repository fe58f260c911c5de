//! The second pass: types, the headers of functions, variables and aliases.
//!
//! Any global may refer to any other, so all get their names and numbers first, and initializers
//! are read after that. Once this is done, the bodies of functions can be read in any order.

mod attachments;
pub(crate) mod constants;
mod data;
mod foreign_labels;
mod headers;
mod linker_notes;
mod survey;
mod symbols;
mod trap_handlers;
mod unused;
mod variables;
#[cfg(feature = "exceptions")]
mod webassembly;

use core::ops::Range;

use survey::Refusals;
pub use unused::words_of_assembly;

use crate::attributes::Groups;
use crate::conventions::ArmVariant;
use crate::cursor::{Cursor, Name};
use crate::error::TextError;
use crate::flags::ModuleFlags;
use crate::globals::{
    Comdat, Contents, Data, Global, GlobalId, LabelId, Linkage, Storage, Structor, Visibility,
};
use crate::layout::DataLayout;
use crate::linker_notes::LinkerNote;
use crate::map::Map;
use crate::metadata::Metadata;
use crate::module::constants::Expression;
use crate::outline::{EntityKind, Outline};
use crate::types::Types;
use bumpalo::Bump;
use bumpalo::collections::Vec;
use dagling_core::Target;
use dagling_core::code::RelocationModel;
use dagling_core::error::{Fault, Result};
use dagling_core::ir::{Intrinsic, Phase, Profile, StackGuard, ThreadLocalModel, Type};
use dagling_core::{ensure, fault, limits};

/// A block whose address is taken by name.
#[derive(Clone, Copy)]
pub(crate) struct Label<'s> {
    pub function: GlobalId,
    pub name: Name<'s>,
    pub at: usize,
}

/// Everything in a text but the bodies of its functions.
pub struct Module<'s> {
    /// The functions, variables and aliases, in the order of the text.
    pub globals: Vec<'s, Global<'s>>,
    /// From `llvm.global_ctors`.
    pub constructors: Vec<'s, Structor>,
    /// From `llvm.global_dtors`.
    pub destructors: Vec<'s, Structor>,
    /// What its named metadata has to say to the linker.
    pub linker_notes: Vec<'s, LinkerNote<'s>>,
    /// The lines of assembly outside its functions, each with its place in the text. Whoever cannot
    /// assemble them must refuse the module.
    pub assembly: Vec<'s, (usize, &'s [u8])>,
    /// What it asks of all its code.
    pub flags: ModuleFlags<'s>,
    /// Where stack protectors find their guard.
    pub stack_guard: StackGuard,
    /// How its code will be linked, which decides the models of thread-local variables.
    pub relocation_model: RelocationModel,
    /// No loader will know of its thread-local variables. The symbol of each stands for a
    /// descriptor instead, which code gives to `__emutls_get_address`.
    pub emulates_thread_locals: bool,
    /// From [`use_arm_variant`](Self::use_arm_variant).
    pub(crate) arm_variant: Option<ArmVariant>,
    /// From [`use_webassembly`](Self::use_webassembly): each function that has a personality routine,
    /// with the variable for its LSDA.
    #[cfg(feature = "exceptions")]
    pub(crate) exception_tables: Option<Vec<'s, (GlobalId, GlobalId)>>,
    /// Its debug information, if it has a compile unit.
    pub metadata: Option<Metadata<'s>>,
    /// Functions get their unwind rules if they may unwind, ask for them, or have debug
    /// information.
    pub wants_unwind_rules: bool,
    /// Leaves out `llvm.x86.sse2.pause`, which means nothing to an interpreter.
    pub drops_pauses: bool,
    /// The target's intrinsics, from [`use_intrinsics_of`](Self::use_intrinsics_of).
    pub(crate) intrinsics: &'static [Intrinsic],
    pub(crate) source: &'s [u8],
    pub(crate) bump: &'s Bump,
    /// All of its metadata, whether it has debug information or not.
    pub(crate) nodes: Metadata<'s>,
    /// Each global that has `!associated`, with the place of the name in that node.
    associations: Vec<'s, (GlobalId, usize)>,
    /// The text of each initializer and aliasee that has an address.
    data_texts: Vec<'s, Range<usize>>,
    /// The text of each function's `prefix` data.
    prefixes: Vec<'s, (GlobalId, Range<usize>)>,
    /// The constant that holds the address of another function's block, by the place of that block's
    /// name in the code.
    pub(crate) foreign_labels: Map<'s, u64, GlobalId>,
    /// Every function in `fastcc` is local.
    pub(crate) owns_fast_calls: bool,
    pub(crate) types: Types<'s>,
    pub(crate) groups: Groups<'s>,
    pub(crate) branch_weights: Map<'s, u64, (u32, u32)>,
    pub(crate) labels: Vec<'s, Label<'s>>,
    /// The labels that initializers name, by function.
    pub(crate) data_labels: Vec<'s, (GlobalId, LabelId)>,
    pub(crate) expression: Expression<'s>,
    comdats: Map<'s, Name<'s>, bool>,
    pub(crate) names: Map<'s, Name<'s>, GlobalId>,
    /// The globals that only flags or attributes name.
    pub(crate) implied: Map<'s, &'s [u8], GlobalId>,
    /// The globals whose symbols are not spelled as their names are, each with the place of its
    /// name.
    pub(crate) renamed: Vec<'s, (GlobalId, usize)>,
    /// The room that the variables so far take, and the padding that they and the functions may
    /// need.
    data_bytes: u64,
}

impl<'s> Module<'s> {
    /// Reads the entities of `outline`. The target's `data_layout` serves if the text has none.
    pub fn new(outline: Outline<'s>, data_layout: &str) -> Result<Self, TextError<'s>> {
        Self::read(outline, data_layout, Refusals(None))
    }

    fn read(
        outline: Outline<'s>,
        data_layout: &str,
        mut refusals: Refusals<'_, 's>,
    ) -> Result<Self, TextError<'s>> {
        let Outline {
            source,
            bump,
            entities,
            groups,
            comdats,
            branch_weights,
            flags,
            ..
        } = outline;
        if let Some((at, fault)) = outline.refused_flag {
            return Err(TextError::at_token(source, at, fault));
        }
        let (at, description) = outline.data_layout.unwrap_or((0, data_layout.as_bytes()));
        let data_layout = DataLayout::parse(description, data_layout, bump)
            .map_err(|fault| TextError::at_token(source, at, fault))?;
        let nodes = Metadata::new(source, bump, outline.nodes, outline.units)
            .map_err(|fault| TextError::at_token(source, 0, fault))?;
        let mut module = Self {
            globals: Vec::with_capacity_in(entities.len(), bump),
            constructors: Vec::new_in(bump),
            destructors: Vec::new_in(bump),
            flags,
            metadata: outline.units.map(|_| nodes),
            nodes,
            linker_notes: Vec::new_in(bump),
            assembly: outline.assembly,
            associations: Vec::new_in(bump),
            data_texts: Vec::new_in(bump),
            prefixes: Vec::new_in(bump),
            foreign_labels: Map::new(bump),
            owns_fast_calls: true,
            wants_unwind_rules: false,
            stack_guard: StackGuard::default(),
            relocation_model: RelocationModel::default(),
            emulates_thread_locals: false,
            arm_variant: None,
            #[cfg(feature = "exceptions")]
            exception_tables: None,
            drops_pauses: false,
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
            names: Map::new(bump),
            implied: Map::new(bump),
            renamed: Vec::new_in(bump),
            data_bytes: 0,
        };
        module.names.reserve(entities.len());
        let mut text = Cursor::new(source, 0, bump);
        module
            .read_entities(&mut text, &entities, &mut refusals)
            .map_err(|fault| TextError::at_token(source, text.at, fault))?;
        for (kind, at, list) in outline.linker_notes {
            module
                .read_linker_notes(kind, list)
                .map_err(|fault| TextError::at_token(source, at, fault))?;
        }
        Ok(module)
    }

    /// An error about the statement `at` a place in the text.
    pub fn error_at(&self, at: usize, fault: Fault) -> TextError<'s> {
        TextError::at_statement(self.source, at, fault.during(Phase::Build))
    }

    /// Says that the target is 32-bit Arm, and which variant its C convention is.
    pub fn use_arm_variant(&mut self, variant: ArmVariant) {
        self.arm_variant = Some(variant);
        self.types.has_homogeneous_structs = variant == ArmVariant::Vfp;
    }

    /// Lets the functions that are read from now on call the intrinsics of `target`.
    pub fn use_intrinsics_of(&mut self, target: &dyn Target) {
        self.intrinsics = target.rules().intrinsics;
    }

    /// What the profile of the target that compiles `function` must have.
    pub fn profile_of(&self, function: &Global<'_>) -> Profile {
        function.header.map_or(Profile::NONE, |header| {
            self.flags.profile_for(&header.attributes)
        })
    }

    /// The functions that have bodies, in the order of the text.
    pub fn defined_functions(&self) -> alloc::vec::Vec<GlobalId> {
        let globals = (0..).map(GlobalId).zip(&self.globals);
        globals
            .filter(|(_, global)| matches!(global.contents, Contents::Function))
            .map(|(id, _)| id)
            .collect()
    }

    /// The variables that have initializers, in the order of the text.
    pub fn variables(&self) -> impl Iterator<Item = (GlobalId, Data<'s>)> {
        (0..)
            .map(GlobalId)
            .zip(&self.globals)
            .filter_map(|(id, global)| match global.contents {
                Contents::Variable(data) => Some((id, data)),
                _ => None,
            })
    }

    /// Whether `global` is a function, or an alias of one.
    pub fn is_code(&self, global: &Global<'_>) -> bool {
        match global.contents {
            Contents::Alias { target, .. } => self.globals[target.index()].is_function(),
            _ => global.is_function(),
        }
    }

    /// Whether `structor` is to run. It is dropped if it goes with a global that is only declared.
    pub fn keeps(&self, structor: &Structor) -> bool {
        structor
            .associated
            .is_none_or(|id| !matches!(self.globals[id.index()].contents, Contents::Declared))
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

    pub(crate) fn cursor(&self, range: &Range<usize>) -> Cursor<'s> {
        Cursor::new(&self.source[..range.end], range.start, self.bump)
    }

    fn read_entities(
        &mut self,
        text: &mut Cursor<'s>,
        entities: &[(EntityKind, Range<usize>)],
        refusals: &mut Refusals<'_, 's>,
    ) -> Result {
        let types = entities
            .iter()
            .filter(|(kind, _)| *kind == EntityKind::Type);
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
            let count = self.globals.len();
            let outcome = match kind {
                EntityKind::Type => Ok(()),
                EntityKind::Function => self.function(text, range.end),
                EntityKind::Data => (self.name_data(text, range.end))
                    .map(|initializer| initializers.push(initializer)),
            };
            if let Err(fault) = outcome {
                self.pass_over(refusals, text, fault)?;
                if self.globals.len() == count {
                    self.declare_passed(range);
                }
            }
        }
        for initializer in &initializers {
            *text = self.cursor(&initializer.text);
            self.data(text, initializer)
                .or_else(|fault| self.pass_over(refusals, text, fault))?;
            if !matches!(
                self.globals[initializer.global.index()].contents,
                Contents::Variable(Data {
                    relocations: [],
                    ..
                })
            ) {
                self.data_texts.push(initializer.text.clone());
            }
        }
        for initializer in &initializers {
            self.resolve_alias(initializer.global)
                .or_else(|fault| text.blame(initializer.text.start, fault))?;
        }
        self.read_prefixes(text)?;
        self.hold_foreign_labels();
        self.check_symbols(text)?;
        self.resolve_associations(text)?;
        self.declare_trap_handlers();
        self.data_labels.extend(
            (0..)
                .zip(&self.labels)
                .map(|(id, label)| (label.function, LabelId(id))),
        );
        self.data_labels.sort_unstable();
        Ok(())
    }

    /// Reads the linkage, the visibility and the like. Also returns whether it is
    /// `available_externally`.
    fn linking(&self, text: &mut Cursor<'s>, is_known_list: bool) -> Result<(Global<'s>, bool)> {
        let mut global = Global::declared(&[]);
        let mut is_available_elsewhere = false;
        loop {
            match crate::types::address_space(text)? {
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
                b"unnamed_addr" => global.has_unnamed_address = true,
                b"appending" if !is_known_list => {
                    return Err(fault!(
                        Unsupported,
                        "only LLVM's own lists may have this linkage"
                    ));
                }
                b"external"
                | b"appending"
                | b"default"
                | b"dso_preemptable"
                | b"local_unnamed_addr"
                | b"externally_initialized"
                | b"dllimport"
                | b"dllexport" => {}
                _ => break,
            }
            global.is_discardable |= matches!(
                word,
                b"private" | b"internal" | b"linkonce" | b"linkonce_odr"
            );
            text.advance(word.len());
            if word == b"thread_local" && text.eat(b'(') {
                global.thread_local_model = match text.peek_word() {
                    b"localdynamic" => ThreadLocalModel::LocalDynamic,
                    b"initialexec" => ThreadLocalModel::InitialExec,
                    b"localexec" => ThreadLocalModel::LocalExec,
                    _ => return Err(fault!(Invalid, "expected a model of thread-local storage")),
                };
                text.word();
                text.expect(b')')?;
            }
        }
        global.is_near |= global.is_local() || global.visibility != Visibility::Default;
        Ok((global, is_available_elsewhere))
    }

    /// Counts `bytes` towards the limit on data, since a few bytes of text can ask for gigabytes of
    /// it.
    pub(crate) fn reserve(&mut self, bytes: u64) -> Result {
        self.data_bytes += bytes;
        ensure!(
            self.data_bytes <= limits::DATA_BYTES,
            Limit,
            "the module's data passes the limit of 2 GiB"
        );
        Ok(())
    }

    /// Reads one of the words that place the function or variable `id`, if one comes next.
    fn placement(
        &mut self,
        text: &mut Cursor<'s>,
        id: GlobalId,
        global: &mut Global<'s>,
    ) -> Result<bool> {
        let at = text.at;
        if text.peek() == b'!' {
            self.attachment(text, id, global)?;
        } else if text.eat_word(b"align") {
            global.alignment = text.alignment()?;
            if global.alignment > limits::ALIGNMENT {
                return text.blame(at, fault!(Limit, "an alignment passes the limit of 1 GiB"));
            }
        } else if text.eat_word(b"section") {
            global.section = Some(text.string()?).filter(|name| !name.is_empty());
            ensure!(
                !global.section.is_some_and(|name| name.contains(&0)),
                Invalid,
                "a name has a zero byte"
            );
        } else if text.eat_word(b"comdat") {
            let mut name = Name::Text(global.name);
            if text.eat(b'(') {
                name = text.name()?;
                text.expect(b')')?;
            }
            let (Name::Text(signature), Some(&is_deduplicated)) = (name, self.comdats.get(&name))
            else {
                return text.blame(at, fault!(Invalid, "a comdat is not defined"));
            };
            global.comdat = Some(Comdat {
                name: signature,
                is_deduplicated,
            });
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

pub(crate) fn expect_end(text: &Cursor<'_>) -> Result {
    ensure!(
        text.is_at_end(),
        Invalid,
        "expected a new line with a definition or a declaration"
    );
    Ok(())
}
