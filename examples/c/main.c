// Freestanding C for a Cortex-M4. It compiles Euclid's algorithm, installs it and calls it.

#include "dagling_host.h"

enum { GCD, REPORT };

static char compiler_memory[12 << 10], installer_memory[4 << 10], output[1 << 10], code_memory[1 << 10];

static void print(const char *text) {
  while (*text) *(volatile uint32_t *)0x40004000 = *text++;
}

static void print_number(uint64_t number) {
  if (number >= 10) print_number(number / 10);
  print((char[]){'0' + number % 10, 0});
}

static void report(uint64_t remainder) {
  print("remainder ");
  print_number(remainder);
  print("\n");
}

// The library calls this if it finds a fault in itself, and then traps.
void dagling_panic(const char *message) { print(message); }

static bool resolve(void *context, const DaglingImport *import, uint64_t *address) {
  if (import->routine) return dagling_resolve_runtime(context, import, address);
  *address = (uintptr_t)report;
  return import->symbol == REPORT;
}

// uint64_t gcd(uint64_t a, uint64_t b), which reports each remainder. A failure is kept, so no call needs a check.
static void build_gcd(DaglingCompiler c) {
  static const DaglingType words[] = {DAGLING_TYPE_I64, DAGLING_TYPE_I64};
  dagling_begin(c, &(DaglingSignature){.params = words, .param_count = 2, .results = words, .result_count = 1});
  DaglingVariable larger = dagling_variable(c, DAGLING_TYPE_I64), smaller = dagling_variable(c, DAGLING_TYPE_I64);
  DaglingBlock test = dagling_block(c), step = dagling_block(c), done = dagling_block(c);
  dagling_set(c, larger, dagling_param(c, 0));
  dagling_set(c, smaller, dagling_param(c, 1));
  dagling_jump(c, test);

  dagling_switch_to(c, test);
  DaglingValue a = dagling_get(c, larger), b = dagling_get(c, smaller);
  dagling_branch(c, dagling_icmp_imm(c, DAGLING_INT_CONDITION_EQ, b, 0), done, step);

  dagling_switch_to(c, step);
  DaglingValue remainder = dagling_binary(c, DAGLING_OPERATION_UREM, a, b);
  dagling_call(c, dagling_symbol(c, REPORT, 0), &(DaglingSignature){.params = words, .param_count = 1}, &remainder);
  dagling_set(c, larger, b);
  dagling_set(c, smaller, remainder);
  dagling_jump(c, test);

  dagling_switch_to(c, done);
  dagling_return(c, &a, 1);
}

static void print_error(DaglingCompiler compiler) {
  char message[80];
  print(dagling_compiler_error(compiler, message, sizeof message) ? message : "no error");
  print("\n");
}

int main(void) {
  // The code then has the FPU, the float ABI and the alignment that this file has.
  DaglingOptions options = {DAGLING_HOST};
  DaglingCompiler compiler;
  DaglingInstaller installer;
  DaglingInstalled installed;
  dagling_compiler_init(compiler_memory, sizeof compiler_memory, &options, &compiler);
  dagling_installer_init(installer_memory, sizeof installer_memory, &options, 0, &installer);
  build_gcd(compiler);
  dagling_compile(compiler, output, sizeof output, NULL);
  dagling_add_function(installer, GCD, compiler);
  if (dagling_install(installer, code_memory, sizeof code_memory, (uintptr_t)code_memory, resolve, NULL, &installed)) {
    char message[80];
    dagling_installer_error(installer, message, sizeof message);
    print(message);
    return 1;
  }
  dagling_flush_instructions(installed.code);
  uint64_t (*gcd)(uint64_t, uint64_t) = (uint64_t(*)(uint64_t, uint64_t))(uintptr_t)dagling_address_of(installer, GCD);
  uint64_t divisor = gcd(1071, 462);
  print("gcd ");
  print_number(divisor);
  print("\n");

  // Mistakes are errors.
  dagling_begin(compiler, &(DaglingSignature){0});
  dagling_jump(compiler, 12345);
  print_error(compiler);
  print_error((DaglingCompiler)installer);
  print_error(NULL);
  return 0;
}
