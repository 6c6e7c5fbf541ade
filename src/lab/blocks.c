#include "lab/blocks.h"

#include "lab/trace.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { RESIDENT_BYTES = 16 << 20 };

static tandem_status map_copy(tandem_blocks *blocks, tandem_input *input, FILE *copy) {
    for (tandem_bytes chunk; (chunk = tandem_input_peek(input)).size;) {
        blocks->file_size += chunk.size;
        if (!fwrite(tandem_input_record(input, chunk.size), chunk.size, 1, copy)) break;
    }
    if (input->status != TANDEM_OK || !blocks->file_size) return input->status;
    void *file = ferror(copy) || fflush(copy)
                     ? MAP_FAILED
                     : mmap(NULL, blocks->file_size, PROT_READ, MAP_SHARED, fileno(copy), 0);
    if (file == MAP_FAILED)
        return tandem_fail_system(TANDEM_SYSTEM, errno, "copying it to a temporary file");
    blocks->file = file;
    return TANDEM_OK;
}

void tandem_blocks_touch(tandem_blocks *blocks, size_t size) {
    blocks->touched_bytes += size;
    if (blocks->touched_bytes < RESIDENT_BYTES) return;
    blocks->touched_bytes = 0;
    madvise(blocks->file, blocks->file_size, MADV_DONTNEED);
}

/* All versions agree on what this looks at. */
static bool is_whole(tandem_bytes rest, tandem_capture_header *header) {
    *header = (tandem_capture_header){0};
    memcpy(header, rest.data, tandem_min(rest.size, sizeof *header));
    tandem_capture_swap_header(header);
    return header->size >= offsetof(tandem_capture_header, family) &&
           header->size <= tandem_min(rest.size, TANDEM_CAPTURE_MAX_BLOCK_SIZE) &&
           header->checksum == tandem_capture_checksum((tandem_bytes){rest.data, header->size});
}

static bool is_well_formed(const char *block, const tandem_capture_header *header) {
    size_t at = header->header_size;
    if (at < sizeof *header || !header->one_in) return false;
    while (at + sizeof(tandem_capture_event) <= header->size) {
        tandem_capture_event event = tandem_event_at(block + at);
        if (event.label_count > TANDEM_CAPTURE_MAX_LABELS || event.key_size > TANDEM_MAX_KEY_SIZE)
            return false;
        at += tandem_capture_event_size(&event);
    }
    return at == header->size;
}

static tandem_status check(tandem_blocks *blocks, const char *block,
                           const tandem_capture_header *header) {
    size_t offset = (size_t)(block - blocks->file);
    if (header->version != TANDEM_CAPTURE_VERSION)
        return tandem_fail(TANDEM_INVALID,
                           "byte %zu: this capture is of version %u, which needs a newer tandem",
                           offset, header->version);
    if (!is_well_formed(block, header))
        return tandem_fail(TANDEM_INVALID, "byte %zu: the block is malformed", offset);
    if (!blocks->instance_count) blocks->first = *header;
    if (header->family != blocks->first.family)
        return tandem_fail(TANDEM_INVALID,
                           "byte %zu: captures with different cache names or values of "
                           "capture_secret are mixed, so their keys cannot be matched",
                           offset);
    if (header->one_in != blocks->first.one_in)
        return tandem_fail(TANDEM_INVALID, "byte %zu: capture_one_in changes from %u to %u", offset,
                           blocks->first.one_in, header->one_in);
    return TANDEM_OK;
}

/* The latest are the likeliest. NULL if memory ran out. */
static tandem_instance_totals *instance_of(tandem_blocks *blocks, uint64_t id) {
    for (size_t i = blocks->instance_count; i--;)
        if (blocks->instances[i].id == id) return &blocks->instances[i];
    tandem_instance_totals *grown = tandem_array_grow(blocks->instances, blocks->instance_count,
                                                      &blocks->instance_capacity, sizeof *grown);
    if (!grown) return NULL;
    blocks->instances = grown;
    grown[blocks->instance_count] = (tandem_instance_totals){.id = id};
    return &grown[blocks->instance_count++];
}

static tandem_status add(tandem_blocks *blocks, const char *block,
                         const tandem_capture_header *header) {
    tandem_instance_totals *instance = instance_of(blocks, header->instance);
    tandem_block *grown =
        tandem_array_grow(blocks->items, blocks->count, &blocks->capacity, sizeof *grown);
    if (grown) blocks->items = grown;
    if (!grown || !instance) return tandem_no_memory();
    instance->reads = tandem_max(instance->reads, header->reads);
    instance->dropped = tandem_max(instance->dropped, header->dropped);
    const char *events = block + header->header_size;
    if (header->header_size < header->size)
        grown[blocks->count++] =
            (tandem_block){tandem_event_at(events).time_ns, events, block + header->size,
                           (uint32_t)(instance - blocks->instances)};
    return TANDEM_OK;
}

/* After a block that a full disk or a crash cut short, it goes on at the next that is whole. */
static tandem_status find_blocks(tandem_blocks *blocks) {
    const char *at = blocks->file, *end = at + blocks->file_size;
    blocks->damaged_bytes = blocks->file_size;
    while ((at = memmem(at, (size_t)(end - at), TANDEM_CAPTURE_MAGIC, TANDEM_CAPTURE_MAGIC_SIZE))) {
        tandem_capture_header header;
        if (!is_whole((tandem_bytes){at, (size_t)(end - at)}, &header)) {
            at += TANDEM_CAPTURE_MAGIC_SIZE;
            continue;
        }
        tandem_status status = check(blocks, at, &header);
        if (status == TANDEM_OK) status = add(blocks, at, &header);
        if (status != TANDEM_OK) return status;
        blocks->damaged_bytes -= header.size;
        tandem_blocks_touch(blocks, header.size);
        at += header.size;
    }
    return blocks->instance_count
               ? TANDEM_OK
               : tandem_fail(TANDEM_INVALID, "it is not a capture, or has no block that is whole");
}

static int compare_blocks(const void *a, const void *b) {
    const tandem_block *left = a, *right = b;
    if (left->time_ns != right->time_ns) return left->time_ns < right->time_ns ? -1 : 1;
    return (left->at > right->at) - (left->at < right->at);
}

tandem_status tandem_blocks_read(tandem_blocks *blocks, tandem_input *input) {
    FILE *copy = tandem_temporary_file();
    if (!copy) return tandem_fail_system(TANDEM_SYSTEM, errno, "making a temporary file");
    tandem_status status = map_copy(blocks, input, copy);
    fclose(copy);
    if (status == TANDEM_OK && blocks->file) status = find_blocks(blocks);
    if (blocks->count) qsort(blocks->items, blocks->count, sizeof *blocks->items, compare_blocks);
    return status;
}

void tandem_blocks_free(tandem_blocks *blocks) {
    if (blocks->file) munmap(blocks->file, blocks->file_size);
    free(blocks->items);
    free(blocks->instances);
}
