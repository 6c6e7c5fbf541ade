#include "feeds/capture/postgres/publication.h"

#include <jansson.h>
#include <libpq-fe.h>
#include <stdio.h>
#include <stdlib.h>

/* From this version a replica identity with a generated column counts only if that is published. */
enum { PUBLISHES_GENERATED = 180000 };

enum {
    SCHEMA,
    TABLE,
    RELATION,
    QUOTED_NAME,
    FINGERPRINT,
    HOLDS_ROWS,
    IS_LOGGED,
    HAS_IDENTITY,
    IS_OWNED,
    IS_LISTED,   /* by name in the publication, if only in part */
    IS_PUBLISHED /* whole: by name, through a partitioned table, or with all tables */
};

/* A row's xmin changes when the row does, and so reveals even DDL that was undone since. This takes
 * no lock on any user's table. A table that is listed and no longer covered has a NULL schema. */
static const char list_members[] =
    "WITH RECURSIVE p AS (SELECT oid, xmin, puballtables FROM pg_publication WHERE pubname = $1),"
    " listed AS (SELECT r.oid, prrelid, coalesce(j->>'prqual', j->>'prattrs') IS NULL AS is_whole"
    "  FROM p JOIN pg_publication_rel r ON prpubid = p.oid, to_jsonb(r) j),"
    " member(schema, name, oid) AS ("
    "  SELECT nspname, relname, c.oid FROM jsonb_array_elements($2) w"
    "   JOIN pg_class c ON lower(relname) = lower((w->>1) COLLATE \"C\")"
    "   JOIN pg_namespace n ON n.oid = relnamespace"
    "   WHERE relkind IN ('r', 'p') AND c.oid >= 16384"
    "    AND lower((w->>0) COLLATE \"C\") IN ('', lower(nspname))"
    "  UNION SELECT schema, name, inhrelid FROM member JOIN pg_inherits ON inhparent = oid)"
    "SELECT schema, name, c.oid, c.oid::regclass,"
    " hashtextextended(concat_ws(' ', p.oid, p.xmin, c.oid, c.xmin, entries,"
    "  ARRAY(SELECT xmin FROM pg_inherits WHERE inhrelid = c.oid ORDER BY inhseqno),"
    "  ARRAY(SELECT concat(a.xmin, ARRAY(SELECT xmin FROM pg_enum WHERE enumtypid = atttypid"
    "   ORDER BY oid)) FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0"
    "   ORDER BY attnum)), 0),"
    " relkind <> 'p', relkind = 'r' AND relpersistence = 'p',"
    " CASE relreplident WHEN 'f' THEN NOT EXISTS"
    "  (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v')"
    " ELSE EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indimmediate AND"
    "  CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END) END,"
    " pg_has_role(relowner, 'USAGE'), prrelid IS NOT NULL,"
    " coalesce(is_whole, true) AND (puballtables OR entries IS NOT NULL)"
    " FROM member m FULL JOIN listed ON prrelid = m.oid"
    " JOIN pg_class c ON c.oid = coalesce(m.oid, prrelid) LEFT JOIN p ON true,"
    " LATERAL (SELECT nullif(ARRAY(SELECT r.oid FROM pg_publication_rel r WHERE prpubid = p.oid"
    "  AND r.prrelid = ANY (c.oid || ARRAY(SELECT relid::oid FROM pg_partition_ancestors(c.oid)))"
    "  ORDER BY 1), '{}')) e(entries)"
    " WHERE relpersistence <> 't' ORDER BY c.oid";

static tandem_status list_wanted(tandem_pg_publication *self) {
    json_t *tables = json_array();
    bool failed = !tables;
    tandem_bytes schema, table;
    for (size_t i = 0; tandem_rules_table(self->server->config->rules, i, &schema, &table); i++)
        failed |=
            json_array_append_new(tables, json_pack("[s%s%]", schema.size ? schema.data : "",
                                                    schema.size, table.data, table.size)) != 0;
    self->wanted = failed ? NULL : json_dumps(tables, JSON_COMPACT);
    json_decref(tables);
    return self->wanted ? TANDEM_OK : tandem_no_memory();
}

static tandem_status create(tandem_pg_server *server) {
    const char *name = server->publication;
    tandem_status status = tandem_pg_ask(server, server->db, "CREATE PUBLICATION %s", name);
    if (status != TANDEM_REFUSED) return status;
    return tandem_fail(status,
                       "%s. As a superuser, run: CREATE PUBLICATION %s; ALTER PUBLICATION %s OWNER "
                       "TO %s",
                       tandem_last_error(), name, name, server->role);
}

tandem_status tandem_pg_publication_open(tandem_pg_publication *self, const char **comment) {
    tandem_pg_server *server = self->server;
    tandem_status status = self->wanted ? TANDEM_OK : list_wanted(self);
    if (status != TANDEM_OK) return status;
    status = tandem_pg_ask(server, server->db,
                           "SELECT pg_has_role(pubowner, 'USAGE'), obj_description(oid,"
                           " 'pg_publication') FROM pg_publication WHERE pubname = '%s'",
                           server->publication);
    if (status != TANDEM_OK) return status;
    *comment = tandem_pg_text(&server->rows, 0, 1);
    if (!server->rows.count) return create(server);
    if (tandem_pg_is_true(&server->rows, 0, 0)) return TANDEM_OK;
    return tandem_fail(TANDEM_REFUSED,
                       "the role does not own its publication. As a superuser, run: ALTER "
                       "PUBLICATION %s OWNER TO %s",
                       server->publication, server->role);
}

/* Through its root, a partition's TRUNCATE would not be published. */
static tandem_status set_options(tandem_pg_server *server) {
    bool has_generated = server->version >= PUBLISHES_GENERATED;
    tandem_status status = tandem_pg_ask(
        server, server->db,
        "SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT pubviaroot %s"
        " FROM pg_publication WHERE pubname = '%s'",
        has_generated ? "AND pubgencols = 's'" : "", server->publication);
    if (status != TANDEM_OK || tandem_pg_is_true(&server->rows, 0, 0)) return status;
    return tandem_pg_ask(server, server->db,
                         "ALTER PUBLICATION %s SET (publish = 'insert, update, delete, truncate',"
                         " publish_via_partition_root = false %s)",
                         server->publication,
                         has_generated ? ", publish_generated_columns = stored" : "");
}

static tandem_status survey(tandem_pg_publication *self) {
    self->count = 0;
    return tandem_db_query(self->server->db, list_members,
                           TANDEM_DB_VALUES(tandem_db_text(tandem_str(self->server->publication)),
                                            tandem_db_text(tandem_str(self->wanted))),
                           &self->rows);
}

static bool is(const tandem_pg_publication *self, size_t row, size_t column) {
    return tandem_pg_is_true(&self->rows, row, column);
}

static bool is_covered(const tandem_pg_publication *self, size_t row) {
    return *tandem_pg_text(&self->rows, row, SCHEMA);
}

static uint32_t relation_at(const tandem_pg_publication *self, size_t row) {
    return (uint32_t)tandem_db_cell_number(&self->rows, row, RELATION);
}

/* A table that is locked, or has just gone, stays dark until a later try. */
static void alter(tandem_pg_publication *self, const char *verb, size_t row) {
    tandem_pg_server *server = self->server;
    const char *name = tandem_pg_text(&self->rows, row, QUOTED_NAME);
    if (tandem_pg_ask(server, server->db, "ALTER PUBLICATION %s %s TABLE ONLY %s",
                      server->publication, verb, name) != TANDEM_OK)
        tandem_worker_log(server->worker, TANDEM_LOG_WARNING,
                          "cannot yet change how %s is published: %s", name, tandem_last_error());
}

/* Partitions are listed one by one, so that a new one is checked before it is published. */
static bool mend(tandem_pg_publication *self, size_t row) {
    bool is_repeat = row && relation_at(self, row) == relation_at(self, row - 1);
    if (is_repeat || !is(self, row, HOLDS_ROWS)) return false;
    bool belongs = is_covered(self, row) && is(self, row, IS_LOGGED) && is(self, row, HAS_IDENTITY);
    bool must_add = belongs && !is(self, row, IS_PUBLISHED) && is(self, row, IS_OWNED);
    bool must_drop = is(self, row, IS_LISTED) && (!belongs || !is(self, row, IS_PUBLISHED));
    if (must_drop) alter(self, "DROP", row);
    if (must_add) alter(self, "ADD", row);
    return must_add || must_drop;
}

static void diagnose(tandem_pg_publication *self, size_t row) {
    const char *name = tandem_pg_text(&self->rows, row, QUOTED_NAME);
    if (!is(self, row, IS_LOGGED))
        snprintf(
            self->problem, sizeof self->problem,
            "%s is unlogged or foreign, so its changes are not in the log. Leave it out of the "
            "rules, or run: ALTER TABLE %s SET LOGGED",
            name, name);
    else if (!is(self, row, HAS_IDENTITY))
        snprintf(self->problem, sizeof self->problem,
                 "%s has no replica identity, so publishing it would make its UPDATE and DELETE "
                 "fail. Give it a primary key, or run: ALTER TABLE %s REPLICA IDENTITY FULL",
                 name, name);
    else if (!is(self, row, IS_OWNED))
        snprintf(self->problem, sizeof self->problem,
                 "the role does not own %s, so it cannot publish it. As a superuser, run: ALTER "
                 "PUBLICATION %s ADD TABLE %s",
                 name, self->server->publication, name);
}

static tandem_status collect(tandem_pg_publication *self) {
    free(self->members);
    self->members = calloc(self->rows.count + 1, sizeof *self->members);
    if (!self->members) return tandem_no_memory();
    self->problem[0] = '\0';
    for (size_t row = 0; row < self->rows.count; row++) {
        if (!is_covered(self, row)) continue;
        bool is_lit = is(self, row, IS_LOGGED) && is(self, row, IS_PUBLISHED);
        bool is_dark = is(self, row, HOLDS_ROWS) && !is_lit;
        if (is_dark) diagnose(self, row);
        self->members[self->count++] = (tandem_pg_member){
            tandem_pg_text(&self->rows, row, SCHEMA), tandem_pg_text(&self->rows, row, TABLE),
            relation_at(self, row), (uint64_t)tandem_db_cell_number(&self->rows, row, FINGERPRINT),
            is_dark};
    }
    return TANDEM_OK;
}

tandem_status tandem_pg_publication_update(tandem_pg_publication *self) {
    tandem_status status = set_options(self->server);
    if (status == TANDEM_OK) status = survey(self);
    if (status != TANDEM_OK) return status;
    bool is_altered = false;
    for (size_t row = 0; row < self->rows.count && !self->server->worker->is_stopping; row++)
        is_altered |= mend(self, row);
    if (is_altered) status = survey(self);
    return status == TANDEM_OK ? collect(self) : status;
}

tandem_status tandem_pg_publication_comment(tandem_pg_publication *self, const char *comment) {
    tandem_pg_server *server = self->server;
    char *literal = PQescapeLiteral(tandem_db_postgres(server->db), comment, strlen(comment));
    if (!literal) return tandem_db_postgres_fail(server->db, NULL);
    tandem_status status = tandem_pg_ask(server, server->db, "COMMENT ON PUBLICATION %s IS %s",
                                         server->publication, literal);
    PQfreemem(literal);
    return status;
}

static int compare_relation(const void *relation, const void *member) {
    uint32_t a = *(const uint32_t *)relation, b = ((const tandem_pg_member *)member)->relation;
    return (a > b) - (a < b);
}

const tandem_pg_member *tandem_pg_publication_find(const tandem_pg_publication *self,
                                                   uint32_t relation, size_t *count) {
    *count = 0;
    const tandem_pg_member *first =
        bsearch(&relation, self->members, self->count, sizeof *first, compare_relation);
    if (!first) return NULL;
    while (first > self->members && first[-1].relation == relation) first--;
    while (first + *count < self->members + self->count && first[*count].relation == relation)
        ++*count;
    return first;
}

void tandem_pg_publication_free(tandem_pg_publication *self) {
    free(self->wanted);
    free(self->members);
    tandem_db_rows_free(&self->rows);
    *self = (tandem_pg_publication){.server = self->server};
}
