/* Comparing bytes, and building strings of them. */
#ifndef TANDEM_BASE_BYTES_H
#define TANDEM_BASE_BYTES_H

#include <tandem.h>

#define TANDEM_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define TANDEM_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define TANDEM_ALWAYS_INLINE static inline __attribute__((always_inline))
#define TANDEM_PRINTF(text, first) __attribute__((format(printf, text, first)))
#define TANDEM_COUNT(array) (sizeof(array) / sizeof *(array))
#define TANDEM_CACHE_LINE 64

/* The struct of `type` whose `member` is at `pointer`. */
#define TANDEM_OWNER(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer) - offsetof(type, member)))

static inline uint64_t tandem_min(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline uint64_t tandem_max(uint64_t a, uint64_t b) { return a > b ? a : b; }

/* `width` is a constant, up to 8. */
TANDEM_ALWAYS_INLINE uint64_t tandem_word_at(const char *at, size_t width) {
    uint64_t word = 0;
    memcpy(&word, at, width);
    return word;
}

/* Whether the `width` bytes at each end differ, for a `size` of `width` to twice that. */
TANDEM_ALWAYS_INLINE bool tandem_ends_differ(const char *a, const char *b, size_t size,
                                             size_t width) {
    size_t last = size - width;
    return tandem_word_at(a, width) != tandem_word_at(b, width) ||
           tandem_word_at(a + last, width) != tandem_word_at(b + last, width);
}

/* Most keys and tags are short, and a call to memcmp would be a tenth of an L1 hit. */
TANDEM_ALWAYS_INLINE bool tandem_same(const void *a, const void *b, size_t size) {
    if (TANDEM_LIKELY(size - 8 <= 8)) return !tandem_ends_differ(a, b, size, 8);
    if (size > 16) return !memcmp(a, b, size);
    if (TANDEM_LIKELY(size >= 4)) return !tandem_ends_differ(a, b, size, 4);
    if (size >= 2) return !tandem_ends_differ(a, b, size, 2);
    return size == 0 || *(const char *)a == *(const char *)b;
}

static inline bool tandem_bytes_equal(tandem_bytes a, tandem_bytes b) {
    return a.size == b.size && tandem_same(a.data, b.data, a.size);
}

static inline bool tandem_bytes_start_with(tandem_bytes bytes, tandem_bytes prefix) {
    return bytes.size >= prefix.size && tandem_same(bytes.data, prefix.data, prefix.size);
}

/* What follows the first `count` bytes. */
static inline tandem_bytes tandem_bytes_after(tandem_bytes bytes, size_t count) {
    return (tandem_bytes){(const char *)bytes.data + count, bytes.size - count};
}

/* Without the spaces and tabs at each end. */
static inline tandem_bytes tandem_trim(tandem_bytes text) {
    const char *first = text.data, *end = first + text.size;
    while (first < end && (*first == ' ' || *first == '\t')) first++;
    while (first < end && (end[-1] == ' ' || end[-1] == '\t')) end--;
    return (tandem_bytes){first, (size_t)(end - first)};
}

/* Makes room for `size` bytes and a NUL, keeping the contents. */
bool tandem_buffer_reserve(tandem_buffer *buffer, size_t size);

/* Replaces the contents with `bytes` and a NUL. `bytes.data` may not be NULL. */
TANDEM_ALWAYS_INLINE bool tandem_buffer_assign(tandem_buffer *buffer, tandem_bytes bytes) {
    if (TANDEM_UNLIKELY(bytes.size >= buffer->capacity) &&
        !tandem_buffer_reserve(buffer, bytes.size))
        return false;
    char *data = buffer->data;
    buffer->size = bytes.size;
    memmove(data, bytes.data, bytes.size);
    data[bytes.size] = '\0';
    return true;
}

/* A string being built. After a failed allocation it ignores additions, so check `failed` once. */
typedef struct tandem_builder {
    tandem_buffer buffer;
    bool failed;
} tandem_builder;

/* Adds `size` bytes for the caller to write, or returns NULL. */
char *tandem_builder_extend(tandem_builder *builder, size_t size);
void tandem_builder_add(tandem_builder *builder, tandem_bytes bytes);
void tandem_builder_add_char(tandem_builder *builder, char byte);
void tandem_builder_add_decimal(tandem_builder *builder, uint64_t number);
/* Two digits, in lower case; and "%XX", in upper. */
void tandem_builder_add_hex(tandem_builder *builder, unsigned char byte);
void tandem_builder_add_percent(tandem_builder *builder, unsigned char byte);
/* Microseconds, as seconds. Not "%f", which follows the host program's locale. */
void tandem_builder_add_seconds(tandem_builder *builder, uint64_t time_us);
void tandem_builder_print(tandem_builder *builder, const char *format, ...) TANDEM_PRINTF(2, 3);
/* Empties it, and keeps its memory unless that is large. */
void tandem_builder_reset(tandem_builder *builder);
void tandem_builder_free(tandem_builder *builder);

static inline tandem_bytes tandem_builder_bytes(const tandem_builder *builder) {
    return (tandem_bytes){builder->buffer.data ? builder->buffer.data : "", builder->buffer.size};
}

#define TANDEM_DECIMAL_SIZE 20
/* Writes `number` at the end of `digits`, and returns that part. */
tandem_bytes tandem_decimal(uint64_t number, char digits[TANDEM_DECIMAL_SIZE]);

/* False unless `text` is all digits and at most `largest`. */
bool tandem_parse_number(tandem_bytes text, uint64_t largest, uint64_t *number);

/* Returns `array`, or a larger copy, with room for one item after the first `count`. On failure it
 * returns NULL and leaves `array` and `capacity` as they were. */
void *tandem_array_grow(void *array, size_t count, size_t *capacity, size_t item_size);

#endif
