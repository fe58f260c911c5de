//! The small functions that WebAssembly needs besides those of the text.
//!
//! An engine checks the type of every call, and has no destructors. C is laxer about the first and
//! expects the second, so this adds adapters and registrations, as LLVM does.

use std::collections::HashMap;

use anyhow::{Context, Result};
use dagling_llvm::{Linkage, Module, Structor};
use dagling_targets::wasm::{Use, function_type, type_named};
use dagling_targets::{Builder, Param, Referent, Signature, Type};

use super::{Body, Item, ItemId, Kind, Unit, function, use_of};
use crate::synthesize::Synthesizer;

const NOTHING: Signature<'static> = Signature::new(&[], &[]);

/// The parameters and the results of an encoded function type.
fn lists(ty: &[u8]) -> Result<[Vec<Param>; 2]> {
    let (_, lists) = function_type(ty, 0).context("something that is not a function is called")?;
    Ok(lists.map(|list| {
        list.iter()
            .map(|&byte| Param::new(type_named(byte)))
            .collect()
    }))
}

impl<'s> Unit<'s> {
    fn encoded(&self, signature: &Signature<'_>) -> Result<Vec<u8>> {
        let mut ty = vec![];
        self.target
            .write_type(signature, &mut |byte| ty.push(byte))?;
        Ok(ty)
    }

    fn build(
        &self,
        signature: &Signature<'_>,
        values: usize,
        fill: impl FnOnce(&mut Builder<'_>),
    ) -> Result<Body> {
        Synthesizer {
            target: &self.target,
            options: self.options,
        }
        .compile(signature, values, fill, Body::of)
    }

    /// A function of type `ty` that only traps.
    pub(super) fn trapping_body(&self, ty: &[u8]) -> Result<Body> {
        let [params, results] = lists(ty)?;
        self.build(
            &Signature::new(&params, &results),
            params.len() + results.len(),
            |b| {
                b.trap();
                b.unreachable();
            },
        )
    }

    fn add_private(&mut self, purpose: &str, of: ItemId, kind: Kind<'s>) -> ItemId {
        let name = format!(".L{}.{purpose}.{}", self.items[of.0].name, self.items.len());
        self.add(Item::new(name, Linkage::Private, kind))
    }

    /// A function of type `outer` that calls `callee` as `inner`. It drops what is spare, gives
    /// zero for what is missing, and traps if the types are at odds.
    fn adapter(&self, outer: &[u8], callee: ItemId, inner: &[u8]) -> Result<Kind<'s>> {
        let [given, expected] = lists(outer)?;
        let [taken, returned] = lists(inner)?;
        let agree =
            |one: &[Param], other: &[Param]| one.iter().zip(other).all(|(one, other)| one == other);
        let values = given.len() + expected.len() + taken.len() + returned.len();
        self.build(&Signature::new(&given, &expected), values, |b| {
            if !agree(&given, &taken) || !agree(&expected, &returned) {
                return b.unreachable();
            }
            let arguments: Vec<_> = (0..taken.len())
                .map(|index| {
                    if index < given.len() {
                        b.param(index)
                    } else {
                        b.constant(taken[index].ty(), &[0, 0])
                    }
                })
                .collect();
            let address = b.symbol(self.symbol(callee), 0);
            let call = b.call(address, &Signature::new(&taken, &returned), &arguments);
            let results: Vec<_> = (0..expected.len())
                .map(|index| {
                    if index < returned.len() {
                        b.result(call, index)
                    } else {
                        b.constant(expected[index].ty(), &[0, 0])
                    }
                })
                .collect();
            b.ret(&results);
        })
        .map(function)
    }

    /// What to call as `ty` to reach `callee`. An engine refuses a whole module for one call of
    /// another type than its callee's, while C only forbids running it.
    fn callable(
        &mut self,
        callee: ItemId,
        ty: &[u8],
        adapters: &mut HashMap<(ItemId, Vec<u8>), ItemId>,
    ) -> Result<ItemId> {
        if let Kind::Function { ty: own, .. } = &mut self.items[callee.0].kind
            && own.is_empty()
        {
            *own = ty.into();
        }
        let Kind::Function { ty: own, .. } = &self.original(callee).kind else {
            anyhow::bail!(
                "`{}` is called, and WebAssembly cannot run data",
                self.items[callee.0].name
            );
        };
        if own == ty {
            return Ok(callee);
        }
        if let Some(&adapter) = adapters.get(&(callee, ty.into())) {
            return Ok(adapter);
        }
        let adapter = self.adapter(ty, callee, own)?;
        let adapter = self.add_private("adapter", callee, adapter);
        adapters.insert((callee, ty.into()), adapter);
        Ok(adapter)
    }

    /// Has each direct call name an item of the call's own type, and gives each function that is
    /// used a type.
    pub(super) fn adapt_calls(&mut self) -> Result<()> {
        let mut adapters = HashMap::new();
        let mut routines = HashMap::new();
        let plain = self.encoded(&NOTHING)?;
        self.edit_bodies(|unit, body| {
            for position in 0..body.relocations.len() {
                let relocation = body.relocations[position];
                let callee = match (use_of(&relocation)?, relocation.referent) {
                    (Use::Call, Referent::Runtime(routine)) => {
                        *routines.entry(routine).or_insert_with(|| {
                            unit.named(Item::new(
                                routine.to_string(),
                                Linkage::External,
                                Kind::Function {
                                    ty: vec![],
                                    body: None,
                                },
                            ))
                        })
                    }
                    (Use::Call, referent) if let Some(callee) = ItemId::of(referent) => callee,
                    _ => continue,
                };
                let callee = unit.callable(callee, body.ty(relocation.addend), &mut adapters)?;
                body.relocations[position].referent = Referent::Symbol(unit.symbol(callee));
            }
            Ok(())
        })?;
        for position in 0..self.constructors.len() {
            self.constructors[position].1 =
                self.callable(self.constructors[position].1, &plain, &mut adapters)?;
        }
        for item in &mut self.items {
            if let (Kind::Function { ty, .. }, true) = (&mut item.kind, item.is_used)
                && ty.is_empty()
            {
                ty.clone_from(&plain);
            }
        }
        Ok(())
    }

    /// To a C library, `main` has two parameters, and one with none is `__original_main`.
    pub(super) fn adapt_main(&mut self) -> Result<()> {
        let taking = |params| self.encoded(&Signature::new(params, &[Param::I32]));
        let short = taking(&[])?;
        let full = taking(&[Param::I32; 2])?;
        let Some(&id) = self
            .names
            .get("main")
            .filter(|_| !self.names.contains_key("__original_main"))
        else {
            return Ok(());
        };
        let main = &self.items[id.0];
        if main.is_local() || !matches!(&main.kind, Kind::Function { ty, .. } if *ty == short) {
            return Ok(());
        }
        if main.is_defined() {
            self.add(Item {
                is_hidden: main.is_hidden,
                ..Item::new("main", main.linkage, self.adapter(&full, id, &short)?)
            });
        }
        self.items[id.0].name = "__original_main".into();
        Ok(())
    }

    /// There is no list of destructors, so a constructor of the same priority hands each to
    /// `__cxa_atexit`.
    pub(super) fn add_structors(&mut self, module: &Module<'s>) -> Result<()> {
        let is_kept = |structor: &&Structor| module.keeps(structor);
        let constructors = module.constructors.iter().filter(is_kept);
        self.constructors
            .extend(constructors.map(|structor| (structor.priority, structor.function.into())));
        for &Structor {
            priority, function, ..
        } in module.destructors.iter().filter(is_kept)
        {
            let registration = self.registration(function.into())?;
            self.constructors.push((priority, registration));
        }
        self.constructors.sort_by_key(|&(priority, _)| priority);
        Ok(())
    }

    fn registration(&mut self, destructor: ItemId) -> Result<ItemId> {
        let callback = self.adapter(
            &self.encoded(&Signature::new(&[Param::PTR], &[]))?,
            destructor,
            &self.encoded(&NOTHING)?,
        )?;
        let callback = self.add_private("callback", destructor, callback);
        let at_exit = self.named(Item::new(
            "__cxa_atexit",
            Linkage::External,
            Kind::Function {
                ty: vec![],
                body: None,
            },
        ));
        let handle = self.named(Item {
            is_hidden: true,
            ..Item::new("__dso_handle", Linkage::Weak, Kind::Data(None))
        });
        let registration = self.build(&NOTHING, 0, |b| {
            let [at_exit, callback, handle] =
                [at_exit, callback, handle].map(|id| b.symbol(self.symbol(id), 0));
            let null = b.int(Type::PTR, 0);
            b.call(
                at_exit,
                &Signature::new(&[Param::PTR; 3], &[Param::I32]),
                &[callback, null, handle],
            );
            b.ret(&[]);
        })?;
        Ok(self.add_private("registration", destructor, function(registration)))
    }
}
