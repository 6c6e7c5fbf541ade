/* The format of a capture file: blocks of events. docs/capture.md is the contract, and every later
 * release must read it. The structs are the bytes, with each number little-endian. */
#ifndef TANDEM_WIRE_CAPTURE_H
#define TANDEM_WIRE_CAPTURE_H

#include "base/bytes.h"

#define TANDEM_CAPTURE_MAGIC "\x89TNDCAP\n"
#define TANDEM_CAPTURE_MAGIC_SIZE 8
#define TANDEM_CAPTURE_VERSION 1
#define TANDEM_CAPTURE_MAX_BLOCK_SIZE (1 << 20)
#define TANDEM_CAPTURE_MAX_LABELS 256

typedef struct tandem_capture_header {
    char magic[TANDEM_CAPTURE_MAGIC_SIZE];
    uint64_t checksum; /* of the rest of the block */
    uint32_t size;     /* of the whole block */
    uint16_t version;
    uint16_t header_size;
    uint64_t family;   /* the same for all who share a name and a secret */
    uint64_t instance; /* random */
    uint64_t reads;    /* by this instance so far, sampled or not */
    uint64_t dropped;  /* events that this instance has lost so far */
    uint64_t ttl_ms, local_ttl_ms, local_max_bytes;
    uint32_t one_in;
    uint32_t has_redis;
} tandem_capture_header;

typedef enum tandem_capture_op {
    TANDEM_CAPTURE_READ = 1,
    TANDEM_CAPTURE_SET,
    TANDEM_CAPTURE_DELETE,
    TANDEM_CAPTURE_KILL, /* all that has the label in `id` */
    TANDEM_CAPTURE_CLEAR
} tandem_capture_op;

enum {
    TANDEM_CAPTURE_FRESH = 1,
    TANDEM_CAPTURE_SKIP_LOCAL = 2,
    TANDEM_CAPTURE_NO_STORE = 4, /* a miss stores nothing */
    TANDEM_CAPTURE_BYPASS = 8,
    TANDEM_CAPTURE_NOT_FOUND = 16,
    TANDEM_CAPTURE_NESTED = 32
};

/* The lowest two bits of a label. */
enum { TANDEM_LABEL_TAG, TANDEM_LABEL_NAMESPACE, TANDEM_LABEL_KEY, TANDEM_LABEL_KIND_MASK };

/* Its labels follow it, 8 bytes each. */
typedef struct tandem_capture_event {
    uint64_t time_ns; /* since 1970 */
    uint64_t id;
    uint32_t value_size;
    uint32_t ttl_ms; /* 0: not known */
    uint16_t key_size;
    uint16_t label_count;
    uint8_t op, flags;
    uint8_t source; /* a tandem_source */
    uint8_t reserved;
} tandem_capture_event;

_Static_assert(sizeof(tandem_capture_header) == 88 && sizeof(tandem_capture_event) == 32,
               "the file's layout has no padding");

static inline size_t tandem_capture_event_size(const tandem_capture_event *event) {
    return sizeof *event + event->label_count * sizeof(uint64_t);
}

/* Each turns the host's byte order into the file's, or back. */
void tandem_capture_swap_header(tandem_capture_header *header);
void tandem_capture_swap_event(tandem_capture_event *event);

uint64_t tandem_capture_checksum(tandem_bytes block);

/* SipHash-2-4 of the eight bytes of `word`, lowest first. */
uint64_t tandem_capture_disguise(const uint64_t key[2], uint64_t word);

/* Makes a block of the `header->size` bytes at `block`: room for the header, then events in the
 * host's byte order, whose ids and labels it disguises. */
void tandem_capture_seal(char *block, const tandem_capture_header *header, const uint64_t key[2]);

#endif
