#include "wire/capture.h"

#include "base/hash.h"

#include <endian.h>

void tandem_capture_swap_header(tandem_capture_header *header) {
    uint64_t *longs[] = {&header->checksum,     &header->family,         &header->instance,
                         &header->reads,        &header->dropped,        &header->ttl_ms,
                         &header->local_ttl_ms, &header->local_max_bytes};
    for (size_t i = 0; i < TANDEM_COUNT(longs); i++) *longs[i] = htole64(*longs[i]);
    header->size = htole32(header->size);
    header->version = htole16(header->version);
    header->header_size = htole16(header->header_size);
    header->one_in = htole32(header->one_in);
    header->has_redis = htole32(header->has_redis);
}

void tandem_capture_swap_event(tandem_capture_event *event) {
    event->time_ns = htole64(event->time_ns);
    event->id = htole64(event->id);
    event->value_size = htole32(event->value_size);
    event->ttl_ms = htole32(event->ttl_ms);
    event->key_size = htole16(event->key_size);
    event->label_count = htole16(event->label_count);
}

uint64_t tandem_capture_checksum(tandem_bytes block) {
    return tandem_hash(tandem_bytes_after(block, offsetof(tandem_capture_header, size)), 0);
}

/* OpenSSL's SipHash cannot be used here: the last block is sealed while the process exits, when
 * OpenSSL may have been torn down. */

static inline uint64_t rotate(uint64_t word, unsigned bits) {
    return word << bits | word >> (64 - bits);
}

static inline void sip_rounds(uint64_t v[4], int count) {
    for (int i = 0; i < count; i++) {
        v[0] += v[1];
        v[2] += v[3];
        v[1] = rotate(v[1], 13) ^ v[0];
        v[3] = rotate(v[3], 16) ^ v[2];
        v[0] = rotate(v[0], 32) + v[3];
        v[2] += v[1];
        v[1] = rotate(v[1], 17) ^ v[2];
        v[3] = rotate(v[3], 21) ^ v[0];
        v[2] = rotate(v[2], 32);
    }
}

uint64_t tandem_capture_disguise(const uint64_t key[2], uint64_t word) {
    uint64_t v[4] = {key[0] ^ 0x736f6d6570736575, key[1] ^ 0x646f72616e646f6d,
                     key[0] ^ 0x6c7967656e657261, key[1] ^ 0x7465646279746573};
    const uint64_t message[] = {word, (uint64_t)sizeof word << 56};
    for (size_t i = 0; i < TANDEM_COUNT(message); i++) {
        v[3] ^= message[i];
        sip_rounds(v, 2);
        v[0] ^= message[i];
    }
    v[2] ^= 0xff;
    sip_rounds(v, 4);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

static uint64_t disguise_label(const uint64_t key[2], uint64_t label) {
    uint64_t kind_mask = TANDEM_LABEL_KIND_MASK;
    return (tandem_capture_disguise(key, label) & ~kind_mask) | (label & kind_mask);
}

/* Returns where the next one starts. */
static char *seal_event(char *at, const uint64_t key[2]) {
    tandem_capture_event event;
    memcpy(&event, at, sizeof event);
    char *end = at + tandem_capture_event_size(&event);
    if (event.op == TANDEM_CAPTURE_KILL)
        event.id = disguise_label(key, event.id);
    else if (event.op != TANDEM_CAPTURE_CLEAR)
        event.id = tandem_capture_disguise(key, event.id);
    tandem_capture_swap_event(&event);
    memcpy(at, &event, sizeof event);
    for (at += sizeof event; at < end; at += sizeof(uint64_t)) {
        uint64_t label = htole64(disguise_label(key, tandem_word_at(at, sizeof label)));
        memcpy(at, &label, sizeof label);
    }
    return end;
}

void tandem_capture_seal(char *block, const tandem_capture_header *header, const uint64_t key[2]) {
    tandem_capture_header stored = *header;
    memcpy(stored.magic, TANDEM_CAPTURE_MAGIC, sizeof stored.magic);
    stored.version = TANDEM_CAPTURE_VERSION;
    stored.header_size = sizeof stored;
    tandem_capture_swap_header(&stored);
    memcpy(block, &stored, sizeof stored);
    for (char *at = block + sizeof stored; at < block + header->size;) at = seal_event(at, key);
    uint64_t checksum = htole64(tandem_capture_checksum((tandem_bytes){block, header->size}));
    memcpy(block + offsetof(tandem_capture_header, checksum), &checksum, sizeof checksum);
}
