#include "lab/opt.h"

#include "lab/tier.h"

#include <stdlib.h>

enum { LEVELS = 6 }; /* of 6 bits each, for 32 */

typedef struct contents {
    uint64_t *words; /* in levels: a bit of each says that a word of the one below is not 0 */
    uint64_t used;
} contents;

typedef struct held {
    uint64_t ends_ms, cost;
} held;

struct tandem_opt {
    const tandem_future *future;
    tandem_capacity capacity;
    size_t position; /* of the next read */
    size_t level_starts[LEVELS];
    held *keys;
    uint32_t instance_count;
    contents instances[];
};

tandem_opt *tandem_opt_create(const tandem_future *future, tandem_capacity capacity,
                              uint32_t instances) {
    tandem_opt *opt = calloc(1, sizeof *opt + instances * sizeof *opt->instances);
    if (!opt) return NULL;
    *opt = (tandem_opt){.future = future, .capacity = capacity, .instance_count = instances};
    size_t words = 0;
    for (size_t level = 0, bits = future->count; level < LEVELS; level++) {
        opt->level_starts[level] = words;
        words += bits = bits / 64 + 1;
    }
    bool made = (opt->keys = calloc((size_t)future->key_count + 1, sizeof *opt->keys)) != NULL;
    for (uint32_t i = 0; i < instances; i++)
        made &= (opt->instances[i].words = calloc(words, sizeof(uint64_t))) != NULL;
    if (made) return opt;
    tandem_opt_destroy(opt);
    return NULL;
}

void tandem_opt_destroy(tandem_opt *opt) {
    if (!opt) return;
    for (uint32_t i = 0; i < opt->instance_count; i++) free(opt->instances[i].words);
    free(opt->keys);
    free(opt);
}

static void flip(const tandem_opt *opt, contents *cache, size_t bit) {
    for (size_t level = 0; level < LEVELS; level++, bit /= 64) {
        uint64_t *word = &cache->words[opt->level_starts[level] + bit / 64], before = *word;
        *word ^= UINT64_C(1) << bit % 64;
        if (before && *word) return;
    }
}

static size_t highest(const tandem_opt *opt, const contents *cache) {
    size_t bit = 0;
    for (size_t level = LEVELS; level--;)
        bit = bit * 64 + 63 - (size_t)__builtin_clzll(cache->words[opt->level_starts[level] + bit]);
    return bit;
}

static held *held_for(const tandem_opt *opt, size_t read) {
    return &opt->keys[opt->future->links[read].key];
}

static void release(const tandem_opt *opt, contents *cache, size_t read) {
    flip(opt, cache, read);
    cache->used -= opt->capacity.in_bytes ? held_for(opt, read)->cost : 1;
}

/* A value that will answer no more reads would be the next victim, so it is not kept at all. */
static void keep(const tandem_opt *opt, contents *cache, const tandem_request *request,
                 held value) {
    const tandem_link *link = &opt->future->links[opt->position - 1];
    if (!link->next || request->time_ms + link->gap_ms >= value.ends_ms) return;
    opt->keys[link->key] = value;
    flip(opt, cache, link->next);
    cache->used += value.cost;
}

bool tandem_opt_read(tandem_opt *opt, const tandem_request *request) {
    contents *cache = &opt->instances[request->client];
    size_t read = opt->position++;
    if (!(cache->words[read / 64] >> read % 64 & 1)) return false;
    release(opt, cache, read);
    held value = *held_for(opt, read);
    if (request->time_ms >= value.ends_ms) return false;
    keep(opt, cache, request, value);
    return true;
}

void tandem_opt_fill(tandem_opt *opt, const tandem_request *request, uint64_t ends_ms) {
    contents *cache = &opt->instances[request->client];
    held value = {ends_ms, opt->capacity.in_bytes ? tandem_tier_cost(request) : 1};
    if (opt->capacity.in_bytes && value.cost > opt->capacity.amount / 2) return;
    while (cache->used + value.cost > opt->capacity.amount)
        release(opt, cache, highest(opt, cache));
    keep(opt, cache, request, value);
}
