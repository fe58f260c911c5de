//! The operations that the IR and the DAG share.
//!
//! One list gives each opcode its name, its [`Shape`] and its [`Effect`]. The verifier, the
//! evaluator and the legalizer go by those where they can, so a new opcode of a known shape needs
//! little else.

/// The operands, results and `detail` word of an operation. `T` is the instruction's type; a
/// lanewise shape takes scalars or vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// No operands, and no place in a block: the value is available everywhere.
    Floating,
    /// `T -> T`, lanewise; detail: `Flags`.
    IntUnary,
    /// `T, T -> T`, lanewise; detail: `Flags`.
    IntBinary,
    /// `T, T, T -> T`, lanewise.
    IntTernary,
    /// `T, T -> T, bool`, lanewise.
    Overflow,
    /// `T, T -> T`, lanewise; detail: the scale.
    FixedPoint,
    /// `U, U -> T`, lanewise, with `T` of two bits or more.
    ThreeWay,
    /// `T -> T`, lanewise; detail: `Flags`.
    FloatUnary,
    /// `T, T -> T`, lanewise; detail: `Flags`.
    FloatBinary,
    /// `T, T, T -> T`, lanewise.
    FloatTernary,
    /// `T -> T, T`, lanewise.
    FloatPair,
    /// `U -> T`; detail: `Flags`.
    Cast,
    /// Described at the opcode, with this many operands held in the instruction. Three leave no
    /// room for a detail.
    Inline(u8),
    /// Described at the opcode, with its operands in a pool.
    Listed,
    /// Only in the DAG.
    Node,
}

/// What an operation does besides making its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Pure,
    /// Depends on memory. A volatile access is ordered all the same.
    Reads,
    /// Keeps its place among the other ordered operations, used or not.
    Ordered,
    /// Ends a block.
    Terminator,
}

macro_rules! opcodes {
    ($($shape:expr, $effect:ident { $($(#[$meta:meta])* $variant:ident $name:literal,)* })*) => {
        /// An operation. The meanings are those of LLVM IR's instructions and intrinsics.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[repr(u8)]
        pub enum Opcode {
            $($($(#[$meta])* $variant,)*)*
        }

        #[doc(hidden)]
        impl Opcode {
            pub const ALL: &'static [Self] = &[$($(Self::$variant,)*)*];

            pub const fn name(self) -> &'static str {
                match self { $($(Self::$variant => $name,)*)* }
            }

            #[inline]
            pub const fn shape(self) -> Shape {
                use Shape::*;
                // A table, since a `match` becomes a jump that is hard to predict.
                const SHAPES: &[Shape; Opcode::COUNT] = &[$($({ _ = Opcode::$variant; $shape },)*)*];
                SHAPES[self as usize]
            }

            #[inline]
            pub const fn effect(self) -> Effect {
                const EFFECTS: &[Effect; Opcode::COUNT] =
                    &[$($({ _ = Opcode::$variant; Effect::$effect },)*)*];
                EFFECTS[self as usize]
            }
        }
    };
}

opcodes! {
    Floating, Pure {
        /// A removed instruction.
        #[doc(hidden)] Nop "nop",
        /// The bits of any type, lanes packed from bit zero up.
        #[doc(hidden)] Const "const",
        /// Any value, perhaps another at each use.
        #[doc(hidden)] Undef "undef",
        /// A symbol's address plus an offset.
        #[doc(hidden)] Global "global",
        /// A stack slot's address; detail: the `Slot`.
        #[doc(hidden)] SlotAddress "slot",
        /// A target for `IndirectJump`; detail: the `Block`.
        #[doc(hidden)] BlockAddress "block_address",
        /// Detail: the parameter's position. It is also the value's index.
        #[doc(hidden)] Param "param",
        /// The value that its incoming edges give, by where control came from.
        #[doc(hidden)] Phi "phi",
        /// Stands for its operand. None is left in a finished function.
        #[doc(hidden)] Alias "alias",
    }
    IntBinary, Pure {
        /// Wrapping addition.
        Add "add",
        /// Wrapping subtraction.
        Sub "sub",
        /// Wrapping multiplication.
        Mul "mul",
        /// Unsigned division. Dividing by zero is undefined behaviour.
        UDiv "udiv",
        /// Signed division, toward zero. Dividing by zero, or overflowing, is undefined behaviour.
        SDiv "sdiv",
        /// The remainder of `UDiv`.
        URem "urem",
        /// The remainder of `SDiv`.
        SRem "srem",
        /// Bitwise and.
        And "and",
        /// Bitwise or.
        Or "or",
        /// Bitwise exclusive or.
        Xor "xor",
        /// Shift left. As for every shift, an amount of the width or more gives poison.
        Shl "shl",
        /// Shift right, filling with zeros.
        LShr "lshr",
        /// Shift right, filling with the sign.
        AShr "ashr",
        /// Rotate left, by the amount modulo the width.
        RotL "rotl",
        /// Rotate right, by the amount modulo the width.
        RotR "rotr",
        /// The lesser, signed.
        SMin "smin",
        /// The greater, signed.
        SMax "smax",
        /// The lesser, unsigned.
        UMin "umin",
        /// The greater, unsigned.
        UMax "umax",
        /// Saturating signed addition.
        SAddSat "sadd_sat",
        /// Saturating unsigned addition.
        UAddSat "uadd_sat",
        /// Saturating signed subtraction.
        SSubSat "ssub_sat",
        /// Saturating unsigned subtraction.
        USubSat "usub_sat",
        /// Saturating signed shift left.
        SShlSat "sshl_sat",
        /// Saturating unsigned shift left.
        UShlSat "ushl_sat",
        /// The high half of the signed product.
        SMulHigh "smul_high",
        /// The high half of the unsigned product.
        UMulHigh "umul_high",
    }
    IntUnary, Pure {
        /// The wrapping absolute value.
        Abs "abs",
        /// The number of one bits.
        CtPop "ctpop",
        /// The number of leading zeros.
        Ctlz "ctlz",
        /// The number of trailing zeros.
        Cttz "cttz",
        /// The number of one bits, modulo two.
        Parity "parity",
        /// The bytes in reverse order. The width is a multiple of 16.
        BSwap "bswap",
        /// The bits in reverse order.
        BitReverse "bitreverse",
    }
    IntTernary, Pure {
        /// The high half of `high:low` shifted left by the amount modulo the width.
        FShl "fshl",
        /// The low half of `high:low` shifted right by the amount modulo the width.
        FShr "fshr",
    }
    Overflow, Pure {
        /// The sum, and whether it overflows as signed.
        SAddOverflow "sadd_overflow",
        /// The sum, and whether it overflows as unsigned.
        UAddOverflow "uadd_overflow",
        /// The difference, and whether it overflows as signed.
        SSubOverflow "ssub_overflow",
        /// The difference, and whether it overflows as unsigned.
        USubOverflow "usub_overflow",
        /// The product, and whether it overflows as signed.
        SMulOverflow "smul_overflow",
        /// The product, and whether it overflows as unsigned.
        UMulOverflow "umul_overflow",
    }
    FixedPoint, Pure {
        /// Signed fixed-point multiplication.
        SMulFix "smul_fix",
        /// Unsigned fixed-point multiplication.
        UMulFix "umul_fix",
        /// Saturating signed fixed-point multiplication.
        SMulFixSat "smul_fix_sat",
        /// Saturating unsigned fixed-point multiplication.
        UMulFixSat "umul_fix_sat",
        /// Signed fixed-point division, toward zero.
        SDivFix "sdiv_fix",
        /// Unsigned fixed-point division.
        UDivFix "udiv_fix",
        /// Saturating signed fixed-point division.
        SDivFixSat "sdiv_fix_sat",
        /// Saturating unsigned fixed-point division.
        UDivFixSat "udiv_fix_sat",
    }
    ThreeWay, Pure {
        /// -1, 0 or 1 as the first operand is less than, equal to or greater than the second,
        /// signed.
        SCmp "scmp",
        /// -1, 0 or 1 as the first operand is less than, equal to or greater than the second,
        /// unsigned.
        UCmp "ucmp",
    }
    FloatBinary, Pure {
        /// Float addition.
        FAdd "fadd",
        /// Float subtraction.
        FSub "fsub",
        /// Float multiplication.
        FMul "fmul",
        /// Float division.
        FDiv "fdiv",
        /// C's `fmod`.
        FRem "frem",
        /// The first operand with the sign of the second.
        CopySign "copysign",
        /// C's `fmin`: a NaN loses, and zeros may come in either order.
        MinNum "minnum",
        /// C's `fmax`: a NaN loses, and zeros may come in either order.
        MaxNum "maxnum",
        /// The lesser: a NaN wins, and -0 is less than +0.
        Minimum "minimum",
        /// The greater: a NaN wins, and -0 is less than +0.
        Maximum "maximum",
        /// The lesser: a NaN loses, and -0 is less than +0.
        MinimumNum "minimumnum",
        /// The greater: a NaN loses, and -0 is less than +0.
        MaximumNum "maximumnum",
        /// C's `pow`.
        Pow "pow",
        /// C's `atan2`.
        Atan2 "atan2",
    }
    FloatUnary, Pure {
        /// Flips the sign bit.
        FNeg "fneg",
        /// Clears the sign bit.
        FAbs "fabs",
        /// The canonical encoding: a signalling NaN becomes quiet.
        Canonicalize "canonicalize",
        /// The square root.
        Sqrt "sqrt",
        /// The cube root.
        Cbrt "cbrt",
        /// The sine.
        Sin "sin",
        /// The cosine.
        Cos "cos",
        /// The tangent.
        Tan "tan",
        /// The inverse sine.
        Asin "asin",
        /// The inverse cosine.
        Acos "acos",
        /// The inverse tangent.
        Atan "atan",
        /// The hyperbolic sine.
        Sinh "sinh",
        /// The hyperbolic cosine.
        Cosh "cosh",
        /// The hyperbolic tangent.
        Tanh "tanh",
        /// The power of e.
        Exp "exp",
        /// The power of two.
        Exp2 "exp2",
        /// The power of ten.
        Exp10 "exp10",
        /// The natural logarithm.
        Log "log",
        /// The logarithm to base two.
        Log2 "log2",
        /// The logarithm to base ten.
        Log10 "log10",
        /// Rounds down to a whole number.
        Floor "floor",
        /// Rounds up to a whole number.
        Ceil "ceil",
        /// Rounds toward zero to a whole number.
        FTrunc "ftrunc",
        /// Rounds to a whole number in the current mode.
        Rint "rint",
        /// `Rint` without the inexact exception.
        NearbyInt "nearbyint",
        /// Rounds to the nearest whole number, ties away from zero.
        Round "round",
        /// Rounds to the nearest whole number, ties to even.
        RoundEven "roundeven",
    }
    FloatTernary, Pure {
        /// `a * b + c`, rounded once.
        Fma "fma",
        /// `a * b + c`, rounded once or twice, whichever is faster.
        FMulAdd "fmuladd",
    }
    FloatPair, Pure {
        /// The sine and the cosine.
        SinCos "sincos",
        /// The fractional and the whole part.
        Modf "modf",
    }
    Cast, Pure {
        /// To a narrower integer.
        Trunc "trunc",
        /// To a wider integer, filling with zeros.
        ZExt "zext",
        /// To a wider integer, filling with the sign.
        SExt "sext",
        /// To a narrower float.
        FpTrunc "fptrunc",
        /// To a wider float.
        FpExt "fpext",
        /// Float to signed integer, toward zero; poison if it does not fit.
        FpToSi "fptosi",
        /// Float to unsigned integer, toward zero; poison if it does not fit.
        FpToUi "fptoui",
        /// `FpToSi` that saturates, and takes a NaN to zero.
        FpToSiSat "fptosi_sat",
        /// `FpToUi` that saturates, and takes a NaN to zero.
        FpToUiSat "fptoui_sat",
        /// Signed integer to float.
        SiToFp "sitofp",
        /// Unsigned integer to float.
        UiToFp "uitofp",
        /// `Round`, then `FpToSi`.
        LRound "lround",
        /// `Rint`, then `FpToSi`.
        LRint "lrint",
        /// The same bits as another type of the same size, or a pointer in another address space.
        Bitcast "bitcast",
        /// A pointer's address, truncated or filled with zeros.
        PtrToInt "ptrtoint",
        /// The pointer with an address, truncated or filled with zeros.
        IntToPtr "inttoptr",
    }
    Inline(1), Pure {
        /// A later result of its operand, which it follows directly; detail: the result's position.
        #[doc(hidden)] Result "result",
        /// Its operand, with poison and undefined bits fixed to some value.
        Freeze "freeze",
        /// Its operand, of which no phase may assume anything. The evaluator does not know it. Not
        /// in the DAG.
        #[doc(hidden)] Opaque "opaque",
        /// The fraction, and the exponent as lanes of `i32`.
        Frexp "frexp",
        /// `float -> bool`, lanewise; detail: LLVM's ten class bits.
        #[doc(hidden)] IsFpClass "is_fpclass",
        /// A scalar in every lane.
        #[doc(hidden)] Splat "splat",
        /// Combines a vector's lanes in any order; detail: the binary `Opcode`.
        #[doc(hidden)] Reduce "reduce",
    }
    Inline(2), Pure {
        /// `U, U -> bool`, lanewise, on integers or pointers; detail: `IntCondition`.
        #[doc(hidden)] ICmp "icmp",
        /// `U, U -> bool`, lanewise; detail: `FloatCondition`.
        #[doc(hidden)] FCmp "fcmp",
        /// A float to the power of a scalar `i32`.
        PowI "powi",
        /// A float times two to the power of an integer, lanewise.
        Ldexp "ldexp",
        /// `pointer + sign_extend(index) * stride`, lanewise; detail: see `Inst::stride`. Not in
        /// the DAG.
        #[doc(hidden)] PtrAdd "ptradd",
        /// `vector, index -> lane`. The index is an unsigned integer; past the end gives poison.
        #[doc(hidden)] ExtractLane "extract_lane",
        /// `vector, vector -> T`; detail: the span of the mask.
        #[doc(hidden)] Shuffle "shuffle",
        /// `start, vector`, combined from the first lane on; detail: `FAdd` or `FMul`.
        #[doc(hidden)] ReduceOrdered "reduce_ordered",
    }
    Inline(3), Pure {
        /// `bool, T, T -> T`. The condition is a scalar, or has a lane for each of `T`.
        #[doc(hidden)] Select "select",
        /// `vector, lane, index -> vector`.
        #[doc(hidden)] InsertLane "insert_lane",
    }
    Listed, Pure {
        /// A scalar for each lane.
        #[doc(hidden)] BuildVector "build_vector",
        /// The target's; detail: the id of its `Intrinsic`. In the DAG, it takes parts and gives up
        /// to two.
        #[doc(hidden)] Intrinsic "intrinsic",
    }
    Inline(0), Pure {
        /// The address of this thread's copy of a symbol; detail: a `ThreadLocalAccess`.
        #[doc(hidden)] ThreadLocal "thread_local",
        /// The frame pointer; detail: how many frames up.
        #[doc(hidden)] FrameAddress "frame_address",
        /// Where a frame returns to; detail: how many frames up.
        #[doc(hidden)] ReturnAddress "return_address",
    }
    Inline(1), Reads {
        /// `address -> T`; detail: `Access`.
        #[doc(hidden)] Load "load",
    }
    Listed, Reads {
        /// `address, mask, otherwise -> T`; detail: `Access`.
        #[doc(hidden)] MaskedLoad "masked_load",
        /// `addresses, mask, otherwise -> T`; detail: the `Access` of a lane.
        #[doc(hidden)] Gather "gather",
    }
    Inline(0), Ordered {
        /// Detail: an `Access` with the ordering.
        #[doc(hidden)] Fence "fence",
        /// The stack pointer, for `StackRestore`.
        #[doc(hidden)] StackSave "stack_save",
        /// Stops the program; detail: zero, or `Inst::NUMBERED_TRAP` and the number of a failed
        /// check.
        #[doc(hidden)] Trap "trap",
        /// Stops in a debugger.
        #[doc(hidden)] DebugTrap "debug_trap",
        /// The processor's cycle counter, as `i64`.
        #[doc(hidden)] CycleCounter "cycle_counter",
        /// A slot's contents matter from here; detail: the `Slot`. Not in the DAG.
        #[doc(hidden)] LifetimeStart "lifetime_start",
        /// A slot's contents no longer matter; detail: the `Slot`. Not in the DAG.
        #[doc(hidden)] LifetimeEnd "lifetime_end",
    }
    Inline(1), Ordered {
        /// `address -> T`; detail: `Access`.
        #[doc(hidden)] AtomicLoad "atomic_load",
        /// `bytes -> pointer`; detail: the alignment.
        #[doc(hidden)] DynamicAlloca "dynamic_alloca",
        /// Frees what was allocated on the stack since a `StackSave`.
        #[doc(hidden)] StackRestore "stack_restore",
        /// Initializes the `va_list` at an address.
        #[doc(hidden)] VaStart "va_start",
        /// Takes a `T` from the `va_list` at an address.
        #[doc(hidden)] VaArg "va_arg",
        /// `address`; detail: locality from 0 to 3, plus 4 for a write.
        #[doc(hidden)] Prefetch "prefetch",
        /// Has a value of any type computed, though nothing reads it. Not in the DAG.
        #[doc(hidden)] KeepAlive "keep_alive",
        /// `pointer -> pointer`: the word that lies so far past the address in a system register;
        /// detail: the `GuardBase`.
        #[doc(hidden)] LoadGuard "load_guard",
    }
    Inline(2), Ordered {
        /// `address, value`; detail: `Access`.
        #[doc(hidden)] Store "store",
        /// `address, value`; detail: `Access`.
        #[doc(hidden)] AtomicStore "atomic_store",
        /// `address, T -> T`, the old value; detail: an `Access` with its `AtomicOp`.
        #[doc(hidden)] AtomicRmw "atomic_rmw",
        /// `to, from`: copies a `va_list`.
        #[doc(hidden)] VaCopy "va_copy",
    }
    Listed, Ordered {
        /// `address, expected, new -> T, bool`; detail: `Access`, with an ordering that covers
        /// success and failure.
        #[doc(hidden)] CmpXchg "cmpxchg",
        /// `to, from, bytes`; detail: an `Access` that holds for both.
        #[doc(hidden)] MemCopy "memcpy",
        /// `to, from, bytes`; detail: an `Access` that holds for both.
        #[doc(hidden)] MemMove "memmove",
        /// `to, i8, bytes`; detail: `Access`.
        #[doc(hidden)] MemSet "memset",
        /// `address, value, mask`; detail: `Access`.
        #[doc(hidden)] MaskedStore "masked_store",
        /// `addresses, value, mask`; detail: the `Access` of a lane.
        #[doc(hidden)] Scatter "scatter",
        /// `callee, arguments...`; detail: the index of its `CallSite`.
        #[doc(hidden)] Call "call",
        /// An `Intrinsic` that keeps its place, and may read and write memory.
        #[doc(hidden)] OrderedIntrinsic "ordered_intrinsic",
    }
    // Only their own methods of the builder make these. They are those of `is_pseudo`.
    Inline(1), Ordered {
        /// `bool`; detail: a `TrapCode`. It becomes a branch before selection.
        #[doc(hidden)] TrapIf "trap_if",
        /// `exit`: has a trap that leaves through this `TrapExit` come to the next `EndCatch`. Only
        /// one call may lie between the two.
        #[doc(hidden)] BeginCatch "begin_catch",
        /// `pointer`; detail: the `Register`.
        #[doc(hidden)] WritePinned "write_pinned",
    }
    Inline(2), Ordered {
        /// `exit, i32 -> i32`: the code of the trap that has left to here, or else the operand.
        #[doc(hidden)] EndCatch "end_catch",
        /// `exit, i32`: leaves through a `TrapExit`, with a code. Made from a `TrapIf`.
        #[doc(hidden)] Leave "leave",
    }
    Inline(0), Ordered {
        /// Starts a run of the trap table; detail: its `TrapCode`, or zero to end the run. Only the
        /// access or the trap that it is about may lie within one.
        #[doc(hidden)] FaultsAs "faults_as",
        /// `-> pointer`; detail: the `Register`.
        #[doc(hidden)] ReadPinned "read_pinned",
        /// `-> word`: the most that a dynamic allocation is aligned to for the frame's sake.
        #[doc(hidden)] FrameAlignment "frame_alignment",
        /// `-> pointer`: what the stack pointer was at the call of the function.
        #[doc(hidden)] FrameTop "frame_top",
    }
    Listed, Ordered {
        /// Detail: the span of its `RawRecord`, among the function's constants. In the DAG it has no
        /// operands, and stands for any of these instructions: `aux` is the selector's.
        #[doc(hidden)] Raw "raw",
    }
    Inline(0), Terminator {
        /// Second word: the block.
        #[doc(hidden)] Jump "jump",
        /// Control never gets here.
        #[doc(hidden)] Unreachable "unreachable",
    }
    Inline(1), Terminator {
        /// `bool`; second and third words: the blocks for true and for false.
        #[doc(hidden)] Branch "branch",
        /// `integer`; second word: the default block; detail: the span of cases.
        #[doc(hidden)] Switch "switch",
        /// `index`, a pointer-sized integer within the table; detail: the span of entries. Made
        /// from a `Switch`.
        #[doc(hidden)] JumpTable "jump_table",
        /// `address`; detail: the span of the blocks that it may be.
        #[doc(hidden)] IndirectJump "indirect_jump",
    }
    Listed, Terminator {
        /// A value for each result.
        #[doc(hidden)] Return "return",
    }
    Inline(0), Terminator {
        /// Ends a block whose body ends in a call that may unwind: see `Inst::as_invoke`.
        #[doc(hidden)] Invoke "invoke",
    }
    Inline(0), Ordered {
        /// `-> pointer, i32`: the exception and the selector that the unwinder brings. It starts a
        /// block that only the second edges of `Invoke`s lead to.
        #[doc(hidden)] LandingPad "landing_pad",
    }
    Node, Pure {
        /// A value of a legal type from outside the DAG; `aux` is the selector's.
        #[doc(hidden)] Input "input",
        /// A value of an illegal type, from the legal parts of its layout. Gone after legalization.
        #[doc(hidden)] Join "join",
        /// One legal part of a value, with unknown padding; detail: which. Gone after legalization.
        #[doc(hidden)] Part "part",
        /// Stands for the two results of a node that was replaced. Never an operand.
        #[doc(hidden)] Pair "pair",
        /// The legal parts of one parameter or result; `aux`: its `Param`.
        #[doc(hidden)] Argument "argument",
        /// `call -> T`, with unknown padding; detail: the position among the parts of all results.
        #[doc(hidden)] CallResult "call_result",

        /// The address of a stack slot that lives as long as its DAG; `aux`: the alignment above 32
        /// bits of size.
        #[doc(hidden)] Temporary "temporary",
        /// To a wider integer, filling with anything.
        #[doc(hidden)] AnyExt "anyext",
        /// `T -> T`, lanewise: the low bits, sign-extended; detail: how many.
        #[doc(hidden)] SExtInReg "sext_in_reg",
        /// `vector, i32`: `Shl` of every lane by one amount.
        #[doc(hidden)] ShlBy "shl_by",
        /// `vector, i32`: `LShr` of every lane by one amount.
        #[doc(hidden)] LShrBy "lshr_by",
        /// `vector, i32`: `AShr` of every lane by one amount.
        #[doc(hidden)] AShrBy "ashr_by",
        /// `T, T -> T, T`: the low and the high half of the unsigned product.
        #[doc(hidden)] UMulWide "umul_wide",
        /// `T, T -> T, T`: the low and the high half of the signed product.
        #[doc(hidden)] SMulWide "smul_wide",
        /// `T, T -> T, T`: `UDiv` and `URem`.
        #[doc(hidden)] UDivRem "udivrem",
        /// `T, T -> T, T`: `SDiv` and `SRem`.
        #[doc(hidden)] SDivRem "sdivrem",
        /// `T, T, condition -> T, condition`: the sum with a carry in, and the carry out.
        #[doc(hidden)] AddCarry "add_carry",
        /// `T, T, condition -> T, condition`: the difference with a borrow in, and the borrow out.
        #[doc(hidden)] SubBorrow "sub_borrow",
        /// `vector -> T`, a shorter legal vector; detail: the first lane, a multiple of `T`'s
        /// lanes.
        #[doc(hidden)] Subvector "subvector",
        /// `U, U -> T`: two legal vectors, end to end.
        #[doc(hidden)] Concat "concat",
        /// `vector -> i32`: the sign bit of each of the first 32 lanes, from bit zero up.
        #[doc(hidden)] SignMask "sign_mask",
        /// The target's own, with legal operands and up to two results of type `T`; `aux` is the
        /// target's.
        #[doc(hidden)] Target "target",
    }
    Node, Reads {
        /// `address -> T`, from a narrower integer in memory, filling with zeros.
        #[doc(hidden)] LoadZExt "load_zext",
        /// `address -> T`, from a narrower integer in memory, filling with the sign.
        #[doc(hidden)] LoadSExt "load_sext",
    }
    Node, Ordered {
        /// Hands a value of a legal type to the world outside the DAG; `aux` is the selector's.
        #[doc(hidden)] Export "export",
        /// `address, value`, to a narrower integer in memory.
        #[doc(hidden)] StoreTrunc "store_trunc",
        /// A `Target` that keeps its place, and may write memory.
        #[doc(hidden)] TargetOrdered "target_ordered",
    }
}

#[doc(hidden)]
impl Opcode {
    pub const COUNT: usize = Self::ALL.len();

    #[inline]
    pub const fn from_raw(raw: u32) -> Self {
        if (raw as usize) < Self::COUNT {
            Self::ALL[raw as usize]
        } else {
            Self::Nop
        }
    }

    /// How many operands an IR instruction holds itself; `None` if they are in a pool.
    #[inline]
    pub const fn inline_operands(self) -> Option<usize> {
        use Shape::*;
        const COUNTS: &[u8; Opcode::COUNT] = &{
            let mut counts = [0; Opcode::COUNT];
            let mut index = 0;
            while index < Opcode::COUNT {
                counts[index] = match Opcode::ALL[index].shape() {
                    Floating | Node => 0,
                    IntUnary | FloatUnary | FloatPair | Cast => 1,
                    IntBinary | Overflow | FixedPoint | ThreeWay | FloatBinary => 2,
                    IntTernary | FloatTernary => 3,
                    Inline(count) => count,
                    Listed => u8::MAX,
                };
                index += 1;
            }
            counts
        };
        match COUNTS[self as usize] {
            count @ 0..=3 => Some(count as usize),
            _ => None,
        }
    }

    /// Whether it becomes one of the core's own [pseudo-instructions](crate::mir::Pseudo), or a
    /// branch to one.
    #[inline]
    pub const fn is_pseudo(self) -> bool {
        Self::TrapIf as u8 <= self as u8 && self as u8 <= Self::Raw as u8
            || crate::support::UNWINDS && matches!(self, Self::LandingPad)
    }

    /// Whether the operation reads its integers as signed, or makes a signed one.
    pub const fn is_signed(self) -> bool {
        use Opcode::*;
        matches!(
            self,
            AShr | SDiv
                | SRem
                | SDivRem
                | SMin
                | SMax
                | Abs
                | SAddSat
                | SSubSat
                | SShlSat
                | SMulHigh
                | SMulWide
                | SAddOverflow
                | SSubOverflow
                | SMulOverflow
                | SMulFix
                | SMulFixSat
                | SCmp
                | SiToFp
                | FpToSi
                | FpToSiSat
        )
    }

    /// Whether the first two operands can change places.
    pub const fn is_commutative(self) -> bool {
        use Opcode::*;
        matches!(
            self,
            Add | Mul
                | And
                | Or
                | Xor
                | SMin
                | SMax
                | UMin
                | UMax
                | SAddSat
                | UAddSat
                | SMulHigh
                | UMulHigh
        ) || matches!(
            self,
            SAddOverflow | UAddOverflow | SMulOverflow | UMulOverflow | FAdd | FMul
        ) || matches!(self, UMulWide | SMulWide)
    }
}
