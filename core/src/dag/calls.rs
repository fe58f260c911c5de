//! Calls and returns in the DAG.
//!
//! Each parameter and result becomes an `Argument` node that lists its legal parts. Results that
//! the target has no registers for never get that far: the caller passes the address of a slot as a
//! first parameter, the callee stores them there, and the caller loads them. These are ordinary
//! accesses, so the bytes are those of a struct in memory.

use super::{CallInfo, Dag, Val};
use crate::ir::runtime::Runtime;
use crate::ir::{Access, Extension, Opcode, Param, Signature, Symbol, TailCall, Type};
use crate::lower::calls::{ResultsInMemory, SplitCopy, returns_in_memory};
use crate::support::CARRIES;
use crate::target::legality::Layout;

/// The results of a call that are still to be taken, in order, by [`Dag::call_result`].
pub struct CallResults {
    pub call: Val,
    next_part: u32,
    memory: Option<ResultMemory>,
}

/// Steps through results that lie in memory.
struct ResultMemory {
    address: Val,
    layout: ResultsInMemory,
}

impl ResultMemory {
    fn at(address: Val) -> Self {
        Self {
            address,
            layout: ResultsInMemory::default(),
        }
    }
}

/// The type with the bits of the vector `ty` that lies in `count` scalars of `part`, with a lane
/// for each.
fn carrier(ty: Type, part: Type, count: u32) -> Type {
    let lane = if part.is_float() {
        part
    } else {
        Type::from_raw(ty.bits() / count)
    };
    if count == 1 {
        lane
    } else {
        lane.with_lanes(count)
    }
}

impl Dag<'_> {
    /// Cuts a vector into the scalars of `layout`, as an `Argument`.
    #[cold]
    fn repacked_argument(
        &mut self,
        param: Param,
        value: Val,
        Layout { part, count }: Layout,
    ) -> Val {
        let bits = self.bitcast(carrier(self.ty(value), part, count), value);
        self.gather(
            Opcode::Argument,
            Type::VOID,
            count,
            param.raw(),
            &mut |dag, index| {
                let scalar = dag.lane(bits, index);
                dag.part(scalar, 0)
            },
        )
    }

    /// A parameter or result of `ty`, from the parts that `part` gives in turn as they were passed.
    pub fn received(&mut self, ty: Type, part: &mut dyn FnMut(&mut Self, Type, u32) -> Val) -> Val {
        let Some(Layout {
            part: scalar,
            count,
        }) = self.legality.repacked(ty)
        else {
            let held = self.legality.layout(ty).part;
            return self.join(ty, &mut |dag, index| part(dag, held, index));
        };
        if self.legality.is_passed_by_reference(ty) {
            let address = part(self, scalar, 0);
            return self.load(ty, address, 0, Access::aligned(scalar.bytes()));
        }
        let carrier = carrier(ty, scalar, count);
        let mut lane = |dag: &mut Self, index| {
            dag.join(carrier.lane(), &mut |dag, _| part(dag, scalar, index))
        };
        let bits = if count == 1 {
            lane(self, 0)
        } else {
            self.build_vector(carrier, &mut lane)
        };
        self.bitcast(ty, bits)
    }

    /// The address of a new copy of the argument `value`, or of what it points to if it is `byval`.
    #[cold]
    fn copy_to_frame(&mut self, param: Param, value: Val) -> Val {
        let Some((bytes, alignment)) = param.copied_bytes() else {
            let ty = self.ty(value);
            let alignment = ty
                .bytes()
                .next_power_of_two()
                .min(self.legality.description.widest_int_alignment);
            let copy = self.temporary(ty.bytes().next_multiple_of(alignment), alignment);
            self.store(value, copy, 0, Access::aligned(alignment));
            return copy;
        };
        let copy = self.temporary(
            bytes.next_multiple_of(SplitCopy::WORD),
            alignment.max(SplitCopy::WORD),
        );
        let length = self.constant(self.legality.word(), bytes.into());
        let access = Access::aligned(alignment);
        self.make(
            Opcode::MemCopy,
            Type::VOID,
            &[copy, value, length],
            access.0.into(),
        );
        copy
    }

    fn argument(&mut self, mut param: Param, mut value: Val) -> Val {
        if CARRIES && self.legality.copies_to_frame(param) && value != Val::NONE {
            value = self.copy_to_frame(param, value);
            param = Param::PTR;
        } else if CARRIES
            && self.legality.description.splits_copies
            && param
                .copied_bytes()
                .is_some_and(|(_, alignment)| alignment < SplitCopy::WORD)
        {
            value = self.copy_to_frame(param, value);
        }
        if let Some(layout) = self
            .legality
            .repacked(param.ty())
            .filter(|_| value != Val::NONE)
        {
            return self.repacked_argument(param, value, layout);
        }
        let count = if value == Val::NONE {
            0
        } else {
            self.legality.layout(self.ty(value)).count
        };
        // Some ABIs pass a boolean as a clean byte without saying so in the signature.
        let is_boolean = param.ty() == Type::I1 && param.extension() == Extension::Any;
        let extension = if is_boolean {
            Extension::Zero
        } else {
            param.extension()
        };
        let mut part = |dag: &mut Self, index| dag.extended_part(value, index, extension);
        self.gather(Opcode::Argument, Type::VOID, count, param.raw(), &mut part)
    }

    fn returns_in_memory(&mut self, signature: &Signature<'_>) -> bool {
        let is_by_reference = |result: &Param| self.legality.is_passed_by_reference(result.ty());
        let answer = match self.target {
            Some(target) => returns_in_memory(target, signature),
            None => Ok(signature.results.iter().any(is_by_reference)),
        };
        self.check(answer).unwrap_or(false)
    }

    /// A `Call` with the arguments that `argument` gives in turn. See [`CallInfo`].
    ///
    /// A tail call whose results come back through memory is given the function's own address for
    /// those.
    pub fn call(
        &mut self,
        callee: Val,
        signature: &Signature<'_>,
        (tail, own_result_address): (TailCall, Option<Val>),
        argument: &mut dyn FnMut(&mut Self, usize) -> Val,
    ) -> CallResults {
        let mark = self.mark();
        let mut results = signature.results;
        self.push(callee);
        let mut memory = None;
        if self.returns_in_memory(signature) {
            let address = own_result_address.unwrap_or_else(|| {
                let (size, alignment) = ResultsInMemory::slot(self.legality, results);
                self.temporary(size, alignment)
            });
            let hidden = self.argument(Param::STRUCT_RESULT, address);
            self.push(hidden);
            memory = Some(ResultMemory::at(address));
            results = &[];
        }
        for (index, &param) in signature.params.iter().chain(results).enumerate() {
            let value = if index < signature.params.len() {
                argument(self, index)
            } else {
                Val::NONE
            };
            let argument = self.argument(param, value);
            self.push(argument);
        }
        let hidden = u16::from(memory.is_some());
        let info = CallInfo {
            params: hidden + signature.params.len() as u16,
            results: results.len() as u16,
            fixed_params: signature.fixed_params.map(|count| hidden + count as u16),
            convention: signature.convention.kind(),
            tail,
        };
        CallResults {
            call: self.make_from_stack(Opcode::Call, Type::VOID, mark, info.raw()),
            next_part: 0,
            memory,
        }
    }

    /// Says that the call with these `results` unwinds to a landing pad.
    pub(crate) fn mark_as_invoked(&mut self, results: &CallResults) {
        if let Some(call) = self.current.nodes.get_mut(results.call.index()) {
            call.aux |= CallInfo::INVOKED;
        }
    }

    /// The next result of a call, which its signature declares as `result`.
    pub fn call_result(&mut self, results: &mut CallResults, result: Param) -> Val {
        let ty = result.ty().without_pointers(self.legality.word());
        if let Some(memory) = &mut results.memory {
            let (offset, alignment) = memory.layout.next(self.legality, result);
            let address = self.field(memory.address, offset.into());
            return self.load(ty, address, 0, Access::aligned(alignment));
        }
        self.received(ty, &mut |dag, part, _| {
            results.next_part += 1;
            dag.make(
                Opcode::CallResult,
                part,
                &[results.call],
                u64::from(results.next_part - 1),
            )
        })
    }

    /// Calls a routine with at most six arguments, and returns its result of type `result`, which
    /// may be void.
    pub fn call_runtime(&mut self, routine: Runtime, result: Type, arguments: &[Val]) -> Val {
        let callee = self.global(Symbol::of_runtime(routine), 0);
        let mut params = [Param::I32; 6];
        for (param, &argument) in params.iter_mut().zip(arguments) {
            *param = Param::new(self.ty(argument));
            if param.ty() == Type::F16 {
                // Without a register for it, the runtime takes a half as an unsigned short.
                *param = param.zero_extended();
            }
        }
        let results = [Param::new(result)];
        let signature = self.legality.runtime_signature(
            routine,
            &params[..arguments.len().min(6)],
            &results[..usize::from(result != Type::VOID)],
        );
        let mut made = self.call(
            callee,
            &signature,
            (TailCall::Never, None),
            &mut |_, index| arguments[index],
        );
        if result == Type::VOID {
            made.call
        } else {
            self.call_result(&mut made, results[0])
        }
    }

    /// A `Return` of the values that `result` gives in turn. With a `result_address`, they are
    /// stored there instead.
    pub fn ret(
        &mut self,
        mut results: &[Param],
        result_address: Option<Val>,
        result: &mut dyn FnMut(&mut Self, usize) -> Val,
    ) -> Val {
        if let Some(mut memory) = result_address.map(ResultMemory::at) {
            for (index, &declared) in core::mem::take(&mut results).iter().enumerate() {
                let (offset, alignment) = memory.layout.next(self.legality, declared);
                let address = self.field(memory.address, offset.into());
                let value = result(self, index);
                self.store(value, address, 0, Access::aligned(alignment));
            }
        }
        self.gather(
            Opcode::Return,
            Type::VOID,
            results.len() as u32,
            0,
            &mut |dag, index| {
                let value = result(dag, index as usize);
                dag.argument(results[index as usize], value)
            },
        )
    }
}
