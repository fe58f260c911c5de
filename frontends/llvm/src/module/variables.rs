//! Variables and aliases, apart from the values of initializers.

use core::ops::Range;

use super::constants::{Node, Term};
use super::{Module, expect_end};
use crate::attributes::FunctionAttributes;
use crate::cursor::Cursor;
use crate::globals::{Contents, Data, Global, GlobalId, NO_SUCH_TYPE, Place, Storage, Structor};
use crate::inert;
use crate::types::{Composite, Ty};
use dagling_core::error::Result;
use dagling_core::ir::Type;
use dagling_core::{ensure, fault, limits};

/// The text of an initializer or an aliasee, which is read once every global has its name.
pub(super) struct Initializer {
    pub global: GlobalId,
    pub text: Range<usize>,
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
    pub(super) fn name_data(&mut self, text: &mut Cursor<'s>, end: usize) -> Result<Initializer> {
        let name = self.claim_name(text)?;
        text.expect(b'=')?;
        let (global, is_available_elsewhere) = self.linking(text, is_special_name(name))?;
        let id = GlobalId(self.globals.len() as u32);
        self.globals.push(Global { name, ..global });
        let range = text.at..end;
        let declaration = self.declaration(text)?;
        Ok(Initializer {
            global: id,
            text: range,
            is_available_elsewhere,
            declaration,
        })
    }

    fn declaration(&mut self, text: &mut Cursor<'s>) -> Result<Option<Declaration>> {
        let kind @ (b"global" | b"constant") = text.word() else {
            return Ok(None);
        };
        let at = text.at;
        let ty = self.types.parse(text)?;
        // Every size counts before any initializer takes memory.
        if has_initializer(text) {
            self.types
                .layout(ty)
                .and_then(|layout| self.reserve(layout.size))
                .or_else(|fault| text.blame(at, fault))?;
        }
        Ok(Some(Declaration {
            is_constant: kind == b"constant",
            ty,
            end: text.at,
        }))
    }

    pub(super) fn data(&mut self, text: &mut Cursor<'s>, initializer: &Initializer) -> Result {
        let at = text.at;
        let id = initializer.global;
        let mut global = Global {
            ..self.globals[id.index()]
        };
        match (initializer.declaration, text.word()) {
            (None, b"alias") => global.contents = self.alias(text)?,
            (
                Some(Declaration {
                    is_constant,
                    ty,
                    end,
                }),
                _,
            ) => {
                text.at = end;
                if global.storage != Storage::Memory {
                    global.storage = self.storage_outside_memory(ty)?;
                }
                if has_initializer(text) {
                    let data = Data {
                        is_constant,
                        ..self.initializer(text, ty, is_special_name(global.name))?
                    };
                    global.contents = Contents::Variable(data);
                    // LLVM's code assumes its preferred alignment: 16 for anything larger than
                    // that.
                    global.alignment =
                        self.types
                            .layout(ty)?
                            .alignment
                            .max(if data.size > 16 { 16 } else { 1 });
                }
            }
            (None, b"ifunc") => {
                global.contents = self.alias(text)?;
                global.is_indirect = true;
                // Only the loader knows its address.
                global.is_near = false;
            }
            _ => {
                return text.blame(
                    at,
                    fault!(Invalid, "expected `global`, `constant` or `alias`"),
                );
            }
        }
        while text.eat(b',') {
            let is_inert = |word: &[u8]| inert::is_variable_keyword(word).then_some(());
            let is_known =
                self.placement(text, id, &mut global)? || text.keyword(is_inert).is_some();
            ensure!(is_known, Unsupported, "unsupported property");
        }
        let mut attributes = FunctionAttributes::default();
        while attributes.eat(text, &self.groups)? {}
        attributes.check_definable(text)?;
        if attributes.pragma_sections.iter().any(Option::is_some) {
            global.pragma_sections = Some(self.bump.alloc(attributes.pragma_sections));
        }
        expect_end(text)?;
        let is_special = is_special_name(global.name) || global.section == Some(b"llvm.metadata");
        if let (true, Contents::Variable(data)) = (is_special, global.contents) {
            self.special_variable(global.name, data);
        }
        if is_special || initializer.is_available_elsewhere {
            global.contents = Contents::Declared;
        }
        if let Contents::Variable(Data { size, .. }) = global.contents {
            let padding = size.max(1).next_multiple_of(global.alignment.into()) - size;
            self.reserve(padding)
                .or_else(|fault| text.blame(initializer.text.start, fault))?;
        }
        self.globals[id.index()] = global;
        Ok(())
    }

    fn alias(&mut self, text: &mut Cursor<'s>) -> Result<Contents<'s>> {
        self.types.parse(text)?;
        text.expect(b',')?;
        let at = text.at;
        // An expression comes without its type.
        let is_bare = matches!(
            text.peek_word(),
            b"bitcast" | b"getelementptr" | b"addrspacecast" | b"inttoptr"
        );
        let ty = if is_bare {
            Type::PTR
        } else {
            self.types.parse_leaf(text)?
        };
        self.constant(text, ty)?;
        match self.expression.nodes[..] {
            [
                Node {
                    term: Term::Address(Place::Global(target), offset),
                    ..
                },
            ] => Ok(Contents::Alias { target, offset }),
            _ => text.blame(
                at,
                fault!(Unsupported, "an alias is not a global plus a constant"),
            ),
        }
    }

    pub(super) fn resolve_alias(&mut self, id: GlobalId) -> Result {
        for _ in 0..limits::NESTING {
            let Contents::Alias { target, offset } = self.globals[id.index()].contents else {
                return Ok(());
            };
            if self.globals[target.index()].is_indirect {
                self.globals[id.index()].is_indirect = true;
                self.globals[id.index()].is_near = false;
            }
            self.globals[id.index()].contents = match self.globals[target.index()].contents {
                Contents::Alias {
                    target,
                    offset: more,
                } => Contents::Alias {
                    target,
                    offset: offset.wrapping_add(more),
                },
                Contents::Declared => {
                    return Err(fault!(
                        Invalid,
                        "an alias is of something that is not defined"
                    ));
                }
                Contents::Function | Contents::Variable(_) => return Ok(()),
            };
        }
        Err(fault!(
            Limit,
            "aliases form a cycle, or a chain past the limit of 256"
        ))
    }

    /// Takes in a special variable, such as `llvm.used` or `llvm.global_ctors`.
    fn special_variable(&mut self, name: &[u8], data: Data<'s>) {
        let mut named = data
            .relocations
            .iter()
            .filter_map(|relocation| match relocation.target {
                Place::Global(id) => Some((relocation.offset as usize, id)),
                Place::Label(_) => None,
            });
        let pointer = self.pointer_bits().max(32) as usize / 8;
        let structors = match name {
            b"llvm.global_ctors" => &mut self.constructors,
            b"llvm.global_dtors" => &mut self.destructors,
            b"llvm.used" => {
                return named.for_each(|(_, id)| self.globals[id.index()].is_retained = true);
            }
            _ => return,
        };
        // Each entry is a priority, a function and a datum, a pointer apart.
        for (offset, id) in &mut named {
            let priority = data
                .bytes
                .get(offset.wrapping_sub(pointer)..)
                .and_then(<[u8]>::first_chunk);
            let priority = priority.map_or(0, |bytes| u32::from_le_bytes(*bytes));
            match (offset / pointer % 3, structors.last_mut()) {
                (2, Some(last)) => last.associated = Some(id),
                _ => structors.push(Structor {
                    priority,
                    function: id,
                    associated: None,
                }),
            }
        }
    }
}

/// Whether a variable of this name instructs the compiler, and so is not itself part of the object.
fn is_special_name(name: &[u8]) -> bool {
    matches!(
        name,
        b"llvm.global_ctors"
            | b"llvm.global_dtors"
            | b"llvm.used"
            | b"llvm.compiler.used"
            | b"llvm.global.annotations"
    )
}

fn has_initializer(text: &Cursor<'_>) -> bool {
    !text.is_at_end() && !matches!(text.peek(), b',' | b'#')
}

impl Module<'_> {
    /// What a variable of `ty` is in WebAssembly's address space 1: a table if it is an array, or
    /// else a global.
    fn storage_outside_memory(&self, ty: Ty) -> Result<Storage> {
        let Some(Composite::Array { count, element }) = self.types.composite(ty) else {
            return ty.leaf().map(Storage::Global).ok_or(NO_SUCH_TYPE);
        };
        let element = element.leaf().filter(|element| element.is_reference());
        element
            .zip(count.try_into().ok())
            .map(|(element, count)| Storage::Table(element, count))
            .ok_or(NO_SUCH_TYPE)
    }
}
