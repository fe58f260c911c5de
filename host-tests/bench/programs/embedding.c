// A JIT on the C interface: the twin of `src/embedding/translate.rs` and `in_rust.rs`.
//
// It reads programs from its input, and prints the seconds up to the end of building, of compiling and of
// installing, and then the sum of the arena's peaks.

#include <dagling.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { REGISTERS = 8, LABELS = 1 << 16, BUFFER_BYTES = 4 << 20, WORD = 8, FUNCTION = 0, HELPER = 1 };
enum Kind { ADD, SUBTRACT, MULTIPLY, ADD_NUMBER, EXTRACT, LOAD, STORE, OPEN, CALL, BRANCH, JUMP, LABEL, RETURN };
enum Step { BUILD, COMPILE, INSTALL, STEPS };

typedef struct {
  uint32_t kind, a, b, c;
} Op;

typedef struct {
  uint32_t labels, op_count;
  Op ops[];
} Program;

static struct {
  uint32_t rounds, has_variables, program_count, programs[1 << 20];
} input;

static _Alignas(16) char arena[BUFFER_BYTES], installer_arena[BUFFER_BYTES], output[BUFFER_BYTES], memory[BUFFER_BYTES];
static DaglingOptions options = {.level = DAGLING_LEVEL_FAST};
static DaglingCompiler b;
static DaglingValue frame;
static DaglingVariable variables[REGISTERS];
static DaglingBlock labels[LABELS];

static void check(DaglingStatus status) {
  if (status != DAGLING_STATUS_OK) {
    fprintf(stderr, "a call of the C interface gives the status %u\n", status);
    exit(1);
  }
}

static DaglingValue number(int64_t value) { return dagling_int(b, DAGLING_TYPE_I64, value); }

static DaglingValue field(DaglingValue base, uint32_t index) { return dagling_element(b, base, number(8 * index), 1); }

static DaglingValue read_register(uint32_t index) {
  if (input.has_variables) return dagling_get(b, variables[index]);
  return dagling_load(b, DAGLING_TYPE_I64, field(frame, index), WORD);
}

static void write_register(uint32_t index, DaglingValue value) {
  if (input.has_variables) dagling_set(b, variables[index], value);
  else dagling_store(b, field(frame, index), value, WORD);
}

static void arithmetic(uint32_t operation, Op op) {
  DaglingValue left = read_register(op.b);
  write_register(op.a, dagling_binary(b, operation, left, read_register(op.c)));
}

static void translate(const Program *program) {
  static const DaglingType params[] = {DAGLING_TYPE_PTR, DAGLING_TYPE_PTR, DAGLING_TYPE_I64};
  static const DaglingType words[] = {DAGLING_TYPE_I64, DAGLING_TYPE_I64};
  static const DaglingSignature signature = {params, 3, words, 1, 0}, helper_signature = {words, 2, words, 1, 0};

  check(dagling_begin(b, &signature));
  frame = dagling_param(b, 0);
  if (input.has_variables) {
    DaglingValue first = dagling_param(b, 2);
    for (int index = 0; index < REGISTERS; index++) {
      variables[index] = dagling_variable(b, DAGLING_TYPE_I64);
      dagling_set(b, variables[index], first);
    }
  }
  DaglingValue objects = dagling_param(b, 1), object = objects;
  bool has_jumped = false;
  for (uint32_t label = 0; label < program->labels; label++) labels[label] = dagling_block(b);

  for (uint32_t index = 0; index < program->op_count; index++) {
    Op op = program->ops[index];
    switch (op.kind) {
    case ADD: arithmetic(DAGLING_OPERATION_ADD, op); break;
    case SUBTRACT: arithmetic(DAGLING_OPERATION_SUB, op); break;
    case MULTIPLY: arithmetic(DAGLING_OPERATION_MUL, op); break;
    case ADD_NUMBER:
      write_register(op.a, dagling_binary(b, DAGLING_OPERATION_ADD, read_register(op.b), number(op.c)));
      break;
    case EXTRACT: {
      DaglingValue shifted = dagling_binary(b, DAGLING_OPERATION_LSHR, read_register(op.b), number(op.c));
      write_register(op.a, dagling_binary(b, DAGLING_OPERATION_AND, shifted, number(255)));
      break;
    }
    case LOAD:
      write_register(op.a, dagling_load(b, DAGLING_TYPE_I64, dagling_element(b, object, read_register(op.b), 8), WORD));
      break;
    case STORE: {
      DaglingValue address = dagling_element(b, object, read_register(op.b), 8);
      dagling_store(b, address, read_register(op.a), WORD);
      break;
    }
    case OPEN: object = dagling_load(b, DAGLING_TYPE_PTR, field(objects, op.c), WORD); break;
    case CALL: {
      DaglingValue left = read_register(op.b);
      DaglingValue arguments[] = {left, read_register(op.c)};
      write_register(op.a, dagling_call(b, dagling_symbol(b, HELPER, 0), &helper_signature, arguments));
      break;
    }
    case BRANCH: {
      DaglingValue left = read_register(op.a);
      DaglingValue is_less = dagling_icmp(b, DAGLING_INT_CONDITION_SLT, left, read_register(op.b));
      DaglingBlock next = dagling_block(b);
      dagling_branch(b, is_less, labels[op.c], next);
      dagling_switch_to(b, next);
      break;
    }
    case JUMP:
      dagling_jump(b, labels[op.c]);
      has_jumped = true;
      break;
    case LABEL:
      if (!has_jumped) dagling_jump(b, labels[op.c]);
      has_jumped = false;
      dagling_switch_to(b, labels[op.c]);
      break;
    case RETURN: {
      DaglingValue result = read_register(op.a);
      dagling_return(b, &result, 1);
      break;
    }
    }
  }
}

static bool resolve(void *context, const DaglingImport *import, uint64_t *address) {
  *address = 0x11000000;
  return true;
}

// Takes `program` through the step `last`. Returns the arena's peak, if that includes compiling.
static size_t run(const Program *program, enum Step last) {
  translate(program);
  if (last == BUILD) return 0;
  DaglingCode code;
  check(dagling_compile(b, output, sizeof output, &code));
  if (last == INSTALL) {
    DaglingInstaller installer;
    DaglingInstalled installed;
    check(dagling_installer_init(installer_arena, sizeof installer_arena, &options, 0, &installer));
    check(dagling_add_function(installer, FUNCTION, b));
    check(dagling_install(installer, memory, sizeof memory, 0x10000000, resolve, NULL, &installed));
  }
  return code.memory_peak;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(int count, char **arguments) {
  if (count != 2 || fread(&input, 1, sizeof input, stdin) == 0) return 1;
  options.target = strcmp(arguments[1], "x86-64") == 0 ? DAGLING_TARGET_X86_64 : DAGLING_TARGET_AARCH64;
  check(dagling_compiler_init(arena, sizeof arena, &options, &b));

  double least[STEPS];
  size_t bytes = 0;
  for (uint32_t round = 0; round < input.rounds; round++) {
    for (enum Step last = BUILD; last < STEPS; last++) {
      const Program *program = (const Program *)input.programs;
      bytes = 0;
      double start = now();
      for (uint32_t index = 0; index < input.program_count; index++) {
        bytes += run(program, last);
        program = (const Program *)&program->ops[program->op_count];
      }
      double seconds = now() - start;
      if (round == 0 || seconds < least[last]) least[last] = seconds;
    }
  }
  printf("%.9f %.9f %.9f %zu\n", least[BUILD], least[COMPILE], least[INSTALL], bytes);
}
