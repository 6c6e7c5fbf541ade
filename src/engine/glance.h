/* What a read can learn without leaving the process: from L1, or from a filter. This is where each
 * caller proves an expired entry for itself. */
#ifndef TANDEM_ENGINE_GLANCE_H
#define TANDEM_ENGINE_GLANCE_H

#include "engine/engine.h"

/* What the caller gives. All of it is borrowed until the read is freed. */
typedef struct tandem_request {
    tandem_ask ask;
    bool loads;         /* false: a miss is the answer, and nobody is waited for */
    bool refreshes;     /* it renews a value that is being served; TANDEM_MISS if it need not */
    bool has_turn;      /* whoever runs its loader takes its turn, and counts it */
    bool has_glanced;   /* the caller has just done so */
    bool peeks;         /* it takes nothing that is past the time for plain hits */
    tandem_load *outer; /* the innermost loader that is asking, of any cache; or NULL */
    tandem_buffer *value;
} tandem_request;

typedef struct tandem_verdict {
    tandem_status status;
    tandem_info info;
    bool wants_refresh; /* the caller is to make a request that `refreshes` */
} tandem_verdict;

/* Whether it is a hit that could be verified. One that is to be refreshed is left to that. */
static inline bool tandem_is_verifiable(const tandem_verdict *verdict) {
    return (verdict->status == TANDEM_OK || verdict->status == TANDEM_NOT_FOUND) &&
           (verdict->info.source == TANDEM_FROM_LOCAL ||
            verdict->info.source == TANDEM_FROM_REDIS) &&
           !verdict->info.expired && !verdict->wants_refresh;
}

/* Has a sampled read, made with `ask`, want the refresh that verifies it, if it was such a hit. */
static inline void tandem_want_verifying(tandem_verdict *verdict, tandem_ask *ask) {
    if (tandem_is_verifiable(verdict)) verdict->wants_refresh = ask->verifies = true;
}

/* Gives the caller a read's status and `info`, which may be NULL. */
static inline tandem_status tandem_report_verdict(tandem_verdict verdict, tandem_buffer *value,
                                                  tandem_info *info) {
    if (verdict.status != TANDEM_OK) value->size = 0;
    if (info) *info = tandem_is_error(verdict.status) ? TANDEM_NO_INFO : verdict.info;
    return verdict.status;
}

/* True if that gave the answer. `dependent`, if given, is made to depend on an entry that does. */
bool tandem_glance(tandem_engine *engine, const tandem_request *request, tandem_bytes key,
                   tandem_load *dependent, uint64_t now_ms, tandem_verdict *verdict);

#endif
