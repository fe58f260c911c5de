//! Calls of functions, intrinsics and inline assembly.
//!
//! Arguments and results are flattened into leaves. Attributes count whether the call or the
//! callee's declaration has them, as long as the two agree on the type.

use super::body::Body;
use super::intrinsics::Intrinsic;
use super::locals::Local;
use super::reader::FlaggedCall;
use super::{swift, windows};
use crate::attributes;
use crate::attributes::{CallAttributes, ParamAttributes};
use crate::conventions::{NamedConvention, UsableConvention};
use crate::cursor::Name;
use crate::globals::{GlobalId, Header};
use crate::types::{Composite, Ty};
use dagling_core::error::Result;
use dagling_core::ir::{Convention, Opcode, Param, Symbol, TailCall, Type, Value};
use dagling_core::{ensure, fault};

/// An argument, whose leaves are in `FunctionReader::values`.
#[derive(Clone, Copy)]
pub struct Argument<'s> {
    pub ty: Ty,
    pub attributes: ParamAttributes,
    /// The text of `metadata !"text"`.
    pub string: &'s [u8],
}

/// What the text says of a call before its callee.
struct Site {
    tail: TailCall,
    callee: Type,
    convention: UsableConvention,
    result: Ty,
    result_attributes: ParamAttributes,
    /// How many arguments come before the `...`, if there is one.
    fixed_arguments: Option<usize>,
}

impl<'s> Body<'_, 's, '_> {
    pub fn call(&mut self, tail: TailCall) -> Result<Option<Local>> {
        let flags = attributes::flags(&mut self.text)?;
        let convention = NamedConvention::read(&mut self.text)?
            .check(self.module.arm_variant, &mut self.text)?;
        let result_attributes = ParamAttributes::parse(&mut self.text, &mut self.module.types)?;
        let space = crate::types::address_space(&mut self.text)?;
        let callee = space.map_or(Type::PTR, |pointer| {
            self.module.types.data_layout.meaning_of(pointer)
        });
        ensure!(
            matches!(callee, Type::PTR | Type::FUNCREF),
            Unsupported,
            "only pointers may name another address space"
        );
        let ty = self.ty()?;
        let (result, fixed_arguments) = match self.module.types.composite(ty) {
            Some(Composite::Function {
                result,
                params,
                variadic,
            }) => (result, variadic.then_some(params.len())),
            _ => (ty, None),
        };
        let at = self.text.at;
        let first_result = if let Some(first_result) = self.eat_exception_intrinsic()? {
            self.check_results(result, first_result)
                .or_else(|fault| self.text.blame(at, fault))?;
            first_result
        } else if let Some(intrinsic) = self.eat_intrinsic()? {
            if intrinsic.reads_arguments() {
                self.arguments(TailCall::Never)
            } else {
                self.defer_record(intrinsic.record())
            }?;
            let attributes = self.call_attributes(true)?;
            let first_result = self.tables.values.len();
            let outcome = match attributes.trap_handler.filter(|_| intrinsic.is_trap()) {
                Some(handler) => self.call_trap_handler(handler),
                None => self.intrinsic(intrinsic, result, flags, convention),
            };
            outcome.or_else(|fault| self.text.blame(at, fault))?;
            self.check_results(result, first_result)
                .or_else(|fault| self.text.blame(at, fault))?;
            first_result
        } else if self.text.eat_word(b"asm") {
            self.assembly(result, at)?
        } else if let Some(request) = self.nonlocal_intrinsic() {
            self.nonlocal(request, result)?
        } else if self.is_at_register_access() {
            self.register_access(result)?
        } else {
            self.function_call(&Site {
                tail,
                callee,
                convention,
                result,
                result_attributes,
                fixed_arguments,
            })?
        };
        Ok((result != Ty::VOID).then(|| self.gather(result, first_result)))
    }

    fn eat_intrinsic(&mut self) -> Result<Option<Intrinsic>> {
        let at = self.text.at;
        let rest = self.text.rest();
        if !rest.starts_with(b"@llvm.") && !rest.starts_with(b"@\"llvm.") {
            return Ok(None);
        }
        match self.text.name()? {
            Name::Text(name)
                if let Some(intrinsic) = Intrinsic::named(name, self.module.intrinsics) =>
            {
                Ok(Some(intrinsic))
            }
            _ => {
                self.text.at = at;
                ensure!(
                    self.is_at_register_access() || self.nonlocal_intrinsic().is_some(),
                    Unsupported,
                    "unknown intrinsic"
                );
                Ok(None)
            }
        }
    }

    pub fn arguments(&mut self, tail: TailCall) -> Result {
        self.tables.arguments.clear();
        self.text.expect(b'(')?;
        while !self.text.eat(b')') {
            if !self.tables.arguments.is_empty() {
                self.text.expect(b',')?;
            }
            let is_forwarding = tail == TailCall::Required && self.text.peek() == b'.';
            if is_forwarding {
                ensure!(
                    self.builder.attributes().extensions.forwards_arguments
                        && self.text.eat_word(b"..."),
                    Unsupported,
                    "forwarding variable arguments is not supported on this target, or in a function that reads them"
                );
                return self.text.expect(b')');
            }
            let ty = self.ty()?;
            let attributes = ParamAttributes::parse(&mut self.text, &mut self.module.types)?;
            let mut string: &[u8] = &[];
            if ty != Ty::METADATA {
                self.push_operand(ty)?;
            } else if self.text.ahead(1) == b'"' {
                self.text.expect(b'!')?;
                string = self.text.string()?;
            } else {
                self.text.skip_metadata()?;
            }
            self.tables.arguments.push(Argument {
                ty,
                attributes,
                string,
            });
        }
        Ok(())
    }

    /// Reads what follows the arguments. Operand bundles on an intrinsic only state facts.
    pub fn call_attributes(&mut self, is_intrinsic: bool) -> Result<CallAttributes<'s>> {
        let attributes = CallAttributes::parse(&mut self.text, &self.module.groups)?;
        self.builder.attributes().no_tail_merging |= attributes.no_merging;
        if self.text.peek() == b'[' && !self.eat_funclet_bundle()? {
            ensure!(
                is_intrinsic,
                Unsupported,
                "operand bundles are not supported"
            );
            self.text.skip_group()?;
        }
        Ok(attributes)
    }

    /// Reads a call from its callee on. Returns where the results start in `tables.values`.
    fn function_call(&mut self, site: &Site) -> Result<usize> {
        let at = self.text.at;
        site.convention.check_for_function()?;
        let mut callee = self.operand(site.callee)?;
        self.arguments(site.tail)?;
        let attributes = self.call_attributes(false)?;
        let header = self.header_of(callee);
        let mut of_callee = CallAttributes::default();
        if let Some(Header {
            attributes: declared,
            ..
        }) = header
        {
            of_callee = CallAttributes::of(declared, &mut self.text)?;
            if declared.error_if_called.is_some() || declared.warning_if_called.is_some() {
                callee = self.flag_call(callee, at)?;
            }
        }
        let either = |has: fn(&CallAttributes<'_>) -> bool| has(&attributes) || has(&of_callee);
        if attributes.is_untracked && header.is_none() {
            return self.text.blame(
                at,
                fault!(
                    Unsupported,
                    "an indirect call with `nocf_check` is not supported"
                ),
            );
        }
        self.builder.attributes().no_tail_merging |= of_callee.no_merging;
        if either(|attributes| attributes.returns_twice) {
            self.builder.attributes().calls_returns_twice = true;
            if self.set_jump(callee, site.result, at)? {
                return Ok(0);
            }
        }
        if let Some(block) = self.block.filter(|_| either(|attributes| attributes.cold)) {
            self.builder.mark_cold(block);
        }

        let is_ordinary = site.tail != TailCall::Required
            && !self.tables.is_invoking
            && !either(|attributes| attributes.no_builtins);
        if is_ordinary
            && header.is_some()
            && let Some(result) = self.compare_in_line(callee, site.result)
        {
            self.tables.values.clear();
            self.tables.values.push(result);
            return Ok(0);
        }

        // What the callee declares holds too, where the call has the callee's types.
        let tables = &mut *self.tables;
        let types = &mut self.module.types;
        let declared = header
            .filter(|header| header.result == site.result)
            .map(|header| header.result_attributes);
        tables.params.clear();
        tables.flatten_result(
            types,
            site.result,
            site.result_attributes.or(declared.unwrap_or_default()),
        )?;
        let result_count = tables.params.len();
        let mut fixed_params = site.fixed_arguments.map(|_| 0);
        for position in 0..tables.arguments.len() {
            let Argument { ty, attributes, .. } = tables.arguments[position];
            let formal = header
                .and_then(|header| header.params.get(position))
                .filter(|formal| formal.ty == ty);
            tables.flatten_param(
                types,
                ty,
                formal.map_or(attributes, |formal| attributes.or(formal.attributes)),
            )?;
            if Some(position) < site.fixed_arguments {
                fixed_params = Some(tables.params.len() - result_count);
            }
        }

        if site.tail == TailCall::Required {
            for position in self.forwarded.clone() {
                let value = self.builder.param(position);
                tables.values.push(value);
                tables.params.push(Param::new(self.builder.type_of(value)));
                fixed_params = fixed_params.map(|count| count + 1);
            }
        }
        if site.convention.is(Convention::Windows) {
            let has_copy = tables
                .params
                .iter()
                .any(|param| param.copied_bytes().is_some());
            ensure!(
                !has_copy || site.tail != TailCall::Required,
                Unsupported,
                "a required tail call cannot pass a copy by reference"
            );
            windows::adapt_arguments(
                &mut self.builder,
                &mut tables.params[result_count..],
                &mut tables.values,
                fixed_params,
            );
        }

        let error = tables.params[result_count..]
            .iter()
            .position(|&param| param == swift::ERROR);
        let error_slot = error
            .map(|position| self.pass_error(position, result_count))
            .transpose()?;
        let tables = &mut *self.tables;
        let (results, params) = tables
            .params
            .split_at(result_count + usize::from(error_slot.is_some()));
        let signature = site.convention.signature(params, results, fixed_params);
        let is_forbidden = site.tail == TailCall::Allowed && self.header.attributes.no_tail_calls;
        let tail = if is_forbidden {
            TailCall::Never
        } else {
            site.tail
        };
        let first = self
            .builder
            .tail_call(callee, &signature, &tables.values, tail);
        if either(|attributes| attributes.never_returns)
            && !either(|attributes| attributes.never_unwinds)
        {
            self.builder.mark_as_throwing(first);
        }
        if let Some(slot) = error_slot {
            let error = self.builder.result(first, result_count);
            self.builder.set(slot, error);
        }
        tables.values.clear();
        tables
            .values
            .extend((0..result_count as u32).map(|position| Value(first.0.wrapping_add(position))));
        Ok(0)
    }

    /// Notes a call that must be reported if it survives, and returns the callee to build it with.
    #[cold]
    fn flag_call(&mut self, callee: Value, at: usize) -> Result<Value> {
        let id = GlobalId(self.builder.function().inst(callee).symbol().index());
        let marker = self.module.globals.len() + self.tables.flagged_calls.len();
        let marker = marker.try_into().ok().and_then(Symbol::new);
        let marker = marker.ok_or(fault!(
            Limit,
            "calls of `dontcall` functions pass the limit on symbols"
        ))?;
        self.tables.flagged_calls.push(FlaggedCall {
            callee: id,
            marker,
            at,
        });
        Ok(if self.tables.marks_flagged_calls {
            self.builder.symbol(marker, 0)
        } else {
            callee
        })
    }

    fn header_of(&self, callee: Value) -> Option<&'s Header<'s>> {
        let inst = Some(self.builder.function().inst(callee))
            .filter(|inst| inst.opcode() == Opcode::Global)?;
        self.module
            .globals
            .get(inst.symbol().index() as usize)?
            .header
    }

    pub fn check_results(&mut self, ty: Ty, first: usize) -> Result {
        let results = &self.tables.values[first..];
        let mut matches = results.len() == self.module.types.leaf_count(ty)? as usize;
        for (position, &result) in (0..).zip(results) {
            matches = matches
                && self.module.types.leaf_at(ty, position)?.0 == self.builder.type_of(result);
        }
        ensure!(
            matches,
            Invalid,
            "a call has another result type than its callee"
        );
        Ok(())
    }
}
