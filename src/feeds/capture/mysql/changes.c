#include "feeds/capture/mysql/changes.h"

#include "base/clock.h"
#include "base/error.h"
#include "feeds/capture/route.h"

#include <strings.h>

static tandem_status route(void *context, const tandem_change *change) {
    binlog_changes *self = context;
    tandem_status status = tandem_binlog_await(self->horizon, self->place);
    if (status != TANDEM_OK) return status;
    return tandem_route_change(self->horizon->stream, self->rules, change, self->committed_us);
}

tandem_status tandem_binlog_take_everything(binlog_changes *changes, const char *reason) {
    tandem_worker *worker = changes->horizon->stream->worker;
    if (reason != changes->last_reason || tandem_now_ms() >= worker->quiet_until_ms)
        tandem_worker_log(worker, TANDEM_LOG_WARNING, "invalidating all that the rules cover: %s",
                          reason);
    changes->last_reason = reason;
    return route(changes, &(tandem_change){.kind = TANDEM_CHANGE_EVERYTHING});
}

static tandem_status widen(binlog_changes *self, const binlog_name *name) {
    if (!binlog_is_covered(self->rules, name)) return TANDEM_OK;
    return route(self, &(tandem_change){.kind = TANDEM_CHANGE_TABLE,
                                        .schema = tandem_str(name->schema),
                                        .table = tandem_str(name->table)});
}

/* The rows that a foreign key changes are not in the log, and may cascade in their turn. */
static tandem_status cascade(binlog_changes *self, const binlog_table *parent, bool deletes,
                             bool updates) {
    tandem_status status = TANDEM_OK;
    for (binlog_cascade *key = parent->cascades; key && status == TANDEM_OK; key = key->next) {
        bool acts = (deletes && key->on_delete) || (updates && key->on_update);
        if (!acts || key->child->visit == self->visit) continue;
        key->child->visit = self->visit;
        status = widen(self, &key->child->name);
        if (status == TANDEM_OK) status = cascade(self, key->child, true, true);
    }
    return status;
}

static tandem_status load(binlog_changes *self) {
    binlog_server *server = self->horizon->server;
    tandem_status status = tandem_binlog_schema_load(server->db, self->rules, &self->schema);
    return status == TANDEM_OK ? tandem_binlog_server_end(server, &self->loaded_at) : status;
}

tandem_status tandem_binlog_changes_start(binlog_changes *changes, uint64_t known_hash) {
    tandem_status status = load(changes);
    if (changes->schema.hash != known_hash) changes->certain_from = changes->loaded_at;
    for (binlog_table *table = changes->schema.tables; table; table = table->next) {
        table->certain_from = changes->certain_from;
        if (status == TANDEM_OK && table->is_forbidden)
            status = tandem_fail(TANDEM_REFUSED,
                                 "the rules depend on a table whose definition this user may not "
                                 "see. Run: GRANT SELECT ON %s.%s TO this user",
                                 table->name.schema, table->name.table);
    }
    return status;
}

static binlog_table *find_same(const binlog_schema *schema, const binlog_table *table) {
    binlog_table *found = tandem_binlog_schema_find(schema, &table->name);
    return found && found->hash == table->hash ? found : NULL;
}

/* No statement need name a table that has changed: its database may have been dropped, or the
 * statement kept out of the log. */
static tandem_status reload(binlog_changes *self) {
    tandem_status status = tandem_binlog_await(self->horizon, self->place);
    if (status != TANDEM_OK) return status;
    binlog_schema old = self->schema;
    status = load(self);
    if (self->schema.hash != old.hash) self->certain_from = self->loaded_at;
    for (binlog_table *table = self->schema.tables; table; table = table->next) {
        const binlog_table *same = find_same(&old, table);
        table->certain_from = same ? same->certain_from : self->loaded_at;
        table->checked_id = same ? same->checked_id : 0;
    }
    for (binlog_table *table = old.tables; table && status == TANDEM_OK; table = table->next)
        if (!find_same(&self->schema, table)) status = widen(self, &table->name);
    tandem_binlog_schema_free(&old);
    return status;
}

void tandem_binlog_changes_free(binlog_changes *changes) {
    tandem_binlog_schema_free(&changes->schema);
    tandem_binlog_rows_scratch_free(&changes->scratch);
}

uint64_t tandem_binlog_changes_hash(const binlog_changes *changes) {
    return binlog_is_before(changes->place, changes->certain_from) ? 0 : changes->schema.hash;
}

bool tandem_binlog_changes_watch(const binlog_changes *changes, const binlog_name *name) {
    return binlog_is_covered(changes->rules, name) ||
           tandem_binlog_schema_find(&changes->schema, name);
}

/* A table gets a new id whenever it is altered, even by a statement that is not logged. */
static tandem_status find_current(binlog_changes *self, const binlog_name *name, uint64_t id,
                                  binlog_table **table) {
    *table = tandem_binlog_schema_find(&self->schema, name);
    if (!*table || (*table)->checked_id == id || !binlog_is_before(self->loaded_at, self->place))
        return TANDEM_OK;
    bool is_same;
    (*table)->checked_id = id;
    tandem_status status =
        tandem_binlog_table_check(self->horizon->server->db, self->rules, *table, &is_same);
    if (status == TANDEM_OK && !is_same) status = reload(self);
    *table = tandem_binlog_schema_find(&self->schema, name);
    return status;
}

/* It is new since the schema was read, or this user may not see it. */
static tandem_status take_stranger(binlog_changes *self, const binlog_name *name) {
    enum { RELOAD_EVERY_MS = 5000 };
    tandem_status status = widen(self, name);
    if (status != TANDEM_OK || tandem_now_ms() < self->next_search_ms) return status;
    self->next_search_ms = tandem_now_ms() + RELOAD_EVERY_MS;
    status = reload(self);
    if (status == TANDEM_OK && !tandem_binlog_schema_find(&self->schema, name))
        tandem_worker_log(self->horizon->stream->worker, TANDEM_LOG_WARNING,
                          "each change to %s.%s invalidates all that it may affect, as this user "
                          "cannot see it. Grant SELECT on it or, if the rules mean another "
                          "database's table, write DATABASE.%s there",
                          name->schema, name->table, name->table);
    return status;
}

tandem_status tandem_binlog_take_rows(binlog_changes *changes, const binlog_map *map,
                                      const binlog_rows *rows) {
    binlog_table *table;
    tandem_status status = find_current(changes, &map->name, binlog_table_id(rows->body), &table);
    if (status != TANDEM_OK) return status;
    if (!table) return take_stranger(changes, &map->name);

    binlog_rows_job job = {map, table, &changes->scratch, .context = changes};
    if (binlog_is_covered(changes->rules, &map->name)) job.take = route;
    bool is_certain = binlog_is_before(table->certain_from, changes->place);
    status = is_certain ? tandem_binlog_rows_read(rows, &job) : TANDEM_NOT_FOUND;
    if (status == TANDEM_NOT_FOUND) {
        job.updates_cascading = rows->kind == TANDEM_CHANGE_UPDATE;
        status = widen(changes, &map->name);
    }
    if (status != TANDEM_OK || (rows->shows_cascades && !changes->horizon->server->is_mariadb))
        return status;
    changes->visit++;
    bool deletes = rows->kind == TANDEM_CHANGE_DELETE ||
                   (rows->kind == TANDEM_CHANGE_UPDATE && table->is_versioned);
    return cascade(changes, table, deletes, job.updates_cascading);
}

/* The server may fold the case of names, and a statement has them as they were typed. */
static bool may_be_watched(const binlog_changes *self, const binlog_name *name) {
    for (const binlog_table *table = self->schema.tables; table; table = table->next)
        if (!strcasecmp(table->name.table, name->table)) return true;
    return binlog_is_covered(self->rules, name);
}

static bool is_ascii(const binlog_name *name) {
    return tandem_binlog_is_ascii(tandem_str(name->schema)) &&
           tandem_binlog_is_ascii(tandem_str(name->table));
}

/* A foreign key that is gone from today's schema may have cascaded since it was last read. */
static tandem_status take_foreign_keys(binlog_changes *self, const binlog_name *name,
                                       sql_scanner rest) {
    if (!tandem_sql_skip_to(&rest, "FOREIGN CONSTRAINT ")) return TANDEM_OK;
    tandem_status status = TANDEM_OK;
    self->visit++;
    for (const binlog_table *table = self->schema.tables; table; table = table->next)
        if (status == TANDEM_OK && !strcasecmp(table->name.table, name->table))
            status = cascade(self, table, true, true);
    return status;
}

tandem_status tandem_binlog_take_definition(binlog_changes *changes, sql_effect effect,
                                            sql_scanner *scanner) {
    bool should_reload = effect == SQL_DROP_DATABASE;
    tandem_status status = TANDEM_OK;
    for (binlog_name name; status == TANDEM_OK && effect != SQL_DROP_DATABASE &&
                           tandem_sql_next_table(scanner, &name);) {
        if (changes->horizon->server->folds_names && !is_ascii(&name)) {
            should_reload = true;
            status = tandem_binlog_take_everything(changes, "a name's case may have been folded");
        } else if (may_be_watched(changes, &name)) {
            should_reload = true;
            status = widen(changes, &name);
            if (status == TANDEM_OK) status = take_foreign_keys(changes, &name, *scanner);
        }
        if (effect == SQL_FIRST_TABLE) break;
    }
    return status == TANDEM_OK && should_reload ? reload(changes) : status;
}
