/* A trace's bytes, decompressed and decoded, as lines or as records. It holds one block at a time.
 *
 * The first failure is kept in `status` and ends the input, so a reader loops until a call returns
 * false and then returns `status`. */
#ifndef TANDEM_LAB_INPUT_H
#define TANDEM_LAB_INPUT_H

#include "base/error.h"

#include <iconv.h>

#define TANDEM_LONGEST_LINE (1 << 20)
#define TANDEM_BYTE_ORDER_MARK "\xEF\xBB\xBF"

typedef struct tandem_input {
    tandem_status status;
    uint64_t line; /* the number of the last line or record given, from 1 */
    double *progress;
    size_t longest_line; /* a reader may raise it from TANDEM_LONGEST_LINE */

    struct archive *archive;
    int64_t file_size;
    bool binary, ended, after_cr;
    char *buffer, *at, *end; /* unread text, followed by a NUL */
    size_t buffer_size;
    iconv_t decoder; /* NULL if the bytes are taken as they are */
    char *coded;
    size_t coded_size;
} tandem_input;

/* Refuses a name that iconv does not know. NULL is accepted. */
tandem_status tandem_encoding_check(const char *encoding);

/* Borrows `fd`. `encoding` is a name that iconv knows, or NULL. Close it even after a failure. */
tandem_status tandem_input_open(tandem_input *input, int fd, const char *encoding,
                                double *progress);
void tandem_input_close(tandem_input *input);

/* The next line, without its end (LF, CRLF or CR) or a byte order mark. A NUL follows it. It lasts
 * until the next call. */
bool tandem_input_line(tandem_input *input, tandem_bytes *line);

/* The next `size` bytes, up to TANDEM_LONGEST_LINE, or NULL at the end. */
const char *tandem_input_record(tandem_input *input, size_t size);

/* Some of what comes next, followed by a NUL, without taking it. It is empty only at the end. */
tandem_bytes tandem_input_peek(tandem_input *input);

/* Fails the input with a message that starts with the number of the current line or record. */
tandem_status tandem_input_fail(tandem_input *input, const char *format, ...) TANDEM_PRINTF(2, 3);

#endif
