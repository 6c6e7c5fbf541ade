#include "feeds/capture/mysql/sql.h"

#include <strings.h>

void tandem_binlog_name_copy(char name[BINLOG_NAME_SIZE], tandem_bytes text) {
    size_t size = tandem_min(text.size, BINLOG_NAME_SIZE - 1);
    if (size) memcpy(name, text.data, size);
    name[size] = '\0';
}

static bool is_digit(uint8_t byte) { return byte >= '0' && byte <= '9'; }

static bool is_in_word(uint8_t byte) {
    return is_digit(byte) || ((byte | 32) >= 'a' && (byte | 32) <= 'z') || byte == '_' ||
           byte == '$' || byte > 127;
}

static bool starts(tandem_bytes sql, const char *prefix) {
    return tandem_bytes_start_with(sql, tandem_str(prefix));
}

static size_t size_through(tandem_bytes sql, size_t from, const char *ending) {
    const char *found =
        memmem((const char *)sql.data + from, sql.size - from, ending, strlen(ending));
    return found ? (size_t)(found - (const char *)sql.data) + strlen(ending) : sql.size;
}

/* The size of the space or comment that `sql` starts with. Of a comment that the server runs, that
 * is only its marks and version. */
static size_t blank_size(tandem_bytes sql) {
    if (starts(sql, "/*!") || starts(sql, "/*M!")) {
        size_t size = size_through(sql, 0, "!");
        while (is_digit(binlog_byte(sql, size))) size++;
        return size;
    }
    if (starts(sql, "/*")) return size_through(sql, 2, "*/");
    if (starts(sql, "*/")) return 2;
    if (starts(sql, "#") || (starts(sql, "--") && binlog_byte(sql, 2) <= ' '))
        return size_through(sql, 0, "\n");
    return sql.size && binlog_byte(sql, 0) <= ' ';
}

static bool has_escapes(const sql_scanner *scanner) {
    return scanner->kind == SQL_STRING && scanner->query.has_escapes;
}

static size_t quoted_size(tandem_bytes sql, bool can_escape) {
    uint8_t quote = binlog_byte(sql, 0);
    for (size_t i = 1; i < sql.size; i++) {
        uint8_t byte = binlog_byte(sql, i);
        if (byte == quote && binlog_byte(sql, i + 1) != quote) return i + 1;
        if (byte == quote || (can_escape && byte == '\\')) i++;
    }
    return sql.size;
}

void tandem_sql_advance(sql_scanner *scanner) {
    tandem_bytes sql = scanner->query.sql;
    for (size_t blank; (blank = blank_size(sql));) sql = tandem_bytes_after(sql, blank);
    uint8_t first = binlog_byte(sql, 0);
    size_t size = sql.size != 0;
    if (first == '`' || first == '"' || first == '\'') {
        bool is_name = first == '`' || (first == '"' && scanner->query.has_ansi_quotes);
        scanner->kind = is_name ? SQL_QUOTED_NAME : SQL_STRING;
        size = quoted_size(sql, has_escapes(scanner));
    } else if (is_in_word(first)) {
        scanner->kind = SQL_WORD;
        while (is_in_word(binlog_byte(sql, size))) size++;
    } else {
        scanner->kind = size ? SQL_SYMBOL : SQL_END;
    }
    scanner->token = (tandem_bytes){sql.data, size};
    scanner->query.sql = tandem_bytes_after(sql, size);
}

sql_scanner tandem_sql_scan(const binlog_query *query) {
    sql_scanner scanner = {.query = *query};
    tandem_sql_advance(&scanner);
    return scanner;
}

bool tandem_sql_is(const sql_scanner *scanner, const char *words) {
    for (size_t size; (size = strcspn(words, " ")); words += size + 1)
        if (size == scanner->token.size && !strncasecmp(words, scanner->token.data, size))
            return true;
    return false;
}

bool tandem_sql_accept(sql_scanner *scanner, const char *words) {
    if (!tandem_sql_is(scanner, words)) return false;
    tandem_sql_advance(scanner);
    return true;
}

size_t tandem_sql_unquote(const sql_scanner *scanner, char *text, size_t room) {
    static const char letters[] = "0nrZ", meanings[] = "\0\n\r\032";
    const char *token = scanner->token.data;
    size_t margin = scanner->kind != SQL_WORD, size = 0;
    for (size_t i = margin; i + margin < scanner->token.size && size < room; i++) {
        char byte = token[i];
        if (margin && byte == token[0]) {
            i++;
        } else if (byte == '\\' && has_escapes(scanner)) {
            const char *letter = memchr(letters, token[++i], sizeof letters - 1);
            byte = *(letter ? &meanings[letter - letters] : &token[i]);
        }
        text[size++] = byte;
    }
    return size;
}

bool tandem_sql_accept_name(sql_scanner *scanner, char name[BINLOG_NAME_SIZE]) {
    if (scanner->kind != SQL_WORD && scanner->kind != SQL_QUOTED_NAME) return false;
    name[tandem_sql_unquote(scanner, name, BINLOG_NAME_SIZE - 1)] = '\0';
    tandem_sql_advance(scanner);
    return true;
}

bool tandem_sql_accept_table(sql_scanner *scanner, binlog_name *name) {
    if (!tandem_sql_accept_name(scanner, name->table)) return false;
    bool is_qualified = tandem_sql_accept(scanner, ". ");
    tandem_binlog_name_copy(name->schema,
                            is_qualified ? tandem_str(name->table) : scanner->query.database);
    return !is_qualified || tandem_sql_accept_name(scanner, name->table);
}

bool tandem_sql_skip_to(sql_scanner *scanner, const char *words) {
    while (scanner->kind != SQL_END && !tandem_sql_is(scanner, words)) tandem_sql_advance(scanner);
    return scanner->kind != SQL_END;
}

static sql_effect classify_xa(sql_scanner *scanner) {
    if (tandem_sql_accept(scanner, "START BEGIN ")) return SQL_XA_START;
    if (tandem_sql_accept(scanner, "END ")) return SQL_XA_END;
    if (tandem_sql_accept(scanner, "COMMIT ")) return SQL_XA_COMMIT;
    return tandem_sql_accept(scanner, "ROLLBACK ") ? SQL_XA_ROLLBACK : SQL_ANYTHING;
}

static sql_effect classify_create_table(sql_scanner *scanner) {
    if (tandem_sql_accept(scanner, "IF ")) {
        tandem_sql_accept(scanner, "NOT ");
        tandem_sql_accept(scanner, "EXISTS ");
    }
    /* The SELECT is in the log only in statement format. */
    sql_scanner ahead = *scanner;
    return tandem_sql_skip_to(&ahead, "SELECT ") ? SQL_ANYTHING : SQL_FIRST_TABLE;
}

#define WITHOUT_ROWS                                                                               \
    "INDEX VIEW TRIGGER PROCEDURE FUNCTION PACKAGE LIBRARY EVENT USER ROLE SERVER TABLESPACE "     \
    "SEQUENCE INSTANCE REFERENCE GROUP "

static sql_effect classify_definition(sql_scanner *scanner) {
    bool creates = tandem_sql_is(scanner, "CREATE "), drops = tandem_sql_is(scanner, "DROP ");
    tandem_sql_advance(scanner);
    drops |= tandem_sql_is(scanner, "OR "); /* REPLACE */
    bool is_temporary = tandem_sql_is(scanner, "TEMPORARY ");
    if (!tandem_sql_skip_to(scanner, "TABLE TABLES DATABASE SCHEMA " WITHOUT_ROWS))
        return SQL_ANYTHING;
    if (tandem_sql_is(scanner, "DATABASE SCHEMA ")) return drops ? SQL_DROP_DATABASE : SQL_NOTHING;
    if (!tandem_sql_accept(scanner, "TABLE TABLES ")) return SQL_NOTHING;
    sql_effect effect = creates ? classify_create_table(scanner) : SQL_ANY_TABLE;
    return is_temporary && effect != SQL_ANYTHING ? SQL_NOTHING : effect;
}

/* Amazon RDS logs the upkeep of its own tables as statements, every few minutes. */
static sql_effect classify_write(sql_scanner *scanner) {
    binlog_name name;
    bool is_upkeep = tandem_sql_accept(scanner, "INTO FROM ") &&
                     tandem_sql_accept_table(scanner, &name) && !strcmp(name.schema, "mysql") &&
                     !strncmp(name.table, "rds_", 4);
    return is_upkeep ? SQL_NOTHING : SQL_ANYTHING;
}

sql_effect tandem_sql_classify(sql_scanner *scanner) {
    while (tandem_sql_accept(scanner, "SET ")) {
        if (tandem_sql_is(scanner, "PASSWORD DEFAULT ")) return SQL_NOTHING;
        if (!tandem_sql_is(scanner, "STATEMENT ") || !tandem_sql_skip_to(scanner, "FOR "))
            return SQL_ANYTHING;
        tandem_sql_advance(scanner);
    }
    if (tandem_sql_is(scanner, "BEGIN ")) return SQL_BEGIN;
    if (tandem_sql_accept(scanner, "COMMIT ROLLBACK "))
        return tandem_sql_is(scanner, "TO ") ? SQL_NOTHING : SQL_FINISH;
    if (tandem_sql_accept(scanner, "XA ")) return classify_xa(scanner);
    if (tandem_sql_is(scanner, "CREATE ALTER DROP RENAME ")) return classify_definition(scanner);
    if (tandem_sql_accept(scanner, "TRUNCATE REPAIR ")) return SQL_ANY_TABLE;
    if (tandem_sql_accept(scanner, "INSERT DELETE ")) return classify_write(scanner);
    /* MariaDB's ANALYZE also runs an UPDATE or DELETE. */
    if (tandem_sql_accept(scanner, "ANALYZE "))
        return tandem_sql_is(scanner, "TABLE TABLES ") ? SQL_NOTHING : SQL_ANYTHING;
    bool is_harmless = scanner->kind == SQL_END ||
                       tandem_sql_is(scanner, "SAVEPOINT RELEASE GRANT REVOKE FLUSH OPTIMIZE ");
    return is_harmless ? SQL_NOTHING : SQL_ANYTHING;
}

bool tandem_sql_next_table(sql_scanner *scanner, binlog_name *name) {
    while (scanner->kind != SQL_END) {
        if (tandem_sql_accept(scanner, "REFERENCES "))
            tandem_sql_accept_table(scanner, name);
        else if (tandem_sql_accept_table(scanner, name))
            return true;
        else
            tandem_sql_advance(scanner);
    }
    return false;
}
