// Reads and writes a document with numbers, strings and nesting.
#include <yyjson.h>

#include "prose.h"

enum { ITEMS = 6000 };
static unsigned char text[ITEMS + 64];
static char document[160 * ITEMS];

int main(int argc, char **argv) {
  write_prose(text, sizeof text);
  int length = sprintf(document, "[");
  for (int item = 0; item < ITEMS; item++) {
    length += sprintf(document + length, "{\"id\": %d, \"at\": [%u.%u, -%ue-9], \"name\": \"%.*s\\n\", \"is\": true},\n", item,
                      mix(item) % 999, mix(~item), mix(item) + 1, (int)(mix(item) % 50), text + item);
  }
  length += sprintf(document + length, "null]");
  for (int round = 0; round < 4 * atoi(argv[1]); round++) {
    yyjson_doc *read = yyjson_read(document, length, 0);
    size_t bytes;
    char *written = yyjson_write(read, round % 2 ? YYJSON_WRITE_PRETTY : 0, &bytes);
    if (!written) return 1;
    printf("%x\n", digest(written, bytes));
    free(written);
    yyjson_doc_free(read);
  }
}
