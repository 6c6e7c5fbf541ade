/* The blocks of a capture file, in the order in which they begin.
 *
 * Each process appends its blocks when it likes, and files from several hosts may be joined end to
 * end, so the events can be put in order only once every block is known. The file is copied to a
 * temporary one, since it may be compressed or a pipe, and memory holds just the list of blocks. */
#ifndef TANDEM_LAB_BLOCKS_H
#define TANDEM_LAB_BLOCKS_H

#include "lab/input.h"
#include "wire/capture.h"

typedef struct tandem_block {
    uint64_t time_ns;     /* of the event at `at` */
    const char *at, *end; /* whole events */
    uint32_t instance;    /* from 0, in the order of first appearance */
} tandem_block;

typedef struct tandem_instance_totals {
    uint64_t id, reads, dropped;
} tandem_instance_totals;

typedef struct tandem_blocks {
    tandem_block *items;
    size_t count, capacity;
    tandem_instance_totals *instances;
    size_t instance_count, instance_capacity;
    tandem_capture_header first;
    uint64_t damaged_bytes; /* that belong to no sound block */

    char *file;
    size_t file_size, touched_bytes;
} tandem_blocks;

/* `blocks` must be zeroed. Free it even after a failure. */
tandem_status tandem_blocks_read(tandem_blocks *blocks, tandem_input *input);
void tandem_blocks_free(tandem_blocks *blocks);

/* Says that so many bytes of the file have been read, so that it can let go of their pages. */
void tandem_blocks_touch(tandem_blocks *blocks, size_t size);

static inline tandem_capture_event tandem_event_at(const char *at) {
    tandem_capture_event event;
    memcpy(&event, at, sizeof event);
    tandem_capture_swap_event(&event);
    return event;
}

#endif
