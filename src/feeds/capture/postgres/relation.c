#include "feeds/capture/postgres/relation.h"

#include "base/error.h"
#include "base/memory.h"

#include <inttypes.h>

/* The types that have a spelling, from pg_type.dat. */
enum {
    BOOL = 16,
    BYTEA = 17,
    CHAR = 18,
    NAME = 19,
    INT8 = 20,
    INT2 = 21,
    INT4 = 23,
    TEXT = 25,
    OID = 26,
    BPCHAR = 1042,
    VARCHAR = 1043,
    DATE = 1082,
    BIT = 1560,
    NUMERIC = 1700,
    UUID = 2950,
    FIRST_NOT_BUILT_IN = 10000
};

struct tandem_pg_relation {
    uint32_t oid;
    UT_hash_handle hh;
    char *text; /* which the names point into */
    tandem_bytes schema, table;
    size_t count;
    tandem_pg_column *columns;
    tandem_bytes *names;
    tandem_cell *before, *after;
};

static void destroy(tandem_pg_relation *self) {
    if (!self) return;
    free(self->text);
    free(self->columns);
    free(self->names);
    free(self->before);
    free(self->after);
    free(self);
}

static tandem_bytes keep(char **at, tandem_bytes bytes) {
    tandem_bytes kept = {*at, bytes.size};
    *at = mempcpy(*at, bytes.data, bytes.size);
    return kept;
}

static tandem_pg_relation *create(const tandem_pg_message *message) {
    tandem_pg_relation *self = calloc(1, sizeof *self);
    if (!self) return NULL;
    tandem_pg_list columns = message->items;
    self->oid = message->relation;
    self->count = columns.count;
    char *at = self->text =
        malloc(message->schema.size + message->table.size + columns.rest.size + 1);
    self->columns = calloc(self->count + 1, sizeof *self->columns);
    self->names = calloc(self->count + 1, sizeof *self->names);
    self->before = calloc(self->count + 1, sizeof *self->before);
    self->after = calloc(self->count + 1, sizeof *self->after);
    if (!at || !self->columns || !self->names || !self->before || !self->after) {
        destroy(self);
        return NULL;
    }
    self->schema = keep(&at, message->schema);
    self->table = keep(&at, message->table);
    for (size_t i = 0; i < self->count; i++) {
        self->columns[i] = tandem_pg_take_column(&columns);
        self->names[i] = self->columns[i].name = keep(&at, self->columns[i].name);
    }
    return self;
}

/* Finds the built-in type that is spelled the same way. One that was dropped since is opaque. */
static tandem_status resolve(tandem_pg_server *server, uint32_t *type) {
    if (*type < FIRST_NOT_BUILT_IN) return TANDEM_OK;
    tandem_status status =
        tandem_pg_ask(server, server->db,
                      "WITH RECURSIVE chain(oid) AS (SELECT %" PRIu32 "::oid UNION"
                      " SELECT typbasetype FROM chain JOIN pg_type USING (oid))"
                      " SELECT CASE WHEN typtype = 'e' OR typname = 'citext' THEN %d ELSE oid END"
                      " FROM chain JOIN pg_type USING (oid) WHERE typtype <> 'd'",
                      *type, TEXT);
    if (status == TANDEM_OK && server->rows.count)
        *type = (uint32_t)tandem_db_cell_number(&server->rows, 0, 0);
    return status;
}

tandem_status tandem_pg_relations_learn(tandem_pg_relation **relations, tandem_pg_server *server,
                                        const tandem_pg_message *message) {
    tandem_pg_relation *made = create(message), *replaced;
    if (!made) return tandem_no_memory();
    tandem_status status = TANDEM_OK;
    for (size_t i = 0; i < made->count && status == TANDEM_OK; i++)
        status = resolve(server, &made->columns[i].type);
    if (status == TANDEM_OK) {
        HASH_REPLACE(hh, *relations, oid, sizeof made->oid, made, replaced);
        destroy(replaced);
        if (made->hh.tbl) return TANDEM_OK;
        status = tandem_no_memory();
    }
    destroy(made);
    return status;
}

static tandem_cell spell(tandem_cell cell, uint32_t type) {
    if (cell.state != TANDEM_CELL_TEXT) return cell;
    const char *text = cell.bytes.data;
    switch (type) {
    case BOOL:
        cell.bytes = tandem_str(cell.bytes.size && *text == 't' ? "1" : "0");
        break;
    case BYTEA:
        cell.bytes = tandem_bytes_after(cell.bytes, tandem_min(cell.bytes.size, 2));
        break;
    case BPCHAR:
        while (cell.bytes.size && text[cell.bytes.size - 1] == ' ') cell.bytes.size--;
        break;
    case BIT:
        cell.state = cell.bytes.size == 1 ? TANDEM_CELL_TEXT : TANDEM_CELL_OPAQUE;
        break;
    case CHAR:
    case NAME:
    case INT8:
    case INT2:
    case INT4:
    case TEXT:
    case OID:
    case VARCHAR:
    case DATE:
    case NUMERIC:
    case UUID:
        break;
    default:
        cell.state = TANDEM_CELL_OPAQUE;
    }
    return cell;
}

/* A row of the key alone has NULL in the other columns, whatever they held. An update with no old
 * row left the key as it was. */
static void read_old_row(tandem_pg_relation *self, const tandem_pg_message *message) {
    tandem_pg_list row = message->old_row;
    for (size_t i = 0; i < self->count; i++) {
        const tandem_pg_column *column = &self->columns[i];
        tandem_cell cell =
            message->old_kind ? spell(tandem_pg_take_cell(&row), column->type) : self->after[i];
        bool is_logged = message->old_kind == 'O' || column->is_key;
        bool is_known = is_logged && cell.state != TANDEM_CELL_UNCHANGED;
        self->before[i] = is_known ? cell : (tandem_cell){.state = TANDEM_CELL_UNKNOWN};
    }
}

bool tandem_pg_relations_read(tandem_pg_relation *relations, uint32_t oid,
                              const tandem_pg_message *message, tandem_change *change) {
    tandem_pg_relation *self;
    HASH_FIND(hh, relations, &oid, sizeof oid, self);
    if (!self) return false;
    *change =
        (tandem_change){.kind = TANDEM_CHANGE_TABLE, .schema = self->schema, .table = self->table};
    if (message->kind == TANDEM_PG_TRUNCATE) return true;

    bool has_new = message->kind != TANDEM_PG_DELETE, has_old = message->kind != TANDEM_PG_INSERT;
    tandem_pg_list row = message->new_row;
    if ((has_new && row.count != self->count) ||
        (message->old_kind && message->old_row.count != self->count))
        return false;
    for (size_t i = 0; i < row.count; i++)
        self->after[i] = spell(tandem_pg_take_cell(&row), self->columns[i].type);
    if (has_old) read_old_row(self, message);
    change->kind = !has_old  ? TANDEM_CHANGE_INSERT
                   : has_new ? TANDEM_CHANGE_UPDATE
                             : TANDEM_CHANGE_DELETE;
    change->columns = self->names;
    change->column_count = self->count;
    change->before = has_old ? self->before : NULL;
    change->after = has_new ? self->after : NULL;
    return true;
}

void tandem_pg_relations_free(tandem_pg_relation **relations) {
    tandem_pg_relation *each = *relations;
    HASH_CLEAR(hh, *relations);
    for (tandem_pg_relation *next; each; each = next) {
        next = each->hh.next;
        destroy(each);
    }
}
