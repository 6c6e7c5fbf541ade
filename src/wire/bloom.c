#include "wire/bloom.h"

#include "base/error.h"
#include "base/hash.h"

#include <endian.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Where each field starts. */
enum { PROBES = 3, BITS = 5, STAMP = 15, END = 47, HEADER_SIZE = 55 };
enum { FEWEST_BITS = 1024, MOST_PROBES = 30 };

static void write_shape(const tandem_bloom *bloom, char text[STAMP + 1]) {
    (void)snprintf(text, STAMP + 1, "TF1%02u%010" PRIu32, (unsigned)(bloom->probes % 100),
                   (uint32_t)bloom->bits);
}

tandem_status tandem_bloom_create(tandem_bloom *bloom, uint64_t capacity, double error_rate) {
    double probes = fmin(fmax(round(-log2(error_rate)), 1), MOST_PROBES);
    double bytes = ceil(-probes * (double)capacity / log1p(-pow(error_rate, 1 / probes)) / 8);
    if (!(bytes <= TANDEM_MAX_VALUE_SIZE))
        return tandem_fail(TANDEM_LIMIT, "the filter would take %.0f bytes; the limit is %d", bytes,
                           TANDEM_MAX_VALUE_SIZE);
    *bloom = (tandem_bloom){.probes = (uint64_t)probes,
                            .bits = tandem_max((uint64_t)bytes * 8, FEWEST_BITS)};
    size_t size = HEADER_SIZE + bloom->bits / 8;
    char *data = calloc(1, size + 1);
    if (!data) return tandem_no_memory();
    bloom->bytes = (tandem_buffer){.data = data, .size = size, .capacity = size + 1};
    write_shape(bloom, data);
    return TANDEM_OK;
}

bool tandem_bloom_parse(tandem_bloom *bloom, tandem_bytes bytes) {
    if (bytes.size <= HEADER_SIZE || bytes.size - HEADER_SIZE > TANDEM_MAX_VALUE_SIZE) return false;
    const unsigned char *text = bytes.data;
    *bloom = (tandem_bloom){.probes = (text[PROBES] & 15U) * 10 + (text[PROBES + 1] & 15U),
                            .bits = (bytes.size - HEADER_SIZE) * 8};
    char shape[STAMP + 1];
    write_shape(bloom, shape);
    return bloom->probes <= MOST_PROBES && !memcmp(shape, text, STAMP) &&
           tandem_buffer_assign(&bloom->bytes, bytes);
}

void tandem_bloom_seal(tandem_bloom *bloom, const char *stamp, uint64_t end_ms) {
    end_ms = htole64(end_ms);
    memcpy(bloom->bytes.data + STAMP, stamp, TANDEM_BLOOM_STAMP_SIZE);
    memcpy(bloom->bytes.data + END, &end_ms, sizeof end_ms);
}

const char *tandem_bloom_stamp(const tandem_bloom *bloom) { return bloom->bytes.data + STAMP; }

uint64_t tandem_bloom_end_ms(const tandem_bloom *bloom) {
    uint64_t end_ms;
    memcpy(&end_ms, bloom->bytes.data + END, sizeof end_ms);
    return le64toh(end_ms);
}

uint64_t tandem_bloom_hash(tandem_bytes key) { return tandem_hash(key, 0); }

/* Redis counts the bits of a byte from the top. */
static unsigned char *locate(const tandem_bloom *bloom, uint64_t hash, uint64_t probe,
                             unsigned char *mask) {
    uint64_t bit = ((hash & UINT32_MAX) + probe * (hash >> 32)) % bloom->bits;
    *mask = (unsigned char)(0x80 >> bit % 8);
    return (unsigned char *)bloom->bytes.data + HEADER_SIZE + bit / 8;
}

void tandem_bloom_put(tandem_bloom *bloom, uint64_t hash) {
    for (uint64_t probe = 0; probe < bloom->probes; probe++) {
        unsigned char mask, *byte = locate(bloom, hash, probe, &mask);
        *byte |= mask;
    }
}

bool tandem_bloom_may_hold(const tandem_bloom *bloom, uint64_t hash) {
    for (uint64_t probe = 0; probe < bloom->probes; probe++) {
        unsigned char mask, *byte = locate(bloom, hash, probe, &mask);
        if (!(*byte & mask)) return false;
    }
    return true;
}

void tandem_bloom_hash_text(uint64_t hash, char text[TANDEM_BLOOM_HASH_TEXT_SIZE + 1]) {
    (void)snprintf(text, TANDEM_BLOOM_HASH_TEXT_SIZE + 1, "%010" PRIu32 "%010" PRIu32,
                   (uint32_t)hash, (uint32_t)(hash >> 32));
}

bool tandem_bloom_parse_hash(tandem_bytes text, uint64_t *hash) {
    if (text.size < TANDEM_BLOOM_HASH_TEXT_SIZE) return false;
    uint64_t halves[2] = {0};
    for (size_t i = 0; i < TANDEM_BLOOM_HASH_TEXT_SIZE; i++) {
        unsigned digit = ((const unsigned char *)text.data)[i] - (unsigned)'0';
        if (digit > 9) return false;
        halves[i / 10] = halves[i / 10] * 10 + digit;
    }
    *hash = halves[1] << 32 | halves[0];
    return true;
}
