// Counts the matches of some regular expressions in made-up prose.
#include <oniguruma.h>

#include "prose.h"

enum { BYTES = 1 << 14 };
static unsigned char text[BYTES];
static const char *const PATTERNS[] = {"(\\w+) \\1", "\\b[a-m]+[aeiou]\\w*?[n-z]\\b", "(?:ab|[c-f]x|q.z)+\\s", "(?<=e )\\w{3,5}(?= t)"};

int main(int argc, char **argv) {
  OnigEncoding encoding = ONIG_ENCODING_ASCII;
  onig_initialize(&encoding, 1);
  write_prose(text, BYTES);
  OnigRegion *region = onig_region_new();
  for (int round = 0; round < 4 * atoi(argv[1]); round++) {
    const UChar *pattern = (const UChar *)PATTERNS[round % 4], *end = text + BYTES;
    regex_t *regex;
    OnigErrorInfo error;
    if (onig_new(&regex, pattern, pattern + strlen(PATTERNS[round % 4]), 0, encoding, ONIG_SYNTAX_RUBY, &error)) return 1;
    int count = 0;
    for (UChar *at = text; onig_search(regex, text, end, at, end, region, 0) >= 0; at = text + region->end[0]) count++;
    onig_free(regex);
    printf("%d\n", count);
  }
}
