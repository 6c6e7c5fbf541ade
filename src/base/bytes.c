#include "base/bytes.h"

#include <stdlib.h>

enum { SMALLEST_BUFFER = 240, LARGEST_KEPT_BUFFER = 256 * 1024, SMALLEST_ARRAY = 6 };

void tandem_buffer_free(tandem_buffer *buffer) {
    if (!buffer) return;
    free(buffer->data);
    *buffer = (tandem_buffer){0};
}

bool tandem_buffer_reserve(tandem_buffer *buffer, size_t size) {
    if (size < buffer->capacity) return true;
    if (size > SIZE_MAX / 2) return false;
    size_t capacity = tandem_max(size + 1, buffer->capacity + buffer->capacity / 2);
    capacity = tandem_max(capacity, SMALLEST_BUFFER);
    char *data = realloc(buffer->data, capacity);
    if (!data) return false;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

char *tandem_builder_extend(tandem_builder *builder, size_t size) {
    tandem_buffer *buffer = &builder->buffer;
    if (builder->failed || size > SIZE_MAX / 2 ||
        !tandem_buffer_reserve(buffer, buffer->size + size)) {
        builder->failed = true;
        return NULL;
    }
    char *added = buffer->data + buffer->size;
    buffer->size += size;
    added[size] = '\0';
    return added;
}

void tandem_builder_add(tandem_builder *builder, tandem_bytes bytes) {
    char *added = tandem_builder_extend(builder, bytes.size);
    if (added && bytes.size) memcpy(added, bytes.data, bytes.size);
}

void tandem_builder_add_char(tandem_builder *builder, char byte) {
    char *added = tandem_builder_extend(builder, 1);
    if (added) *added = byte;
}

tandem_bytes tandem_decimal(uint64_t number, char digits[TANDEM_DECIMAL_SIZE]) {
    size_t start = TANDEM_DECIMAL_SIZE;
    do {
        digits[--start] = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    return (tandem_bytes){digits + start, TANDEM_DECIMAL_SIZE - start};
}

void tandem_builder_add_decimal(tandem_builder *builder, uint64_t number) {
    char digits[TANDEM_DECIMAL_SIZE];
    tandem_builder_add(builder, tandem_decimal(number, digits));
}

void tandem_builder_reset(tandem_builder *builder) {
    if (builder->buffer.capacity > LARGEST_KEPT_BUFFER) tandem_buffer_free(&builder->buffer);
    if (builder->buffer.data) builder->buffer.data[0] = '\0';
    builder->buffer.size = 0;
    builder->failed = false;
}

void tandem_builder_free(tandem_builder *builder) {
    tandem_buffer_free(&builder->buffer);
    builder->failed = false;
}

void *tandem_array_grow(void *array, size_t count, size_t *capacity, size_t item_size) {
    if (count < *capacity) return array;
    size_t larger = tandem_max(SMALLEST_ARRAY, *capacity * 2);
    void *grown = reallocarray(array, larger, item_size);
    if (grown) *capacity = larger;
    return grown;
}
