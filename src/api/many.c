#include "api/many.h"

#include "api/check.h"
#include "api/hit.h"
#include "engine/scope.h"
#include "engine/survey.h"

#include <stdio.h>

/* Redis does nothing else during an MGET, and takes about a millisecond over this many. */
enum { KEYS_PER_SURVEY = 4096 };

/* How far ahead of its use a key's bucket is asked for. */
enum { LOOK_AHEAD = 8 };

void tandem_many_settle(tandem_many *many, size_t index, tandem_verdict verdict) {
    if (!many->statuses) return;
    many->statuses[index] = tandem_report_verdict(verdict, &many->values[index],
                                                  many->infos ? &many->infos[index] : NULL);
    if (tandem_is_error(verdict.status) && many->status == TANDEM_OK) {
        many->status = verdict.status;
        (void)snprintf(many->message, sizeof many->message, "%s", tandem_last_error());
    }
    if (verdict.wants_refresh && many->supplier.retain)
        tandem_builder_add(&many->due, (tandem_bytes){&many->keys[index], sizeof *many->keys});
    else if (verdict.wants_refresh)
        tandem_convoy_add(many, index, true, NULL);
}

/* Leaves TANDEM_MISS for the keys that must take the long way, and says how many there are. */
static size_t take_plain_hits(tandem_many *many, size_t count, tandem_thread *thread) {
    tandem_engine *engine = tandem_engine_of(many->cache);
    const tandem_bytes *keys = many->keys;
    const tandem_ask ask = many->request.ask;
    uint64_t now_ms = tandem_latest_now_ms(&thread->clock), hashes[LOOK_AHEAD];
    tandem_query query = tandem_query_of(engine, &ask, tandem_str(""));
    size_t missed = 0;
    for (size_t ahead = 0; ahead < count + LOOK_AHEAD; ahead++) {
        uint64_t *hash = &hashes[ahead % LOOK_AHEAD];
        if (ahead >= LOOK_AHEAD) {
            size_t i = ahead - LOOK_AHEAD;
            query.place.key = keys[i];
            query.place.hash = *hash;
            many->statuses[i] = tandem_is_plain_key(keys[i])
                                    ? tandem_hit(engine, thread, &query, now_ms, &many->values[i])
                                    : TANDEM_MISS;
            missed += many->statuses[i] == TANDEM_MISS;
        }
        *hash = ahead < count && tandem_is_plain_key(keys[ahead])
                    ? tandem_query_of(engine, &ask, keys[ahead]).place.hash
                    : 0;
        tandem_local_prefetch(&engine->local, thread, *hash);
    }
    return missed;
}

/* The keys that one survey is for. */
typedef struct chunk {
    tandem_sought *keys;
    size_t *indexes, count, capacity;
    tandem_builder names;
} chunk;

static void survey(tandem_many *many, chunk *asked) {
    tandem_engine *engine = tandem_engine_of(many->cache);
    const char *name = asked->names.buffer.data;
    for (size_t i = 0; i < asked->count && !asked->names.failed;
         name += asked->keys[i++].name.size) {
        asked->keys[i].name.data = name;
        asked->keys[i].hash = tandem_name_hash(engine, asked->keys[i].name);
    }
    tandem_survey made;
    tandem_survey_init(&made, engine, asked->keys, asked->names.failed ? 0 : asked->count);
    tandem_runtime_run(&many->cache->core->runtime, &made.op);
    tandem_request request = many->request;
    for (size_t i = 0; i < asked->count; i++) {
        size_t index = asked->indexes[i];
        tandem_verdict verdict;
        request.value = &many->values[index];
        if (made.count && tandem_survey_answers(engine, &asked->keys[i], &request, &verdict))
            tandem_many_settle(many, index, verdict);
        else
            tandem_convoy_add(many, index, false, made.count ? &asked->keys[i] : NULL);
    }
    tandem_survey_free(&made);
    tandem_builder_reset(&asked->names);
    asked->count = 0;
}

static void add_to_survey(tandem_many *many, chunk *asked, size_t index) {
    size_t name_at = asked->names.buffer.size;
    tandem_wire_name(&asked->names, tandem_key_parts(&many->cache->scope, many->keys[index]));
    tandem_sought *key = &asked->keys[asked->count];
    key->ask = &many->request.ask;
    key->name.size = asked->names.buffer.size - name_at;
    asked->indexes[asked->count++] = index;
    if (asked->count == asked->capacity) survey(many, asked);
}

static void take_the_long_way(tandem_many *many, size_t count, size_t missed) {
    TANDEM_UNCANCELLABLE;
    tandem_engine *engine = tandem_engine_of(many->cache);
    tandem_request request = many->request;
    chunk asked = {.capacity = tandem_min(missed, KEYS_PER_SURVEY)};
    if (tandem_survey_suits(engine, &request)) {
        asked.keys = malloc(asked.capacity * sizeof *asked.keys);
        asked.indexes = malloc(asked.capacity * sizeof *asked.indexes);
    }
    uint64_t now_ms = tandem_now_ms();
    for (size_t i = 0; i < count; i++) {
        if (many->statuses[i] != TANDEM_MISS) continue;
        request.value = &many->values[i];
        tandem_verdict verdict = {.status = tandem_check_name(many->keys[i], "key")};
        if (verdict.status != TANDEM_OK ||
            (!request.outer &&
             tandem_glance(engine, &request, many->keys[i], NULL, now_ms, &verdict)))
            tandem_many_settle(many, i, verdict);
        else if (asked.keys && asked.indexes)
            add_to_survey(many, &asked, i);
        else
            tandem_convoy_add(many, i, false, NULL);
    }
    if (asked.count) survey(many, &asked);
    tandem_builder_free(&asked.names);
    free(asked.indexes);
    free(asked.keys);
}

static void free_many(tandem_many *many) { tandem_builder_free(&many->due); }

static tandem_status read_many(tandem_cache *cache, const tandem_bytes *keys, size_t count,
                               const tandem_options *options, tandem_supplier supplier,
                               tandem_buffer *values, tandem_status *statuses) {
    tandem_status status = tandem_check_batch(keys, count, "keys");
    if (status == TANDEM_OK) status = tandem_check_batch(values, count, "values");
    if (status == TANDEM_OK) status = tandem_check_batch(statuses, count, "statuses");
    if (status != TANDEM_OK) return status;
    __attribute__((cleanup(free_many))) tandem_many many = {.cache = cache,
                                                            .request.loads = supplier.many != NULL,
                                                            .keys = keys,
                                                            .values = values,
                                                            .statuses = statuses};
    tandem_options full;
    status = tandem_check_read(cache, options, &full, &many.request);
    many.infos = full.info;
    many.supplier =
        (tandem_supplier){NULL, supplier.many, supplier.context, full.retain, full.release};
    for (size_t i = 0; i < count && status != TANDEM_OK; i++)
        tandem_many_settle(&many, i, (tandem_verdict){.status = status});
    if (status != TANDEM_OK) return status;

    bool is_plain = !many.request.outer && tandem_is_plain(&full);
    for (size_t i = 0; i < count && !is_plain; i++) statuses[i] = TANDEM_MISS;
    size_t missed = is_plain ? take_plain_hits(&many, count, tandem_this_thread) : count;
    if (missed) take_the_long_way(&many, count, missed);
    tandem_convoy_run(&many);
    if (many.due.buffer.size && !many.due.failed)
        tandem_refresh_later(cache, &many.request.ask, (const void *)many.due.buffer.data,
                             many.due.buffer.size / sizeof *keys, &many.supplier);
    return many.status == TANDEM_OK ? TANDEM_OK : tandem_fail(many.status, "%s", many.message);
}

void tandem_refresh_many(tandem_cache *cache, const tandem_ask *ask, const tandem_bytes *keys,
                         size_t count, const tandem_supplier *supplier) {
    tandem_many many = {.cache = cache,
                        .request = {.ask = *ask, .loads = true},
                        .supplier = *supplier,
                        .keys = keys};
    for (size_t i = 0; i < count && tandem_thread_get(); i++)
        tandem_convoy_add(&many, i, true, NULL);
    tandem_convoy_run(&many);
}

tandem_status tandem_get_many(tandem_cache *cache, const tandem_bytes *keys, size_t count,
                              const tandem_options *options, tandem_buffer *values,
                              tandem_status *statuses) {
    return read_many(cache, keys, count, options, (tandem_supplier){0}, values, statuses);
}

tandem_status tandem_get_many_or_load(tandem_cache *cache, const tandem_bytes *keys, size_t count,
                                      const tandem_options *options, tandem_batch_loader loader,
                                      void *context, tandem_buffer *values,
                                      tandem_status *statuses) {
    if (!loader) return tandem_fail(TANDEM_INVALID, "loader is NULL");
    return read_many(cache, keys, count, options,
                     (tandem_supplier){.many = loader, .context = context}, values, statuses);
}
