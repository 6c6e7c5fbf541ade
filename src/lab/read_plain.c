/* The formats that hold only reads: lists of keys, ARC's block ranges, and binary records. */
#include "lab/trace.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>

/* Far past any real trace; it stops a misread file from becoming an endless run. */
enum { MOST_BLOCKS = 1 << 24 };

tandem_status tandem_read_keys(const tandem_trace *trace, tandem_input *input, tandem_sink *sink) {
    (void)trace;
    tandem_status status = TANDEM_OK;
    tandem_request request = {0};
    for (tandem_bytes line; status == TANDEM_OK && tandem_input_line(input, &line);) {
        line = tandem_trim(line);
        if (!line.size) continue;
        status = tandem_request_name(&request, line, input);
        if (status == TANDEM_OK) status = tandem_sink_add(sink, &request, NULL);
    }
    return status;
}

/* Reads digits that a blank or the end follows, and moves past them. */
static bool take_number(const char **text, uint64_t *number) {
    const char *first = *text + strspn(*text, " \t");
    char *end;
    errno = 0;
    *number = strtoull(first, &end, 10);
    *text = end;
    return *first >= '0' && *first <= '9' && !errno && strchr(" \t", *end);
}

tandem_status tandem_read_lis(const tandem_trace *trace, tandem_input *input, tandem_sink *sink) {
    (void)trace;
    tandem_status status = TANDEM_OK;
    for (tandem_bytes line; status == TANDEM_OK && tandem_input_line(input, &line);) {
        if (!tandem_trim(line).size) continue;
        const char *text = line.data;
        uint64_t first, count;
        if (!take_number(&text, &first) || !take_number(&text, &count) || count > MOST_BLOCKS)
            return tandem_input_fail(input,
                                     "'%.60s' is not a first block and a count of up to %d blocks",
                                     (const char *)line.data, MOST_BLOCKS);
        for (uint64_t i = 0; i < count && status == TANDEM_OK; i++)
            status = tandem_sink_add(sink, &(tandem_request){.key = first + i}, NULL);
    }
    return status;
}

/* Little-endian: 4 bytes of seconds, 8 of key, 4 of size, and 8 that tell of the next use. */
tandem_status tandem_read_oracle(const tandem_trace *trace, tandem_input *input,
                                 tandem_sink *sink) {
    (void)trace;
    sink->facts.has_times = sink->facts.has_sizes = true;
    tandem_status status = TANDEM_OK;
    for (const char *record; status == TANDEM_OK && (record = tandem_input_record(input, 24));) {
        tandem_request request = {.time_ms = le64toh(tandem_word_at(record, 4)) * 1000,
                                  .key = le64toh(tandem_word_at(record + 4, 8)),
                                  .value_size = (uint32_t)le64toh(tandem_word_at(record + 12, 4))};
        status = tandem_sink_add(sink, &request, NULL);
    }
    return status;
}

static tandem_status read_integers(tandem_input *input, tandem_sink *sink, size_t width) {
    tandem_status status = TANDEM_OK;
    for (const char *record; status == TANDEM_OK && (record = tandem_input_record(input, width));) {
        uint64_t key = be64toh(tandem_word_at(record, width)) >> (64 - 8 * width);
        status = tandem_sink_add(sink, &(tandem_request){.key = key}, NULL);
    }
    return status;
}

tandem_status tandem_read_be32(const tandem_trace *trace, tandem_input *input, tandem_sink *sink) {
    (void)trace;
    return read_integers(input, sink, 4);
}

tandem_status tandem_read_be64(const tandem_trace *trace, tandem_input *input, tandem_sink *sink) {
    (void)trace;
    return read_integers(input, sink, 8);
}
