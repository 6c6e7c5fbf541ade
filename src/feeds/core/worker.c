#include "feeds/core/worker.h"

#include "base/clock.h"
#include "base/error.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

enum { FIRST_BACKOFF_MS = 50, JITTER_PERCENT = 50, SHOWN_SIZE = 100, REJECTIONS_LOGGED = 10 };

void tandem_worker_log(tandem_worker *worker, tandem_log_level level, const char *format, ...) {
    if (!worker->log) return;
    char line[TANDEM_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    tandem_format_line(line, format, arguments);
    va_end(arguments);
    worker->log(worker->log_context, level, line);
}

static void count_delay(tandem_worker *worker, const tandem_delivery *delivery, int64_t now_us) {
    if (!delivery->committed_us) return;
    int64_t delay_us = now_us - delivery->committed_us - delivery->event.delay_ms * 1000;
    tandem_tally_delay(&worker->tally, delay_us > 0 ? (uint64_t)delay_us : 0);
}

static void log_rejection(tandem_worker *worker, const tandem_delivery *delivery) {
    tandem_bytes target = delivery->event.target;
    tandem_worker_log(worker, TANDEM_LOG_ERROR, "%s '%.*s%s' cannot be delivered: %s",
                      tandem_feeds_kind_name(delivery->event.kind),
                      (int)tandem_min(target.size, SHOWN_SIZE),
                      target.size ? (const char *)target.data : "",
                      target.size > SHOWN_SIZE ? "..." : "", delivery->error);
}

static void note_destination(tandem_worker *worker, const char *failure) {
    if (atomic_exchange(&worker->tally.destination_up, !failure) == !failure) return;
    if (failure)
        tandem_worker_log(worker, TANDEM_LOG_WARNING, "will retry deliveries: %s", failure);
    else
        tandem_worker_log(worker, TANDEM_LOG_INFO, "delivering again");
}

bool tandem_worker_deliver(tandem_worker *worker, tandem_delivery *deliveries, size_t count) {
    if (!count) return true;
    worker->outlet->deliver(worker->outlet, deliveries, count);
    int64_t now_us = tandem_wall_us();
    size_t fates[TANDEM_FATE_REJECTED + 1] = {0};
    const char *failure = NULL;
    for (const tandem_delivery *each = deliveries; each < deliveries + count; each++) {
        fates[each->fate]++;
        if (each->fate == TANDEM_FATE_RETRY)
            failure = each->error ? each->error : "no acknowledgement";
        else if (each->fate == TANDEM_FATE_LATER ||
                 (each->fate == TANDEM_FATE_DONE && each->stage == TANDEM_STAGE_CACHE))
            count_delay(worker, each, now_us);
        else if (each->fate == TANDEM_FATE_REJECTED && fates[each->fate] <= REJECTIONS_LOGGED)
            log_rejection(worker, each);
    }
    worker->tally.delivered += fates[TANDEM_FATE_DONE];
    worker->tally.retries += fates[TANDEM_FATE_RETRY];
    worker->tally.rejected += fates[TANDEM_FATE_REJECTED];
    note_destination(worker, failure);
    return !failure;
}

void tandem_worker_note_source(tandem_worker *worker, bool is_up) {
    bool was_up = atomic_exchange(&worker->tally.source_up, is_up);
    uint64_t earlier_errors = atomic_fetch_add(&worker->tally.source_errors, !is_up);
    if (!is_up && (was_up || !earlier_errors))
        tandem_worker_log(worker, TANDEM_LOG_WARNING, "will retry: %s", tandem_last_error());
    else if (is_up && !was_up && earlier_errors)
        tandem_worker_log(worker, TANDEM_LOG_INFO, "connected to the source again");
}

bool tandem_worker_wait(tandem_worker *worker, int descriptor, uint64_t timeout_ms) {
    struct pollfd watched[] = {{descriptor, POLLIN, 0}, {worker->stop_event, POLLIN, 0}};
    uint64_t now_ms = tandem_now_ms();
    uint64_t deadline_ms = now_ms + tandem_min(timeout_ms, TANDEM_MAX_TIME_MS);
    while (poll(watched, 2, tandem_poll_timeout(deadline_ms, now_ms)) < 0 && errno == EINTR)
        now_ms = tandem_now_ms();
    return watched[0].revents != 0;
}

uint64_t tandem_worker_backoff_ms(tandem_worker *worker, uint64_t failures, uint64_t longest_ms) {
    uint64_t doubled_ms = (uint64_t)FIRST_BACKOFF_MS << tandem_min(failures - !!failures, 32);
    return tandem_random_shorten(&worker->random, tandem_min(doubled_ms, longest_ms),
                                 JITTER_PERCENT);
}

void tandem_worker_stop(tandem_worker *worker) {
    int error_number = errno;
    worker->is_stopping = true;
    eventfd_write(worker->stop_event, 1);
    errno = error_number;
}

void tandem_worker_read_stats(tandem_worker *worker, tandem_worker_stats *stats, size_t size) {
#define READ_STAT(name, help) .name = worker->tally.name,
    tandem_worker_stats all = {TANDEM_WORKER_STATS(READ_STAT, READ_STAT)};
    memcpy(memset(stats, 0, size), &all, tandem_min(size, sizeof all));
}

tandem_status tandem_worker_metrics_text(tandem_worker *worker, tandem_buffer *text) {
    text->size = 0;
    tandem_status status = worker->cache ? tandem_metrics_text(&worker->cache, 1, text) : TANDEM_OK;
    if (status != TANDEM_OK) return status;
    tandem_builder all = {.buffer = *text};
    tandem_tally_write(&worker->tally, &all);
    *text = all.buffer;
    if (all.failed) text->size = 0;
    if (text->data) text->data[text->size] = '\0';
    return all.failed ? tandem_no_memory() : TANDEM_OK;
}
