//! A module compiled for WebAssembly, and the files that can be made of it.
//!
//! WebAssembly has no sections of bytes with addresses. Its functions, data, globals and tables are
//! numbered apart, and each call must have its callee's type. So a [`Unit`] keeps a list of typed
//! items where an ELF image keeps sections. `variables`, `custom`, `exceptions` and `glue` complete
//! that list, and `object`, `assembly` and `complete` write it out.

mod assembly;
mod complete;
mod custom;
mod exceptions;
mod glue;
mod linking;
mod listing;
mod numbering;
mod object;
mod variables;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, ensure};
use dagling_llvm::{
    Contents, FunctionReader, Global, GlobalId, Linkage, Module, Storage, Visibility,
};
use dagling_targets::wasm::{Use, function_type};
use dagling_targets::{Code, Level, Options, Referent, Relocation, Symbol, Type, Wasm};

use crate::compiled::Compiled;
use crate::report::describe;

/// A place in [`Unit::items`], and the number of that item's [`Symbol`]. The text's globals keep
/// their own numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct ItemId(usize);

impl ItemId {
    fn of(referent: Referent) -> Option<Self> {
        if let Referent::Symbol(symbol) = referent {
            Some(Self(symbol.index() as usize))
        } else {
            None
        }
    }
}

impl From<GlobalId> for ItemId {
    fn from(id: GlobalId) -> Self {
        Self(id.index())
    }
}

/// A function's [`Code`], which can be edited.
#[derive(Default)]
struct Body {
    text: Vec<u8>,
    types: Vec<u8>,
    relocations: Vec<Relocation>,
}

impl Body {
    fn of(code: &Code<'_>) -> Self {
        Self {
            text: code.text().into(),
            types: code.constants().into(),
            relocations: code.relocations().collect(),
        }
    }

    /// The function type at `offset`. The first is the body's own.
    fn ty(&self, offset: i32) -> &[u8] {
        function_type(&self.types, offset).map_or(&[], |(bytes, _)| bytes)
    }
}

/// `target - base + addend`, in `size` bytes of a variable.
#[derive(Clone, Copy)]
struct Pointer {
    offset: u32,
    size: u32,
    target: ItemId,
    base: Option<ItemId>,
    addend: i32,
}

/// A variable in memory. Zeros follow its bytes.
struct Datum<'s> {
    bytes: Cow<'s, [u8]>,
    size: u32,
    alignment: u32,
    is_constant: bool,
    /// The linker may merge it with equal strings.
    is_string: bool,
    pointers: Vec<Pointer>,
}

/// An item with no body, datum or first value is only declared.
enum Kind<'s> {
    /// The type is empty until something uses the function.
    Function {
        ty: Vec<u8>,
        body: Option<Body>,
    },
    Data(Option<Datum<'s>>),
    Global {
        ty: Type,
        is_mutable: bool,
        first: Option<&'s [u8]>,
    },
    Table {
        ty: Type,
        size: u32,
        is_defined: bool,
    },
    /// One of the runtime's, with which a pointer is thrown.
    Tag {
        is_defined: bool,
    },
    Alias {
        target: ItemId,
        offset: i32,
    },
}

struct Item<'s> {
    name: Cow<'s, str>,
    kind: Kind<'s>,
    linkage: Linkage,
    is_hidden: bool,
    is_retained: bool,
    is_thread_local: bool,
    is_used: bool,
    section: Option<&'s str>,
    comdat: Option<&'s str>,
    import_module: Option<&'s str>,
    import_name: Option<&'s str>,
    export_name: Option<&'s str>,
}

impl<'s> Item<'s> {
    fn new(name: impl Into<Cow<'s, str>>, linkage: Linkage, kind: Kind<'s>) -> Self {
        Self {
            name: name.into(),
            kind,
            linkage,
            is_hidden: false,
            is_retained: false,
            is_thread_local: false,
            is_used: false,
            section: None,
            comdat: None,
            import_module: None,
            import_name: None,
            export_name: None,
        }
    }

    /// The item for `global`, with no contents yet.
    fn of(global: &Global<'s>) -> Result<Self> {
        let text = |bytes: &'s [u8]| {
            str::from_utf8(bytes)
                .with_context(|| format!("the name `{:.100}` is not UTF-8", bytes.escape_ascii()))
        };
        ensure!(
            global.type_prefix.is_none(),
            "WebAssembly has no place before a function for `!func_sanitize`"
        );
        let is_defined = !matches!(global.contents, Contents::Declared);
        let kind = match (global.contents, global.storage) {
            _ if global.is_function() => Kind::Function {
                ty: vec![],
                body: None,
            },
            (Contents::Alias { target, offset }, _) => Kind::Alias {
                target: target.into(),
                offset: offset as i32,
            },
            (_, Storage::Memory) => Kind::Data(None),
            (_, Storage::Global(ty)) => Kind::Global {
                ty,
                is_mutable: true,
                first: None,
            },
            (_, Storage::Table(ty, size)) => Kind::Table {
                ty,
                size,
                is_defined,
            },
        };
        // The format has no common symbols, and weak ones merge just as well.
        let linkage = if global.linkage == Linkage::Common {
            Linkage::Weak
        } else {
            global.linkage
        };
        let [import_module, import_name, export_name] = global
            .outside_names()
            .map(|name| name.map(text).transpose());
        Ok(Self {
            is_hidden: global.visibility == Visibility::Hidden,
            is_retained: global.is_retained,
            is_thread_local: global.is_thread_local,
            section: global.section.map(text).transpose()?,
            // The format has no groups of another kind, and its linker drops each symbol by itself.
            comdat: global
                .comdat
                .filter(|comdat| comdat.is_deduplicated)
                .map(|comdat| text(comdat.name))
                .transpose()?,
            import_module: import_module?,
            import_name: import_name?,
            export_name: export_name?,
            ..Self::new(text(global.name)?, linkage, kind)
        })
    }

    fn is_defined(&self) -> bool {
        match self.kind {
            Kind::Function { body: None, .. }
            | Kind::Data(None)
            | Kind::Global { first: None, .. } => false,
            Kind::Table { is_defined, .. } | Kind::Tag { is_defined } => is_defined,
            _ => true,
        }
    }

    fn is_local(&self) -> bool {
        matches!(self.linkage, Linkage::Private | Linkage::Internal)
    }

    /// The module and the name to import it from.
    fn origin(&self) -> (&str, &str) {
        (
            self.import_module.unwrap_or("env"),
            self.import_name.unwrap_or(&self.name),
        )
    }
}

pub struct Unit<'s> {
    /// The target that every function was compiled for.
    pub target: Wasm,
    options: Options<'static>,
    items: Vec<Item<'s>>,
    names: HashMap<Cow<'s, str>, ItemId>,
    /// With their priorities, in the order that they run.
    constructors: Vec<(u32, ItemId)>,
    /// The number that stands for each block whose address an initializer holds.
    labels: Vec<u32>,
    /// The contents of each custom section, by its name.
    custom_sections: BTreeMap<&'s str, Vec<u8>>,
    /// Some atomic operation or thread-local variable became a plain one.
    is_single_threaded: bool,
    /// Some code throws or catches.
    pub has_exceptions: bool,
}

impl<'s> Unit<'s> {
    pub fn new(module: &Module<'s>, target: Wasm, level: Level) -> Result<Self> {
        let mut unit = Self {
            target,
            options: Options::new(level),
            items: vec![],
            names: HashMap::new(),
            constructors: vec![],
            labels: vec![0; module.label_count()],
            custom_sections: BTreeMap::new(),
            is_single_threaded: false,
            has_exceptions: false,
        };
        unit.options.relocation_model = module.relocation_model;
        for global in &module.globals {
            let mut item = Item::of(global)?;
            unit.is_single_threaded |= item.is_thread_local && !unit.has_atomics();
            item.is_thread_local &= unit.has_atomics();
            unit.add(item);
        }
        Ok(unit)
    }

    pub(crate) fn define(&mut self, compiled: &Compiled<'_>) -> Result<()> {
        // Nothing may jump to a block that is gone, so any address but null serves.
        compiled
            .labels
            .iter()
            .for_each(|(label, number)| self.labels[label.index()] = number.unwrap_or(1));
        self.is_single_threaded |= compiled.is_single_threaded;
        self.items[compiled.id.index()].kind = function(Body::of(&compiled.code));
        self.add_exception_table(compiled)
    }

    /// Adds all that is not the body of a function, once each of those is defined.
    pub fn finish(
        &mut self,
        module: &mut Module<'s>,
        reader: &mut FunctionReader<'s>,
        path: &str,
    ) -> Result<()> {
        self.add_variables(module)
            .with_context(|| path.to_owned())?;
        self.add_structors(module)?;
        self.find_uses();
        self.add_custom_sections(module)
            .with_context(|| path.to_owned())?;
        for id in (0..module.globals.len() as u32).map(GlobalId) {
            let Item {
                kind: Kind::Function { ty, body: None },
                is_used: true,
                ..
            } = &mut self.items[id.index()]
            else {
                continue;
            };
            let signature = reader
                .signature_of(module, id)
                .map_err(|error| describe(&error, path, None))?;
            // C's `f()` says nothing about the parameters, so the first call decides.
            if signature.fixed_params != Some(0) {
                self.target
                    .write_type(&signature, &mut |byte| ty.push(byte))
                    .with_context(|| path.to_owned())?;
            }
        }
        self.adapt_calls()?;
        self.adapt_main()
    }

    fn has_atomics(&self) -> bool {
        self.target.has_feature("atomics")
    }

    fn add(&mut self, item: Item<'s>) -> ItemId {
        let id = ItemId(self.items.len());
        self.names.insert(item.name.clone(), id);
        self.items.push(item);
        id
    }

    /// Marks the item with the name of `otherwise` as used, and first adds `otherwise` if there is
    /// none.
    fn named(&mut self, otherwise: Item<'s>) -> ItemId {
        let id = self
            .names
            .get(&otherwise.name)
            .copied()
            .unwrap_or_else(|| self.add(otherwise));
        self.items[id.0].is_used = true;
        id
    }

    /// The target of `id` if it is an alias, or else the item itself.
    fn original(&self, id: ItemId) -> &Item<'s> {
        &self.items[if let Kind::Alias { target, .. } = self.items[id.0].kind {
            target.0
        } else {
            id.0
        }]
    }

    fn is_function(&self, id: ItemId) -> bool {
        matches!(self.original(id).kind, Kind::Function { .. })
    }

    fn symbol(&self, id: ItemId) -> Symbol {
        match (Symbol::from_raw(id.0 as u32), &self.items[id.0]) {
            (symbol, item) if item.linkage == Linkage::Weak && !item.is_defined() => symbol.weak(),
            (symbol, item) if item.is_local() || item.is_hidden => symbol.near(),
            (symbol, _) => symbol,
        }
    }

    fn ids(&self) -> impl Iterator<Item = ItemId> + use<> {
        (0..self.items.len()).map(ItemId)
    }

    /// Lets `edit` change each body, those that it adds included.
    fn edit_bodies(
        &mut self,
        mut edit: impl FnMut(&mut Self, &mut Body) -> Result<()>,
    ) -> Result<()> {
        let mut position = 0;
        while let Some(item) = self.items.get_mut(position) {
            if let Kind::Function {
                body: Some(body), ..
            } = &mut item.kind
            {
                let mut taken = std::mem::take(body);
                edit(self, &mut taken)
                    .with_context(|| format!("in `{}`", self.items[position].name))?;
                self.items[position].kind = function(taken);
            }
            position += 1;
        }
        Ok(())
    }

    fn find_uses(&mut self) {
        let mut used: Vec<_> = self.constructors.iter().map(|&(_, id)| id).collect();
        for item in &self.items {
            match &item.kind {
                Kind::Function {
                    body: Some(body), ..
                } => {
                    used.extend(
                        body.relocations
                            .iter()
                            .filter_map(|relocation| ItemId::of(relocation.referent)),
                    );
                }
                Kind::Data(Some(datum)) => {
                    used.extend(
                        datum
                            .pointers
                            .iter()
                            .flat_map(|pointer| pointer.base.into_iter().chain([pointer.target])),
                    );
                }
                // An alias needs the address of a variable, and keeps no function alive by itself.
                &Kind::Alias { target, .. } => {
                    used.extend((!self.is_function(target)).then_some(target))
                }
                Kind::Function { body: None, .. }
                | Kind::Data(None)
                | Kind::Global { .. }
                | Kind::Table { .. }
                | Kind::Tag { .. } => {}
            }
        }
        used.into_iter()
            .for_each(|id| self.items[id.0].is_used = true);
    }
}

fn function<'s>(body: Body) -> Kind<'s> {
    Kind::Function {
        ty: body.ty(0).into(),
        body: Some(body),
    }
}

fn use_of(relocation: &Relocation) -> Result<Use> {
    Use::of(relocation.kind).context("internal error: a relocation is not one of WebAssembly's")
}
