/* What a read asks for, and what it gets from Redis or a loader. */
#ifndef TANDEM_ENGINE_RESULT_H
#define TANDEM_ENGINE_RESULT_H

#include "local/marks.h"
#include "wire/record.h"

/* A namespace, or the cache itself. */
typedef struct tandem_scope {
    tandem_builder name; /* empty for the cache itself */
    tandem_mark *mark;   /* NULL for the cache itself */
    size_t depth;
} tandem_scope;

static inline tandem_bytes tandem_scope_path(const tandem_scope *scope) {
    return tandem_bytes_after(tandem_builder_bytes(&scope->name), scope->depth != 0);
}

/* A call's options, checked and with the defaults filled in. All of it is borrowed. Versions here
 * are the user's plus one, and 0 is none. */
typedef struct tandem_ask {
    const tandem_scope *scope;
    const tandem_bytes *tags;
    size_t tag_count;
    uint32_t schema;
    uint64_t ttl_ms, stale_ttl_ms;
    uint64_t wait_timeout_ms; /* 0: the cache's */
    uint64_t min_version;
    struct tandem_sieve *sieve;
    bool fresh, skip_local, no_store, bypass, never_waits;
    bool verifies; /* its refresh stores nothing, and only compares: see verify.h */
} tandem_ask;

/* Where things stood when a read of Redis, or a loader, began. */
typedef struct tandem_start {
    uint64_t began_ms;
    uint64_t position; /* in the journal */
    uint64_t session;
    uint64_t era;
    bool queue_busy;
} tandem_start;

typedef struct tandem_result {
    tandem_record record; /* borrowed. A stamp that a loader has yet to obtain has no token */
    tandem_start start;
    /* On our clock. It may have been made before the clock began: `made_ms` then wraps round. */
    uint64_t made_ms, got_ms, ends_ms;
    bool expired;
    bool trusted;    /* it came only from the servers whose announcements the session hears */
    bool unstorable; /* nor is anything built from it; its stamps may not be all that it has */
    bool secret;     /* it is for its own caller alone */
} tandem_result;

static inline tandem_status tandem_result_status(const tandem_result *result) {
    return result->record.not_found ? TANDEM_NOT_FOUND : TANDEM_OK;
}

static inline tandem_info tandem_info_of(tandem_source source, uint64_t age_ms, uint64_t version,
                                         bool expired) {
    return (tandem_info){source, expired, (int64_t)age_ms < 0 ? 0 : (int64_t)age_ms,
                         (int64_t)(version - 1)};
}

static inline tandem_info tandem_result_info(const tandem_result *result, tandem_source source) {
    return tandem_info_of(source, result->got_ms - result->made_ms, result->record.version,
                          result->expired);
}

#define TANDEM_NO_INFO ((tandem_info){.source = TANDEM_FROM_NOWHERE, .version = TANDEM_NONE})

#endif
