#include "feeds/capture/postgres/watch.h"

#include "base/clock.h"
#include "feeds/capture/route.h"
#include "feeds/rules/model.h"

#include <stdlib.h>

enum {
    FORMAT = 1,
    LOOK_MS = 1000,
    FIRST_LOOK_MS = 50, /* after a change, when most writers have ended */
    REST_FACTOR = 20    /* a vast catalog takes at most a twentieth of the time */
};

/* A transaction keeps its locks until readers can see what it did. */
static const char list_writers[] =
    "SELECT writers, NOT writers @> $1::text[] FROM (SELECT ARRAY(SELECT DISTINCT"
    " virtualtransaction FROM pg_locks WHERE virtualtransaction = ANY ($1::text[])"
    " OR mode = 'RowExclusiveLock' AND relation = ANY ($2::oid[]) AND database ="
    " (SELECT oid FROM pg_database WHERE datname = current_database())) AS writers OFFSET 0) w";

static json_t *table_in(json_t *tables, const char *schema, const char *table) {
    return json_object_get(json_object_get(tables, schema), table);
}

static bool put_table(json_t *tables, const char *schema, const char *table, json_int_t value) {
    if (!json_object_get(tables, schema)) json_object_set_new(tables, schema, json_object());
    return !json_object_set_new(json_object_get(tables, schema), table, json_integer(value));
}

/* A table's fingerprint is made from its rules' and all of its members'. NULL if memory ran out. */
static json_t *list_tables(const tandem_pg_publication *publication, bool only_dark) {
    json_t *tables = json_object();
    for (size_t i = 0; i < publication->count; i++) {
        const tandem_pg_member *each = &publication->members[i];
        if (only_dark && !each->is_dark) continue;
        uint64_t sum = (uint64_t)json_integer_value(table_in(tables, each->schema, each->table));
        sum += each->fingerprint + tandem_rules_fingerprint(publication->server->config->rules,
                                                            tandem_str(each->schema),
                                                            tandem_str(each->table));
        if (put_table(tables, each->schema, each->table, (json_int_t)sum)) continue;
        json_decref(tables);
        return NULL;
    }
    return tables;
}

/* Adds to `changed` the tables of `these` that `those` lacks, or has otherwise. */
static bool add_differences(json_t *changed, json_t *these, json_t *those) {
    const char *schema, *table;
    json_t *tables, *fingerprint;
    json_object_foreach(these, schema, tables) {
        json_object_foreach(tables, table, fingerprint) {
            if (json_equal(fingerprint, table_in(those, schema, table))) continue;
            if (!put_table(changed, schema, table, 0)) return false;
        }
    }
    return true;
}

static tandem_status route(tandem_pg_watch *self, const tandem_change *change) {
    return tandem_route_change(self->stream, self->slot->server->config->rules, change, 0);
}

static tandem_status invalidate(tandem_pg_watch *self, json_t *tables) {
    const char *schema, *table;
    json_t *named, *fingerprint;
    json_object_foreach(tables, schema, named) {
        json_object_foreach(named, table, fingerprint) {
            tandem_status status = route(self, &(tandem_change){.kind = TANDEM_CHANGE_TABLE,
                                                                .schema = tandem_str(schema),
                                                                .table = tandem_str(table)});
            if (status != TANDEM_OK) return status;
        }
    }
    return TANDEM_OK;
}

static void list_relations(const tandem_pg_publication *publication, json_t *tables,
                           tandem_builder *array) {
    tandem_builder_add(array, tandem_str("{0"));
    for (size_t i = 0; i < publication->count; i++) {
        const tandem_pg_member *each = &publication->members[i];
        if (!table_in(tables, each->schema, each->table)) continue;
        tandem_builder_add_char(array, ',');
        tandem_builder_add_decimal(array, each->relation);
    }
    tandem_builder_add_char(array, '}');
}

/* Adds those that are writing to the `changed` tables, and drops those that have ended. */
static tandem_status track_writers(tandem_pg_watch *self, json_t *changed, bool *has_any_ended) {
    tandem_pg_server *server = self->slot->server;
    tandem_builder relations = {0};
    list_relations(&self->publication, changed, &relations);
    tandem_bytes writers = tandem_str(self->writers.size ? self->writers.data : "{}");
    tandem_status status =
        relations.failed
            ? tandem_no_memory()
            : tandem_db_query(server->db, list_writers,
                              TANDEM_DB_VALUES(tandem_db_text(writers),
                                               tandem_db_text(tandem_builder_bytes(&relations))),
                              &server->rows);
    tandem_builder_free(&relations);
    if (status != TANDEM_OK) return status;
    *has_any_ended = tandem_pg_is_true(&server->rows, 0, 1);
    const char *running = tandem_pg_text(&server->rows, 0, 0);
    if (!strcmp(running, "{}")) running = "";
    return tandem_buffer_assign(&self->writers, tandem_str(running)) ? TANDEM_OK
                                                                     : tandem_no_memory();
}

static tandem_status settle(tandem_pg_watch *self) {
    json_object_clear(self->unsettled);
    json_t *state =
        json_pack("{si ss sI sO}", "tandem_capture", FORMAT, "history", self->slot->history,
                  "reset", (json_int_t)self->slot->server->reset_us, "tables", self->known);
    free(self->state);
    self->state = json_dumps(state, JSON_COMPACT);
    self->generation++;
    json_decref(state);
    return self->state ? TANDEM_OK : tandem_no_memory();
}

/* The writers are listed first, so that one which is not among them has committed in time. */
static tandem_status react(tandem_pg_watch *self, json_t *changed, bool is_all_unknown) {
    bool has_any_ended;
    tandem_status status = track_writers(self, changed, &has_any_ended);
    if (status != TANDEM_OK) return status;
    if (!add_differences(self->unsettled, changed, NULL)) return tandem_no_memory();
    if (json_object_size(changed)) self->pause_ms = FIRST_LOOK_MS;
    status = is_all_unknown ? route(self, &(tandem_change){.kind = TANDEM_CHANGE_EVERYTHING})
                            : invalidate(self, has_any_ended ? self->unsettled : changed);
    return status == TANDEM_OK && !self->writers.size ? settle(self) : status;
}

static tandem_status invalidate_dark(tandem_pg_watch *self) {
    const char *problem = self->publication.problem;
    if (*problem && !self->has_complained)
        tandem_worker_log(self->stream->worker, TANDEM_LOG_ERROR,
                          "invalidating a whole table each second: %s", problem);
    self->has_complained = *problem;
    json_t *dark = list_tables(&self->publication, true);
    tandem_status status = dark ? invalidate(self, dark) : tandem_no_memory();
    json_decref(dark);
    return status;
}

static tandem_status compare(tandem_pg_watch *self, bool is_all_unknown) {
    json_t *before = self->known, *changed = json_object();
    self->known = list_tables(&self->publication, false);
    tandem_status status = TANDEM_OK;
    if (!self->known || !changed || !add_differences(changed, before, self->known) ||
        !add_differences(changed, self->known, before))
        status = tandem_no_memory();
    else if (is_all_unknown || json_object_size(changed) || self->writers.size)
        status = react(self, changed, is_all_unknown);
    json_decref(before);
    json_decref(changed);
    self->pause_ms = self->writers.size ? tandem_min(self->pause_ms, LOOK_MS) : LOOK_MS;
    self->due_ms = tandem_now_ms() + self->pause_ms;
    self->pause_ms *= 2;
    return status == TANDEM_OK ? invalidate_dark(self) : status;
}

tandem_status tandem_pg_watch_look(tandem_pg_watch *self) {
    uint64_t began_ms = tandem_now_ms();
    tandem_status status = tandem_pg_publication_update(&self->publication);
    if (status != TANDEM_OK) return status;
    uint64_t rest_ms =
        tandem_min((tandem_now_ms() - began_ms) * REST_FACTOR, 5 * (uint64_t)LOOK_MS);
    status = compare(self, false);
    if (!self->writers.size) self->due_ms = tandem_max(self->due_ms, began_ms + rest_ms);
    return status;
}

/* Leaves `known` NULL unless the comment is a state from this server's present history. */
static tandem_status recall(tandem_pg_watch *self, const char *comment, bool *has_crashed) {
    json_t *state = json_loads(comment, 0, NULL);
    json_int_t format = json_integer_value(json_object_get(state, "tandem_capture"));
    const char *history = json_string_value(json_object_get(state, "history"));
    json_t *tables = json_object_get(state, "tables");
    if (format == FORMAT && history && !strcmp(history, self->slot->history) &&
        json_is_object(tables) && !self->slot->is_spoiled)
        self->known = json_incref(tables);
    *has_crashed =
        json_integer_value(json_object_get(state, "reset")) != self->slot->server->reset_us;
    json_decref(state);
    if (format <= FORMAT) return TANDEM_OK;
    return tandem_fail(TANDEM_REFUSED,
                       "the publication %s holds a capture's state in format %lld, and this Tandem "
                       "reads format %d: upgrade it",
                       self->slot->server->publication, (long long)format, FORMAT);
}

static tandem_status invalidate_unfollowed(void *context) {
    tandem_pg_watch *self = context;
    tandem_status status = route(self, &(tandem_change){.kind = TANDEM_CHANGE_EVERYTHING});
    return status == TANDEM_OK ? tandem_courier_flush(self->stream->courier) : status;
}

/* The log is decoded with the catalog as it was then, so the publication comes before the slot. */
static tandem_status start_over(tandem_pg_watch *self) {
    tandem_worker_log(self->stream->worker, TANDEM_LOG_WARNING,
                      "there is no position to resume from: making the slot %s, and then "
                      "invalidating all that the rules cover",
                      self->slot->server->slot);
    tandem_pg_meanwhile meanwhile = {
        "the new slot waits for the transactions that are open to end. "
        "Until then all that the rules cover is invalidated each second",
        invalidate_unfollowed, self};
    tandem_status status = tandem_pg_publication_comment(&self->publication, "");
    if (status == TANDEM_OK) status = tandem_pg_slot_renew(self->slot, &meanwhile);
    if (status == TANDEM_OK) status = tandem_pg_publication_update(&self->publication);
    return status == TANDEM_OK ? compare(self, true) : status;
}

tandem_status tandem_pg_watch_open(tandem_pg_watch *self, bool is_strict) {
    const char *comment;
    bool has_crashed = false;
    self->unsettled = json_object();
    if (!self->unsettled) return tandem_no_memory();
    tandem_status status = tandem_pg_slot_inspect(self->slot);
    if (status == TANDEM_OK) status = tandem_pg_publication_open(&self->publication, &comment);
    if (status == TANDEM_OK) status = recall(self, comment, &has_crashed);
    if (status == TANDEM_OK) status = tandem_pg_publication_update(&self->publication);
    if (status != TANDEM_OK) return status;
    if (is_strict && *self->publication.problem)
        return tandem_fail(TANDEM_REFUSED, "%s", self->publication.problem);
    if (!self->known) return start_over(self);
    /* Any session may turn synchronous_commit off, and nothing shows that one did. */
    if (has_crashed)
        tandem_worker_log(self->stream->worker, TANDEM_LOG_WARNING,
                          "invalidating all that the rules cover: the server has crashed, and may "
                          "have lost commits that readers saw");
    return compare(self, has_crashed);
}

tandem_status tandem_pg_watch_save(tandem_pg_watch *self, uint64_t generation) {
    if (!self->state || generation != self->generation) return TANDEM_OK;
    tandem_status status = tandem_pg_publication_comment(&self->publication, self->state);
    free(self->state);
    self->state = NULL;
    return status;
}

void tandem_pg_watch_close(tandem_pg_watch *self) {
    tandem_pg_publication_free(&self->publication);
    json_decref(self->known);
    json_decref(self->unsettled);
    tandem_buffer_free(&self->writers);
    free(self->state);
    *self = (tandem_pg_watch){
        .stream = self->stream, .slot = self->slot, .publication = self->publication};
}
