//! Reads the functions of a module, one at a time.
//!
//! The tables keep their room from one function to the next, so that reading seldom allocates. What
//! they say about the latest function stays valid until the next is read.

use super::body::Body;
use super::calls::Argument;
use super::hooks::TargetHooks;
use super::locals::Local;
use super::operands::ConstantKey;
use super::phis::PendingPhi;
use super::records::{Description, Records};
use super::updates::Update;
use crate::attributes::ParamAttributes;
use crate::cursor::{Cursor, Name};
use crate::error::TextError;
use crate::globals::{Contents, GlobalId, Header, LabelId};
use crate::handlers::Handlers;
use crate::map::Map;
use crate::module::Module;
use crate::types::{Composite, Ty, Types};
use bumpalo::Bump;
use bumpalo::collections::Vec;
use dagling_core::arena::Arena;
use dagling_core::error::{Fault, Result};
use dagling_core::ir::{
    Block, Builder, Convention, Error, Function, Param, Purpose, Signature, Symbol, Value,
};
use dagling_core::{ensure, fault};

/// A call of a function that has `"dontcall-error"` or `"dontcall-warn"`.
#[derive(Clone, Copy, Debug)]
pub struct FlaggedCall {
    /// What it calls.
    pub callee: GlobalId,
    /// What it calls instead in [`FunctionReader::read_with_markers`]: a symbol that nothing else
    /// refers to.
    pub marker: Symbol,
    pub(super) at: usize,
}

/// Reads the functions of a module, one at a time. It holds the tables that they all reuse.
pub struct FunctionReader<'s> {
    pub(super) numbered: Vec<'s, Local>,
    pub(super) named: Map<'s, Name<'s>, Local>,
    /// Each name that was used before its definition, with the place of that use.
    pub(super) awaited: Vec<'s, (Name<'s>, usize)>,
    pub(super) phis: Vec<'s, PendingPhi>,
    /// The phi, the block and the value of each input.
    pub(super) phi_inputs: Vec<'s, (Value, Block, Value)>,
    /// Each block of the text that became several, with the last of those.
    pub(super) continuations: Vec<'s, (Block, Block)>,
    /// The first value that each instruction may have made, and its place.
    pub(super) statements: Vec<'s, (Value, usize)>,
    pub(super) labels: Vec<'s, (LabelId, Block)>,
    pub(super) flagged_calls: Vec<'s, FlaggedCall>,
    pub(super) marks_flagged_calls: bool,
    /// The widest integer that is worth loading from any address, in bytes. Short calls of `memcmp`
    /// become such loads. With zero, which is the default, they stay calls.
    pub unaligned_bytes: u32,
    pub(super) has_atomics: bool,
    /// In a survey, each unsupported construct so far, with its place.
    pub(super) surveyed: Option<alloc::vec::Vec<(usize, Fault)>>,
    pub(super) handlers: Handlers,
    #[cfg(feature = "exceptions")]
    pub(super) type_numbers: Map<'s, crate::handlers::TypeInfo, u32>,
    #[cfg(feature = "exceptions")]
    pub(super) funclets: super::funclets::Funclets,
    /// The call that is being read is that of an `invoke`.
    pub(super) is_invoking: bool,
    pub(super) leaves: Vec<'s, Value>,
    pub(super) updates: Vec<'s, Update>,
    /// How many scalars the uses of long aggregates have had so far.
    pub(super) used_leaves: u32,
    pub(super) constants: Map<'s, ConstantKey, Value>,
    /// The flattened operands, then results, of the current instruction.
    pub(super) values: Vec<'s, Value>,
    pub(super) arguments: Vec<'s, Argument<'s>>,
    pub(super) params: Vec<'s, Param>,
    pub(super) edges: Vec<'s, (Block, Value)>,
    pub(super) targets: Vec<'s, Block>,
    pub(super) mask: Vec<'s, u16>,
    pub(super) records: Records<'s>,
    source: &'s [u8],
    function_start: usize,
}

impl<'s> FunctionReader<'s> {
    /// A reader whose tables are in `bump`.
    pub fn new(bump: &'s Bump) -> Self {
        Self {
            numbered: Vec::new_in(bump),
            named: Map::new(bump),
            awaited: Vec::new_in(bump),
            phis: Vec::new_in(bump),
            phi_inputs: Vec::new_in(bump),
            continuations: Vec::new_in(bump),
            statements: Vec::new_in(bump),
            labels: Vec::new_in(bump),
            flagged_calls: Vec::new_in(bump),
            marks_flagged_calls: false,
            unaligned_bytes: 0,
            has_atomics: false,
            surveyed: None,
            handlers: Handlers::default(),
            #[cfg(feature = "exceptions")]
            type_numbers: Map::new(bump),
            #[cfg(feature = "exceptions")]
            funclets: Default::default(),
            is_invoking: false,
            leaves: Vec::new_in(bump),
            updates: Vec::new_in(bump),
            used_leaves: 0,
            constants: Map::new(bump),
            values: Vec::new_in(bump),
            arguments: Vec::new_in(bump),
            params: Vec::new_in(bump),
            edges: Vec::new_in(bump),
            targets: Vec::new_in(bump),
            mask: Vec::new_in(bump),
            records: Records::new(bump),
            source: &[],
            function_start: 0,
        }
    }

    /// Empties `arena`, and builds and verifies there the function `id`.
    pub fn read<'a>(
        &mut self,
        module: &mut Module<'s>,
        id: GlobalId,
        arena: &'a mut Arena<'_>,
    ) -> Result<Function<'a>, TextError<'s>> {
        self.read_with(module, id, arena, None)
    }

    /// The same, with `hooks` for what depends on the target.
    pub fn read_with<'a>(
        &mut self,
        module: &mut Module<'s>,
        id: GlobalId,
        arena: &'a mut Arena<'_>,
        hooks: Option<&mut dyn TargetHooks>,
    ) -> Result<Function<'a>, TextError<'s>> {
        let source = module.source;
        let global = module
            .globals
            .get(id.index())
            .filter(|global| matches!(global.contents, Contents::Function));
        let Some(header) = global.and_then(|global| global.header) else {
            return Err(TextError::at_token(
                &[],
                0,
                fault!(Invalid, "the module defines no such function"),
            ));
        };
        let metadata = module
            .metadata
            .filter(|_| global.is_some_and(|global| global.debug.is_some()));
        self.clear();
        self.source = source;
        self.function_start = header.start;
        let mut text = module.cursor(&(header.start..header.body.end));
        let mut definable = header.attributes.check_definable(&mut text);
        if let (Some(found), Err(fault)) = (&mut self.surveyed, definable) {
            found.push((text.at, fault));
            definable = Ok(());
        }
        let mut forwarded = 0..0;
        let builder = match definable.and_then(|()| self.signature(&mut text, module, header)) {
            Ok(signature) if header.forwards_arguments(source) => {
                let spare = hooks.as_ref().map_or(alloc::vec::Vec::new(), |hooks| {
                    hooks.spare_registers(&signature)
                });
                let params = [signature.params, &spare].concat();
                let mut whole = signature.variadic(params.len());
                whole.params = &params;
                let mut builder = Builder::new(arena, &whole);
                builder.attributes().extensions.forwards_arguments = hooks.is_some();
                forwarded = signature.params.len()..params.len();
                builder
            }
            Ok(signature) => Builder::new(arena, &signature),
            Err(fault) => return Err(TextError::at_token(source, text.at, fault)),
        };
        let block = None;
        let displaced_entry = None;
        let mut body = Body {
            text,
            module,
            tables: self,
            builder,
            hooks: hooks.map(|user| user as &mut dyn TargetHooks),
            id,
            header,
            metadata,
            block,
            displaced_entry,
            forwarded,
            error_slot: None,
            next_number: 0,
        };
        let outcome = body.read();
        let Body { text, builder, .. } = body;
        match (builder.error(), outcome) {
            // The builder's error comes first, since the reader may trip over the void values that
            // follow one.
            (Some(error), _) => {
                let at = self.statements.last().map_or(header.start, |&(_, at)| at);
                Err(TextError::at_statement(source, at, error))
            }
            (None, Err(fault)) => Err(TextError::at_token(source, text.at, fault)),
            (None, Ok(())) => builder.finish().map_err(|error| self.locate(error)),
        }
    }

    /// Reads the function `id` as far as it can, and returns each unsupported attribute and statement
    /// that it has passed over.
    pub fn survey(
        &mut self,
        module: &mut Module<'s>,
        id: GlobalId,
        arena: &mut Arena<'_>,
        hooks: Option<&mut dyn TargetHooks>,
    ) -> alloc::vec::Vec<TextError<'s>> {
        self.surveyed = Some(alloc::vec::Vec::new());
        // Whatever ends it may only follow from what was skipped.
        _ = self.read_with(module, id, arena, hooks);
        let found = self.surveyed.take().unwrap_or_default().into_iter();
        found
            .map(|(at, fault)| TextError::at_token(module.source, at, fault))
            .collect()
    }

    /// Reads the latest function `id` again, with each flagged call going to its marker. The code
    /// of that function refers to a marker exactly if the call survives compilation.
    pub fn read_with_markers<'a>(
        &mut self,
        module: &mut Module<'s>,
        id: GlobalId,
        arena: &'a mut Arena<'_>,
        hooks: Option<&mut dyn TargetHooks>,
    ) -> Result<Function<'a>, TextError<'s>> {
        self.marks_flagged_calls = true;
        let function = self.read_with(module, id, arena, hooks);
        self.marks_flagged_calls = false;
        function
    }

    /// The signature of the function `id`, which need not be defined.
    pub fn signature_of(
        &mut self,
        module: &mut Module<'s>,
        id: GlobalId,
    ) -> Result<Signature<'_>, TextError<'s>> {
        let Some(header) = module
            .globals
            .get(id.index())
            .and_then(|global| global.header)
        else {
            return Err(TextError::at_token(
                &[],
                0,
                fault!(Invalid, "the module has no such function"),
            ));
        };
        let source = module.source;
        let mut text = module.cursor(&(header.start..header.body.end));
        self.signature(&mut text, module, header)
            .map_err(|fault| TextError::at_token(source, text.at, fault))
    }

    /// Places an error about the latest function at the instruction that it names, or else at the
    /// function.
    pub fn locate(&self, error: Error) -> TextError<'s> {
        let made = |value: Value| {
            self.statements
                .iter()
                .take_while(|&&(first, _)| first <= value)
                .last()
        };
        let at = error
            .value()
            .and_then(made)
            .map_or(self.function_start, |&(_, at)| at);
        TextError::at_statement(self.source, at, error)
    }

    /// The blocks of the latest function whose addresses initializers hold.
    pub fn labels(&self) -> &[(LabelId, Block)] {
        &self.labels
    }

    /// The calls in the latest function that must be reported if they are left in its code.
    pub fn flagged_calls(&self) -> &[FlaggedCall] {
        &self.flagged_calls
    }

    /// Whether the text of the latest function has an atomic operation or a fence.
    pub fn has_atomics(&self) -> bool {
        self.has_atomics
    }

    /// How the latest function handles exceptions.
    pub fn handlers(&self) -> &Handlers {
        &self.handlers
    }

    /// The error that points at `call`.
    pub fn blame_call(&self, call: FlaggedCall) -> TextError<'s> {
        TextError::at_token(
            self.source,
            call.at,
            fault!(Invalid, "a call is left of a function that forbids it"),
        )
    }

    /// What the tags of the latest function's variable ranges stand for.
    pub fn descriptions(&self) -> &[Description] {
        &self.records.descriptions
    }

    /// The first value that the instruction being read may make, and its place.
    pub(super) fn latest_statement(&self) -> Option<(Value, usize)> {
        self.statements.last().copied()
    }

    /// How many instructions the text of the latest function has.
    pub fn instruction_count(&self) -> usize {
        self.statements.len()
    }

    fn clear(&mut self) {
        self.records.clear();
        self.named.clear();
        self.constants.clear();
        self.numbered.clear();
        self.awaited.clear();
        self.phis.clear();
        self.phi_inputs.clear();
        self.continuations.clear();
        self.statements.clear();
        self.labels.clear();
        self.flagged_calls.clear();
        self.leaves.clear();
        self.updates.clear();
        self.used_leaves = 0;
        self.has_atomics = false;
        self.handlers = Handlers::default();
        #[cfg(feature = "exceptions")]
        {
            self.type_numbers.clear();
            self.funclets = Default::default();
        }
        self.is_invoking = false;
    }

    fn signature(
        &mut self,
        text: &mut Cursor<'s>,
        module: &mut Module<'s>,
        header: &Header<'s>,
    ) -> Result<Signature<'_>> {
        let mut convention = header.convention.check(module.arm_variant, text)?;
        convention.check_for_function()?;
        let attributes = &header.attributes;
        ensure!(
            !attributes.is_arm_handler || module.arm_variant.is_some(),
            Unsupported,
            "the target has no such kind of interrupt handler"
        );
        if attributes.extensions.interrupt.is_some() {
            ensure!(
                header.params.is_empty(),
                Invalid,
                "an interrupt handler has parameters"
            );
            convention = convention.replaced_by(Convention::Interrupt);
        } else if attributes.preserves_everything && !convention.is(Convention::Interrupt) {
            ensure!(
                convention.is(Convention::C),
                Unsupported,
                "`no_caller_saved_registers` needs the C convention"
            );
            convention = convention.replaced_by(Convention::PreserveEverything);
        }
        if attributes.extensions.is_naked {
            convention = convention.replaced_by(Convention::C);
        }
        let types = &mut module.types;
        self.params.clear();
        self.flatten_result(types, header.result, header.result_attributes)?;
        let has_error = header
            .params
            .iter()
            .any(|formal| formal.attributes.purpose == Some(Purpose::Error));
        self.params.extend(has_error.then_some(super::swift::ERROR));
        let result_count = self.params.len();
        (header
            .params
            .iter()
            .filter(|_| !header.attributes.extensions.is_naked))
        .try_for_each(|formal| self.flatten_param(types, formal.ty, formal.attributes))?;
        if convention.is(Convention::Windows) {
            super::windows::adapt_params(&mut self.params[result_count..]);
        }
        let (results, params) = self.params.split_at(result_count);
        let fixed_params =
            (header.is_variadic && !header.attributes.extensions.is_naked).then_some(params.len());
        Ok(convention.signature(params, results, fixed_params))
    }

    /// Adds the leaves of a result to `params`, each with its place in the aggregate.
    #[inline]
    pub(super) fn flatten_result(
        &mut self,
        types: &mut Types<'s>,
        ty: Ty,
        attributes: ParamAttributes,
    ) -> Result {
        if ty == Ty::VOID || ty.leaf().is_some() {
            return self.flatten_param(types, ty, attributes);
        }
        for position in 0..types.leaf_count(ty)? {
            let (leaf, offset) = types.leaf_at(ty, position)?;
            let offset = offset.try_into().unwrap_or(u32::MAX);
            let member = attributes
                .describe(leaf)?
                .member_at(offset, types.layout(ty)?.alignment);
            self.params
                .push(member.ok_or(fault!(Limit, "a result passes the limit of 128 MiB"))?);
        }
        Ok(())
    }

    /// Adds the leaves of a parameter to `params`.
    #[inline]
    pub(super) fn flatten_param(
        &mut self,
        types: &mut Types<'s>,
        ty: Ty,
        attributes: ParamAttributes,
    ) -> Result {
        let count = types.leaf_count(ty)?;
        ensure!(
            self.params.len() <= 2 * dagling_core::limits::PARAMS as usize,
            Limit,
            "a signature passes the limit of 4,096 parameters"
        );
        if let Some(leaf) = ty.leaf() {
            self.params.push(attributes.describe(leaf)?);
            return Ok(());
        }
        let is_array = matches!(types.composite(ty), Some(Composite::Array { .. }));
        let stays_together = count > 1 && (is_array || types.is_passed_as_array(ty)?);
        for position in 0..count {
            let param = attributes.describe(types.leaf_at(ty, position)?.0)?;
            let leads = position == 0 && stays_together;
            self.params.push(if leads {
                param.leading_array(count.try_into().unwrap_or(u16::MAX))
            } else {
                param
            });
        }
        Ok(())
    }
}
