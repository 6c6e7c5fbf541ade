/* A Bloom filter as Redis holds it. The filter_*.lua scripts read the same header:
 *
 *     "TF1" | probes (2 digits) | bits (10 digits) | incarnation, root token (32) | end (8) | the
 * bits
 *
 * A key's probes are (low + i * high) % bits, where low and high are the halves of its hash. */
#ifndef TANDEM_WIRE_BLOOM_H
#define TANDEM_WIRE_BLOOM_H

#include "base/bytes.h"

#define TANDEM_BLOOM_STAMP_SIZE 32
#define TANDEM_BLOOM_HASH_TEXT_SIZE 20

typedef struct tandem_bloom {
    tandem_buffer bytes; /* empty if there is no filter */
    uint64_t probes, bits;
} tandem_bloom;

/* Makes an empty one that, with `capacity` keys, lets through `error_rate` of the others. */
tandem_status tandem_bloom_create(tandem_bloom *bloom, uint64_t capacity, double error_rate);

/* Copies one from Redis. False if it is not whole, or memory ran out. */
bool tandem_bloom_parse(tandem_bloom *bloom, tandem_bytes bytes);

/* The root stamp that it dies with, and when it ends on its server's clock. */
void tandem_bloom_seal(tandem_bloom *bloom, const char *stamp, uint64_t end_ms);
const char *tandem_bloom_stamp(const tandem_bloom *bloom);
uint64_t tandem_bloom_end_ms(const tandem_bloom *bloom);

uint64_t tandem_bloom_hash(tandem_bytes key);
void tandem_bloom_put(tandem_bloom *bloom, uint64_t hash);
bool tandem_bloom_may_hold(const tandem_bloom *bloom, uint64_t hash);

/* A hash as the scripts take it: each half in ten digits. */
void tandem_bloom_hash_text(uint64_t hash, char text[TANDEM_BLOOM_HASH_TEXT_SIZE + 1]);

/* Reads the one at the start of `text`; false if there is none. */
bool tandem_bloom_parse_hash(tandem_bytes text, uint64_t *hash);

#endif
