/* Reads the fields of an event. Past the end it gives zeros and nothing, so check `failed` once. */
#ifndef TANDEM_FEEDS_CAPTURE_MYSQL_CURSOR_H
#define TANDEM_FEEDS_CAPTURE_MYSQL_CURSOR_H

#include "base/bytes.h"

typedef struct binlog_cursor {
    tandem_bytes rest;
    bool failed;
} binlog_cursor;

static inline tandem_bytes binlog_take(binlog_cursor *cursor, uint64_t size) {
    if (size > cursor->rest.size) {
        *cursor = (binlog_cursor){{"", 0}, true};
        return cursor->rest;
    }
    tandem_bytes taken = {cursor->rest.data, size};
    cursor->rest = tandem_bytes_after(cursor->rest, size);
    return taken;
}

static inline uint8_t binlog_byte(tandem_bytes bytes, size_t index) {
    return index < bytes.size ? ((const uint8_t *)bytes.data)[index] : 0;
}

static inline bool binlog_bit(tandem_bytes bitmap, size_t index) {
    return binlog_byte(bitmap, index / 8) >> index % 8 & 1;
}

static inline uint64_t binlog_little_endian(tandem_bytes bytes) {
    uint64_t number = 0;
    for (size_t i = bytes.size; i--;) number = number << 8 | binlog_byte(bytes, i);
    return number;
}

static inline uint64_t binlog_big_endian(tandem_bytes bytes) {
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.size; i++) number = number << 8 | binlog_byte(bytes, i);
    return number;
}

static inline uint64_t binlog_number(binlog_cursor *cursor, size_t size) {
    return binlog_little_endian(binlog_take(cursor, size));
}

/* The protocol's "length-encoded integer". */
static inline uint64_t binlog_packed(binlog_cursor *cursor) {
    uint64_t first = binlog_number(cursor, 1);
    return first < 252 ? first : binlog_number(cursor, first == 252 ? 2 : first == 253 ? 3 : 8);
}

/* Bytes that follow their count, which takes `count_size` bytes. */
static inline tandem_bytes binlog_counted(binlog_cursor *cursor, size_t count_size) {
    return binlog_take(cursor, binlog_number(cursor, count_size));
}

#endif
