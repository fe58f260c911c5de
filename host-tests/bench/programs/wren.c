// Interprets a script with calls, loops, lists and maps.
#include <wren.h>

#include "prose.h"

static const char SCRIPT[] =
    "class Work {\n"
    "  static fib(n) { n < 2 ? n : fib(n - 1) + fib(n - 2) }\n"
    "  static sieve(n) {\n"
    "    var marks = List.filled(n, true)\n"
    "    var count = 0\n"
    "    for (i in 2...n) {\n"
    "      if (marks[i]) {\n"
    "        count = count + 1\n"
    "        var j = 2 * i\n"
    "        while (j < n) {\n"
    "          marks[j] = false\n"
    "          j = j + i\n"
    "        }\n"
    "      }\n"
    "    }\n"
    "    return count\n"
    "  }\n"
    "}\n"
    "var names = {}\n"
    "for (i in 0...1000) names[\"key%(i * 7 % 500)\"] = i\n"
    "System.print([Work.fib(21), Work.sieve(20000), names.count])\n";

static void print(WrenVM *vm, const char *text) { fputs(text, stdout); }

int main(int argc, char **argv) {
  WrenConfiguration configuration;
  wrenInitConfiguration(&configuration);
  configuration.writeFn = print;
  for (int round = 0; round < atoi(argv[1]); round++) {
    WrenVM *vm = wrenNewVM(&configuration);
    if (wrenInterpret(vm, SCRIPT) != WREN_RESULT_SUCCESS) return 1;
    wrenFreeVM(vm);
  }
}
