// Parses a document with attributes, text and entities.
#include <expat.h>

#include "prose.h"

enum { ITEMS = 6000 };
static unsigned char text[ITEMS + 64];
static char document[160 * ITEMS];

static void start(void *sum, const char *name, const char **attributes) {
  for (*(unsigned *)sum += name[0]; *attributes; attributes++) *(unsigned *)sum += **attributes;
}

static void characters(void *sum, const char *start, int length) { *(unsigned *)sum += length; }

int main(int argc, char **argv) {
  write_prose(text, sizeof text);
  int length = sprintf(document, "<list>");
  for (int item = 0; item < ITEMS; item++) {
    length += sprintf(document + length, "<item id='%d' kind='k%u'><name>%.*s &amp; more</name><!-- note --></item>\n", item,
                      mix(item) % 90, (int)(mix(item) % 60), text + item);
  }
  length += sprintf(document + length, "</list>");
  for (int round = 0; round < atoi(argv[1]); round++) {
    unsigned sum = 0;
    XML_Parser parser = XML_ParserCreate(0);
    XML_SetHashSalt(parser, 1);
    XML_SetUserData(parser, &sum);
    XML_SetStartElementHandler(parser, start);
    XML_SetCharacterDataHandler(parser, characters);
    if (XML_Parse(parser, document, length, 1) != XML_STATUS_OK) return 1;
    XML_ParserFree(parser);
    printf("%u\n", sum);
  }
}
