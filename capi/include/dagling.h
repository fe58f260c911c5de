// Made in capi/ by `cbindgen --config cbindgen.toml src/lib.rs --output include/dagling.h`: do not edit.
//
// The C interface of dagling.
//
// Nothing here allocates or has global state. A compiler or an installer lives in memory that you give it, which must
// stay where it is, and it needs no freeing. One thread at a time may use each.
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

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// No value, block or variable.
#define DAGLING_NONE 4294967295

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
  // The memory of a compiler or an installer does not hold one.
  DAGLING_STATUS_BAD_HANDLE,
  // The input is malformed, or a call comes out of turn. A value, block or variable that does
  // not exist is such.
  DAGLING_STATUS_INVALID,
  // The target cannot express the input, or the library was built without the target.
  DAGLING_STATUS_UNSUPPORTED,
  // The input passes a limit.
  DAGLING_STATUS_LIMIT,
  // The memory of the compiler or the installer is too small.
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
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum DaglingFloatCondition DaglingFloatCondition;
#else
typedef uint32_t DaglingFloatCondition;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

typedef struct DaglingCompilerState DaglingCompilerState;

typedef struct DaglingInstallerState DaglingInstallerState;

// A constant, a parameter or a result, in the function being built.
typedef uint32_t DaglingValue;

// Builds and compiles functions, one at a time.
typedef struct DaglingCompilerState *DaglingCompiler;

// The type of a value. An integer's is its width, from 1 to 4,096 bits. A vector's is that of a
// lane, plus `DAGLING_TYPE_LANES` for each lane.
typedef uint32_t DaglingType;

// A function or datum outside the function being built: any number of your choice below
// 16,777,216, with any of the `DAGLING_SYMBOL_` bits.
typedef uint32_t DaglingSymbol;

// The alignment of an address in bytes, a power of two, perhaps with `DAGLING_ACCESS_VOLATILE`.
typedef uint32_t DaglingAccess;

// The parameters and results of a function in the target's C convention.
typedef struct DaglingSignature {
  const DaglingType *params;
  size_t param_count;
  const DaglingType *results;
  size_t result_count;
  // For a call to a variadic function, how many of the parameters it declares; otherwise zero.
  size_t fixed_params;
} DaglingSignature;

// A name that can be assigned many times.
typedef uint32_t DaglingVariable;

// A basic block.
typedef uint32_t DaglingBlock;

// Where `dagling_switch` goes for one constant.
typedef struct DaglingCase {
  DaglingBlock block;
  DaglingValue constant;
} DaglingCase;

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
} DaglingOptions;

// A compiled function.
typedef struct DaglingCode {
  // The instructions, at the front of the output buffer.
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
} DaglingCode;

// What the code uses and the installer was not given.
typedef struct DaglingImport {
  // The name of a routine of compiler-rt or the C library, such as `memcpy`; null for a symbol.
  const char *routine;
  // The symbol's number, without its bits.
  uint32_t symbol;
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

// A truth value.
#define DAGLING_TYPE_I1 1

#define DAGLING_TYPE_I8 8

#define DAGLING_TYPE_I16 16

#define DAGLING_TYPE_I32 32

#define DAGLING_TYPE_I64 64

#define DAGLING_TYPE_F32 16416

#define DAGLING_TYPE_F64 16448

#define DAGLING_TYPE_PTR 32768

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

// The function's parameter at `position`.
DaglingValue dagling_param(DaglingCompiler compiler, size_t position);

// The result at `position` of the call or the operation whose first result is `first`.
DaglingValue dagling_result(DaglingCompiler compiler, DaglingValue first, size_t position);

// The integer or pointer `number`, truncated or sign-extended to `type`.
DaglingValue dagling_int(DaglingCompiler compiler, DaglingType type, int64_t number);

// The value of any type, such as a float, whose bits are `count` words, least significant first,
// and then zeros.
DaglingValue dagling_constant(DaglingCompiler compiler, DaglingType type, const uint64_t *words, size_t count);

// The address `offset` bytes past `symbol`.
DaglingValue dagling_symbol(DaglingCompiler compiler, DaglingSymbol symbol, int64_t offset);

// The address of `size` bytes in the function's frame.
DaglingValue dagling_stack_slot(DaglingCompiler compiler, uint32_t size, uint32_t alignment);

// A `DaglingOperation` on one operand.
DaglingValue dagling_unary(DaglingCompiler compiler, uint32_t operation, DaglingValue operand);

// A `DaglingOperation` on two operands of one type.
DaglingValue dagling_binary(DaglingCompiler compiler, uint32_t operation, DaglingValue left, DaglingValue right);

// A `DaglingOperation` that converts `operand` to `type`.
DaglingValue dagling_cast(DaglingCompiler compiler, uint32_t operation, DaglingValue operand, DaglingType type);

// Whether a `DaglingIntCondition` holds.
DaglingValue dagling_icmp(DaglingCompiler compiler, uint32_t condition, DaglingValue left, DaglingValue right);

// Whether a `DaglingFloatCondition` holds.
DaglingValue dagling_fcmp(DaglingCompiler compiler, uint32_t condition, DaglingValue left, DaglingValue right);

// One of two values.
DaglingValue dagling_select(DaglingCompiler compiler,
                            DaglingValue condition,
                            DaglingValue if_true,
                            DaglingValue if_false);

// The address of the element at the signed `index`, in an array at `pointer` with `stride` bytes
// to an element.
DaglingValue dagling_element(DaglingCompiler compiler, DaglingValue pointer, DaglingValue index, uint32_t stride);

// The value of `type` at `address`.
DaglingValue dagling_load(DaglingCompiler compiler, DaglingType type, DaglingValue address, DaglingAccess access);

// Stores `value` at `address`.
DaglingStatus dagling_store(DaglingCompiler compiler, DaglingValue address, DaglingValue value, DaglingAccess access);

// Calls the function at `callee`, with an argument for each parameter of `signature`, and gives
// its first result.
DaglingValue dagling_call(DaglingCompiler compiler,
                          DaglingValue callee,
                          const struct DaglingSignature *signature,
                          const DaglingValue *arguments);

// A new variable. Until it is set, its value is undefined.
DaglingVariable dagling_variable(DaglingCompiler compiler, DaglingType type);

// The value that `variable` was last set to, on whichever path leads here.
DaglingValue dagling_get(DaglingCompiler compiler, DaglingVariable variable);

// Gives `variable` a new value from here on.
DaglingStatus dagling_set(DaglingCompiler compiler, DaglingVariable variable, DaglingValue value);

// A new block, to be filled after `dagling_switch_to`.
DaglingBlock dagling_block(DaglingCompiler compiler);

// Starts to fill `block`. The block before must be ended.
DaglingStatus dagling_switch_to(DaglingCompiler compiler, DaglingBlock block);

// Ends the block by going to `target`.
DaglingStatus dagling_jump(DaglingCompiler compiler, DaglingBlock target);

// Ends the block by going to one of two.
DaglingStatus dagling_branch(DaglingCompiler compiler,
                             DaglingValue condition,
                             DaglingBlock if_true,
                             DaglingBlock if_false);

// Ends the block by going to the case whose constant equals `value`, or else to `otherwise`.
DaglingStatus dagling_switch(DaglingCompiler compiler,
                             DaglingValue value,
                             const struct DaglingCase *cases,
                             size_t count,
                             DaglingBlock otherwise);

// Ends the block by returning `count` values.
DaglingStatus dagling_return(DaglingCompiler compiler, const DaglingValue *values, size_t count);

// Ends the block by stopping the program.
DaglingStatus dagling_trap(DaglingCompiler compiler);

// Makes a compiler in the `size` bytes at `memory`. Its own state takes less than 3 KiB, and it
// works in the rest.
DaglingStatus dagling_compiler_init(void *memory,
                                    size_t size,
                                    const struct DaglingOptions *options,
                                    DaglingCompiler *compiler);

// Starts a function, in its entry block. This forgets any function before, and its failure.
DaglingStatus dagling_begin(DaglingCompiler compiler, const struct DaglingSignature *signature);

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

// A resolver that finds this program's own routines for copying and filling memory, and for
// arithmetic, comparisons and conversions on integers, `float` and `double`. With the library's
// feature `mathematics`, it also finds most of `math.h`. They suit only code for `DAGLING_HOST`.
//
// It ignores `context`, and finds no symbol. Your own resolver may pass on to it.
bool dagling_resolve_runtime(void *context, const struct DaglingImport *import, uint64_t *address);

// Makes an installer in the `size` bytes at `memory`, which then hold a copy of all that is added.
// `options` are those of the compiler. Unless `page_size` is zero, code, constants and variables
// each start at a multiple of it.
DaglingStatus dagling_installer_init(void *memory,
                                     size_t size,
                                     const struct DaglingOptions *options,
                                     uint32_t page_size,
                                     DaglingInstaller *installer);

// Defines `symbol` as the function that `compiler` has just compiled. If that failed, so does
// this.
DaglingStatus dagling_add_function(DaglingInstaller installer, DaglingSymbol symbol, DaglingCompiler compiler);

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

// The address at which `symbol` was installed; zero if it was not.
uint64_t dagling_address_of(DaglingInstaller installer, DaglingSymbol symbol);

// Lets this processor run the instructions that it has written to `code`, which is usually that of
// a `DaglingInstalled`. The range must be readable, and a Cortex-M must be in privileged mode.
//
// The library has this on x86-64, on AArch64 but for Apple's and Windows, on RISC-V with Linux or
// no operating system, and on a Cortex-M with none.
void dagling_flush_instructions(struct DaglingRange code);

// The installer's first failure. Unless `message` is null, it gets as much of the cause as fits in
// `size` bytes, as a string.
DaglingStatus dagling_installer_error(DaglingInstaller installer, char *message, size_t size);

// You may define this function, in an object file that you link. A library that is built
// without `std` calls it if dagling finds a fault in itself that it cannot report as an error.
// If it returns, or you do not define it, the library runs an instruction that traps.
extern void dagling_panic(const char *message);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* DAGLING_H */
