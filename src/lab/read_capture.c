/* The library's own captures, with the events of all instances merged by time. */
#include "lab/blocks.h"
#include "lab/trace.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>

enum { KNOWN_LIVES = 1 << 18 };

typedef struct merger {
    tandem_blocks blocks;
    tandem_sink *sink;
    bool has_derived; /* some value so far was built from another key's */
    /* An L1 hit does not know its value's TTL, so it is given the last that was seen for its key.
     */
    struct known_life {
        uint64_t key;
        uint32_t ttl_ms;
    } lives[KNOWN_LIVES];
} merger;

static uint32_t ttl_of(merger *self, const tandem_capture_event *event) {
    struct known_life *known = &self->lives[event->id % KNOWN_LIVES];
    if (event->ttl_ms) *known = (struct known_life){event->id, event->ttl_ms};
    return known->key == event->id ? known->ttl_ms
                                   : (uint32_t)tandem_min(self->blocks.first.ttl_ms, UINT32_MAX);
}

static bool is_of_a_key(uint64_t label) {
    return (label & TANDEM_LABEL_KIND_MASK) == TANDEM_LABEL_KEY;
}

/* To the lab, a namespace or a key that a value was built from is one more tag. */
static tandem_status add_event(merger *self, const tandem_capture_event *event,
                               const tandem_block *block) {
    static const uint8_t verbs[] = {[TANDEM_CAPTURE_READ] = TANDEM_VERB_READ,
                                    [TANDEM_CAPTURE_SET] = TANDEM_VERB_SET,
                                    [TANDEM_CAPTURE_DELETE] = TANDEM_VERB_INVALIDATE,
                                    [TANDEM_CAPTURE_KILL] = TANDEM_VERB_INVALIDATE_TAG,
                                    [TANDEM_CAPTURE_CLEAR] = TANDEM_VERB_CLEAR};
    if (!event->op || event->op >= TANDEM_COUNT(verbs) ||
        (event->op == TANDEM_CAPTURE_KILL && is_of_a_key(event->id) && !self->has_derived))
        return TANDEM_OK;
    uint64_t labels[TANDEM_CAPTURE_MAX_LABELS];
    for (size_t i = 0; i < event->label_count; i++) {
        labels[i] = le64toh(tandem_word_at(block->at + sizeof *event + i * 8, 8));
        self->has_derived |= is_of_a_key(labels[i]);
    }
    bool has_value = event->op == TANDEM_CAPTURE_READ || event->op == TANDEM_CAPTURE_SET;
    tandem_request request = {
        .key = event->id,
        .time_ms = event->time_ns / 1000000,
        /* 0 would mean that the size is unknown. */
        .value_size = has_value && !event->value_size ? 1 : event->value_size,
        .ttl_ms = has_value ? ttl_of(self, event) : 0,
        .client = block->instance,
        .key_size = event->key_size,
        .tag_count = event->label_count,
        .verb = verbs[event->op],
        .fresh = event->flags &
                 (TANDEM_CAPTURE_FRESH | TANDEM_CAPTURE_SKIP_LOCAL | TANDEM_CAPTURE_BYPASS),
        .no_fill = event->flags & (TANDEM_CAPTURE_NO_STORE | TANDEM_CAPTURE_BYPASS)};
    return tandem_sink_add(self->sink, &request, labels);
}

/* The open blocks are few, and in order but for the first: it is moved to its place. */
static void settle(tandem_block *first, const tandem_block *end) {
    tandem_block moved = *first;
    for (; first + 1 < end && first[1].time_ns < moved.time_ns; first++) first[0] = first[1];
    *first = moved;
}

static tandem_status merge(merger *self) {
    tandem_blocks *blocks = &self->blocks;
    tandem_status status = TANDEM_OK;
    for (size_t first = 0; first < blocks->count && status == TANDEM_OK;) {
        tandem_block *block = &blocks->items[first];
        tandem_capture_event event = tandem_event_at(block->at);
        status = add_event(self, &event, block);
        block->at += tandem_capture_event_size(&event);
        tandem_blocks_touch(blocks, tandem_capture_event_size(&event));
        if (block->at == block->end) {
            self->sink->progress = (double)++first / (double)blocks->count;
        } else {
            block->time_ns = tandem_event_at(block->at).time_ns;
            settle(block, blocks->items + blocks->count);
        }
    }
    return status;
}

static void state_facts(const tandem_blocks *blocks, tandem_facts *facts) {
    facts->has_times = facts->has_sizes = facts->has_clients = true;
    facts->instances = (uint32_t)blocks->instance_count;
    facts->one_key_in = blocks->first.one_in;
    uint64_t local_ttl_ms = tandem_max(blocks->first.local_ttl_ms, 1);
    facts->local_ttl_ms = local_ttl_ms < TANDEM_MAX_TIME_MS ? local_ttl_ms : 0;
    facts->all_reads = 0;
    uint64_t dropped = 0;
    for (size_t i = 0; i < blocks->instance_count; i++) {
        facts->all_reads += blocks->instances[i].reads;
        dropped += blocks->instances[i].dropped;
    }
    if (dropped || blocks->damaged_bytes) {
        facts->all_reads = 0; /* those that are missing would pass for hits */
        snprintf(facts->caveat, sizeof facts->caveat,
                 "the capture has gaps: %" PRIu64 " events were dropped, and %" PRIu64
                 " bytes are damaged or cut short",
                 dropped, blocks->damaged_bytes);
    }
}

tandem_status tandem_read_capture(const tandem_trace *trace, tandem_input *input,
                                  tandem_sink *sink) {
    (void)trace;
    merger *self = calloc(1, sizeof *self);
    if (!self) return tandem_no_memory();
    self->sink = sink;
    tandem_status status = tandem_blocks_read(&self->blocks, input);
    state_facts(&self->blocks, &sink->facts);
    if (status == TANDEM_OK) status = merge(self);
    tandem_blocks_free(&self->blocks);
    free(self);
    return status;
}
