/* Traces on disk or in a pipe, and the table of their formats. */
#ifndef TANDEM_LAB_TRACE_H
#define TANDEM_LAB_TRACE_H

#include "lab/input.h"
#include "lab/request.h"

#include <stdio.h>

typedef struct tandem_trace {
    const char *path;     /* "-" is standard input */
    const char *format;   /* NULL: by the file's name, or else one key per line */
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
