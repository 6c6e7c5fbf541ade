#include "engine/miss.h"

#include "engine/keep.h"
#include "engine/scope.h"
#include "local/lookup.h"

/* A note is the top of the key's hash, above the time. */
#define TIME_MASK TANDEM_LATEST_EXPIRY_MS

void tandem_note_end(tandem_engine *engine, uint64_t key_hash, uint64_t ends_ms) {
    atomic_store_explicit(&engine->ends[key_hash % TANDEM_NOTED_ENDS],
                          (key_hash & ~TIME_MASK) | tandem_min(ends_ms, TIME_MASK),
                          memory_order_relaxed);
}

/* 0 if it is not known. */
static uint64_t noted_end(const tandem_engine *engine, uint64_t key_hash) {
    uint64_t note =
        atomic_load_explicit(&engine->ends[key_hash % TANDEM_NOTED_ENDS], memory_order_relaxed);
    return (note ^ key_hash) & ~TIME_MASK ? 0 : note & TIME_MASK;
}

/* The journal takes what it has forgotten for invalidated, so it is asked well within its reach. */
static bool was_invalidated(tandem_engine *engine, const tandem_sought *key) {
    tandem_journal *journal = &engine->journal;
    tandem_span span = tandem_journal_since(journal, 0);
    span.after = span.last - tandem_min(span.last, TANDEM_JOURNAL_SIZE * 7 / 8);
    if (tandem_journal_holds(journal, span, key->hash)) return true;
    /* Redis keeps a record whose stamp has died. L1 sweeps such an entry away. */
    if (engine->settings.has_redis || tandem_span_is_empty(span)) return false;
    tandem_stamps declared = tandem_no_stamps(engine);
    tandem_declare(&declared, key->ask);
    bool holds = tandem_journal_holds(journal, span, engine->root_hash);
    for (size_t i = 0; i < declared.count && !holds; i++)
        holds = tandem_journal_holds(journal, span, declared.items[i].hash);
    tandem_stamps_free(&declared);
    return holds;
}

static tandem_cause what_is_left(tandem_engine *engine, const tandem_sought *key, uint64_t now_ms) {
    const tandem_ask *ask = key->ask;
    if (ask->bypass || (ask->skip_local && !engine->settings.has_redis)) return TANDEM_BYPASSED;
    if (key->finding == TANDEM_FOUND_UNKNOWN) return TANDEM_NO_REDIS;
    if (key->finding == TANDEM_FOUND_OTHER) return key->cause;
    if (engine->settings.has_redis) return TANDEM_ABSENT;
    tandem_query query = tandem_query_of(engine, ask, tandem_key_of(ask->scope, key->name));
    return tandem_local_why(&engine->local, &query.place, now_ms);
}

void tandem_count_miss(tandem_engine *engine, const tandem_sought *key, uint64_t now_ms) {
    tandem_cause cause = what_is_left(engine, key, now_ms);
    uint64_t ends_ms = cause == TANDEM_ABSENT ? noted_end(engine, key->hash) : 0;
    if (ends_ms && now_ms >= ends_ms)
        cause = TANDEM_EXPIRED;
    else if (ends_ms && was_invalidated(engine, key))
        cause = TANDEM_INVALIDATED;
    tandem_report_miss(&engine->report, cause);
}
