/* Runs a worker on JSON messages from a file or a pipe, which keeps no position.
 *
 * A message is a line, or an indented value over several. As Kafka's console consumer prints it, a
 * key and a tab may come first. */
#ifndef TANDEM_FEEDS_CAPTURE_JSON_INPUT_H
#define TANDEM_FEEDS_CAPTURE_JSON_INPUT_H

#include "feeds/relay/reader.h"

/* Splits text into messages. Start it zeroed. */
typedef struct tandem_json_splitter {
    tandem_builder text;
    size_t start, scanned, tab;
    size_t lines, first_line; /* before `scanned`, and before `start` */
    size_t depth;
    bool is_quoted, is_escaped;
    char origin[48];
} tandem_json_splitter;

/* Adds what one read() gives. */
tandem_status tandem_json_splitter_read(tandem_json_splitter *splitter, int descriptor,
                                        bool *has_ended);

/* The next whole message, which lasts until the next call; false if more text is needed. */
bool tandem_json_split(tandem_json_splitter *splitter, bool has_ended,
                       tandem_broker_message *message);

/* Returns as tandem_stream_run() does. */
tandem_status tandem_json_input_read(tandem_worker *worker, int descriptor,
                                     const tandem_reader *reader);

#endif
