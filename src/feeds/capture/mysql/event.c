#include "feeds/capture/mysql/event.h"

#include "base/error.h"

#include <ctype.h>
#include <zlib.h>
#include <zstd.h>

enum { HEADER_SIZE = 19, SIZE_OFFSET = 9, CHECKSUM_SIZE = 4, MAX_EVENT_SIZE = 1 << 30 };

uint64_t tandem_binlog_file_number(tandem_bytes name) {
    uint64_t number = 0, unit = 1;
    for (size_t i = name.size - 1; isdigit(binlog_byte(name, i)); i--, unit *= 10)
        number += unit * (uint64_t)(binlog_byte(name, i) - '0');
    return number;
}

bool tandem_binlog_event_parse(tandem_bytes whole, bool *has_checksums, binlog_event *event) {
    binlog_cursor cursor = {.rest = whole};
    event->whole = whole;
    event->time_s = (uint32_t)binlog_number(&cursor, 4);
    event->type = (uint8_t)binlog_number(&cursor, 1);
    binlog_take(&cursor, 4); /* the server's id */
    uint64_t size = binlog_number(&cursor, 4);
    event->end = (uint32_t)binlog_number(&cursor, 4);
    event->flags = (uint16_t)binlog_number(&cursor, 2);
    event->body = cursor.rest;
    if (cursor.failed || size != whole.size) return false;
    if (event->type == BINLOG_HEARTBEAT || event->type == BINLOG_HEARTBEAT_V2) return true;

    if (event->type == BINLOG_FORMAT)
        *has_checksums = binlog_byte(whole, size - CHECKSUM_SIZE - 1) == 1;
    if (!*has_checksums) return true;
    event->body = binlog_take(&cursor, cursor.rest.size - CHECKSUM_SIZE);
    return !cursor.failed &&
           binlog_little_endian(cursor.rest) == crc32_z(0, whole.data, size - CHECKSUM_SIZE);
}

bool tandem_binlog_event_is_inert(const binlog_event *event) {
    enum { IGNORABLE_FLAG = 0x80 };
    static const uint8_t inert[] = {
        5,  13,  14,       /* values for the next statement */
        9,  11,  17,       /* the file of a LOAD DATA, which another event runs */
        28, 29,  160,      /* comments */
        35, 161, 163, 164, /* what a file starts with */
        36, 37,            /* group replication's own business */
    };
    return event->flags & IGNORABLE_FLAG || memchr(inert, event->type, sizeof inert);
}

/* Each variable's size depends on its code, but both servers write these five first. */
static void read_variables(binlog_cursor variables, binlog_query *query) {
    enum { FLAGS = 0, SQL_MODE = 1, AUTO_INCREMENT = 3, CHARSET = 4, CATALOG = 6 };
    enum { ANSI_QUOTES = 1 << 2, NO_BACKSLASH_ESCAPES = 1 << 20 };
    while (variables.rest.size) {
        uint64_t code = binlog_number(&variables, 1);
        if (code == FLAGS || code == AUTO_INCREMENT) {
            binlog_take(&variables, 4);
        } else if (code == CATALOG) {
            binlog_counted(&variables, 1);
        } else if (code == SQL_MODE) {
            uint64_t mode = binlog_number(&variables, 8);
            query->has_escapes = !(mode & NO_BACKSLASH_ESCAPES);
            query->has_ansi_quotes = mode & ANSI_QUOTES;
        } else {
            if (code == CHARSET) query->collation = (unsigned)binlog_number(&variables, 2);
            return;
        }
    }
}

tandem_status tandem_binlog_query_parse(const binlog_event *event, tandem_builder *scratch,
                                        binlog_query *query) {
    *query = (binlog_query){.has_escapes = true};
    binlog_cursor cursor = {.rest = event->body};
    binlog_take(&cursor, 8); /* the thread, and how long it took */
    uint64_t database_size = binlog_number(&cursor, 1);
    binlog_take(&cursor, 2); /* its error */
    read_variables((binlog_cursor){.rest = binlog_counted(&cursor, 2)}, query);
    query->database = binlog_take(&cursor, database_size);
    binlog_take(&cursor, 1);
    query->sql = cursor.rest;
    if (cursor.failed) return TANDEM_INVALID;
    return event->type == BINLOG_QUERY ? TANDEM_OK : tandem_binlog_inflate(&query->sql, scratch);
}

tandem_status tandem_binlog_inflate(tandem_bytes *bytes, tandem_builder *scratch) {
    enum { ZLIB = 0x80, BEST_RATIO = 1032 };
    binlog_cursor cursor = {.rest = *bytes};
    uint64_t header = binlog_number(&cursor, 1);
    uLongf size = binlog_big_endian(binlog_take(&cursor, header & 7));
    if ((header & 0xf0) != ZLIB || size > tandem_min(MAX_EVENT_SIZE, bytes->size * BEST_RATIO))
        return TANDEM_INVALID;
    tandem_builder_reset(scratch);
    void *contents = tandem_builder_extend(scratch, size);
    if (!contents) return tandem_no_memory();
    int result = uncompress(contents, &size, cursor.rest.data, cursor.rest.size);
    *bytes = (tandem_bytes){contents, size};
    return result == Z_OK ? TANDEM_OK : TANDEM_INVALID;
}

typedef struct unpacker {
    ZSTD_DStream *stream; /* NULL if the events are not compressed */
    ZSTD_inBuffer input;
    tandem_builder event;
} unpacker;

/* Adds to the event until it has `size` bytes. TANDEM_NOT_FOUND if there was not one more. */
static tandem_status fill(unpacker *self, size_t size) {
    size_t had = self->event.buffer.size;
    ZSTD_outBuffer output = {tandem_builder_extend(&self->event, size - had), size - had, 0};
    if (!output.dst) return tandem_no_memory();
    if (!self->stream) {
        output.pos = tandem_min(output.size, self->input.size - self->input.pos);
        memcpy(output.dst, (const char *)self->input.src + self->input.pos, output.pos);
        self->input.pos += output.pos;
    }
    for (size_t before = SIZE_MAX;
         self->stream && output.pos < output.size && before != output.pos + self->input.pos;) {
        before = output.pos + self->input.pos;
        if (ZSTD_isError(ZSTD_decompressStream(self->stream, &output, &self->input)))
            return TANDEM_INVALID;
    }
    if (output.pos == output.size) return TANDEM_OK;
    return had || output.pos ? TANDEM_INVALID : TANDEM_NOT_FOUND;
}

static tandem_status unpack_next(unpacker *self, binlog_event *event) {
    tandem_builder_reset(&self->event);
    tandem_status status = fill(self, HEADER_SIZE);
    if (status != TANDEM_OK) return status;
    binlog_cursor cursor = {.rest = tandem_builder_bytes(&self->event)};
    binlog_take(&cursor, SIZE_OFFSET);
    uint64_t size = binlog_number(&cursor, 4);
    if (size < HEADER_SIZE || size > MAX_EVENT_SIZE) return TANDEM_INVALID;
    status = fill(self, size);
    if (status != TANDEM_OK) return status;
    bool has_checksums = false;
    return tandem_binlog_event_parse(tandem_builder_bytes(&self->event), &has_checksums, event) &&
                   event->type != BINLOG_PAYLOAD
               ? TANDEM_OK
               : TANDEM_INVALID;
}

tandem_status tandem_binlog_unpack(const binlog_event *payload,
                                   tandem_status (*take)(void *context, const binlog_event *event),
                                   void *context) {
    enum { END_FIELD = 0, COMPRESSION_FIELD = 2, ZSTD = 0, NONE = 255 };
    binlog_cursor cursor = {.rest = payload->body};
    uint64_t compression = NONE;
    for (uint64_t field; (field = binlog_packed(&cursor)) != END_FIELD;) {
        binlog_cursor value = {.rest = binlog_take(&cursor, binlog_packed(&cursor))};
        if (field == COMPRESSION_FIELD) compression = binlog_packed(&value);
    }
    if (cursor.failed || (compression != ZSTD && compression != NONE)) return TANDEM_INVALID;

    unpacker self = {.input = {cursor.rest.data, cursor.rest.size, 0}};
    if (compression == ZSTD) self.stream = ZSTD_createDStream();
    tandem_status status = compression == ZSTD && !self.stream ? tandem_no_memory() : TANDEM_OK;
    while (status == TANDEM_OK) {
        binlog_event event;
        status = unpack_next(&self, &event);
        if (status == TANDEM_OK) status = take(context, &event);
    }
    ZSTD_freeDStream(self.stream);
    tandem_builder_free(&self.event);
    return status == TANDEM_NOT_FOUND ? TANDEM_OK : status;
}
