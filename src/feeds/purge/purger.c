#include "feeds/purge/purger.h"

#include "base/clock.h"
#include "feeds/purge/breaker.h"
#include "feeds/purge/spelling.h"

#include <stdlib.h>

enum {
    SLICE_MS = 50,
    BUDGET_MS = 250, /* no request starts later than this into an attempt */
    MOST_KEYS = 256, /* in a request, at Fastly */
    FULL_HEADER_BYTES = 3000
};

struct tandem_purger {
    tandem_worker *worker;
    tandem_gateways gateways;
    tandem_purge_breaker *breakers; /* one for each endpoint */
    tandem_http http;
    tandem_builder text;
    uint64_t rested_ms;
    /* Of the attempt. */
    tandem_delivery *const *deliveries;
    uint64_t deadline_ms;
};

static bool is_url(const tandem_delivery *delivery) {
    return delivery->event.kind == TANDEM_FEEDS_URL;
}

/* The fates are declared from best to worst, and an event gets the worst of its requests'. */
static void worsen(tandem_delivery *delivery, tandem_fate fate, const char *error) {
    if (fate <= delivery->fate) return;
    delivery->fate = fate;
    delivery->error = error;
}

static void settle(tandem_purger *self, const tandem_purge_request *request, tandem_fate fate,
                   const char *error) {
    for (size_t i = request->first; i < request->end; i++)
        if (is_url(self->deliveries[i]) != request->endpoint->takes_keys)
            worsen(self->deliveries[i], fate, error);
}

static tandem_purge_breaker *breaker_of(tandem_purger *self, const tandem_endpoint *endpoint) {
    return &self->breakers[endpoint - self->gateways.endpoints];
}

static void abandon(tandem_purger *self) {
    for (size_t i = 0; i < TANDEM_HTTP_AT_ONCE; i++) {
        const tandem_purge_request *request = &self->http.transfers[i].request;
        if (request->endpoint) settle(self, request, TANDEM_FATE_LATER, NULL);
    }
    tandem_http_close(&self->http);
}

static void wait_until_running(tandem_purger *self, size_t most) {
    while (self->http.running > most) {
        tandem_purge_reply reply;
        if (tandem_http_finish(&self->http, SLICE_MS, &reply)) {
            tandem_purge_breaker *breaker = breaker_of(self, reply.request.endpoint);
            tandem_fate fate = tandem_purge_breaker_judge(breaker, &reply);
            settle(self, &reply.request, fate,
                   fate == TANDEM_FATE_REJECTED ? "a gateway finds the URL malformed or too long"
                                                : breaker->failure);
        } else if (self->worker->is_stopping && tandem_now_ms() >= self->deadline_ms) {
            abandon(self);
        }
    }
}

/* With `self->text`. */
static void start(tandem_purger *self, const tandem_purge_request *request) {
    tandem_purge_breaker *breaker = breaker_of(self, request->endpoint);
    if (!breaker->is_down) wait_until_running(self, TANDEM_HTTP_AT_ONCE - 1);
    if (breaker->is_down)
        settle(self, request, TANDEM_FATE_RETRY, breaker->failure);
    else if (tandem_now_ms() >= self->deadline_ms)
        settle(self, request, TANDEM_FATE_LATER, NULL);
    else if (self->text.failed || tandem_http_start(&self->http, request,
                                                    tandem_builder_bytes(&self->text)) != TANDEM_OK)
        settle(self, request, TANDEM_FATE_RETRY, tandem_status_text(TANDEM_NO_MEMORY));
}

static bool is_named(const char *site, tandem_bytes host) {
    return !host.size || (strlen(site) == host.size && !strncasecmp(site, host.data, host.size));
}

/* An event's host only picks among the configured ones. False if it is none of them. */
static bool start_everywhere(tandem_purger *self, size_t first, size_t end, tandem_bytes host) {
    bool has_place = false;
    for (size_t i = 0; i < self->gateways.count; i++) {
        const tandem_endpoint *endpoint = &self->gateways.endpoints[i];
        if (endpoint->takes_keys == is_url(self->deliveries[first])) continue;
        const struct curl_slist own = {.data = endpoint->name};
        const struct curl_slist *site =
            endpoint->site == TANDEM_SITE_NOWHERE ? &own : self->gateways.hosts;
        for (; site; site = site->next) {
            if (!is_named(site->data, host)) continue;
            start(self, &(tandem_purge_request){endpoint, site->data, first, end});
            has_place = true;
        }
    }
    return has_place;
}

static void start_url(tandem_purger *self, size_t index) {
    tandem_delivery *delivery = self->deliveries[index];
    tandem_bytes host, path;
    const char *fault = tandem_split_url(delivery->event.target, &host, &path);
    if (!fault) {
        tandem_builder_reset(&self->text);
        tandem_spell_path(&self->text, path);
        if (!start_everywhere(self, index, index + 1, host))
            fault = host.size ? "its host is not among the sites to purge (--purge-host)"
                              : "this worker has no gateway for URLs (--purge-url)";
    }
    if (fault) worsen(delivery, TANDEM_FATE_REJECTED, fault);
}

/* As many as one header holds. Returns the index after the last. */
static size_t start_keys(tandem_purger *self, size_t first, size_t count) {
    tandem_builder_reset(&self->text);
    size_t end = first;
    for (size_t keys = 0;
         end < count && keys < MOST_KEYS && self->text.buffer.size < FULL_HEADER_BYTES; end++) {
        const tandem_feeds_event *event = &self->deliveries[end]->event;
        if (event->kind == TANDEM_FEEDS_URL) continue;
        bool is_all = event->kind == TANDEM_FEEDS_ALL;
        if (keys++) tandem_builder_add_char(&self->text, ' ');
        tandem_spell_key(&self->text, is_all ? tandem_str(TANDEM_FEEDS_ALL_PAGES) : event->target);
    }
    start_everywhere(self, first, end, (tandem_bytes){0});
    return end;
}

void tandem_purger_send(tandem_purger *self, tandem_delivery *const *deliveries, size_t count) {
    uint64_t now_ms = tandem_now_ms();
    bool is_resting = now_ms < self->rested_ms;
    self->deliveries = deliveries;
    self->deadline_ms = is_resting ? 0 : now_ms + BUDGET_MS;
    for (size_t i = 0; i < count;) i = is_url(deliveries[i]) ? i + 1 : start_keys(self, i, count);
    for (size_t i = 0; i < count; i++)
        if (is_url(deliveries[i])) start_url(self, i);
    wait_until_running(self, 0);
    now_ms = tandem_now_ms();
    if (!is_resting && now_ms >= self->deadline_ms) self->rested_ms = now_ms + TANDEM_PURGE_REST_MS;
}

static tandem_status prepare(tandem_purger *self, const tandem_purge_config *config) {
    tandem_status status = tandem_gateways_read(&self->gateways, config);
    if (status != TANDEM_OK) return status;
    size_t count = self->gateways.count;
    if (!count || !self->gateways.endpoints[count - 1].takes_keys)
        return tandem_fail(TANDEM_INVALID, "a list of gateways is empty");
    self->http.gateways = &self->gateways;
    self->breakers = calloc(count, sizeof *self->breakers);
    if (!self->breakers) return tandem_no_memory();
    for (size_t i = 0; i < count; i++)
        self->breakers[i] = (tandem_purge_breaker){.worker = self->worker,
                                                   .gateways = &self->gateways,
                                                   .endpoint = &self->gateways.endpoints[i]};
    return TANDEM_OK;
}

tandem_status tandem_purger_open(tandem_worker *worker, const tandem_purge_config *config,
                                 tandem_purger **purger) {
    *purger = NULL;
    if (!config->urls && !config->key_urls) return TANDEM_OK;
    tandem_purger *self = calloc(1, sizeof *self);
    if (!self || curl_global_init(CURL_GLOBAL_DEFAULT)) {
        free(self);
        return tandem_no_memory();
    }
    self->worker = worker;
    tandem_status status = prepare(self, config);
    if (status == TANDEM_OK)
        *purger = self;
    else
        tandem_purger_close(self);
    return status;
}

void tandem_purger_close(tandem_purger *self) {
    if (!self) return;
    for (size_t i = 0; self->breakers && i < self->gateways.count; i++)
        tandem_purge_breaker_close(&self->breakers[i]);
    tandem_http_close(&self->http);
    tandem_gateways_free(&self->gateways);
    tandem_builder_free(&self->text);
    curl_global_cleanup();
    free(self->breakers);
    free(self);
}
