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

/* A call's options, checked and with the defaults filled in. All of it is borrowed. */
typedef struct tandem_ask {
    const tandem_scope *scope;
    const tandem_bytes *tags;
    size_t tag_count;
    uint32_t schema;
    uint64_t ttl_ms;
    bool fresh;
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
    uint64_t expires_ms;
    bool trusted; /* it came only from the servers whose announcements the session hears */
    bool partial; /* it depends on more than its stamps list, so it may not be cached */
} tandem_result;

static inline tandem_status tandem_result_status(const tandem_result *result) {
    return result->record.not_found ? TANDEM_NOT_FOUND : TANDEM_OK;
}

#endif
