/* Reads standard input a run of whole lines at a time: as many as have come, so that a file goes in
 * large batches and a slow pipe is not kept waiting for one to fill. */
#ifndef TANDEM_CLI_LINES_H
#define TANDEM_CLI_LINES_H

#include "cli/cli.h"

/* Several times the longest name, escaped. */
#define CLI_LINES_SIZE 65536

typedef struct cli_lines {
    char buffer[CLI_LINES_SIZE];
    size_t start, end; /* of what has not been given yet */
    uint64_t number;   /* of the last line given */
    bool has_ended, has_line_feeds;
} cli_lines;

/* Waits for more. That moves the lines given so far. Returns an exit code, having said what failed.
 */
int cli_lines_read(cli_lines *lines);

/* The next line that has been read and is not blank, without its LF, CRLF or CR or a byte order
 * mark. NULL if there is none. */
char *cli_lines_next(cli_lines *lines, size_t *size);

#endif
