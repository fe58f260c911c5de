// Times what a language's runtime uses, through the C interface: the twin of `src/embedding/runtime.rs`.
//
// It prints the nanoseconds of each row of that, in the same order. The argument is the number of rounds.

#include <dagling.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { STEPS = 100, BUFFER_BYTES = 1 << 20, CODE_ADDRESS = 0x10000000, TRAP = 1, RAX = 0, R15 = 15, I64 = DAGLING_TYPE_I64 };
enum { LIMITED, PLAIN, CATCHER, ENTRY, CELL };

typedef struct {
  DaglingTrapExit exit;
  size_t limit;
} Guest;

static _Alignas(16) char arena[BUFFER_BYTES], installer_arena[BUFFER_BYTES], output[BUFFER_BYTES];
static char stored[BUFFER_BYTES], memory[BUFFER_BYTES];
static DaglingOptions options = {.target = DAGLING_TARGET_X86_64, .reserved_registers = 1 << R15};
static DaglingCompiler b;
static DaglingInstaller installer;
static DaglingInstalled installed;
static int rounds;

static const DaglingType types[] = {DAGLING_TYPE_PTR, I64};
static const DaglingSignature signature = {types, 2, types + 1, 1};

static void check(uint32_t failure) {
  if (failure) {
    fprintf(stderr, "a step fails with %u\n", failure);
    exit(1);
  }
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

// Prints the nanoseconds of one of the `parts` of `work`, in the best round of `repeats`.
#define TIME(repeats, parts, work) \
  do { \
    double least = 1e9; \
    for (int round = 0; round < rounds; round++) { \
      double start = now(); \
      for (int repeat = 0; repeat < (repeats); repeat++) work; \
      double seconds = now() - start; \
      if (seconds < least) least = seconds; \
    } \
    printf("%f\n", 1e9 * least / (repeats) / (parts)); \
  } while (0)

typedef DaglingValue Step(DaglingValue x);

static DaglingValue nothing(DaglingValue x) { return x; }

static DaglingValue limit(DaglingValue x) {
  static const DaglingAttributes attributes = {
    .frame_pointer = true,
    .trap_exit = {DAGLING_BASE_PARAM},
    .stack_limit = {DAGLING_BASE_PARAM, 0, offsetof(Guest, limit), true},
    .stack_overflow = TRAP,
  };
  dagling_set_attributes(b, &attributes);
  return x;
}

static DaglingValue blind(DaglingValue x) {
  static const uint8_t key[DAGLING_BLINDING_KEY_BYTES] = {1};
  static const DaglingAttributes attributes = {.blinding_key = key};
  dagling_set_attributes(b, &attributes);
  return x;
}

static DaglingValue opaque(DaglingValue x) { return dagling_opaque(b, x); }

static DaglingValue trap_if_zero(DaglingValue x) {
  dagling_trap_if(b, dagling_icmp_imm(b, DAGLING_INT_CONDITION_EQ, x, 0), TRAP);
  return x;
}

static DaglingValue load(DaglingValue x) {
  return dagling_binary(b, DAGLING_OPERATION_XOR, x, dagling_trapping_load(b, I64, dagling_param(b, 0), 8, TRAP));
}

static DaglingValue divide(DaglingValue x) { return dagling_trapping_division(b, DAGLING_OPERATION_SDIV, dagling_param(b, 1), x, TRAP); }

static DaglingValue pin(DaglingValue x) {
  dagling_write_pinned(b, R15, dagling_read_pinned(b, R15));
  return x;
}

static DaglingValue raw(DaglingValue x) {
  static const DaglingRegister input = RAX;
  static const DaglingRawOutput result = {RAX, I64};
  static const DaglingRawInstruction bswap_rax = {"\x48\x0F\xC8", 3, &input, 1, &result, 1};
  return dagling_raw(b, &bswap_rax, &x);
}

static DaglingValue callee(void) { return dagling_symbol(b, LIMITED | DAGLING_SYMBOL_NEAR, 0); }

static DaglingValue call_in(uint32_t convention, DaglingValue x) {
  DaglingSignature own = signature;
  own.convention = convention;
  return dagling_call(b, callee(), &own, (DaglingValue[]){dagling_param(b, 0), x});
}

static DaglingValue call(DaglingValue x) { return call_in(DAGLING_CONVENTION_C, x); }
static DaglingValue call_preserving(DaglingValue x) { return call_in(DAGLING_CONVENTION_PRESERVE_MOST, x); }
static DaglingValue call_popping(DaglingValue x) { return call_in(DAGLING_CONVENTION_TAIL, x); }

static DaglingValue catching(DaglingValue x) {
  DaglingValue guest = dagling_param(b, 0);
  return dagling_zext(b, dagling_call_catching(b, guest, callee(), &signature, (DaglingValue[]){guest, x}).code, I64);
}

static DaglingValue limit_and_trap(DaglingValue x) { return trap_if_zero(limit(x)); }

static void set_level(uint32_t level) {
  options.level = level;
  check(dagling_compiler_init(arena, sizeof arena, &options, &b));
}

static void compile_steps(Step *step, int count) {
  dagling_begin(b, &signature);
  DaglingValue x = dagling_param(b, 1);
  for (int index = 0; index < count; index++) x = dagling_binary_imm(b, DAGLING_OPERATION_ADD, step(x), 1000 + index);
  dagling_return(b, &x, 1);
  check(dagling_compile(b, output, sizeof output, NULL));
}

static DaglingInstaller gathered(void) {
  dagling_installer_init(installer_arena, sizeof installer_arena, &options, 0, &installer);
  dagling_add_function(installer, LIMITED, b);
  return installer;
}

static void install(void) { check(dagling_install(gathered(), memory, sizeof memory, CODE_ADDRESS, NULL, NULL, &installed)); }

static bool write_unit(void *context, uint64_t address, const uint8_t *bytes, size_t count) {
  memcpy(memory + (address - CODE_ADDRESS), bytes, count);
  return true;
}

static void keeping(void) {
  set_level(DAGLING_LEVEL_FAST);
  compile_steps(trap_if_zero, STEPS);
  char unit[8];
  DaglingFlash flash = {CODE_ADDRESS, sizeof memory, unit, sizeof unit, write_unit};
  TIME(100, 1, check(dagling_store_code(b, stored, sizeof stored)));
  TIME(100, 1, check(dagling_load_code(b, stored, sizeof stored, NULL, NULL)));
  TIME(100, 1, install());
  TIME(100, 1, check(dagling_install_in_order(gathered(), &flash, NULL, NULL, &installed)));
  TIME(20, 1, check(dagling_install_mapped(gathered(), NULL, NULL, &installed) || dagling_unmap(installer)));
  install();
  uint64_t trap = installed.code.start;
  while (trap < installed.code.end && !dagling_trap_at(installer, trap)) trap++;
  TIME(1000, 1, check(dagling_trap_at(installer, trap) != TRAP));
}

static void running(void) {
  set_level(DAGLING_LEVEL_OPTIMIZED);
  compile_steps(limit_and_trap, 1);
  gathered();
  compile_steps(nothing, 1);
  dagling_add_function(installer, PLAIN, b);
  compile_steps(catching, 1);
  dagling_add_function(installer, CATCHER, b);
  dagling_add_redirectable(installer, ENTRY, CELL, PLAIN);
  check(dagling_install_mapped(installer, NULL, NULL, &installed));

  static Guest guest;
  // The symbol, the argument and the result.
  const uint32_t calls[][3] = {{PLAIN, 5, 1005}, {ENTRY, 5, 1005}, {LIMITED, 5, 1005}, {CATCHER, 5, 1000}, {CATCHER, 0, 1001}};
  for (int index = 0; index < 5; index++) {
    uint64_t (*function)(Guest *, uint64_t) = (void *)dagling_address_of(installer, calls[index][0]);
    check(function(&guest, calls[index][1]) != calls[index][2]);
    TIME(10000, 1, function(&guest, calls[index][1]));
  }
  uint64_t cell = dagling_address_of(installer, CELL), plain = dagling_address_of(installer, PLAIN);
  TIME(10000, 1, dagling_redirect(cell, plain));
}

int main(int count, char **arguments) {
  if (count != 2) return 1;
  rounds = atoi(arguments[1]);
  Step *const steps[] = {nothing, limit, blind, opaque, trap_if_zero, load, divide, pin, raw, call, call_preserving, call_popping, catching};
  for (size_t index = 0; index < sizeof steps / sizeof *steps; index++) {
    set_level(DAGLING_LEVEL_FAST);
    TIME(5, STEPS, compile_steps(steps[index], STEPS));
    set_level(DAGLING_LEVEL_OPTIMIZED);
    TIME(5, STEPS, compile_steps(steps[index], STEPS));
  }
  keeping();
  running();
}
