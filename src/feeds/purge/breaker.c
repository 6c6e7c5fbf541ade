#include "feeds/purge/breaker.h"

#include "base/clock.h"
#include "base/sync.h"

#include <stdio.h>

#define PROBE "tandem-probe"

enum { SLICE_MS = 50, LONGEST_PAUSE_MS = 5000, MOST_STRIKES = 16, SLOW_MS = 100 };

static bool is_outage(long status) {
    return !status || status == 408 || status == 429 || status >= 500;
}

static bool should_end(tandem_purge_breaker *self) {
    return self->is_closing || self->worker->is_stopping;
}

static void rest(tandem_purge_breaker *self, uint64_t pause_ms) {
    uint64_t end_ms = tandem_now_ms() + pause_ms;
    while (!should_end(self) && tandem_now_ms() < end_ms)
        tandem_worker_wait(self->worker, -1, SLICE_MS);
}

/* It purges what no page is, so that one bad URL cannot keep the endpoint down. */
static void *probe(void *argument) {
    tandem_purge_breaker *self = argument;
    const struct curl_slist *hosts = self->gateways->hosts;
    tandem_purge_request request = {.endpoint = self->endpoint, .site = hosts ? hosts->data : NULL};
    tandem_bytes text = tandem_str(self->endpoint->takes_keys ? PROBE : "/" PROBE);
    tandem_http http = {.gateways = self->gateways};
    tandem_purge_reply reply = {.retry_after_ms = self->pause_ms};
    for (uint64_t failures = 1; is_outage(reply.status) && !should_end(self); failures++) {
        uint64_t pause_ms = tandem_worker_backoff_ms(self->worker, failures, LONGEST_PAUSE_MS);
        rest(self, tandem_max(pause_ms, reply.retry_after_ms));
        if (should_end(self) || tandem_http_start(&http, &request, text) != TANDEM_OK) continue;
        while (!should_end(self) && !tandem_http_finish(&http, SLICE_MS, &reply)) continue;
    }
    tandem_http_close(&http);
    self->is_down = is_outage(reply.status);
    return NULL;
}

static void trip(tandem_purge_breaker *self, uint64_t retry_after_ms) {
    if (self->is_down) return;
    if (self->has_prober) pthread_join(self->prober, NULL);
    uint64_t pause_ms = tandem_worker_backoff_ms(self->worker, ++self->outages, LONGEST_PAUSE_MS);
    self->pause_ms = tandem_max(pause_ms, retry_after_ms);
    self->strikes = 0;
    self->is_down = true;
    self->has_prober = tandem_spawn(&self->prober, "tandem-probe", probe, self) == TANDEM_OK;
    if (!self->has_prober) self->is_down = false;
}

static const char *hint(long status) {
    if (status >= 300 && status < 400) return ", a redirect, which is not followed";
    if (status == 401 || status == 403) return ": check the credentials, and what it allows";
    if (status == 404 || status == 405) return ": check its URL and the method";
    return "";
}

/* Squid and nginx say that they did not have the page. So would an origin that was passed a
 * request which its gateway does not know, and that is worth one line. */
static bool was_absent(tandem_purge_breaker *self, long status) {
    if (self->endpoint->takes_only_keys || (status != 404 && status != 410 && status != 412))
        return false;
    if (!self->has_seen_absence)
        tandem_worker_log(self->worker, TANDEM_LOG_WARNING,
                          "gateway %s answered %ld, which is taken to mean that it did not have "
                          "the page; check that it does purge",
                          self->endpoint->name, status);
    return self->has_seen_absence = true;
}

/* A refusal such as 403 is no fault of the event, and ends when an operator mends the settings. */
tandem_fate tandem_purge_breaker_judge(tandem_purge_breaker *self,
                                       const tandem_purge_reply *reply) {
    long status = reply->status;
    if (status / 100 == 2 || was_absent(self, status)) {
        self->strikes = self->outages = 0;
        self->worker->tally.purges++;
        return TANDEM_FATE_DONE;
    }
    if (!self->endpoint->takes_keys && (status == 400 || status == 414))
        return TANDEM_FATE_REJECTED;
    if (status)
        snprintf(self->failure, sizeof self->failure, "gateway %s answered %ld%s",
                 self->endpoint->name, status, hint(status));
    else
        snprintf(self->failure, sizeof self->failure, "gateway %s: %s", self->endpoint->name,
                 reply->error);
    /* A quick failure costs little, and may be about that URL alone. */
    if (!status || status == 429 || reply->took_ms >= SLOW_MS || ++self->strikes >= MOST_STRIKES)
        trip(self, reply->retry_after_ms);
    return TANDEM_FATE_RETRY;
}

void tandem_purge_breaker_close(tandem_purge_breaker *self) {
    self->is_closing = true;
    if (self->has_prober) pthread_join(self->prober, NULL);
}
