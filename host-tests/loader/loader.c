// Runs code that another process installs. It writes the address of some memory, the offset of a thread-local variable
// and the address of each import. It then reads where the parts of the memory are, and its bytes.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { MEMORY_BYTES = 16 << 20 };

extern void *imports[];
extern int import_count;
static _Thread_local int per_thread __attribute__((tls_model("local-exec"))) = 77;

static void say(int64_t number) {
  printf("%lld\n", (long long)number);
}

static char *thread_pointer(void) {
#ifdef __hexagon__
  char *pointer;
  __asm__("%0 = ugp" : "=r"(pointer));
  return pointer;
#else
  return __builtin_thread_pointer();
#endif
}

int main(int count, char **words) {
  void *wanted = (void *)(uintptr_t)strtoull(words[1], 0, 0);
  char *memory = mmap(wanted, MEMORY_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return 2;
  say((uintptr_t)memory);
  say((char *)&per_thread - thread_pointer());
  for (int index = 0; index < import_count; index++) say((uintptr_t)imports[index]);
  fflush(stdout);

  struct { uint64_t entry, code_bytes; } header;
  if (!fread(&header, sizeof header, 1, stdin) || !fread(memory, 1, MEMORY_BYTES, stdin)) return 3;
  if (mprotect(memory, header.code_bytes, PROT_READ | PROT_EXEC)) return 4;
  return ((int (*)(void))(uintptr_t)header.entry)();
}
