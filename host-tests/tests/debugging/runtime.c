// A runtime that finds live values through `.llvm_stackmaps`, and patches code.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct function { uint64_t address, frame_bytes, record_count; };
struct location { uint8_t kind, spare; uint16_t bytes, reg, more; int32_t offset; };
struct record { uint64_t id; uint32_t offset; uint16_t flags, count; struct location locations[]; };
extern struct { uint32_t version, function_count, constant_count, record_count; struct function functions[]; } __LLVM_StackMaps;

// By their numbers in DWARF, as they were at the call of `inspect`.
uint64_t registers[96], return_address;
long table[4];

#ifdef __x86_64__
#define SAVE(name, number) "mov %" #name ", registers+8*" #number "(%rip)\n"
asm(".text\n.globl inspect\ninspect:\n" SAVE(rbx, 3) SAVE(rbp, 6) SAVE(r12, 12) SAVE(r13, 13) SAVE(r14, 14) SAVE(r15, 15)
    "lea 8(%rsp), %rax\n" SAVE(rax, 7) "mov (%rsp), %rax\nmov %rax, return_address(%rip)\njmp report");
#else
#define SAVE(name, number) "str " #name ", [x9, 8*" #number "]\n"
asm(".text\n.globl inspect\ninspect:\nadrp x9, registers\nadd x9, x9, :lo12:registers\n"
    SAVE(x19, 19) SAVE(x20, 20) SAVE(x21, 21) SAVE(x22, 22) SAVE(x23, 23) SAVE(x24, 24) SAVE(x25, 25) SAVE(x26, 26)
    SAVE(x27, 27) SAVE(x28, 28) SAVE(x29, 29) SAVE(d8, 72) SAVE(d9, 73) "mov x10, sp\n" SAVE(x10, 31)
    "adrp x9, return_address\nstr x30, [x9, :lo12:return_address]\nb report");
#endif

static uint64_t *constants(void) { return (uint64_t *)&__LLVM_StackMaps.functions[__LLVM_StackMaps.function_count]; }

static struct record *find(uint64_t id, char **site) {
  struct record *record = (struct record *)(constants() + __LLVM_StackMaps.constant_count);
  for (struct function *function = __LLVM_StackMaps.functions; function < (struct function *)constants(); function++)
    for (uint64_t left = function->record_count; left > 0; left--) {
      *site = (char *)function->address + record->offset;
      if (record->id == id)
        return record;
      record = (struct record *)(((uintptr_t)&record->locations[record->count] + 7) / 8 * 8 + 8);
    }
  abort();
}

// Prints the live values of the site `id`, which is within `reach` bytes before where `inspect` returns to.
long report(long id, long reach) {
  char *site;
  struct record *record = find(id, &site);
  if (return_address - (uintptr_t)site > reach)
    abort();
  printf("%ld:", id);
  for (struct location *at = record->locations; at < record->locations + record->count; at++) {
    uint64_t value = 0, address = registers[at->reg] + at->offset;
    switch (at->kind) {
    case 1: memcpy(&value, &registers[at->reg], at->bytes); break;
    case 2: value = *(uint64_t *)address; break;
    case 3: memcpy(&value, (void *)address, at->bytes); break;
    case 4: value = at->offset; break;
    case 5: value = constants()[at->offset]; break;
    }
    if (value - (uintptr_t)table < sizeof table)
      printf(" table+%ld", value - (uintptr_t)table);
    else
      printf(" %ld", value);
  }
  printf("\n");
  return 1000;
}

static long replacement(long first, long second) { return first * second; }

// Fills the 24 bytes of a site with a call of `replacement`.
static void patch(uint64_t id) {
  char *site;
  uint64_t target = (uintptr_t)replacement;
  find(id, &site);
  if (mprotect((void *)((uintptr_t)site & -4096), 8192, PROT_READ | PROT_WRITE | PROT_EXEC))
    abort();
#ifdef __x86_64__
  memset(site, 0x90, 24);
  memcpy(site, "\x49\xBB", 2), memcpy(site + 2, &target, 8), memcpy(site + 10, "\x41\xFF\xD3", 3);
#else
  uint32_t words[6] = {0x58000070, 0xD63F0200, 0x14000004, target, target >> 32, 0xD503201F};
  memcpy(site, words, 24);
#endif
  __builtin___clear_cache(site, site + 24);
}

long opaque(long value) { return value; }
long live(long), patched(long), far_call(long);

int main(void) {
  printf("%ld\n", live(3));
  printf("%ld\n", patched(6));
  patch(3);
  printf("%ld\n", patched(6));
  patch(4), patch(5);
  printf("%ld\n", far_call(5));
}
