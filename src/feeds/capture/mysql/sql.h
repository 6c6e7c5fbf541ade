/* Reads just enough of a statement to tell which tables it may have changed. No I/O. */
#ifndef TANDEM_FEEDS_CAPTURE_MYSQL_SQL_H
#define TANDEM_FEEDS_CAPTURE_MYSQL_SQL_H

#include "feeds/capture/mysql/event.h"

/* A name has up to 64 characters of 3 bytes. */
#define BINLOG_NAME_SIZE 256

typedef struct binlog_name {
    char schema[BINLOG_NAME_SIZE], table[BINLOG_NAME_SIZE];
} binlog_name;

/* Cuts what is too long to be a name. */
void tandem_binlog_name_copy(char name[BINLOG_NAME_SIZE], tandem_bytes text);

typedef enum { SQL_END, SQL_WORD, SQL_QUOTED_NAME, SQL_STRING, SQL_SYMBOL } sql_token_kind;

/* It is always at a token. Comments are skipped, except those that the server runs. */
typedef struct sql_scanner {
    binlog_query query; /* whose `sql` is what follows the token */
    sql_token_kind kind;
    tandem_bytes token; /* with any quotes */
} sql_scanner;

sql_scanner tandem_sql_scan(const binlog_query *query);
void tandem_sql_advance(sql_scanner *scanner);

/* Whether it is at one of `words`, which are words or symbols with a space after each. */
bool tandem_sql_is(const sql_scanner *scanner, const char *words);
/* The same, and if so it advances. */
bool tandem_sql_accept(sql_scanner *scanner, const char *words);
/* Advances to the next of `words`. False if there is none. */
bool tandem_sql_skip_to(sql_scanner *scanner, const char *words);

/* Writes the token, without its quotes and escapes, and returns its size. That is at most `room`.
 */
size_t tandem_sql_unquote(const sql_scanner *scanner, char *text, size_t room);

/* Each reads a name, if it is at one. A table's schema is by default the query's. */
bool tandem_sql_accept_name(sql_scanner *scanner, char name[BINLOG_NAME_SIZE]);
bool tandem_sql_accept_table(sql_scanner *scanner, binlog_name *name);

typedef enum sql_effect {
    SQL_NOTHING,
    SQL_BEGIN,
    SQL_FINISH, /* COMMIT, or a ROLLBACK that left changes in tables without transactions */
    SQL_XA_START,
    SQL_XA_END, /* for this and the next two, the scanner is at the transaction's id */
    SQL_XA_COMMIT,
    SQL_XA_ROLLBACK,
    SQL_FIRST_TABLE, /* it changed the next table that is named */
    SQL_ANY_TABLE,   /* it may have changed each one */
    SQL_DROP_DATABASE,
    SQL_ANYTHING /* through triggers, views and functions, any table may have changed */
} sql_effect;

sql_effect tandem_sql_classify(sql_scanner *scanner);

/* Finds the next name that may be a changed table's. It errs towards too many. */
bool tandem_sql_next_table(sql_scanner *scanner, binlog_name *name);

#endif
