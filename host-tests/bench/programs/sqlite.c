// Fills, queries and thins out a ledger in a database in memory.
#include <stdio.h>
#include <stdlib.h>

#include "sqlite3.h"

static int fill_with_zeros(sqlite3_vfs *system, int count, char *bytes) {
  for (int at = 0; at < count; at++) bytes[at] = 0;
  return count;
}

static sqlite3_vfs no_files = {.iVersion = 1, .szOsFile = 128, .mxPathname = 128, .zName = "", .xRandomness = fill_with_zeros};
int sqlite3_os_init(void) { return sqlite3_vfs_register(&no_files, 1); }
int sqlite3_os_end(void) { return SQLITE_OK; }

static int show(void *context, int columns, char **cells, char **titles) {
  while (columns--) puts(cells[columns] ? cells[columns] : "");
  return SQLITE_OK;
}

static const char schema[] =
    "create table ledger(entry integer primary key, account integer, amount integer, memo text);"
    "create index by_account on ledger(account, amount);";
static const char queries[] =
    "select account, sum(amount) from ledger group by account order by 2 desc, 1 limit 2;"
    "select count(distinct substr(memo, 1, 7)) from ledger where memo glob '*7*';"
    "select count(*) from ledger debit, ledger credit where credit.account = debit.account and credit.amount = -debit.amount;"
    "delete from ledger where amount % 4 != 0;";

int main(int argc, char **argv) {
  sqlite3 *database;
  sqlite3_stmt *insert;
  if (sqlite3_open(":memory:", &database) || sqlite3_exec(database, schema, 0, 0, 0)) return 1;
  if (sqlite3_prepare_v2(database, "insert into ledger values(null, ?1 % 211, ?1 % 999 - 499, 'no. ' || ?1)", -1, &insert, 0)) return 1;
  unsigned state = 1;
  for (int round = 0; round < atoi(argv[1]); round++) {
    for (int row = 0; row < 1500; row++) {
      state = state * 69069 + 1;
      if (sqlite3_bind_int(insert, 1, state >> 8) || sqlite3_step(insert) != SQLITE_DONE || sqlite3_reset(insert)) return 1;
    }
    if (sqlite3_exec(database, queries, show, 0, 0)) return 1;
  }
}
