#include "feeds/capture/route.h"

#include "base/clock.h"
#include "feeds/rules/model.h"

/* A million rows may each lack the same column. */
enum { QUIET_MS = 10000 };

typedef struct route {
    tandem_stream *stream;
    int64_t committed_us;
    int64_t repeat_ms;
    bool is_widened;
} route;

static void note_widening(tandem_worker *worker, const char *reason) {
    worker->tally.widenings++;
    uint64_t now_ms = tandem_now_ms();
    if (now_ms < worker->quiet_until_ms) return;
    worker->quiet_until_ms = now_ms + QUIET_MS;
    tandem_worker_log(worker, TANDEM_LOG_WARNING, "invalidating more than changed: %s", reason);
}

static tandem_status take(void *context, const tandem_feeds_event *event, const char *widened) {
    route *self = context;
    if (widened && !self->is_widened) note_widening(self->stream->worker, widened);
    self->is_widened |= widened != NULL;
    tandem_courier *courier = self->stream->courier;
    tandem_status status = tandem_courier_add(courier, event, self->committed_us);
    if (status != TANDEM_OK || !self->repeat_ms || event->delay_ms) return status;
    tandem_feeds_event again = tandem_repeat_of(*event, self->repeat_ms);
    return tandem_courier_add(courier, &again, self->committed_us);
}

tandem_status tandem_route_early_change(tandem_stream *stream, const tandem_rules *rules,
                                        const tandem_change *change, int64_t committed_us,
                                        int64_t repeat_ms) {
    stream->worker->tally.changes++;
    return tandem_rules_apply(rules, change, take,
                              &(route){stream, committed_us, repeat_ms, false});
}

tandem_status tandem_route_change(tandem_stream *stream, const tandem_rules *rules,
                                  const tandem_change *change, int64_t committed_us) {
    return tandem_route_early_change(stream, rules, change, committed_us, 0);
}
