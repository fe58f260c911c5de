//! The builder's constants, arithmetic, memory operations and calls.

use core::convert::identity;

use super::Builder;
use crate::ensure;
use crate::error::Result;
use crate::ir::verify::Special;
use crate::ir::{
    Access, AtomicOp, Flags, FloatCondition, Inst, IntCondition, Opcode, Ordering, Shape,
    Signature, Symbol, TailCall, ThreadLocalAccess, ThreadLocalModel, Type, UNDEFINED_LANE, Value,
};
use crate::support::SPEED;

/// Declares a method for each of the commonest binary operations.
macro_rules! shorthands {
    ($($method:ident $opcode:ident,)*) => {$(
        #[doc = concat!("[`Opcode::", stringify!($opcode), "`] of two values.")]
        #[cfg_attr(debug_assertions, track_caller)]
        pub fn $method(&mut self, left: Value, right: Value) -> Value {
            self.common(Opcode::$opcode, identity, [left, right], 0)
        }
    )*};
}

/// Constants and addresses. They belong to no block, and can be used in any.
impl Builder<'_> {
    /// The integer or pointer `number`, truncated or sign-extended to the scalar `ty`.
    #[inline]
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn int(&mut self, ty: Type, number: i64) -> Value {
        self.attempt(Value::NONE, |builder| {
            if SPEED && let Some(value) = Value::inline_constant(ty, number as u64) {
                return Ok(value);
            }
            ensure!(
                ty.is_scalar_int() || ty.is_scalar_pointer(),
                Invalid,
                "an integer constant has another type"
            );
            builder
                .function
                .add_constant(ty, &[number as u64], (number >> 63) as u64)
        })
    }

    /// A `float`.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn f32(&mut self, number: f32) -> Value {
        self.constant(Type::F32, &[number.to_bits().into()])
    }

    /// A `double`.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn f64(&mut self, number: f64) -> Value {
        self.constant(Type::F64, &[number.to_bits()])
    }

    /// The value of any type whose bits are `words`, least significant first, and then zeros. Lanes
    /// are packed bit to bit, 64 for a pointer.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn constant(&mut self, ty: Type, words: &[u64]) -> Value {
        self.attempt(Value::NONE, |builder| {
            let lacks_bits =
                ty == Type::VOID || ty.is_reference() && words.first().is_some_and(|&low| low != 0);
            ensure!(
                !lacks_bits,
                Invalid,
                "a constant is void, or a reference but null"
            );
            builder.function.add_constant(ty, words, 0)
        })
    }

    /// A value that does not matter.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn undefined(&mut self, ty: Type) -> Value {
        self.attempt(Value::NONE, |builder| {
            builder.function.push(Inst::undefined(ty))
        })
    }

    /// The address `offset` bytes past `symbol`.
    #[inline]
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn symbol(&mut self, symbol: Symbol, offset: i64) -> Value {
        self.attempt(Value::NONE, |builder| {
            builder.function.add_symbol(symbol, offset)
        })
    }

    /// The address of `size` bytes in the function's frame.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn stack_slot(&mut self, size: u32, alignment: u32) -> Value {
        self.attempt(Value::NONE, |builder| {
            builder.function.add_slot(size, alignment)
        })
    }
}

/// Arithmetic.
impl Builder<'_> {
    shorthands! {
        add Add, sub Sub, mul Mul, udiv UDiv, sdiv SDiv, urem URem, srem SRem,
        and And, or Or, xor Xor, shl Shl, lshr LShr, ashr AShr,
        fadd FAdd, fsub FSub, fmul FMul, fdiv FDiv,
    }

    /// An operation whose first result has the type of its first operand. [`result`](Self::result)
    /// gives any other.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn apply(&mut self, opcode: Opcode, operands: &[Value]) -> Value {
        self.apply_with(opcode, operands, Flags::NONE)
    }

    /// [`apply`](Self::apply), with promises that allow better code.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn apply_with(&mut self, opcode: Opcode, operands: &[Value], flags: Flags) -> Value {
        let ty = operands
            .first()
            .map_or(Type::VOID, |&first| self.type_of(first));
        let has_flags = matches!(
            opcode.shape(),
            Shape::IntUnary | Shape::IntBinary | Shape::FloatUnary | Shape::FloatBinary
        );
        self.instruction(opcode, ty, operands, if has_flags { flags.0 } else { 0 })
    }

    /// A conversion, such as [`Opcode::ZExt`], of `value` to `ty`. If `value` has that type
    /// already, it is the result.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn cast(&mut self, opcode: Opcode, value: Value, ty: Type) -> Value {
        if opcode.shape() == Shape::Cast && ty != Type::VOID && self.type_of(value) == ty {
            return value;
        }
        self.instruction(opcode, ty, &[value], 0)
    }

    /// A fixed-point operation, such as [`Opcode::SMulFix`], on numbers with `scale` bits of
    /// fraction.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn fixed_point(&mut self, opcode: Opcode, left: Value, right: Value, scale: u32) -> Value {
        self.instruction(opcode, self.type_of(left), &[left, right], scale)
    }

    /// [`Opcode::SCmp`] or [`Opcode::UCmp`], with a result of `ty`.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn three_way(&mut self, opcode: Opcode, left: Value, right: Value, ty: Type) -> Value {
        self.instruction(opcode, ty, &[left, right], 0)
    }

    /// Whether `condition` holds between two integers or pointers.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn icmp(&mut self, condition: IntCondition, left: Value, right: Value) -> Value {
        self.common(
            Opcode::ICmp,
            |ty| ty.with_lane(Type::I1),
            [left, right],
            condition as u32,
        )
    }

    /// Whether `condition` holds between two floats.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn fcmp(&mut self, condition: FloatCondition, left: Value, right: Value) -> Value {
        self.instruction(
            Opcode::FCmp,
            self.type_of(left).with_lane(Type::I1),
            &[left, right],
            condition as u32,
        )
    }

    /// One of two values, or of two lanes for each lane of a vector condition.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.instruction(
            Opcode::Select,
            self.type_of(if_true),
            &[condition, if_true, if_false],
            0,
        )
    }

    /// The address `bytes` past `pointer`.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn offset(&mut self, pointer: Value, bytes: i64) -> Value {
        let bytes = self.int(Type::I64, bytes);
        self.element(pointer, bytes, 1)
    }

    /// The address of a field, `bytes` into the object at `pointer`. Unlike
    /// [`offset`](Self::offset) it cannot wrap, which lets WebAssembly fold it into a load or a
    /// store.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn field(&mut self, pointer: Value, bytes: u32) -> Value {
        let bytes = self.int(Type::I64, bytes.into());
        self.common(
            Opcode::PtrAdd,
            identity,
            [pointer, bytes],
            Inst::NO_WRAP | 1,
        )
    }

    /// The address of the element at the signed `index`, in an array at `pointer` with `stride`
    /// bytes to an element.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn element(&mut self, pointer: Value, index: Value, stride: u32) -> Value {
        self.attempt((), |_| {
            ensure!(
                stride <= crate::limits::STRIDE_BYTES,
                Limit,
                "a stride passes the limit of 2 GiB"
            );
            Ok(())
        });
        self.common(Opcode::PtrAdd, identity, [pointer, index], stride)
    }
}

/// Vectors.
impl Builder<'_> {
    /// The vector of `ty` with these lanes.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn build_vector(&mut self, ty: Type, lanes: &[Value]) -> Value {
        self.instruction(Opcode::BuildVector, ty, lanes, 0)
    }

    /// The vector of `ty` with `lane` in every lane.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn splat(&mut self, ty: Type, lane: Value) -> Value {
        self.instruction(Opcode::Splat, ty, &[lane], 0)
    }

    /// The lane of `vector` at `index`.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn extract_lane(&mut self, vector: Value, index: Value) -> Value {
        self.instruction(
            Opcode::ExtractLane,
            self.type_of(vector).lane(),
            &[vector, index],
            0,
        )
    }

    /// `vector` with `lane` at `index`.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn insert_lane(&mut self, vector: Value, lane: Value, index: Value) -> Value {
        self.instruction(
            Opcode::InsertLane,
            self.type_of(vector),
            &[vector, lane, index],
            0,
        )
    }

    /// The vector whose lanes are those that `mask` picks from the lanes of `first`, then of
    /// `second`. `u16::MAX` picks any value.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn shuffle(&mut self, first: Value, second: Value, mask: &[u16]) -> Value {
        self.attempt(Value::NONE, |builder| {
            let source = builder.type_of(first);
            let ty = u32::try_from(mask.len())
                .ok()
                .and_then(|lanes| source.lane().vector(lanes));
            let ty = ty.ok_or(crate::fault!(
                Limit,
                "a shuffle's mask is empty or passes the limit on vectors"
            ))?;
            let in_range =
                |&lane: &u16| lane == UNDEFINED_LANE || u32::from(lane) < 2 * source.lanes();
            ensure!(
                mask.iter().all(in_range),
                Invalid,
                "a shuffle picks a lane that its operands lack"
            );
            let mask = builder.function.masks.push(mask)?;
            builder.append(Inst::with_operands(
                Opcode::Shuffle,
                ty,
                &[first, second],
                mask.0,
            ))
        })
    }

    /// The lanes of `vector`, combined in any order by the binary operation `opcode`.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn reduce(&mut self, opcode: Opcode, vector: Value) -> Value {
        self.instruction(
            Opcode::Reduce,
            self.type_of(vector).lane(),
            &[vector],
            opcode as u32,
        )
    }
}

/// Memory and calls.
impl Builder<'_> {
    /// The `ty` at `address`.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn load(&mut self, ty: Type, address: Value, access: Access) -> Value {
        self.common(Opcode::Load, |_| ty, [address], access.0)
    }

    /// Stores `value` at `address`.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn store(&mut self, address: Value, value: Value, access: Access) {
        self.common(Opcode::Store, |_| Type::VOID, [address, value], access.0);
    }

    /// An atomic [`load`](Self::load).
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn atomic_load(
        &mut self,
        ty: Type,
        address: Value,
        access: Access,
        ordering: Ordering,
    ) -> Value {
        self.instruction(
            Opcode::AtomicLoad,
            ty,
            &[address],
            access.with_ordering(ordering).0,
        )
    }

    /// An atomic [`store`](Self::store).
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn atomic_store(
        &mut self,
        address: Value,
        value: Value,
        access: Access,
        ordering: Ordering,
    ) {
        self.instruction(
            Opcode::AtomicStore,
            Type::VOID,
            &[address, value],
            access.with_ordering(ordering).0,
        );
    }

    /// Updates the value at `address` atomically, and gives the old one.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn atomic_update(
        &mut self,
        op: AtomicOp,
        address: Value,
        value: Value,
        access: Access,
        ordering: Ordering,
    ) -> Value {
        let access = access.with_ordering(ordering).with_operation(op);
        self.instruction(
            Opcode::AtomicRmw,
            self.type_of(value),
            &[address, value],
            access.0,
        )
    }

    /// Stores `new` if `expected` is at `address`, atomically. The results are the old value and
    /// whether it matched.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn compare_exchange(
        &mut self,
        address: Value,
        expected: Value,
        new: Value,
        access: Access,
        ordering: Ordering,
    ) -> Value {
        self.instruction(
            Opcode::CmpXchg,
            self.type_of(new),
            &[address, expected, new],
            access.with_ordering(ordering).0,
        )
    }

    /// Orders the memory operations around it.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn fence(&mut self, ordering: Ordering) {
        self.instruction(
            Opcode::Fence,
            Type::VOID,
            &[],
            Access::UNALIGNED.with_ordering(ordering).0,
        );
    }

    /// Copies `bytes` bytes between places that are the same or do not overlap.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn memcpy(&mut self, to: Value, from: Value, bytes: Value, access: Access) {
        self.instruction(Opcode::MemCopy, Type::VOID, &[to, from, bytes], access.0);
    }

    /// Copies `bytes` bytes between places that may overlap.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn memmove(&mut self, to: Value, from: Value, bytes: Value, access: Access) {
        self.instruction(Opcode::MemMove, Type::VOID, &[to, from, bytes], access.0);
    }

    /// Fills `bytes` bytes with the `i8` `value`.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn memset(&mut self, to: Value, value: Value, bytes: Value, access: Access) {
        self.instruction(Opcode::MemSet, Type::VOID, &[to, value, bytes], access.0);
    }

    /// The address of `bytes` fresh bytes on the stack, which last until the function returns.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn dynamic_alloca(&mut self, bytes: Value, alignment: u32) -> Value {
        self.instruction(Opcode::DynamicAlloca, Type::PTR, &[bytes], alignment)
    }

    /// The address of this thread's copy of `symbol`, in the
    /// [initial-exec](ThreadLocalModel::InitialExec) model.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn thread_local(&mut self, symbol: Symbol) -> Value {
        self.thread_local_in(symbol, ThreadLocalModel::InitialExec)
    }

    /// [`thread_local`](Self::thread_local), in any model. The two dynamic ones need a linker and a
    /// dynamic loader, so an [`Installer`](crate::Installer) refuses them. WebAssembly has one way,
    /// which serves for all four.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn thread_local_in(&mut self, symbol: Symbol, model: ThreadLocalModel) -> Value {
        self.instruction(
            Opcode::ThreadLocal,
            Type::PTR,
            &[],
            ThreadLocalAccess { symbol, model }.detail(),
        )
    }

    /// Stops the program. The block still needs a terminator.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn trap(&mut self) {
        self.instruction(Opcode::Trap, Type::VOID, &[], 0);
    }

    /// Calls the function at `callee`, and gives its first result. [`result`](Self::result) gives
    /// the others.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn call(&mut self, callee: Value, signature: &Signature<'_>, arguments: &[Value]) -> Value {
        self.attempt(Value::NONE, |builder| {
            builder.append_call(callee, signature, arguments, TailCall::Never)
        })
    }

    /// A [`call`](Self::call) that may, or must, reuse this function's frame. Follow it with
    /// [`ret`](Self::ret).
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn tail_call(
        &mut self,
        callee: Value,
        signature: &Signature<'_>,
        arguments: &[Value],
        tail: TailCall,
    ) -> Value {
        self.attempt(Value::NONE, |builder| {
            let call = builder.append_call(callee, signature, arguments, tail)?;
            if tail != TailCall::Required {
                return Ok(call);
            }
            builder.doubts.add_special(call, Special::RequiredTailCall)
        })
    }

    fn append_call(
        &mut self,
        callee: Value,
        signature: &Signature<'_>,
        arguments: &[Value],
        tail: TailCall,
    ) -> Result<Value> {
        let function = &mut self.function;
        let site = self.recent_calls.find_or_add(function, signature, tail)?;
        let operands = function.values.filled(1 + arguments.len(), callee)?;
        function.values[operands][1..].copy_from_slice(arguments);
        let ty = signature
            .results
            .first()
            .map_or(Type::VOID, |result| result.ty());
        self.append(Inst::listed(Opcode::Call, ty, operands, site))
    }
}
