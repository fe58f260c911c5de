// Made in capi/ by `cbindgen --config cbindgen.toml src/lib.rs --output include/dagling.h`: do not edit.
//
// The C interface of dagling.
//
// Nothing here allocates or has global state. A compiler, an installer or a module lives in memory that you give it,
// which must stay where it is, and it needs no freeing. One thread at a time may use each. Some functions are only in a
// library that was built with the Cargo feature that they name.
//
// A null pointer, or a handle whose memory does not hold one of its kind, gives an error code. Any other pointer must
// be valid for its stated size, and must not overlap the memory of a handle.
//
// A handle keeps its first failure, after which calls do nothing and report it again. So it is enough to check
// `dagling_compile` and `dagling_install`. A function that gives a value, a block or a variable then gives
// `DAGLING_NONE`.
//
// A program that builds with this header builds and works with every later one. Use the header of the library that you
// link: structs may gain fields at their ends and enums may gain members, so zero each struct that you fill in, and name
// constants in place of their numbers.

#ifndef DAGLING_H
#define DAGLING_H


// Define this if you have no standard headers, and first declare `bool`, `size_t`, and `uint8_t` to `int64_t` yourself.
#ifndef DAGLING_NO_STANDARD_HEADERS
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#endif

// No value, block or variable.
#define DAGLING_NONE 4294967295

// The unsigned result fits.
#define DAGLING_FLAG_NO_UNSIGNED_WRAP 1

// The signed result fits.
#define DAGLING_FLAG_NO_SIGNED_WRAP 2

// A division or right shift loses no bits.
#define DAGLING_FLAG_EXACT 4

// The operands of an `OR` share no one bit.
#define DAGLING_FLAG_DISJOINT 8

// The operand is not negative.
#define DAGLING_FLAG_NOT_NEGATIVE 16

// The operand of a `CTLZ` or `CTTZ` is not zero.
#define DAGLING_FLAG_NOT_ZERO 32

// No operand or result is a NaN.
#define DAGLING_FLAG_NO_NANS 64

// No operand or result is infinite.
#define DAGLING_FLAG_NO_INFINITIES 128

// The sign of a zero does not matter.
#define DAGLING_FLAG_NO_SIGNED_ZEROS 256

// A multiplication and an addition may be fused.
#define DAGLING_FLAG_CONTRACT 512

// Float operations may be regrouped.
#define DAGLING_FLAG_REASSOCIATE 1024

// The length of a key for blinding.
#define DAGLING_BLINDING_KEY_BYTES 16

// In the mask of a shuffle, picks any value.
#define DAGLING_ANY_LANE 65535

// More than the name of any routine has.
#define DAGLING_ROUTINE_NAME_BYTES 48

// Bits in an integer.
#define DAGLING_LIMIT_INTEGER_BITS 4096

// Lanes in a vector.
#define DAGLING_LIMIT_LANES 1024

// Bits in a whole vector.
#define DAGLING_LIMIT_VECTOR_BITS 65536

// Values in a function.
#define DAGLING_LIMIT_VALUES 2097150

// Blocks in a function.
#define DAGLING_LIMIT_BLOCKS 1048576

// Simple operations that a run of about 50 instructions expands into.
#define DAGLING_LIMIT_NODES 2097152

// Pages in a function for each kind of list.
#define DAGLING_LIMIT_LIST_PAGES 1048576

// Spilled values that trade places on one edge between blocks.
#define DAGLING_LIMIT_EXCHANGED_VALUES 65536

// Bytes in the code of a function, and in its constants.
#define DAGLING_LIMIT_CODE_BYTES 2147483647

// Bytes from one element of an array to the next.
#define DAGLING_LIMIT_STRIDE_BYTES 2147483647

// Distinct symbols.
#define DAGLING_LIMIT_SYMBOLS 16777216

// Bytes of values that the baseline tier keeps in the frame at once.
#define DAGLING_LIMIT_SPILLED_BYTES 268435456

// Bytes in a stack frame.
#define DAGLING_LIMIT_FRAME_BYTES 1073741824

// Bytes of an argument that is passed by value.
#define DAGLING_LIMIT_BY_VALUE_BYTES 134217727

// Bytes that a stack map or a patchpoint reserves.
#define DAGLING_LIMIT_SITE_BYTES 1048576

// Live values of a stack map or a patchpoint.
#define DAGLING_LIMIT_LIVE_VALUES 65535

// Bytes of one raw instruction.
#define DAGLING_LIMIT_RAW_BYTES 1024

// Inputs, outputs and clobbered registers of one raw instruction, together.
#define DAGLING_LIMIT_RAW_REGISTERS 31

// No float or vector register is touched: the soft-float ABI.
#define DAGLING_PROFILE_GENERAL_REGISTERS 1

// Nothing lies below the stack pointer. This is the default, so it only overrules
// `DAGLING_PROFILE_RED_ZONE`.
#define DAGLING_PROFILE_NO_RED_ZONE 2

// Every function keeps a frame pointer.
#define DAGLING_PROFILE_FRAME_POINTERS 4

// A growing stack touches each page.
#define DAGLING_PROFILE_STACK_PROBES 8

// Every target of an indirect branch starts with `endbr64` or `bti`.
#define DAGLING_PROFILE_LANDING_PADS 16

// Those five and `DAGLING_PROFILE_KERNEL_EXTRAS`, which suit any kernel on x86-64 or AArch64.
#define DAGLING_PROFILE_KERNEL 8223

// x86-64: static code and data lie in the highest 2 GiB of memory.
#define DAGLING_PROFILE_KERNEL_MODEL 32

// Symbols lie anywhere.
#define DAGLING_PROFILE_LARGE_MODEL 64

// AArch64: a function that saves its return address signs it.
#define DAGLING_PROFILE_SIGN_NON_LEAF 128

// x86-64: indirect calls and jumps are retpolines, in line.
#define DAGLING_PROFILE_RETPOLINE 256

// x86-64: the same, through the routine `__x86_indirect_thunk_r11`.
#define DAGLING_PROFILE_EXTERNAL_RETPOLINE 512

// x86-64: a return jumps to the routine `__x86_return_thunk`.
#define DAGLING_PROFILE_RETURN_THUNK 1024

// x86-64: a function that makes no calls may keep 128 bytes below the stack pointer, as user
// programs do.
#define DAGLING_PROFILE_RED_ZONE 2048

// Copies, fills and bit counts may borrow vector registers, as in user programs.
#define DAGLING_PROFILE_IMPLICIT_FLOAT 4096

// What a kernel needs on the one target only. AArch64: strict alignment, and
// `DAGLING_PROFILE_SIGN_NON_LEAF`.
#define DAGLING_PROFILE_KERNEL_EXTRAS 8192

// On any target, a function that could overflow a stack slot copies the variable
// `__stack_chk_guard` above its slots, and calls `__stack_chk_fail` before it returns if the copy
// has changed. Both are imports of the runtime.
#define DAGLING_PROFILE_STACK_PROTECTOR 16384

// Every function does so.
#define DAGLING_PROFILE_STACK_PROTECTOR_ALL 32768

// RISC-V: static code and data lie anywhere within 2 GiB of each other, as with `medany`.
#define DAGLING_PROFILE_MEDIUM_MODEL 65536

// Every function that calls keeps a frame pointer.
#define DAGLING_PROFILE_NON_LEAF_FRAME_POINTERS 131072

// This is the default, so it only overrules `DAGLING_PROFILE_IMPLICIT_FLOAT`.
#define DAGLING_PROFILE_NO_IMPLICIT_FLOAT 262144

// Every return matches its call, as the processor's shadow stack demands.
#define DAGLING_PROFILE_SHADOW_STACK 524288

// AArch64: every function signs its return address.
#define DAGLING_PROFILE_SIGN_ALL 1048576

// AArch64: signs with the B key, and not the A key.
#define DAGLING_PROFILE_B_KEY 2097152

// x86-64: a branch to the external retpoline has a `cs` prefix, which leaves room to patch it.
#define DAGLING_PROFILE_THUNK_PREFIX 4194304

// The most parameters and results, together, in a signature.
#define DAGLING_MAX_SIGNATURE 32

// What went wrong. Later versions may add codes.
enum DaglingStatus
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Nothing.
  DAGLING_STATUS_OK,
  // A pointer is null.
  DAGLING_STATUS_NULL_POINTER,
  // The memory of a handle does not hold one.
  DAGLING_STATUS_BAD_HANDLE,
  // The input is malformed, or a call comes out of turn. A value, block or variable that does
  // not exist is such.
  DAGLING_STATUS_INVALID,
  // The target cannot express the input, or the library was built without the target.
  DAGLING_STATUS_UNSUPPORTED,
  // The input passes a limit.
  DAGLING_STATUS_LIMIT,
  // The memory of the handle is too small.
  DAGLING_STATUS_OUT_OF_MEMORY,
  // The function takes more work than its fuel allows.
  DAGLING_STATUS_OUT_OF_FUEL,
  // The output buffer, or the memory to install in, is too small.
  DAGLING_STATUS_OUTPUT_FULL,
  // The callback has no address for something that the code uses.
  DAGLING_STATUS_UNRESOLVED,
  // An address is too far from its use, or beyond those that the target has.
  DAGLING_STATUS_OUT_OF_RANGE,
  // A fault in dagling, caught before it became wrong code.
  DAGLING_STATUS_INTERNAL,
  // The callback that writes installed code reported a failure.
  DAGLING_STATUS_WRITE_FAILED,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum DaglingStatus DaglingStatus;
#else
typedef uint32_t DaglingStatus;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What to compile for.
enum DaglingTarget
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  DAGLING_TARGET_X86_64 = 1,
  DAGLING_TARGET_AARCH64,
  // With the ABI of `hexagon-unknown-elf`.
  DAGLING_TARGET_HEXAGON,
  // The features may name an ABI, as in `+m,+f,+ilp32`.
  DAGLING_TARGET_RISCV32,
  DAGLING_TARGET_RISCV64,
  // Cortex-M. Floats travel in the FPU's registers only with the feature `+hard-float-abi`.
  DAGLING_TARGET_THUMB,
  // With the ABI of `hexagon-unknown-linux-musl`.
  DAGLING_TARGET_HEXAGON_MUSL,
  // Its code goes into a `DaglingModule`, and not to an installer.
  DAGLING_TARGET_WASM32,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum DaglingTarget DaglingTarget;
#else
typedef uint32_t DaglingTarget;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The two tiers.
enum DaglingLevel
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // `-O2`: the selection DAG, with its combiner.
  DAGLING_LEVEL_OPTIMIZED,
  // `-O0`: the baseline tier, and the DAG for what that lacks.
  DAGLING_LEVEL_FAST,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum DaglingLevel DaglingLevel;
#else
typedef uint32_t DaglingLevel;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What code may assume about its own address.
enum DaglingRelocationModel
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Nothing.
  DAGLING_RELOCATION_MODEL_PIC,
  // It runs at a low address, or where its code model says.
  DAGLING_RELOCATION_MODEL_STATIC,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum DaglingRelocationModel DaglingRelocationModel;
#else
typedef uint32_t DaglingRelocationModel;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// An operation. The meanings are those of LLVM IR's instructions and intrinsics.
enum DaglingOperation
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Integer operations on two operands. Shifting by the width or more gives poison, and dividing
  // by zero is undefined.
  DAGLING_OPERATION_ADD,
  DAGLING_OPERATION_SUB,
  DAGLING_OPERATION_MUL,
  DAGLING_OPERATION_UDIV,
  DAGLING_OPERATION_SDIV,
  DAGLING_OPERATION_UREM,
  DAGLING_OPERATION_SREM,
  DAGLING_OPERATION_AND,
  DAGLING_OPERATION_OR,
  DAGLING_OPERATION_XOR,
  DAGLING_OPERATION_SHL,
  DAGLING_OPERATION_LSHR,
  DAGLING_OPERATION_ASHR,
  DAGLING_OPERATION_ROTL,
  DAGLING_OPERATION_ROTR,
  DAGLING_OPERATION_SMIN,
  DAGLING_OPERATION_SMAX,
  DAGLING_OPERATION_UMIN,
  DAGLING_OPERATION_UMAX,
  DAGLING_OPERATION_SADD_SAT,
  DAGLING_OPERATION_UADD_SAT,
  DAGLING_OPERATION_SSUB_SAT,
  DAGLING_OPERATION_USUB_SAT,
  DAGLING_OPERATION_SMUL_HIGH,
  DAGLING_OPERATION_UMUL_HIGH,
  // The same, with a second result that says whether they overflow.
  DAGLING_OPERATION_SADD_OVERFLOW,
  DAGLING_OPERATION_UADD_OVERFLOW,
  DAGLING_OPERATION_SSUB_OVERFLOW,
  DAGLING_OPERATION_USUB_OVERFLOW,
  DAGLING_OPERATION_SMUL_OVERFLOW,
  DAGLING_OPERATION_UMUL_OVERFLOW,
  // Integer operations on one operand.
  DAGLING_OPERATION_ABS,
  DAGLING_OPERATION_CTPOP,
  DAGLING_OPERATION_CTLZ,
  DAGLING_OPERATION_CTTZ,
  DAGLING_OPERATION_BSWAP,
  DAGLING_OPERATION_BITREVERSE,
  // Float operations on two operands.
  DAGLING_OPERATION_FADD,
  DAGLING_OPERATION_FSUB,
  DAGLING_OPERATION_FMUL,
  DAGLING_OPERATION_FDIV,
  DAGLING_OPERATION_FREM,
  DAGLING_OPERATION_COPYSIGN,
  DAGLING_OPERATION_MINNUM,
  DAGLING_OPERATION_MAXNUM,
  // Float operations on one operand.
  DAGLING_OPERATION_FNEG,
  DAGLING_OPERATION_FABS,
  DAGLING_OPERATION_SQRT,
  DAGLING_OPERATION_FLOOR,
  DAGLING_OPERATION_CEIL,
  DAGLING_OPERATION_FTRUNC,
  DAGLING_OPERATION_ROUNDEVEN,
  // Conversions.
  DAGLING_OPERATION_TRUNC,
  DAGLING_OPERATION_ZEXT,
  DAGLING_OPERATION_SEXT,
  DAGLING_OPERATION_FPTRUNC,
  DAGLING_OPERATION_FPEXT,
  DAGLING_OPERATION_FPTOSI,
  DAGLING_OPERATION_FPTOUI,
  DAGLING_OPERATION_FPTOSI_SAT,
  DAGLING_OPERATION_FPTOUI_SAT,
  DAGLING_OPERATION_SITOFP,
  DAGLING_OPERATION_UITOFP,
  DAGLING_OPERATION_BITCAST,
  DAGLING_OPERATION_PTRTOINT,
  DAGLING_OPERATION_INTTOPTR,
  // More integer operations on two operands.
  DAGLING_OPERATION_SSHL_SAT,
  DAGLING_OPERATION_USHL_SAT,
  // On one.
  DAGLING_OPERATION_PARITY,
  // Funnel shifts, on three.
  DAGLING_OPERATION_FSHL,
  DAGLING_OPERATION_FSHR,
  // For `dagling_fixed_point`.
  DAGLING_OPERATION_SMUL_FIX,
  DAGLING_OPERATION_UMUL_FIX,
  DAGLING_OPERATION_SMUL_FIX_SAT,
  DAGLING_OPERATION_UMUL_FIX_SAT,
  DAGLING_OPERATION_SDIV_FIX,
  DAGLING_OPERATION_UDIV_FIX,
  DAGLING_OPERATION_SDIV_FIX_SAT,
  DAGLING_OPERATION_UDIV_FIX_SAT,
  // For `dagling_three_way`.
  DAGLING_OPERATION_SCMP,
  DAGLING_OPERATION_UCMP,
  // More float operations on two operands.
  DAGLING_OPERATION_MINIMUM,
  DAGLING_OPERATION_MAXIMUM,
  DAGLING_OPERATION_MINIMUMNUM,
  DAGLING_OPERATION_MAXIMUMNUM,
  DAGLING_OPERATION_POW,
  DAGLING_OPERATION_ATAN2,
  // On a float and an integer.
  DAGLING_OPERATION_POWI,
  DAGLING_OPERATION_LDEXP,
  // On one float.
  DAGLING_OPERATION_CANONICALIZE,
  DAGLING_OPERATION_CBRT,
  DAGLING_OPERATION_SIN,
  DAGLING_OPERATION_COS,
  DAGLING_OPERATION_TAN,
  DAGLING_OPERATION_ASIN,
  DAGLING_OPERATION_ACOS,
  DAGLING_OPERATION_ATAN,
  DAGLING_OPERATION_SINH,
  DAGLING_OPERATION_COSH,
  DAGLING_OPERATION_TANH,
  DAGLING_OPERATION_EXP,
  DAGLING_OPERATION_EXP2,
  DAGLING_OPERATION_EXP10,
  DAGLING_OPERATION_LOG,
  DAGLING_OPERATION_LOG2,
  DAGLING_OPERATION_LOG10,
  DAGLING_OPERATION_RINT,
  DAGLING_OPERATION_NEARBYINT,
  DAGLING_OPERATION_ROUND,
  // On three.
  DAGLING_OPERATION_FMA,
  DAGLING_OPERATION_FMULADD,
  // On one, with two results.
  DAGLING_OPERATION_SINCOS,
  DAGLING_OPERATION_MODF,
  DAGLING_OPERATION_FREXP,
  // Conversions that round.
  DAGLING_OPERATION_LROUND,
  DAGLING_OPERATION_LRINT,
  // Its operand, or any fixed value if that is poison.
  DAGLING_OPERATION_FREEZE,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum DaglingOperation DaglingOperation;
#else
typedef uint32_t DaglingOperation;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// A comparison of integers or pointers. Those that start with `U` are unsigned, and those with `S`
// signed.
enum DaglingIntCondition
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  DAGLING_INT_CONDITION_EQ,
  DAGLING_INT_CONDITION_NE,
  DAGLING_INT_CONDITION_ULT,
  DAGLING_INT_CONDITION_ULE,
  DAGLING_INT_CONDITION_UGT,
  DAGLING_INT_CONDITION_UGE,
  DAGLING_INT_CONDITION_SLT,
  DAGLING_INT_CONDITION_SLE,
  DAGLING_INT_CONDITION_SGT,
  DAGLING_INT_CONDITION_SGE,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum DaglingIntCondition DaglingIntCondition;
#else
typedef uint32_t DaglingIntCondition;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// A comparison of floats. Those that start with `O` fail on a NaN, and those that start with `U`
// hold.
enum DaglingFloatCondition
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  DAGLING_FLOAT_CONDITION_OEQ,
  DAGLING_FLOAT_CONDITION_ONE,
  DAGLING_FLOAT_CONDITION_OLT,
  DAGLING_FLOAT_CONDITION_OLE,
  DAGLING_FLOAT_CONDITION_OGT,
  DAGLING_FLOAT_CONDITION_OGE,
  DAGLING_FLOAT_CONDITION_ORD,
  DAGLING_FLOAT_CONDITION_UEQ,
  DAGLING_FLOAT_CONDITION_UNE,
  DAGLING_FLOAT_CONDITION_ULT,
  DAGLING_FLOAT_CONDITION_ULE,
  DAGLING_FLOAT_CONDITION_UGT,
  DAGLING_FLOAT_CONDITION_UGE,
  DAGLING_FLOAT_CONDITION_UNO,
  // Never, and always.
  DAGLING_FLOAT_CONDITION_FALSE,
  DAGLING_FLOAT_CONDITION_TRUE,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum DaglingFloatCondition DaglingFloatCondition;
#else
typedef uint32_t DaglingFloatCondition;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// A calling convention.
enum DaglingConvention
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // The target's C convention.
  DAGLING_CONVENTION_C,
  // LLVM's `fastcc`.
  DAGLING_CONVENTION_FAST,
  // LLVM's `coldcc`.
  DAGLING_CONVENTION_COLD,
  // LLVM's `preserve_mostcc`: the callee preserves nearly all the general registers. This and the
  // next three need the library's feature `conventions`.
  DAGLING_CONVENTION_PRESERVE_MOST,
  // LLVM's `preserve_allcc`: it also preserves float and vector registers.
  DAGLING_CONVENTION_PRESERVE_ALL,
  // LLVM's `preserve_nonecc`: it saves next to nothing.
  DAGLING_CONVENTION_PRESERVE_NONE,
  // LLVM's `tailcc`: a tail call is certain, whatever its arguments.
  DAGLING_CONVENTION_TAIL,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum DaglingConvention DaglingConvention;
#else
typedef uint32_t DaglingConvention;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Whether a call may reuse its caller's frame.
enum DaglingTailCall
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // It may not.
  DAGLING_TAIL_CALL_NEVER,
  // It may, since the callee uses nothing in the caller's frame.
  DAGLING_TAIL_CALL_ALLOWED,
  // It must, or compiling fails.
  DAGLING_TAIL_CALL_REQUIRED,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum DaglingTailCall DaglingTailCall;
#else
typedef uint32_t DaglingTailCall;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How an atomic operation is ordered with other memory operations, as in C11.
enum DaglingOrdering
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  DAGLING_ORDERING_RELAXED,
  DAGLING_ORDERING_ACQUIRE,
  DAGLING_ORDERING_RELEASE,
  DAGLING_ORDERING_ACQ_REL,
  DAGLING_ORDERING_SEQ_CST,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum DaglingOrdering DaglingOrdering;
#else
typedef uint32_t DaglingOrdering;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What an atomic update stores, given the old value and its operand. The meanings are those of
// LLVM IR's `atomicrmw`.
enum DaglingAtomicOp
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  DAGLING_ATOMIC_OP_EXCHANGE,
  DAGLING_ATOMIC_OP_ADD,
  DAGLING_ATOMIC_OP_SUB,
  DAGLING_ATOMIC_OP_AND,
  DAGLING_ATOMIC_OP_NAND,
  DAGLING_ATOMIC_OP_OR,
  DAGLING_ATOMIC_OP_XOR,
  DAGLING_ATOMIC_OP_SMAX,
  DAGLING_ATOMIC_OP_SMIN,
  DAGLING_ATOMIC_OP_UMAX,
  DAGLING_ATOMIC_OP_UMIN,
  DAGLING_ATOMIC_OP_FADD,
  DAGLING_ATOMIC_OP_FSUB,
  DAGLING_ATOMIC_OP_FMAX,
  DAGLING_ATOMIC_OP_FMIN,
  DAGLING_ATOMIC_OP_FMAXIMUM,
  DAGLING_ATOMIC_OP_FMINIMUM,
  // One more, or zero once the old value has reached the operand.
  DAGLING_ATOMIC_OP_INCREMENT_WRAP,
  // One less, or the operand if the old value is zero or above it.
  DAGLING_ATOMIC_OP_DECREMENT_WRAP,
  // The difference, or the old value if that would be negative.
  DAGLING_ATOMIC_OP_SUB_IF_FITS,
  // The difference, or zero if that would be negative.
  DAGLING_ATOMIC_OP_SUB_SATURATING,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum DaglingAtomicOp DaglingAtomicOp;
#else
typedef uint32_t DaglingAtomicOp;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How code finds a thread's copy of a variable, as in ELF. An installer refuses the two dynamic
// models, which need a linker.
enum DaglingThreadLocalModel
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  DAGLING_THREAD_LOCAL_MODEL_INITIAL_EXEC,
  DAGLING_THREAD_LOCAL_MODEL_LOCAL_EXEC,
  DAGLING_THREAD_LOCAL_MODEL_GENERAL_DYNAMIC,
  DAGLING_THREAD_LOCAL_MODEL_LOCAL_DYNAMIC,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum DaglingThreadLocalModel DaglingThreadLocalModel;
#else
typedef uint32_t DaglingThreadLocalModel;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// When a function checks that its stack slots have not overflowed.
enum DaglingStackProtector
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  DAGLING_STACK_PROTECTOR_NEVER,
  // If it could overflow one.
  DAGLING_STACK_PROTECTOR_STRONG,
  DAGLING_STACK_PROTECTOR_ALWAYS,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum DaglingStackProtector DaglingStackProtector;
#else
typedef uint32_t DaglingStackProtector;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The step that a failure comes from.
enum DaglingPhase
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Building and verifying, or checking the arguments of a call.
  DAGLING_PHASE_BUILD,
  DAGLING_PHASE_INTERPRET,
  // Expanding the operations that need control flow.
  DAGLING_PHASE_PREPARE,
  // Legalizing and selecting instructions.
  DAGLING_PHASE_SELECT,
  // Allocating registers.
  DAGLING_PHASE_ALLOCATE,
  // Encoding instructions.
  DAGLING_PHASE_EMIT,
  // Storing, loading or placing code.
  DAGLING_PHASE_INSTALL,
  DAGLING_PHASE_OPTIMIZE,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum DaglingPhase DaglingPhase;
#else
typedef uint32_t DaglingPhase;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a relocation refers to.
enum DaglingReferent
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  DAGLING_REFERENT_SYMBOL,
  // A routine of compiler-rt or the C library.
  DAGLING_REFERENT_RUNTIME,
  // The start of the function's own constants.
  DAGLING_REFERENT_CONSTANTS,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum DaglingReferent DaglingReferent;
#else
typedef uint32_t DaglingReferent;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The ways to find a value.
enum DaglingLocationKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // In the low bits of the register `base`.
  DAGLING_LOCATION_KIND_REGISTER,
  // In memory, at `base` plus `offset`.
  DAGLING_LOCATION_KIND_MEMORY,
  // It is itself that address.
  DAGLING_LOCATION_KIND_ADDRESS,
  // It has the bits of `constant`.
  DAGLING_LOCATION_KIND_CONSTANT,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum DaglingLocationKind DaglingLocationKind;
#else
typedef uint32_t DaglingLocationKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// A change in how to find the caller's frame. The frame address is what the stack pointer was before
// the call.
enum DaglingUnwindRule
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // The frame address is the register plus the displacement.
  DAGLING_UNWIND_RULE_FRAME,
  // The caller's value of the register lies at the frame address plus the displacement.
  DAGLING_UNWIND_RULE_SAVED,
  // The frame address and every register are again as at the function's start.
  DAGLING_UNWIND_RULE_RELEASED,
  // The return address gains or loses its signature.
  DAGLING_UNWIND_RULE_SIGNING,
  // Notes all that holds here. These do not nest.
  DAGLING_UNWIND_RULE_REMEMBER,
  // What was last noted holds again.
  DAGLING_UNWIND_RULE_RECALL,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum DaglingUnwindRule DaglingUnwindRule;
#else
typedef uint32_t DaglingUnwindRule;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a `DaglingGlobalValue` starts from.
enum DaglingBase
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // There is no such value.
  DAGLING_BASE_NONE,
  // The parameter at a position. It must be a pointer that arrives in a register.
  DAGLING_BASE_PARAM,
  // A `DaglingRegister` among the options' `reserved_registers`.
  DAGLING_BASE_PINNED,
  // The address of a `DaglingSymbol`.
  DAGLING_BASE_SYMBOL,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum DaglingBase DaglingBase;
#else
typedef uint32_t DaglingBase;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a program asks the host for.
enum DaglingEbpfImportKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // The address of an `extern` variable, by its name, or in raw instructions by its number.
  DAGLING_EBPF_IMPORT_KIND_VARIABLE,
  // The helper's number for an `extern` function, by its name.
  DAGLING_EBPF_IMPORT_KIND_FUNCTION,
  // The handle of a map, by its file descriptor.
  DAGLING_EBPF_IMPORT_KIND_MAP_BY_DESCRIPTOR,
  // The address of that map's first value.
  DAGLING_EBPF_IMPORT_KIND_VALUE_BY_DESCRIPTOR,
  // The handle of a map, by its index. An object also gives its name.
  DAGLING_EBPF_IMPORT_KIND_MAP_BY_INDEX,
  // The address of that map's first value.
  DAGLING_EBPF_IMPORT_KIND_VALUE_BY_INDEX,
  // The handle of an instruction, by its number.
  DAGLING_EBPF_IMPORT_KIND_CODE,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum DaglingEbpfImportKind DaglingEbpfImportKind;
#else
typedef uint32_t DaglingEbpfImportKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What stopped a run. Later versions may add kinds.
enum DaglingEbpfFault
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Nothing.
  DAGLING_EBPF_FAULT_NONE,
  // A load lies outside the stack and every region.
  DAGLING_EBPF_FAULT_BAD_READ,
  // A store lies outside the stack and every writable region.
  DAGLING_EBPF_FAULT_BAD_WRITE,
  // An atomic operation is not aligned to its size.
  DAGLING_EBPF_FAULT_MISALIGNED,
  DAGLING_EBPF_FAULT_OUT_OF_BUDGET,
  // Local calls nest too deeply.
  DAGLING_EBPF_FAULT_TOO_DEEP,
  DAGLING_EBPF_FAULT_UNKNOWN_HELPER,
  // A helper refuses its arguments.
  DAGLING_EBPF_FAULT_HELPER_FAILED,
  DAGLING_EBPF_FAULT_TOO_MANY_REGIONS,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum DaglingEbpfFault DaglingEbpfFault;
#else
typedef uint32_t DaglingEbpfFault;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

typedef struct DaglingCompilerState DaglingCompilerState;

// The program's memory, during one call of a helper.
typedef struct DaglingEbpfMemory DaglingEbpfMemory;

typedef struct DaglingEbpfState DaglingEbpfState;

typedef struct DaglingInstallerState DaglingInstallerState;

typedef struct DaglingModuleState DaglingModuleState;

// A constant, a parameter or a result, in the function being built.
typedef uint32_t DaglingValue;

// Builds and compiles functions, one at a time.
typedef struct DaglingCompilerState *DaglingCompiler;

// The type of a value. An integer's is its width, from 1 to 4,096 bits. A vector's is that of a
// lane, plus `DAGLING_TYPE_LANES` for each lane.
typedef uint32_t DaglingType;

// A pointer that a function can compute anywhere, even before it has a frame.
typedef struct DaglingGlobalValue {
  // A `DaglingBase`.
  uint32_t base;
  // The position, the register or the symbol.
  uint32_t which;
  // Added to the base. It must fit in an `int16_t`.
  int32_t offset;
  // The value is not that sum, but the aligned pointer in memory there, read anew each time.
  bool is_loaded;
} DaglingGlobalValue;

// Properties of a whole function. Zero is the default of each.
typedef struct DaglingAttributes {
  // Keep a frame pointer.
  bool frame_pointer;
  // Keep one if the function makes calls.
  bool frame_pointer_unless_leaf;
  // Keep nothing below the stack pointer.
  bool no_red_zone;
  // The function calls one that returns twice, such as `setjmp`.
  bool calls_returns_twice;
  // Float operations see the rounding mode and raise exceptions.
  bool strict_floats;
  // Lower switches without tables.
  bool no_jump_tables;
  // Touch each page as the stack grows.
  bool probe_stack;
  // Make the table that `dagling_unwind_rows` reads. It needs the library's feature `debug`.
  bool unwind_rules;
  // A `DaglingStackProtector`.
  uint32_t stack_protector;
  // Where a trap finds the `DaglingTrapExit` to leave through. Without one, it executes the
  // target's trap instruction. This and the next two need the library's feature `traps`.
  struct DaglingGlobalValue trap_exit;
  // The function traps rather than take stack below this address. What it calls in the host or
  // the runtime is not counted, and neither are interrupts, so leave them room below it.
  struct DaglingGlobalValue stack_limit;
  // The code of that trap. It must be zero exactly if there is no limit.
  uint32_t stack_overflow;
  // Null, or `DAGLING_BLINDING_KEY_BYTES` secret and random bytes, which keep the function's
  // constants out of its code. It needs the library's feature `blinding`.
  const uint8_t *blinding_key;
  // Prefer smaller code to faster code. It is advice, which only a library with the feature
  // `tuning` takes.
  bool optimize_for_size;
  // Give each call and each trap an address of its own, even where two paths end alike.
  bool no_tail_merging;
} DaglingAttributes;

// How a parameter stands for a struct. All zeros are a plain value.
typedef struct DaglingPassing {
  // Unless the alignment is zero, the parameter is a pointer to this many bytes, of which the
  // callee gets its own copy, as with LLVM's `byval`.
  uint32_t by_value_size;
  uint32_t by_value_alignment;
  // The parameter is the first of so many in a row that are one array, as C passes a struct of
  // floats: some ABIs put a whole array in consecutive registers, or none of it.
  uint16_t array_members;
  // The parameter is the address at which the callee stores a result that is too large for
  // registers.
  bool is_struct_result;
} DaglingPassing;

// The parameters and results of a function.
typedef struct DaglingSignature {
  const DaglingType *params;
  size_t param_count;
  const DaglingType *results;
  size_t result_count;
  // For a call to a variadic function, how many of the parameters it declares; otherwise zero.
  size_t fixed_params;
  // Null, or one for each parameter.
  const struct DaglingPassing *passing;
  // A `DaglingConvention`.
  uint32_t convention;
  // The function is variadic even though `fixed_params` is zero.
  bool is_variadic;
} DaglingSignature;

// A basic block.
typedef uint32_t DaglingBlock;

// What a phi is when control comes from one block.
typedef struct DaglingIncoming {
  DaglingBlock block;
  DaglingValue value;
} DaglingIncoming;

// Where `dagling_switch` goes for one constant.
typedef struct DaglingCase {
  DaglingBlock block;
  DaglingValue constant;
} DaglingCase;

// What the unwinder brings to a landing pad. Both are `DAGLING_NONE` after a failure.
typedef struct DaglingException {
  // The pointer that the personality routine has put in the first of the registers for this.
  DaglingValue pointer;
  // The integer of 32 bits in the second.
  DaglingValue selector;
} DaglingException;

// The call between the offsets `start` and `end` unwinds to the block `pad`, for which an unwinder
// resumes the function at the offset `landing`.
typedef struct DaglingCallSite {
  uint32_t start;
  uint32_t end;
  uint32_t landing;
  DaglingBlock pad;
} DaglingCallSite;

// The alignment of an address in bytes, a power of two, perhaps with `DAGLING_ACCESS_VOLATILE`.
// `dagling_in_region` and `dagling_read_only` add to one.
typedef uint32_t DaglingAccess;

// A function or datum outside the function being built: any number of your choice below
// 16,777,216, with any of the `DAGLING_SYMBOL_` bits.
typedef uint32_t DaglingSymbol;

// A name that can be assigned many times.
typedef uint32_t DaglingVariable;

// A general register, by the number that instructions encode it as. All that takes one needs the
// library's feature `raw`.
typedef uint32_t DaglingRegister;

// A result of a raw instruction.
typedef struct DaglingRawOutput {
  DaglingRegister place;
  DaglingType type;
} DaglingRawOutput;

// Machine code that goes into a function as it is, with its operands in named registers.
//
// It must fall through at its end, and need no relocation. It may change the condition flags and its
// outputs, and no other register that it does not list as clobbered.
typedef struct DaglingRawInstruction {
  // Whole instructions.
  const void *bytes;
  size_t size;
  // A register for each argument. An integer that is narrower than its register fills only the
  // low bits.
  const DaglingRegister *inputs;
  size_t input_count;
  // An input may have one of their registers too.
  const struct DaglingRawOutput *outputs;
  size_t output_count;
  // The further registers that it overwrites.
  const DaglingRegister *clobbers;
  size_t clobber_count;
  // It neither reads nor writes memory, so plain accesses may move across it.
  bool without_memory;
  // It acts as a call of a C function: it also overwrites all that such a call does, and the stack
  // is aligned for one.
  bool calling;
} DaglingRawInstruction;

// Says why a function trapped: any number of your choice but zero, which is no trap. All that takes
// or gives one needs the library's feature `traps`.
typedef uint32_t DaglingTrapCode;

// What `dagling_call_catching` gives. Both are `DAGLING_NONE` after a failure.
typedef struct DaglingCaught {
  // An integer of 32 bits: the code of the trap, or zero if the call returned.
  DaglingValue code;
  // The call's first result. After a trap, all its results are poison.
  DaglingValue result;
} DaglingCaught;

// A place in the text that depends on an address.
typedef struct DaglingRelocation {
  // Where, from the start of the text.
  uint32_t offset;
  // How: a relocation type of the target's object format, such as 2 for `R_X86_64_PC32`.
  uint32_t kind;
  // Added to the referent's address.
  int32_t addend;
  // A `DaglingReferent`.
  uint32_t referent;
  // The symbol, or else `DAGLING_NONE`.
  DaglingSymbol symbol;
  // A number for the routine that holds within this library, or else `DAGLING_NONE`.
  uint32_t routine;
  // Its name, or else an empty string.
  char routine_name[DAGLING_ROUTINE_NAME_BYTES];
} DaglingRelocation;

// Where in the text a block lies. On WebAssembly, the offset is the block's address itself.
typedef struct DaglingBlockOffset {
  DaglingBlock block;
  uint32_t offset;
} DaglingBlockOffset;

// A compiled function.
typedef struct DaglingCode {
  // The instructions. Compiling puts them at the front of the output buffer.
  const uint8_t *text;
  size_t text_size;
  // The places in the text that depend on addresses. Without any, the text runs wherever it is
  // copied.
  size_t relocation_count;
  // The bytes of stack that the function itself takes.
  uint32_t frame_size;
  // The most bytes of the compiler's memory that the function took at once, apart from the
  // compiler's own state.
  size_t memory_peak;
  // The least fuel that would have served.
  uint64_t fuel;
  // Read-only data that the text refers to.
  const uint8_t *constants;
  size_t constants_size;
  // The alignment at which the text runs best, and that which the constants need.
  uint32_t text_alignment;
  uint32_t constants_alignment;
  // IR instructions in reachable blocks, and those that the baseline tier left to the DAG.
  uint32_t instructions;
  uint32_t fallbacks;
} DaglingCode;

// How to compile. Apart from the target, zero is the default of each field, and of any that later
// versions add.
typedef struct DaglingOptions {
  // A `DaglingTarget`.
  uint32_t target;
  // A `DaglingLevel`.
  uint32_t level;
  // The processor, as `-mcpu` spells it.
  const char *cpu;
  // Changes to its features, such as `+lse,+strict-align`.
  const char *features;
  // A `DaglingRelocationModel`.
  uint32_t relocation_model;
  // Any of the `DAGLING_PROFILE_` bits. With none, code uses no red zone, and no vector register
  // for integer work.
  uint32_t profile;
  // A bit for each general register that code must not write, by its number in instructions.
  uint32_t reserved_registers;
  // The most work to do in building one function, and again in compiling it; zero for no limit.
  uint64_t fuel;
  // The most bytes between stack probes, from 1,024 on; zero for 4,096.
  uint32_t probe_interval;
} DaglingOptions;

// Where a compiler's failure comes from.
typedef struct DaglingCulprit {
  // Which call failed, counting from one those that were made of the function's builder since
  // `dagling_begin`. Zero if it was none of them.
  uint32_t call;
  // A `DaglingPhase`.
  uint32_t phase;
  // The instruction at fault, or the one that the call would have added; else `DAGLING_NONE`.
  DaglingValue value;
} DaglingCulprit;

// One thing that a program asks the host for.
typedef struct DaglingEbpfImport {
  // A `DaglingEbpfImportKind`.
  uint32_t kind;
  uint32_t number;
  const char *name;
  // The length of the name, which is zero if there is none.
  size_t name_size;
} DaglingEbpfImport;

// What to load.
typedef struct DaglingEbpfSource {
  // Raw instructions, or an ELF object. Only `dagling_ebpf_variable` reads them after loading.
  const void *bytes;
  size_t size;
  // The program of an object, or null for its first.
  const char *name;
  // Stores the value of an import and returns true, or returns false. It may be null. An address
  // must come from `dagling_ebpf_region_address`.
  bool (*resolve)(void *context, const struct DaglingEbpfImport *import, uint64_t *value);
  void *context;
  // `resolve` is asked for an object's maps, and your helpers serve them. Otherwise they must be
  // arrays, which the library keeps and serves as helpers 1 to 3.
  bool has_own_maps;
  // Nothing else touches the regions during a run, so atomic operations become plain ones.
  bool is_single_threaded;
  // Null, or 16 secret, random bytes with which to blind constants. It needs the feature `blinding`.
  const uint8_t *blinding_key;
} DaglingEbpfSource;

// One checked eBPF program, with its data and its array maps. This and each `dagling_ebpf_`
// function need the feature `ebpf`.
typedef struct DaglingEbpfState *DaglingEbpf;

// Bytes that a program may touch.
typedef struct DaglingEbpfRegion {
  void *start;
  size_t size;
  bool is_writable;
} DaglingEbpfRegion;

// A call of a helper. Its arguments are whatever the program chose, so follow them only through
// `memory`.
typedef struct DaglingEbpfCall {
  uint32_t number;
  // The number is a BTF identifier.
  bool is_by_btf;
  uint64_t arguments[5];
  struct DaglingEbpfMemory *memory;
} DaglingEbpfCall;

// What one run can reach.
typedef struct DaglingEbpfRun {
  // The program gets its address in `r1`, and its size in `r2`.
  struct DaglingEbpfRegion input;
  // At most 28 more.
  const struct DaglingEbpfRegion *regions;
  size_t region_count;
  // Stores a helper's result and returns zero, or returns the `DaglingEbpfFault` that stops the
  // program. It may be null.
  uint32_t (*helpers)(void *context, const struct DaglingEbpfCall *call, uint64_t *result);
  void *context;
  // How many backward jumps, taken or not, and local calls the program may make.
  uint32_t budget;
} DaglingEbpfRun;

// How a run ended.
typedef struct DaglingEbpfOutcome {
  // `r0`, or zero after a fault.
  uint64_t result;
  // A `DaglingEbpfFault`, and the number of its instruction.
  uint32_t fault;
  uint32_t instruction;
} DaglingEbpfOutcome;

// What the code uses and the installer was not given.
typedef struct DaglingImport {
  // The name of a routine of compiler-rt or the C library, such as `memcpy`; null for a symbol.
  const char *routine;
  // The symbol's number, without its bits.
  uint32_t symbol;
  // The symbol is a thread-local variable, so the answer is its offset from the thread pointer.
  bool is_thread_local;
} DaglingImport;

// Gathers functions and data, which may refer to each other in any order, and installs them once.
typedef struct DaglingInstallerState *DaglingInstaller;

// Sets `address` to that of `import`, at any distance, or returns false if there is none. It must
// not use the installer.
typedef bool (*DaglingResolver)(void *context, const struct DaglingImport *import, uint64_t *address);

// Addresses at which code runs, from `start` up to `end`.
typedef struct DaglingRange {
  uint64_t start;
  uint64_t end;
} DaglingRange;

// Where everything was installed.
typedef struct DaglingInstalled {
  // The instructions. Flush this range from the instruction cache, and make it readable and
  // executable.
  struct DaglingRange code;
  // What the code only reads.
  struct DaglingRange constants;
  // What the code may write.
  struct DaglingRange variables;
  // The bytes that were taken from the front of the memory.
  size_t size;
} DaglingInstalled;

// Writes the `count` bytes of one unit to `address`, or returns false if it cannot. It must not use
// the installer.
typedef bool (*DaglingWriter)(void *context, uint64_t address, const uint8_t *bytes, size_t count);

// A memory that is not written by stores, such as flash.
typedef struct DaglingFlash {
  // Where the processor that runs the code sees it.
  uint64_t address;
  size_t size;
  // A buffer for one unit, whose size is a power of two.
  void *unit;
  size_t unit_size;
  DaglingWriter write;
} DaglingFlash;

// The world outside an interpreted function. Addresses have 64 bits, and memory is little-endian.
//
// Each callback gets `context`, must not use the compiler, and returns false to stop the function.
// One that is null does so too, but for `tick`.
typedef struct DaglingHost {
  void *context;
  // The address of the stack's top. The interpreter moves it down to allocate.
  uint64_t stack_pointer;
  // Finds the symbol with this number, or this thread's copy of it.
  bool (*address_of)(void *context, uint32_t symbol, uint64_t *address);
  bool (*read)(void *context, uint64_t address, uint8_t *bytes, size_t count);
  bool (*write)(void *context, uint64_t address, const uint8_t *bytes, size_t count);
  // Calls the function at `callee`, with lists of words as `dagling_interpret` has them. The stack
  // below `stack_pointer` is free meanwhile.
  bool (*call)(void *context,
               uint64_t callee,
               uint64_t stack_pointer,
               const uint64_t *arguments,
               size_t argument_words,
               uint64_t *results,
               size_t result_words);
  // Is told of each block entered, and so can bound the time taken.
  bool (*tick)(void *context);
} DaglingHost;

// Gathers functions and data for WebAssembly, and writes them once. It needs the library's feature
// `wasm`.
//
// The module exports its memory as `memory`, where the data ends as `__heap_base`, and the table that
// function pointers index as `__indirect_function_table`. It imports each routine that its code calls
// from `env`, unless one is provided. Only `dagling_module_write` is sure to report a failure.
typedef struct DaglingModuleState *DaglingModule;

// The most that a function has of each thing, counted in calls that build it. A short form counts as
// the calls that it stands for. Debug information is not counted.
typedef struct DaglingSize {
  // Parameters, and calls that make a value or an instruction. A call with several results counts
  // once for each, and `dagling_offset`, `dagling_field` and `dagling_trap` count twice.
  uint32_t instructions;
  // Operands and arguments; the parameters and results of the function's signature, and the
  // results of each call's; phi inputs, cases and targets of indirect jumps; lanes of shuffle
  // masks, and words of constants wider than 64 bits; and each `dagling_get` and `dagling_set`.
  uint32_t operands;
  // Blocks, with the entry.
  uint32_t blocks;
  uint32_t variables;
  // Those of the operands that are cases, or targets of indirect jumps.
  uint32_t cases;
  // Those of the instructions that may become long sequences, and the arguments that are passed by
  // value. They are those that `dagling_is_long` names, and all but arithmetic, comparisons of
  // integers, selects, plain loads and stores, calls and control flow.
  uint32_t long_operations;
  // The most parameters or results of one signature, and the most phis of one block.
  uint32_t longest_list;
} DaglingSize;

// The instructions from the offset `start` up to `end`, which come from one source.
typedef struct DaglingSourceRange {
  uint32_t start;
  uint32_t end;
  uint32_t source;
} DaglingSourceRange;

// Where to find a value.
typedef struct DaglingLocation {
  // A `DaglingLocationKind`.
  uint32_t kind;
  // A register, by its number in DWARF.
  uint16_t base;
  int32_t offset;
  uint64_t constant;
} DaglingLocation;

// Where `bits` bits of a variable are, from `first_bit` on, whenever the next instruction to run is
// at an offset from `start` up to `end`.
typedef struct DaglingVariableRange {
  uint32_t variable;
  uint32_t start;
  uint32_t end;
  uint32_t first_bit;
  uint32_t bits;
  struct DaglingLocation location;
} DaglingVariableRange;

// A rule, and the offset in the text where it starts to hold.
typedef struct DaglingUnwindRow {
  uint32_t offset;
  // A `DaglingUnwindRule`.
  uint32_t rule;
  // By its number in DWARF.
  uint16_t dwarf_register;
  int32_t displacement;
} DaglingUnwindRow;

// A stack map or a patchpoint, where `bytes` bytes from `offset` on may be patched.
typedef struct DaglingStackMap {
  uint64_t id;
  uint32_t offset;
  uint32_t bytes;
  // Which of those that `dagling_live_values` gives are its own.
  size_t first_live;
  size_t live_count;
} DaglingStackMap;

// A value of `bytes` bytes that a stack map keeps.
typedef struct DaglingLiveValue {
  uint32_t bytes;
  struct DaglingLocation location;
} DaglingLiveValue;

// The way back from a trap to the innermost `dagling_call_catching` that was given it. Start it as
// zeros. Generated code fills it in, and restores it when that call is over. Each thread needs its own.
typedef struct DaglingTrapExit {
  uint64_t words[4];
} DaglingTrapExit;

// Add this for a float or vector register. Thumb's are counted as singles, so `d1` is 2.
#define DAGLING_REGISTER_VECTOR 256

// No type. Only `dagling_type_of` gives it.
#define DAGLING_TYPE_VOID 0

// A truth value.
#define DAGLING_TYPE_I1 1

#define DAGLING_TYPE_I8 8

#define DAGLING_TYPE_I16 16

#define DAGLING_TYPE_I32 32

#define DAGLING_TYPE_I64 64

#define DAGLING_TYPE_I128 128

#define DAGLING_TYPE_F16 16400

#define DAGLING_TYPE_BF16 20496

#define DAGLING_TYPE_F32 16416

#define DAGLING_TYPE_F64 16448

// x87's `long double`.
#define DAGLING_TYPE_F80 16464

#define DAGLING_TYPE_F128 16512

// Add the number of an address space, below 1,024, for a pointer into that.
#define DAGLING_TYPE_PTR 32768

// WebAssembly's references.
#define DAGLING_TYPE_EXTERNREF 49152

#define DAGLING_TYPE_FUNCREF 49153

#define DAGLING_TYPE_LANES 65536

// In a signature, marks a narrow integer that C would call signed.
#define DAGLING_TYPE_SIGNED 268435456

// In a signature, marks a narrow integer that C would call unsigned, or a `bool`.
#define DAGLING_TYPE_UNSIGNED 536870912

// Promises that the symbol is installed with the code, or near it, so that the code can reach it
// directly.
#define DAGLING_SYMBOL_NEAR 268435456

// The symbol may be absent, and its address null.
#define DAGLING_SYMBOL_WEAK 536870912

// The access is performed exactly as written, and in order with other volatile ones.
#define DAGLING_ACCESS_VOLATILE 1073741824

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// A `DaglingOperation` on one operand.
DaglingValue dagling_unary(DaglingCompiler compiler, uint32_t operation, DaglingValue operand);

// A `DaglingOperation` on two operands of one type.
DaglingValue dagling_binary(DaglingCompiler compiler, uint32_t operation, DaglingValue left, DaglingValue right);

// A `DaglingOperation` on `operand` and `number`, which is truncated or sign-extended to its type.
DaglingValue dagling_binary_imm(DaglingCompiler compiler, uint32_t operation, DaglingValue operand, int64_t number);

// A `DaglingOperation` on `count` operands, whose first result has the type of the first. `flags`
// has any of the `DAGLING_FLAG_` bits, which are promises: where one is broken, the result is
// poison.
DaglingValue dagling_apply(DaglingCompiler compiler,
                           uint32_t operation,
                           const DaglingValue *operands,
                           size_t count,
                           uint32_t flags);

// Zero minus the integer `operand`.
DaglingValue dagling_neg(DaglingCompiler compiler, DaglingValue operand);

// The integer `operand` with every bit flipped.
DaglingValue dagling_not(DaglingCompiler compiler, DaglingValue operand);

// A fixed-point `DaglingOperation` on numbers with `scale` bits of fraction.
DaglingValue dagling_fixed_point(DaglingCompiler compiler,
                                 uint32_t operation,
                                 DaglingValue left,
                                 DaglingValue right,
                                 uint32_t scale);

// `DAGLING_OPERATION_SCMP` or `DAGLING_OPERATION_UCMP`, with a result of `type`.
DaglingValue dagling_three_way(DaglingCompiler compiler,
                               uint32_t operation,
                               DaglingValue left,
                               DaglingValue right,
                               DaglingType type);

// A `DaglingOperation` that converts `operand` to `type`. If it has that type already, it is the
// result.
DaglingValue dagling_cast(DaglingCompiler compiler, uint32_t operation, DaglingValue operand, DaglingType type);

// `operand` widened to `type` with zeros, unless it has that type.
DaglingValue dagling_zext(DaglingCompiler compiler, DaglingValue operand, DaglingType type);

// `operand` widened to `type` with copies of its sign, unless it has that type.
DaglingValue dagling_sext(DaglingCompiler compiler, DaglingValue operand, DaglingType type);

// `operand` narrowed to `type`, unless it has that type.
DaglingValue dagling_trunc(DaglingCompiler compiler, DaglingValue operand, DaglingType type);

// The low bits of `operand` that fit `type`, with zeros above them. Its own type stays.
DaglingValue dagling_zext_in_reg(DaglingCompiler compiler, DaglingValue operand, DaglingType type);

// The same, with copies of their sign above them.
DaglingValue dagling_sext_in_reg(DaglingCompiler compiler, DaglingValue operand, DaglingType type);

// Whether a `DaglingIntCondition` holds.
DaglingValue dagling_icmp(DaglingCompiler compiler, uint32_t condition, DaglingValue left, DaglingValue right);

// Whether a `DaglingIntCondition` holds between `operand` and `number`.
DaglingValue dagling_icmp_imm(DaglingCompiler compiler, uint32_t condition, DaglingValue operand, int64_t number);

// Whether a `DaglingFloatCondition` holds.
DaglingValue dagling_fcmp(DaglingCompiler compiler, uint32_t condition, DaglingValue left, DaglingValue right);

// One of two values.
DaglingValue dagling_select(DaglingCompiler compiler,
                            DaglingValue condition,
                            DaglingValue if_true,
                            DaglingValue if_false);

// Gives the function being built these properties in place of any before, besides those that the
// profile imposes.
DaglingStatus dagling_set_attributes(DaglingCompiler compiler, const struct DaglingAttributes *attributes);

// Calls the function at `callee`, with an argument for each parameter of `signature`, and gives
// its first result.
DaglingValue dagling_call(DaglingCompiler compiler,
                          DaglingValue callee,
                          const struct DaglingSignature *signature,
                          const DaglingValue *arguments);

// A call with a `DaglingTailCall`. Follow it with `dagling_return` of its results.
DaglingValue dagling_tail_call(DaglingCompiler compiler,
                               DaglingValue callee,
                               const struct DaglingSignature *signature,
                               const DaglingValue *arguments,
                               uint32_t tail);

// Ends the block by returning `count` values.
DaglingStatus dagling_return(DaglingCompiler compiler, const DaglingValue *results, size_t count);

// The block where the function starts. Nothing may jump to it.
DaglingBlock dagling_entry(DaglingCompiler compiler);

// A new block, to be filled after `dagling_switch_to`.
DaglingBlock dagling_block(DaglingCompiler compiler);

// Starts to fill `block`. The block before must be ended.
DaglingStatus dagling_switch_to(DaglingCompiler compiler, DaglingBlock block);

// Whether the current block has ended, so that nothing more can be added before
// `dagling_switch_to`. It is also true once a call has failed.
bool dagling_is_terminated(DaglingCompiler compiler);

// Says that `block` seldom runs.
DaglingStatus dagling_mark_cold(DaglingCompiler compiler, DaglingBlock block);

// A value of the current block that depends on where control came from. Variables make phis for
// you.
DaglingValue dagling_phi(DaglingCompiler compiler, DaglingType type);

// Gives `phi` its value for each of the `count` predecessors of its block.
DaglingStatus dagling_set_incoming(DaglingCompiler compiler,
                                   DaglingValue phi,
                                   const struct DaglingIncoming *incoming,
                                   size_t count);

// Ends the block by going to `target`.
DaglingStatus dagling_jump(DaglingCompiler compiler, DaglingBlock target);

// Ends the block by going to one of two.
DaglingStatus dagling_branch(DaglingCompiler compiler,
                             DaglingValue condition,
                             DaglingBlock if_true,
                             DaglingBlock if_false);

// A branch whose sides are taken about as often as their weights say.
DaglingStatus dagling_weighted_branch(DaglingCompiler compiler,
                                      DaglingValue condition,
                                      DaglingBlock if_true,
                                      uint32_t true_weight,
                                      DaglingBlock if_false,
                                      uint32_t false_weight);

// Ends the block by going to the case whose constant equals `value`, or else to `otherwise`.
DaglingStatus dagling_switch(DaglingCompiler compiler,
                             DaglingValue value,
                             const struct DaglingCase *cases,
                             size_t count,
                             DaglingBlock otherwise);

// The address of `block`, for `dagling_indirect_jump`. `dagling_block_offsets` reports it too.
DaglingValue dagling_block_address(DaglingCompiler compiler, DaglingBlock block);

// Ends the block by going to `address`, which is that of one of `count` targets.
DaglingStatus dagling_indirect_jump(DaglingCompiler compiler,
                                    DaglingValue address,
                                    const DaglingBlock *targets,
                                    size_t count);

// Ends the block by stopping the program.
DaglingStatus dagling_trap(DaglingCompiler compiler);

// Ends a block whose end control never reaches.
DaglingStatus dagling_unreachable(DaglingCompiler compiler);

// Says where in your program the instructions from here on come from: any number, or
// `DAGLING_NONE`. This and the next four need the library's feature `debug`.
DaglingStatus dagling_set_source(DaglingCompiler compiler, uint32_t source);

// Says that from here on `variable`, a number of your choice, holds `value`. With `DAGLING_NONE`,
// what it holds is unknown. This keeps no value alive.
DaglingStatus dagling_describe_value(DaglingCompiler compiler, uint32_t variable, DaglingValue value);

// Says that `variable` lies in `slot`, which is from `dagling_stack_slot`, throughout the
// function.
DaglingStatus dagling_describe_slot(DaglingCompiler compiler, uint32_t variable, DaglingValue slot);

// Records where `count` live values are at this point, and leaves at least `bytes` bytes of no-ops
// there to patch. Only x86-64 and AArch64 have stack maps.
DaglingStatus dagling_stack_map(DaglingCompiler compiler,
                                uint64_t id,
                                uint32_t bytes,
                                const DaglingValue *live,
                                size_t count);

// A call padded to at least `bytes` bytes that may be patched, with a stack map. `callee` is a
// symbol or a constant address; if it is null, there are only no-ops.
DaglingValue dagling_patchpoint(DaglingCompiler compiler,
                                uint64_t id,
                                uint32_t bytes,
                                DaglingValue callee,
                                const struct DaglingSignature *signature,
                                const DaglingValue *arguments,
                                const DaglingValue *live,
                                size_t live_count);

// Ends the block with a `dagling_call`, and gives its first result. If the call returns, control goes
// to `normal`, and only that edge has the results. If it unwinds, control goes to `pad`, which must
// start with `dagling_landing_pad`. This and the next three need the library's feature `exceptions`.
DaglingValue dagling_invoke(DaglingCompiler compiler,
                            DaglingValue callee,
                            const struct DaglingSignature *signature,
                            const DaglingValue *arguments,
                            DaglingBlock normal,
                            DaglingBlock pad);

// Makes a landing pad of the current block, which may have phis but no instruction yet. Only calls
// that unwind may lead there.
struct DaglingException dagling_landing_pad(DaglingCompiler compiler);

// Ends the block by calling the runtime's `_Unwind_Resume` with the pointer `exception`.
DaglingStatus dagling_resume(DaglingCompiler compiler, DaglingValue exception);

// Copies the calls that unwind to landing pads, in the order of the text.
size_t dagling_call_sites(DaglingCompiler compiler, struct DaglingCallSite *items, size_t capacity);

// The address `bytes` past `pointer`.
DaglingValue dagling_offset(DaglingCompiler compiler, DaglingValue pointer, int64_t bytes);

// The same for a field of an object. It cannot wrap, which lets WebAssembly fold it into an
// access.
DaglingValue dagling_field(DaglingCompiler compiler, DaglingValue pointer, uint32_t bytes);

// The address of the element at the signed `index`, in an array at `pointer` with `stride` bytes
// to an element.
DaglingValue dagling_element(DaglingCompiler compiler, DaglingValue pointer, DaglingValue index, uint32_t stride);

// The value of `type` at `address`.
DaglingValue dagling_load(DaglingCompiler compiler, DaglingType type, DaglingValue address, DaglingAccess access);

// Stores `value` at `address`.
DaglingStatus dagling_store(DaglingCompiler compiler, DaglingValue address, DaglingValue value, DaglingAccess access);

// An atomic load, with a `DaglingOrdering`.
DaglingValue dagling_atomic_load(DaglingCompiler compiler,
                                 DaglingType type,
                                 DaglingValue address,
                                 DaglingAccess access,
                                 uint32_t ordering);

// An atomic store, with a `DaglingOrdering`.
DaglingStatus dagling_atomic_store(DaglingCompiler compiler,
                                   DaglingValue address,
                                   DaglingValue value,
                                   DaglingAccess access,
                                   uint32_t ordering);

// Applies a `DaglingAtomicOp` to the value at `address` atomically, and gives the old one.
DaglingValue dagling_atomic_update(DaglingCompiler compiler,
                                   uint32_t operation,
                                   DaglingValue address,
                                   DaglingValue operand,
                                   DaglingAccess access,
                                   uint32_t ordering);

// Stores `desired` if `expected` is at `address`, atomically. The results are the old value and
// whether it matched.
DaglingValue dagling_compare_exchange(DaglingCompiler compiler,
                                      DaglingValue address,
                                      DaglingValue expected,
                                      DaglingValue desired,
                                      DaglingAccess access,
                                      uint32_t ordering);

// Orders the memory operations around it, with a `DaglingOrdering`.
DaglingStatus dagling_fence(DaglingCompiler compiler, uint32_t ordering);

// Copies `bytes` bytes between places that are the same or do not overlap.
DaglingStatus dagling_memcpy(DaglingCompiler compiler,
                             DaglingValue to,
                             DaglingValue from,
                             DaglingValue bytes,
                             DaglingAccess access);

// Copies `bytes` bytes between places that may overlap.
DaglingStatus dagling_memmove(DaglingCompiler compiler,
                              DaglingValue to,
                              DaglingValue from,
                              DaglingValue bytes,
                              DaglingAccess access);

// Fills `bytes` bytes with `value`, which has eight bits.
DaglingStatus dagling_memset(DaglingCompiler compiler,
                             DaglingValue to,
                             DaglingValue value,
                             DaglingValue bytes,
                             DaglingAccess access);

// The address of `bytes` fresh bytes on the stack, which last until the function returns.
DaglingValue dagling_dynamic_alloca(DaglingCompiler compiler, DaglingValue bytes, uint32_t alignment);

// The address of this thread's copy of `symbol`, in a `DaglingThreadLocalModel`.
DaglingValue dagling_thread_local(DaglingCompiler compiler, DaglingSymbol symbol, uint32_t model);

// The function's parameter at `position`.
DaglingValue dagling_param(DaglingCompiler compiler, size_t position);

// The result at `position` of the call or the operation whose first result is `first`.
DaglingValue dagling_result(DaglingCompiler compiler, DaglingValue first, size_t position);

// The type of `value`; `DAGLING_TYPE_VOID` if it is not of this function.
DaglingType dagling_type_of(DaglingCompiler compiler, DaglingValue value);

// The integer or pointer `number`, truncated or sign-extended to `type`.
DaglingValue dagling_int(DaglingCompiler compiler, DaglingType type, int64_t number);

// `number` at the type of `operand`, and in every lane if that is a vector.
DaglingValue dagling_int_like(DaglingCompiler compiler, DaglingValue operand, int64_t number);

// The value of any type, such as a float, whose bits are `count` words, least significant first,
// and then zeros.
DaglingValue dagling_constant(DaglingCompiler compiler, DaglingType type, const uint64_t *words, size_t count);

// A value of `type` that does not matter.
DaglingValue dagling_undefined(DaglingCompiler compiler, DaglingType type);

// The address `offset` bytes past `symbol`.
DaglingValue dagling_symbol(DaglingCompiler compiler, DaglingSymbol symbol, int64_t offset);

// The address of `size` bytes in the function's frame.
DaglingValue dagling_stack_slot(DaglingCompiler compiler, uint32_t size, uint32_t alignment);

// A new variable. Until it is set, its value is undefined.
DaglingVariable dagling_variable(DaglingCompiler compiler, DaglingType type);

// The value that `variable` was last set to, on whichever path leads here.
DaglingValue dagling_get(DaglingCompiler compiler, DaglingVariable variable);

// Gives `variable` a new value from here on.
DaglingStatus dagling_set(DaglingCompiler compiler, DaglingVariable variable, DaglingValue value);

// `operand` itself, of which no phase then assumes anything. So arithmetic on an opaque mask never
// becomes a select or a branch. It needs the library's feature `blinding`.
DaglingValue dagling_opaque(DaglingCompiler compiler, DaglingValue operand);

// The register that the target's assembly calls `name`, such as `r14`, `x28`, `v8` or `xmm0`; else
// `DAGLING_NONE`. General registers go by the name of their whole width, and those of RISC-V as
// `x10` and `f10`.
DaglingRegister dagling_register(DaglingCompiler compiler, const char *name);

// The pointer that `pinned` holds now. It must be among the options' `reserved_registers`.
DaglingValue dagling_read_pinned(DaglingCompiler compiler, DaglingRegister pinned);

// Puts `pointer` in `pinned`, where it stays after the function returns. A function that the host
// calls must therefore put back what the host had there.
DaglingStatus dagling_write_pinned(DaglingCompiler compiler, DaglingRegister pinned, DaglingValue pointer);

// Runs `instruction` with an argument for each of its inputs, and gives its first result. It is never
// removed, and keeps its place among calls, traps, volatile accesses and other raw instructions.
DaglingValue dagling_raw(DaglingCompiler compiler,
                         const struct DaglingRawInstruction *instruction,
                         const DaglingValue *arguments);

// Ends the block by trapping with `code`. A trap leaves through the function's `trap_exit`. Without
// one it executes the target's trap instruction, whose address `dagling_trap_at` maps to the code.
DaglingStatus dagling_trap_with(DaglingCompiler compiler, DaglingTrapCode code);

// Traps with `code` if `condition` holds, and else goes on in the same block. All traps with one code
// share their instructions, which lie out of line.
DaglingStatus dagling_trap_if(DaglingCompiler compiler, DaglingValue condition, DaglingTrapCode code);

// A volatile load. If it faults, `dagling_trap_at` maps the address of its instruction to `code`.
DaglingValue dagling_trapping_load(DaglingCompiler compiler,
                                   DaglingType type,
                                   DaglingValue address,
                                   DaglingAccess access,
                                   DaglingTrapCode code);

// A volatile store, whose fault maps to `code` in the same way.
DaglingStatus dagling_trapping_store(DaglingCompiler compiler,
                                     DaglingValue address,
                                     DaglingValue value,
                                     DaglingAccess access,
                                     DaglingTrapCode code);

// A `DaglingOperation` that gives the quotient or the remainder of scalar integers. It traps with
// `code` if the divisor is zero or the quotient that it gives overflows. The remainder by -1 is zero.
DaglingValue dagling_trapping_division(DaglingCompiler compiler,
                                       uint32_t operation,
                                       DaglingValue dividend,
                                       DaglingValue divisor,
                                       DaglingTrapCode code);

// A `dagling_call` that also ends if a trap leaves through the `DaglingTrapExit` at `exit`, from any
// depth of calls. Such calls may nest.
//
// The function saves every callee-saved register, so its own caller finds them unchanged either way.
// Pinned registers stay as the trap left them.
struct DaglingCaught dagling_call_catching(DaglingCompiler compiler,
                                           DaglingValue exit,
                                           DaglingValue callee,
                                           const struct DaglingSignature *signature,
                                           const DaglingValue *arguments);

// The vector of `type` with these `count` lanes.
DaglingValue dagling_build_vector(DaglingCompiler compiler, DaglingType type, const DaglingValue *lanes, size_t count);

// The vector of `type` with `lane` in every lane.
DaglingValue dagling_splat(DaglingCompiler compiler, DaglingType type, DaglingValue lane);

// The lane of `vector` at `index`.
DaglingValue dagling_extract_lane(DaglingCompiler compiler, DaglingValue vector, DaglingValue index);

// `vector` with `lane` at `index`.
DaglingValue dagling_insert_lane(DaglingCompiler compiler, DaglingValue vector, DaglingValue lane, DaglingValue index);

// The vector whose `count` lanes are those that `mask` picks from the lanes of `first`, then of
// `second`.
DaglingValue dagling_shuffle(DaglingCompiler compiler,
                             DaglingValue first,
                             DaglingValue second,
                             const uint16_t *mask,
                             size_t count);

// The lanes of `vector`, combined in any order by a binary `DaglingOperation`.
DaglingValue dagling_reduce(DaglingCompiler compiler, uint32_t operation, DaglingValue vector);

// The target's own operation that LLVM IR calls `name`, such as `llvm.wasm.swizzle`. Only
// `dagling_compile` takes it.
DaglingValue dagling_intrinsic(DaglingCompiler compiler, const char *name, const DaglingValue *arguments, size_t count);

// Copies up to `capacity` relocations of the function that was just compiled or loaded, in order.
// It returns how many there are in all, which is zero after a failure. The other tables are read
// in the same way.
size_t dagling_relocations(DaglingCompiler compiler, struct DaglingRelocation *items, size_t capacity);

// Copies the place of each block that was given to `dagling_block_address`.
size_t dagling_block_offsets(DaglingCompiler compiler, struct DaglingBlockOffset *items, size_t capacity);

// The bytes that `dagling_store_code` takes; zero after a failure.
size_t dagling_stored_size(DaglingCompiler compiler);

// Writes the function that was just compiled to the front of the `size` bytes at `buffer`, in a form
// that this and every later version reads. If they are too few, the compiler keeps its function.
DaglingStatus dagling_store_code(DaglingCompiler compiler, void *buffer, size_t size);

// Takes the stored code at the front of the `size` bytes at `bytes` as if it had just been compiled,
// and forgets any function before. Nothing is copied, so the bytes must stay as they are meanwhile.
//
// Damaged or cut bytes give `DAGLING_STATUS_INVALID`. Those of a later format, or for other options'
// target, features or profile, give `DAGLING_STATUS_UNSUPPORTED`. `used` gets how many bytes the
// code takes. It and `code` may be null.
DaglingStatus dagling_load_code(DaglingCompiler compiler,
                                const void *bytes,
                                size_t size,
                                size_t *used,
                                struct DaglingCode *code);

// Makes a compiler in the `size` bytes at `memory`. Its own state takes less than 3 KiB, and it
// works in the rest.
DaglingStatus dagling_compiler_init(void *memory,
                                    size_t size,
                                    const struct DaglingOptions *options,
                                    DaglingCompiler *compiler);

// Starts a function, in its entry block. This forgets any function before, and its failure.
DaglingStatus dagling_begin(DaglingCompiler compiler, const struct DaglingSignature *signature);

// Verifies the function and optimizes it, for `dagling_compile` or `dagling_compile_baseline`.
// Nothing can be added to it afterwards. It spends from the same fuel as compiling. A program that
// never calls this links none of the optimizer.
DaglingStatus dagling_optimize(DaglingCompiler compiler);

// Verifies the function and compiles it into the `size` bytes at `output`, which must then stay as
// they are until `dagling_add_function`. `code` may be null.
DaglingStatus dagling_compile(DaglingCompiler compiler, void *output, size_t size, struct DaglingCode *code);

// Like `dagling_compile`, with the baseline tier alone, whatever the level. A program that never
// calls `dagling_compile` links no DAG, and takes far less flash and stack. This takes every
// operation on integers of up to 64 bits, pointers, `float` and `double`. Anything else gives
// `DAGLING_STATUS_UNSUPPORTED`.
DaglingStatus dagling_compile_baseline(DaglingCompiler compiler, void *output, size_t size, struct DaglingCode *code);

// The first failure since `dagling_begin`. Unless `message` is null, it gets as much of the cause
// as fits in `size` bytes, as a string.
DaglingStatus dagling_compiler_error(DaglingCompiler compiler, char *message, size_t size);

// The first failure since `dagling_begin`, as `dagling_compiler_error` gives it. If there is one,
// `culprit` tells its source.
DaglingStatus dagling_compiler_culprit(DaglingCompiler compiler, struct DaglingCulprit *culprit);

// Checks and links a program in the `size` bytes at `memory`. They must hold its state, a copy of
// the source, its data, its array maps, and for building at most 64 bytes for each instruction.
DaglingStatus dagling_ebpf_load(void *memory, size_t size, const struct DaglingEbpfSource *source, DaglingEbpf *ebpf);

// Why loading failed, as for `dagling_compiler_error`. It names the instruction or the symbol.
DaglingStatus dagling_ebpf_error(DaglingEbpf ebpf, char *message, size_t size);

// Begins a function in `compiler`, and fills it with the program. Compile and install that as any
// other, with `dagling_resolve_runtime`. A program can force a frame of any size, so refuse code whose
// `frame_size` is more than your stack has room for.
DaglingStatus dagling_ebpf_build(DaglingEbpf ebpf, DaglingCompiler compiler);

// The memory of a compiler that is always enough for `dagling_compile_baseline`, with a program of
// so many `instructions` that is not blinded. Usual programs take a small part of it.
size_t dagling_ebpf_memory_needed(size_t instructions);

// The address by which a program knows the region at `position` in `DaglingEbpfRun.regions`.
uint64_t dagling_ebpf_region_address(uint8_t position);

// Where the object's variable `name` is, or null. The source's bytes must still be as they were.
void *dagling_ebpf_variable(DaglingEbpf ebpf, const char *name);

// Where the value at `key` of the array map at `index` is, or null.
void *dagling_ebpf_map_value(DaglingEbpf ebpf, size_t index, uint32_t key);

// Runs the program. `address` is that of what `dagling_ebpf_build` made of it, installed for this
// host, or zero for the reference interpreter. A fault is no failure of this call: see `outcome`.
DaglingStatus dagling_ebpf_run(DaglingEbpf ebpf,
                               uint64_t address,
                               const struct DaglingEbpfRun *run,
                               struct DaglingEbpfOutcome *outcome);

// For a helper: copies `size` bytes from the program's `address`. Returns a `DaglingEbpfFault`.
uint32_t dagling_ebpf_read(struct DaglingEbpfMemory *memory, uint64_t address, void *bytes, size_t size);

// For a helper: copies `size` bytes to the program's `address`. Returns a `DaglingEbpfFault`.
uint32_t dagling_ebpf_write(struct DaglingEbpfMemory *memory, uint64_t address, const void *bytes, size_t size);

// For a helper: lets the program touch `region` until the run ends, and stores its address. Returns
// a `DaglingEbpfFault`.
uint32_t dagling_ebpf_grant(struct DaglingEbpfMemory *memory,
                            const struct DaglingEbpfRegion *region,
                            uint64_t *address);

// A resolver that finds this program's own routines for copying and filling memory, and for
// arithmetic, comparisons and conversions on integers, `float` and `double`. With the library's
// feature `mathematics`, it also finds most of `math.h`. They suit only code for `DAGLING_HOST`.
//
// It ignores `context`, and finds no symbol. Your own resolver may pass on to it.
bool dagling_resolve_runtime(void *context, const struct DaglingImport *import, uint64_t *address);

// Writes everything to the `size` bytes at `memory`, which the processor that runs it sees at
// `address`. It starts at the first address there that is aligned. After an error, no byte of
// `memory` has changed.
//
// `resolve` gets `context`, and is asked once about each import. It may be null if there are none.
DaglingStatus dagling_install(DaglingInstaller installer,
                              void *memory,
                              size_t size,
                              uint64_t address,
                              DaglingResolver resolve,
                              void *context,
                              struct DaglingInstalled *installed);

// Like `dagling_install`, through the writer of `flash`, which gets `context` too. Each address that
// it is given is a multiple of the unit's size and follows the last, so nothing is written twice.
//
// It is not called before every relocation is known to fit. If it returns false, nothing more is
// written, and the result is `DAGLING_STATUS_WRITE_FAILED`.
DaglingStatus dagling_install_in_order(DaglingInstaller installer,
                                       const struct DaglingFlash *flash,
                                       DaglingResolver resolve,
                                       void *context,
                                       struct DaglingInstalled *installed);

// Like `dagling_install`, in fresh pages from the operating system, which it then protects and
// flushes. The code is ready to call until `dagling_unmap`. Both need the library's feature `std`.
DaglingStatus dagling_install_mapped(DaglingInstaller installer,
                                     DaglingResolver resolve,
                                     void *context,
                                     struct DaglingInstalled *installed);

// Gives back the pages that `dagling_install_mapped` took, if any. If the installer's memory is used
// for something else first, they last as long as the process.
DaglingStatus dagling_unmap(DaglingInstaller installer);

// The address at which `symbol` was installed; zero if it was not.
uint64_t dagling_address_of(DaglingInstaller installer, DaglingSymbol symbol);

// The bytes of stack that the installed function `symbol` itself takes; `DAGLING_NONE` if it is none.
uint32_t dagling_frame_size(DaglingInstaller installer, DaglingSymbol symbol);

// Lets this processor run the instructions that it has written to `code`, which is usually that of
// a `DaglingInstalled`. The range must be readable, and a Cortex-M must be in privileged mode.
//
// The library has this on x86-64, on AArch64 but for Apple's and Windows, on RISC-V with Linux or
// no operating system, and on a Cortex-M with none.
void dagling_flush_instructions(struct DaglingRange code);

// Makes the entry whose cell is at the address `cell` go to `function` from now on, with one atomic
// store that has release ordering. A call that races with it runs the old function or the new one.
// Every processor that may call the entry must already be able to run the new code.
DaglingStatus dagling_redirect(uint64_t cell, uint64_t function);

// Makes an installer in the `size` bytes at `memory`, which then hold a copy of all that is added.
// `options` are those of the compiler. Unless `page_size` is zero, code, constants and variables
// each start at a multiple of it.
DaglingStatus dagling_installer_init(void *memory,
                                     size_t size,
                                     const struct DaglingOptions *options,
                                     uint32_t page_size,
                                     DaglingInstaller *installer);

// Defines `symbol` as the function that `compiler` has just compiled or loaded. If that failed,
// so does this.
DaglingStatus dagling_add_function(DaglingInstaller installer, DaglingSymbol symbol, DaglingCompiler compiler);

// Defines `symbol` as the stored code at the front of the `size` bytes at `bytes`, with no need of a
// compiler. It fails as `dagling_load_code` does. Unless `used` is null, it gets how many bytes the
// code takes.
DaglingStatus dagling_add_stored_function(DaglingInstaller installer,
                                          DaglingSymbol symbol,
                                          const void *bytes,
                                          size_t size,
                                          size_t *used);

// Defines `entry` as a function that passes every call on to the one whose address is in `cell`, for
// `dagling_redirect`. It defines `cell` as a variable that starts as the address of `first`.
//
// If `first` is `DAGLING_NONE`, the cell is yours to define or import: an aligned pointer, within the
// reach of a near symbol.
DaglingStatus dagling_add_redirectable(DaglingInstaller installer,
                                       DaglingSymbol entry,
                                       DaglingSymbol cell,
                                       DaglingSymbol first);

// Defines `symbol` as a copy of `count` bytes, which code only reads.
DaglingStatus dagling_add_constant(DaglingInstaller installer,
                                   DaglingSymbol symbol,
                                   const void *bytes,
                                   size_t count,
                                   uint32_t alignment);

// Defines `symbol` as `size` bytes that code may write, which start as a copy of `count` bytes and
// then zeros.
DaglingStatus dagling_add_data(DaglingInstaller installer,
                               DaglingSymbol symbol,
                               const void *bytes,
                               size_t count,
                               uint32_t size,
                               uint32_t alignment);

// Puts the address of `target`, plus `addend`, at `offset` in `holder`, which is already defined.
DaglingStatus dagling_add_pointer(DaglingInstaller installer,
                                  DaglingSymbol holder,
                                  uint32_t offset,
                                  DaglingSymbol target,
                                  int32_t addend);

// Tells the memory that `dagling_install` needs for what has been added.
DaglingStatus dagling_installer_layout(DaglingInstaller installer, size_t *size, size_t *alignment);

// The installer's first failure. Unless `message` is null, it gets as much of the cause as fits in
// `size` bytes, as a string.
DaglingStatus dagling_installer_error(DaglingInstaller installer, char *message, size_t size);

// Verifies the function and runs it, in place of compiling it. Each argument and result starts a
// word, and takes as many as its bits need. A trap, or undefined behaviour that the interpreter
// notices, is a failure.
DaglingStatus dagling_interpret(DaglingCompiler compiler,
                                const struct DaglingHost *host,
                                const uint64_t *arguments,
                                size_t argument_words,
                                uint64_t *results,
                                size_t result_words);

// Makes a module in the `size` bytes at `memory`, which then hold a copy of all that is added.
// `options` are those of the compiler. Keep the numbers of symbols small, since they index a table.
DaglingStatus dagling_module_init(void *memory, size_t size, const struct DaglingOptions *options, DaglingModule *wasm);

// Sets the size of the stack in memory. The default is 64 KiB.
DaglingStatus dagling_module_set_stack_bytes(DaglingModule wasm, uint32_t bytes);

// Defines `symbol` as the function that `compiler` has just compiled or loaded.
DaglingStatus dagling_module_function(DaglingModule wasm, DaglingSymbol symbol, DaglingCompiler compiler);

// Declares `symbol` as the function that the host gives as `name` in the module `from`.
DaglingStatus dagling_module_import(DaglingModule wasm,
                                    DaglingSymbol symbol,
                                    const char *from,
                                    const char *name,
                                    const struct DaglingSignature *signature);

// Defines `symbol` as `size` bytes of memory, which start as a copy of `count` bytes and then
// zeros.
DaglingStatus dagling_module_data(DaglingModule wasm,
                                  DaglingSymbol symbol,
                                  const void *bytes,
                                  size_t count,
                                  uint32_t size,
                                  uint32_t alignment);

// Puts the address of `target`, plus `addend`, in the four bytes at `offset` of the data `holder`.
DaglingStatus dagling_module_pointer(DaglingModule wasm,
                                     DaglingSymbol holder,
                                     uint32_t offset,
                                     DaglingSymbol target,
                                     int32_t addend);

// Defines `symbol` as a mutable global of `type`, whose bits start as `count` bytes and then
// zeros.
DaglingStatus dagling_module_global(DaglingModule wasm,
                                    DaglingSymbol symbol,
                                    DaglingType type,
                                    const void *bytes,
                                    size_t count);

// Defines `symbol` as a table of `size` null references of `type`, which can grow.
DaglingStatus dagling_module_table(DaglingModule wasm, DaglingSymbol symbol, DaglingType type, uint32_t size);

// Puts `symbol` at the first address that neither the stack nor any data takes.
DaglingStatus dagling_module_heap_base(DaglingModule wasm, DaglingSymbol symbol);

// Has `symbol` stand for a routine, whose number is from a `DaglingRelocation`.
DaglingStatus dagling_module_provide(DaglingModule wasm, uint32_t routine, DaglingSymbol symbol);

// Lets the host find `symbol` as `name`. Data is exported as a global that holds its address.
DaglingStatus dagling_module_export(DaglingModule wasm, DaglingSymbol symbol, const char *name);

// Adds a function without parameters or results to those that the export `_initialize` calls in
// turn.
DaglingStatus dagling_module_constructor(DaglingModule wasm, DaglingSymbol symbol);

// Writes the module to the front of the `size` bytes at `output`, and sets `written` to its length.
DaglingStatus dagling_module_write(DaglingModule wasm, void *output, size_t size, size_t *written);

// The module's first failure. Unless `message` is null, it gets as much of the cause as fits in
// `size` bytes, as a string.
DaglingStatus dagling_module_error(DaglingModule wasm, char *message, size_t size);

// You may define this function, in an object file that you link. A library that is built
// without `std` calls it if dagling finds a fault in itself that it cannot report as an error.
// If it returns, or you do not define it, the library runs an instruction that traps.
extern void dagling_panic(const char *message);

// Tells the bytes that are always enough for `dagling_compile_baseline` to compile a function of
// `size`, on every target and with every profile: for `dagling_compiler_init`, and for the output.
// Either pointer may be null.
DaglingStatus dagling_memory_needed(const struct DaglingSize *size, size_t *compiler_bytes, size_t *output_bytes);

// Whether some target needs a long sequence or a loop for a `DaglingOperation`.
bool dagling_is_long(uint32_t operation);

// Copies the ranges of the text that have a source, in order. This and the next four need the
// library's feature `debug`, and WebAssembly has none of their tables.
size_t dagling_source_ranges(DaglingCompiler compiler, struct DaglingSourceRange *items, size_t capacity);

// Copies where the described variables are, in no order. Outside its ranges, a variable is
// optimized out.
size_t dagling_variable_ranges(DaglingCompiler compiler, struct DaglingVariableRange *items, size_t capacity);

// Copies how to unwind from each instruction, in order, if the function has the attribute
// `unwind_rules`.
size_t dagling_unwind_rows(DaglingCompiler compiler, struct DaglingUnwindRow *items, size_t capacity);

// Copies the stack maps and patchpoints, in the order of the text.
size_t dagling_stack_maps(DaglingCompiler compiler, struct DaglingStackMap *items, size_t capacity);

// Copies the live values of each stack map in turn.
size_t dagling_live_values(DaglingCompiler compiler, struct DaglingLiveValue *items, size_t capacity);

// Where a fault handler has the program resume, in order to leave with a trap; zero if no call is
// catching.
//
// That code is a C function which never returns. Its arguments are `exit` and a `DaglingTrapCode`,
// and it needs no other register to be right. On Thumb, the address has its low bit set.
size_t dagling_resume_address(const struct DaglingTrapExit *exit);

// Leaves with `code`, from a function of the host that generated code on this thread has called. The
// frames between are skipped, as by `longjmp`. It returns only to fail, as when no call is catching.
DaglingStatus dagling_leave(struct DaglingTrapExit *exit, DaglingTrapCode code);

// The code of the installed trap, or trapping access, whose instruction lies at `address`; else zero.
//
// It only reads the installer's memory, in logarithmic time. So a fault handler may call it, and so
// may several threads at once.
DaglingTrapCode dagling_trap_at(DaglingInstaller installer, uint64_t address);

// The same for an `offset` in the text of the function that was just compiled or loaded.
DaglingTrapCode dagling_trap_at_offset(DaglingCompiler compiler, uint32_t offset);

// `access`, with a promise to `dagling_optimize` that no access in another region touches the same
// bytes. The numbers are yours to choose, but zero is no region, and may overlap any.
DaglingAccess dagling_in_region(DaglingAccess access, uint8_t region);

// `access`, with a promise to `dagling_optimize` that the bytes which a load reads do not change
// while the function runs, not even in what it calls.
DaglingAccess dagling_read_only(DaglingAccess access);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* DAGLING_H */
