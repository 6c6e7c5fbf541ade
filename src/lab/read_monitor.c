/* The output of `redis-cli monitor`, as the requests that Tandem would have had in its place.
 *
 * MONITOR shows no replies, so a miss is seen only by what follows it: the caller stores the value.
 * A store soon after a read of a key that was not known to be there is that read's load. It is no
 * write, but it tells the read's size and TTL. So requests wait in a ring before they are added. */
#include "lab/monitor.h"
#include "lab/trace.h"

#include <stdlib.h>

enum { RING_SIZE = 1 << 17, KNOWN_KEYS = 1 << 20, LONGEST_LOAD_MS = 2000 };

/* A key takes the place of any other with the same lowest bits, which is forgotten. */
typedef struct known_key {
    uint64_t key;
    uint64_t there_until_ms;
    uint64_t last; /* the number of the last request that lacked the value, or stored it, from 1 */
    uint32_t value_size, ttl_ms;
    uint64_t loading_until_ms;
    uint32_t loaders; /* reads that may yet store it */
} known_key;

typedef struct translator {
    tandem_sink *sink;
    tandem_input *input;
    tandem_monitor_line line;
    uint64_t added, taken;
    tandem_request ring[RING_SIZE];
    known_key keys[KNOWN_KEYS];
} translator;

static void release(translator *self, uint64_t kept) {
    while (self->added - self->taken > kept && self->input->status == TANDEM_OK)
        self->input->status =
            tandem_sink_add(self->sink, &self->ring[self->taken++ % RING_SIZE], NULL);
}

static void add(translator *self, tandem_verb verb, const known_key *known, size_t key_size) {
    release(self, RING_SIZE - 1);
    self->ring[self->added++ % RING_SIZE] = (tandem_request){.key = known->key,
                                                             .time_ms = self->line.time_ms,
                                                             .value_size = known->value_size,
                                                             .ttl_ms = known->ttl_ms,
                                                             .client = self->line.client,
                                                             .key_size = (uint16_t)key_size,
                                                             .verb = (uint8_t)verb};
}

/* Corrects the last request that lacked the value or stored it, if that is still here. */
static void correct(translator *self, const known_key *known) {
    if (known->last <= self->taken) return;
    tandem_request *request = &self->ring[(known->last - 1) % RING_SIZE];
    request->value_size = known->value_size;
    request->ttl_ms = known->ttl_ms;
}

static void set_life(known_key *known, uint64_t ttl_ms, uint64_t now_ms) {
    known->ttl_ms = (uint32_t)tandem_min(ttl_ms, UINT32_MAX);
    known->there_until_ms = ttl_ms ? now_ms + known->ttl_ms : UINT64_MAX;
}

static void take_read(translator *self, known_key *known, size_t key_size) {
    uint64_t now_ms = self->line.time_ms;
    add(self, TANDEM_VERB_READ, known, key_size);
    if (now_ms < known->there_until_ms) return;
    /* Of several that miss together, the first is the one that Tandem would let load. */
    if (now_ms >= known->loading_until_ms) known->loaders = 0;
    if (!known->loaders++) known->last = self->added;
    known->loading_until_ms = now_ms + LONGEST_LOAD_MS;
}

static void take_store(translator *self, known_key *known, const tandem_monitor_step *step) {
    uint64_t now_ms = self->line.time_ms;
    bool is_load = known->loaders && now_ms < known->loading_until_ms;
    bool is_whole = step->action == TANDEM_MONITOR_STORE;
    if (is_load || is_whole) {
        known->value_size = (uint32_t)step->value_size;
        set_life(known, step->ttl_ms, now_ms);
    }
    if (is_load) {
        known->loaders--;
        correct(self, known);
        return;
    }
    add(self, is_whole ? TANDEM_VERB_SET : TANDEM_VERB_INVALIDATE, known, step->key.size);
    known->last = self->added;
}

static void take_step(void *context, const tandem_monitor_step *step) {
    translator *self = context;
    if (step->action == TANDEM_MONITOR_FLUSH) {
        add(self, TANDEM_VERB_CLEAR, &(known_key){0}, 0);
        memset(self->keys, 0, sizeof self->keys);
        return;
    }
    tandem_request named;
    if (tandem_request_name(&named, step->key, self->input) != TANDEM_OK) return;
    uint64_t key = named.key + tandem_mix(self->line.database);
    known_key *known = &self->keys[key % KNOWN_KEYS];
    if (known->key != key) *known = (known_key){.key = key};

    if (step->action == TANDEM_MONITOR_READ) {
        take_read(self, known, step->key.size);
    } else if (step->action == TANDEM_MONITOR_DELETE) {
        add(self, TANDEM_VERB_INVALIDATE, known, step->key.size);
        known->there_until_ms = known->loaders = 0;
    } else if (step->action != TANDEM_MONITOR_EXPIRE) {
        take_store(self, known, step);
    } else if (self->line.time_ms < known->there_until_ms) {
        set_life(known, step->ttl_ms, self->line.time_ms);
        correct(self, known);
    }
}

tandem_status tandem_read_monitor(const tandem_trace *trace, tandem_input *input,
                                  tandem_sink *sink) {
    (void)trace;
    translator *self = calloc(1, sizeof *self);
    if (!self) return tandem_no_memory();
    self->sink = sink;
    self->input = input;
    /* The largest value, if each of its bytes is written as \xNN. */
    input->longest_line += (size_t)4 * TANDEM_MAX_VALUE_SIZE;
    sink->facts.has_times = sink->facts.has_sizes = sink->facts.has_clients = true;
    for (tandem_bytes text; input->status == TANDEM_OK && tandem_input_line(input, &text);)
        if (tandem_monitor_parse(&self->line, tandem_trim(text), input))
            tandem_monitor_walk(&self->line, take_step, self);
    release(self, 0);
    tandem_monitor_line_free(&self->line);
    free(self);
    return input->status;
}
