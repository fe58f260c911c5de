//! WebAssembly's exceptions: funclets, their intrinsics, and `setjmp`.
//!
//! Each becomes calls of what [`Runtime`] has for them. A token is a pointer here: that of a catch is
//! the exception, and that of a cleanup is its pad.

use alloc::vec::Vec;

use super::body::Body;
use super::locals::{Local, single};
use crate::globals::GlobalId;
use crate::handlers::{Clause, Personality};
use crate::types::Ty;
use dagling_core::error::{Fault, Result};
use dagling_core::ir::runtime::Runtime;
use dagling_core::ir::{Access, Block, Opcode, Param, Signature, Symbol, TailCall, Type, Value};
use dagling_core::{ensure, fault};

/// The offsets of the words in `__wasm_lpad_context`.
const PAD_INDEX: i64 = 0;
const TABLE: i64 = 4;
const SELECTOR: i64 = 8;
const WORD: Access = Access::aligned(4);

const WRONG_ARGUMENTS: Fault = fault!(Invalid, "an intrinsic has other arguments than it takes");

#[derive(Default)]
pub(super) struct Funclets {
    /// The token in the latest `"funclet"` bundle.
    enclosing: Option<Value>,
    /// The latest catch: its token, and its selector.
    catch: Option<(Value, Value)>,
}

impl Body<'_, '_, '_> {
    fn call_routine(&mut self, routine: Runtime, arguments: &[Value], results: &[Param]) -> Value {
        let callee = self.builder.symbol(Symbol::of_runtime(routine), 0);
        let params = &[Param::PTR][..arguments.len()];
        self.builder
            .call(callee, &Signature::new(params, results), arguments)
    }

    fn token(&mut self) -> Result<Value> {
        ensure!(self.text.peek() == b'%', Invalid, "expected a token");
        Ok(self.use_local(Type::PTR.into())?.value())
    }

    /// Reads `within` and its token, if the function may have funclets.
    fn parent(&mut self, at: usize) -> Result<Option<Value>> {
        let (Some((routine, Personality::WebAssembly)), Some(_)) =
            (self.personality()?, &self.module.exception_tables)
        else {
            let fault = fault!(
                Unsupported,
                "funclets are supported only on WebAssembly, with `__gxx_wasm_personality_v0`"
            );
            return self.text.blame(at, fault);
        };
        self.tables.handlers.personality = Some(routine);
        ensure!(self.text.eat_word(b"within"), Invalid, "expected `within`");
        (!self.text.eat_word(b"none"))
            .then(|| self.token())
            .transpose()
    }

    /// Reads where an instruction unwinds to. None is the caller.
    fn unwinding(&mut self) -> Result<Option<Block>> {
        ensure!(self.text.eat_word(b"unwind"), Invalid, "expected `unwind`");
        if !self.text.eat_word(b"to") {
            return self.label().map(Some);
        }
        ensure!(self.text.eat_word(b"caller"), Invalid, "expected `caller`");
        Ok(None)
    }

    pub(super) fn catch_switch(&mut self, at: usize) -> Result<Local> {
        self.parent(at)?;
        self.text.expect(b'[')?;
        let handler = self.label()?;
        ensure!(
            self.text.eat(b']'),
            Unsupported,
            "a `catchswitch` of WebAssembly has only one handler"
        );
        let pad = self.builder.funclet_pad();
        let exception = self.call_routine(Runtime::CATCH, &[pad], &[Param::PTR]);
        match self.unwinding()? {
            Some(outer) => self.builder.end_with_invoke(handler, outer),
            None => self.builder.jump(handler),
        }
        self.block = None;
        Ok(single(Type::PTR, exception))
    }

    pub(super) fn catch_pad(&mut self, at: usize) -> Result<Local> {
        let exception = self.parent(at)?;
        let exception =
            exception.ok_or(fault!(Invalid, "a `catchpad` is within no `catchswitch`"))?;
        self.types_of_catch()?;
        let numbers = (0..self.tables.values.len())
            .map(|position| self.type_number(self.tables.values[position]));
        let numbers: Vec<_> = numbers.collect::<Result<_>>()?;
        let selector = match numbers[..] {
            [] => return Err(fault!(Unsupported, "a `catchpad` names no type")),
            // It catches all, so there is nothing to ask.
            [only] if self.tables.handlers.types[only as usize - 1].is_none() => {
                self.word_constant(Type::I32, only.into())
            }
            _ => self.ask_personality(exception, numbers)?,
        };
        self.tables.funclets.catch = Some((exception, selector));
        Ok(single(Type::PTR, exception))
    }

    /// Reads them into `tables.values`.
    fn types_of_catch(&mut self) -> Result {
        self.text.expect(b'[')?;
        while !self.text.eat(b']') {
            if !self.tables.values.is_empty() {
                self.text.expect(b',')?;
            }
            let (_, value) = self.typed_operand()?;
            self.tables.values.push(value);
        }
        Ok(())
    }

    /// Returns which of the types with these `numbers` the exception has, or zero.
    fn ask_personality(&mut self, exception: Value, numbers: Vec<u32>) -> Result<Value> {
        let (Some(context), Some(table), Some(block)) = (
            self.module.catch_context(),
            self.module.exception_table(self.id),
            self.block,
        ) else {
            return Err(fault!(Internal, "a function with a catch has no table"));
        };
        let handlers = &mut self.tables.handlers;
        let index = handlers.pads.len();
        handlers.table = Some(table);
        handlers
            .pads
            .push((block, numbers.into_iter().map(Clause::Catch).collect()));

        let index = self.word_constant(Type::I32, index as u64);
        let table = self.global_address(table, 0);
        for (offset, value) in [(PAD_INDEX, index), (TABLE, table)] {
            let address = self.global_address(context, offset);
            self.builder.store(address, value, WORD);
        }
        self.call_routine(Runtime::CALL_PERSONALITY, &[exception], &[Param::I32]);
        let address = self.global_address(context, SELECTOR);
        Ok(self.builder.load(Type::I32, address, WORD))
    }

    pub(super) fn catch_return(&mut self) -> Result {
        ensure!(self.text.eat_word(b"from"), Invalid, "expected `from`");
        self.token()?;
        ensure!(self.text.eat_word(b"to"), Invalid, "expected `to`");
        let target = self.label()?;
        self.builder.jump(target);
        Ok(())
    }

    pub(super) fn cleanup_pad(&mut self, at: usize) -> Result<Local> {
        self.parent(at)?;
        self.text.expect(b'[')?;
        ensure!(
            self.text.eat(b']'),
            Unsupported,
            "a `cleanuppad` of WebAssembly has no arguments"
        );
        Ok(single(Type::PTR, self.builder.funclet_pad()))
    }

    pub(super) fn cleanup_return(&mut self) -> Result {
        ensure!(self.text.eat_word(b"from"), Invalid, "expected `from`");
        let pad = self.token()?;
        self.call_routine(Runtime::RETHROW, &[pad], &[]);
        if let Some(outer) = self.unwinding()? {
            let never = self.builder.block();
            self.builder.end_with_invoke(never, outer);
            self.builder.switch_to(never);
        }
        self.builder.unreachable();
        Ok(())
    }

    /// Reads `[ "funclet"(token %name) ]`, if that comes next.
    pub fn eat_funclet_bundle(&mut self) -> Result<bool> {
        let at = self.text.at;
        self.text.expect(b'[')?;
        if self.text.peek() != b'"' || self.text.string()? != b"funclet" {
            self.text.at = at;
            return Ok(false);
        }
        self.tables.funclets.enclosing = Some(self.token_argument()?);
        let is_alone = self.text.eat(b']');
        if !is_alone {
            self.text.at = at;
        }
        Ok(is_alone)
    }

    fn token_argument(&mut self) -> Result<Value> {
        self.text.expect(b'(')?;
        ensure!(self.text.eat_word(b"token"), Invalid, "expected `token`");
        let token = self.token()?;
        self.text.expect(b')').map(|()| token)
    }

    /// As [`eat_exception_intrinsic`](Self::eat_exception_intrinsic).
    #[inline(never)]
    pub(super) fn eat_funclet_intrinsic(&mut self) -> Result<Option<usize>> {
        let at = self.text.at;
        let read = match self.text.rest().strip_prefix(b"@llvm.wasm.") {
            _ if self.module.exception_tables.is_none() => return Ok(None),
            Some(rest) if rest.starts_with(b"get.exception(") => Self::get_exception,
            Some(rest) if rest.starts_with(b"get.ehselector(") => Self::get_selector,
            Some(rest) if rest.starts_with(b"throw(") => Self::throw,
            Some(rest) if rest.starts_with(b"rethrow(") => Self::rethrow,
            _ => return Ok(None),
        };
        self.text.name()?;
        let result = read(self).or_else(|fault| self.text.blame(at, fault))?;
        self.tables.values.clear();
        self.tables.values.extend(result);
        Ok(Some(0))
    }

    fn get_exception(&mut self) -> Result<Option<Value>> {
        let token = self.token_argument()?;
        self.call_attributes(true).map(|_| Some(token))
    }

    fn get_selector(&mut self) -> Result<Option<Value>> {
        let token = self.get_exception()?;
        match self.tables.funclets.catch {
            Some((latest, selector)) if Some(latest) == token => Ok(Some(selector)),
            _ => Err(fault!(
                Unsupported,
                "`llvm.wasm.get.ehselector` does not follow its `catchpad`"
            )),
        }
    }

    fn throw(&mut self) -> Result<Option<Value>> {
        self.arguments(TailCall::Never)?;
        self.call_attributes(true)?;
        let &[tag, pointer] = &self.tables.values[..] else {
            return Err(WRONG_ARGUMENTS);
        };
        let tag = self.builder.function().small_constant(tag);
        let tag = tag.and_then(|tag| Runtime::TAGS.get(usize::try_from(tag).ok()?));
        let tag = tag.ok_or(fault!(Invalid, "a tag is neither 0 nor 1"))?;
        self.call_routine(*tag, &[pointer], &[]);
        Ok(None)
    }

    fn rethrow(&mut self) -> Result<Option<Value>> {
        self.arguments(TailCall::Never)?;
        if !self.tables.values.is_empty() {
            return Err(WRONG_ARGUMENTS);
        }
        self.tables.funclets.enclosing = None;
        self.call_attributes(true)?;
        let token = self.tables.funclets.enclosing;
        let token = token.ok_or(fault!(Invalid, "`llvm.wasm.rethrow` is in no funclet"))?;
        self.call_routine(Runtime::RETHROW, &[token], &[]);
        Ok(None)
    }

    /// Takes a call that returns twice, whose arguments have been read. False if it is to stay a call.
    /// Otherwise its result is then in `tables.values`.
    #[cold]
    pub fn set_jump(&mut self, callee: Value, result: Ty, at: usize) -> Result<bool> {
        if self.module.exception_tables.is_none() {
            return Ok(false);
        }
        let callee = self.builder.function().inst(callee);
        let id = (callee.opcode() == Opcode::Global).then(|| GlobalId(callee.symbol().index()));
        let global = id.and_then(|id| self.module.globals.get(id.index()));
        let (Some(b"setjmp" | b"_setjmp"), &[buffer], Some(Type::I32)) = (
            global.map(|global| global.name),
            &self.tables.values[..],
            result.leaf(),
        ) else {
            let fault = fault!(
                Unsupported,
                "WebAssembly cannot return twice, except from `setjmp`"
            );
            return self.text.blame(at, fault);
        };
        self.call_routine(Runtime::SET_JUMP, &[buffer], &[]);
        self.tables.values[0] = self.call_routine(Runtime::JUMP_RESULT, &[], &[Param::I32]);
        Ok(true)
    }
}
