/* Traffic as the lab sees it, and the sink that gathers it into batches. Names are reduced to
 * 64-bit hashes, so two of a billion keys are taken for one with a chance of 3%. */
#ifndef TANDEM_LAB_REQUEST_H
#define TANDEM_LAB_REQUEST_H

#include "base/error.h"

typedef enum tandem_verb {
    TANDEM_VERB_READ,           /* and on a miss, load */
    TANDEM_VERB_SET,            /* drops the key from every L1, and stores the value in L2 */
    TANDEM_VERB_INVALIDATE,     /* drops the key everywhere */
    TANDEM_VERB_INVALIDATE_TAG, /* `key` is the tag */
    TANDEM_VERB_CLEAR,
} tandem_verb;

typedef struct tandem_request {
    uint64_t key;
    uint64_t hash;       /* set by the feed: L1's, of `key` */
    uint64_t time_ms;    /* from any origin; in a batch, from the first request and never falling */
    uint32_t value_size; /* 0 if unknown */
    uint32_t ttl_ms;     /* 0 if unknown */
    uint32_t client;     /* any number; in a batch, the instance that serves it */
    uint32_t first_tag;  /* set by the sink: where its tags start in the batch */
    uint16_t key_size;   /* 0 if unknown */
    uint16_t tag_count;
    uint8_t verb;
    bool fresh : 1;   /* a read that skips L1, and then fills it */
    bool no_fill : 1; /* a read with no loader: if L2 misses too, nothing is stored */
} tandem_request;

/* What a source knows. A reader sets these before it adds its first request. */
typedef struct tandem_facts {
    bool has_times, has_sizes, has_clients;
    uint32_t instances;    /* that the trace came from; 0 if unknown */
    uint32_t one_key_in;   /* of a trace that is sampled by key; otherwise 0 or 1 */
    uint64_t all_reads;    /* of the traffic that the sample was taken from; 0 if unknown */
    uint64_t local_ttl_ms; /* that the traffic met; 0 if none or unknown */
    char reading[320];     /* how the trace was understood, as sentences; or empty */
    char caveat[160];      /* what the user should be warned of; or empty */
} tandem_facts;

#define TANDEM_BATCH_REQUESTS 16384
#define TANDEM_BATCH_TAGS (TANDEM_BATCH_REQUESTS + TANDEM_MAX_TAGS)

typedef struct tandem_batch {
    size_t count, tag_count;
    tandem_request requests[TANDEM_BATCH_REQUESTS];
    uint64_t tags[TANDEM_BATCH_TAGS];
} tandem_batch;

typedef struct tandem_sink {
    tandem_facts facts;
    double progress; /* the share of the source that has been read; 0 if unknown */
    tandem_batch *batch;
    /* Takes the batch, and leaves an empty one. The sink's owner calls it for the last. */
    tandem_status (*flush)(struct tandem_sink *sink);
} tandem_sink;

/* Stands for a key, a tag or a client. The same on every run. */
uint64_t tandem_name_id(tandem_bytes name);

/* One to one, and each bit of the result depends on all of `number`: SplitMix64's last step. */
static inline uint64_t tandem_mix(uint64_t number) {
    number = (number ^ number >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    number = (number ^ number >> 27) * UINT64_C(0x94d049bb133111eb);
    return number ^ number >> 31;
}

/* `tags` holds `request->tag_count` ids, at most TANDEM_MAX_TAGS. */
static inline tandem_status tandem_sink_add(tandem_sink *sink, const tandem_request *request,
                                            const uint64_t *tags) {
    tandem_batch *batch = sink->batch;
    tandem_request *added = &batch->requests[batch->count++];
    *added = *request;
    added->first_tag = (uint32_t)batch->tag_count;
    for (size_t i = 0; tags && i < request->tag_count; i++)
        batch->tags[batch->tag_count++] = tags[i];
    bool full = batch->count == TANDEM_BATCH_REQUESTS || batch->tag_count > TANDEM_BATCH_REQUESTS;
    return full ? sink->flush(sink) : TANDEM_OK;
}

#endif
