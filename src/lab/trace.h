/* Traces on disk or in a pipe, and the table of their formats. */
#ifndef TANDEM_LAB_TRACE_H
#define TANDEM_LAB_TRACE_H

#include "lab/input.h"
#include "lab/request.h"

#include <stdio.h>

typedef struct tandem_trace {
    const char *path;     /* "-" is standard input */
    const char *format;   /* NULL: by the file's name and how it starts */
    const char *encoding; /* NULL: UTF-8, or anything else that extends ASCII */
    const char *columns;  /* ROLE=NAME,... for a CSV whose header has other names; or NULL */

    const struct tandem_trace_format *reader;
    FILE *file;
    off_t start; /* where to read from again, or -1 if that cannot be done */
} tandem_trace;

/* Adds every request of `input` to `sink`. */
typedef tandem_status tandem_trace_reader(const tandem_trace *trace, tandem_input *input,
                                          tandem_sink *sink);

typedef struct tandem_trace_format {
    const char *name;
    const char *extension; /* that a file's name may have, before others such as .gz; or NULL */
    tandem_trace_reader *read;
    const char *summary;
} tandem_trace_format;

/* Ends with a NULL name. The first is the default. */
extern const tandem_trace_format tandem_trace_formats[];

tandem_trace_reader tandem_read_keys, tandem_read_lis, tandem_read_oracle, tandem_read_be32,
    tandem_read_be64, tandem_read_csv, tandem_read_twitter, tandem_read_capture,
    tandem_read_monitor;

#define TANDEM_SEPARATORS ",\t;|"
#define TANDEM_MOST_TITLE_LINES 100

/* Of `line` as a table's header; 0 if the key is not among them. */
size_t tandem_count_known_columns(tandem_bytes line, tandem_input *input);

/* Whether one of the first lines names two known columns, and the line after it has cells. A title
 * or a key may name one. It takes nothing from `input`. */
bool tandem_has_clear_header(tandem_input *input);

/* The reader for an open trace. It may note its choice, or a doubt, in `facts`. */
tandem_trace_reader *tandem_guess_reader(const tandem_trace *trace, tandem_input *input,
                                         tandem_facts *facts);

/* Refuses a bad format, encoding or columns, or any of them with no path. It reads nothing. */
tandem_status tandem_trace_check(const tandem_trace *trace);

/* Set the first four fields, and zero the rest. To be read `twice`, a pipe is first copied to a
 * temporary file. Close it even after a failure. */
tandem_status tandem_trace_open(tandem_trace *trace, bool twice);
void tandem_trace_close(tandem_trace *trace);

/* An error's message starts with the trace's name. */
tandem_status tandem_trace_read(tandem_trace *trace, tandem_sink *sink);

const char *tandem_trace_name(const tandem_trace *trace);
const char *tandem_trace_short_name(const tandem_trace *trace); /* without its directory */

/* Open for update, and already unlinked; or NULL, with errno. */
FILE *tandem_temporary_file(void);

/* Sets the key of `request` from its text, or fails the input if Tandem would refuse that key. */
tandem_status tandem_request_name(tandem_request *request, tandem_bytes key, tandem_input *input);

#endif
