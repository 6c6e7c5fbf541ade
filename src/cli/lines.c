#include "cli/lines.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

static bool starts_with(const char *text, size_t size, const char *mark) {
    return tandem_bytes_start_with((tandem_bytes){text, size}, tandem_str(mark));
}

int cli_lines_read(cli_lines *lines) {
    lines->end -= lines->start;
    memmove(lines->buffer, lines->buffer + lines->start, lines->end);
    lines->start = 0;
    if (lines->end == sizeof lines->buffer)
        return cli_fail(CLI_BAD_USAGE, "line %" PRIu64 " is too long: a name is %d bytes at most",
                        lines->number + 1, TANDEM_MAX_KEY_SIZE);
    ssize_t size;
    do size = read(STDIN_FILENO, lines->buffer + lines->end, sizeof lines->buffer - lines->end);
    while (size < 0 && errno == EINTR);
    if (size < 0) return cli_fail(CLI_FAILED, "reading the input: %m");
    lines->end += (size_t)size;
    lines->has_ended = size == 0;
    if (!lines->number && (starts_with(lines->buffer, lines->end, "\xff\xfe") ||
                           starts_with(lines->buffer, lines->end, "\xfe\xff")))
        return cli_fail(CLI_BAD_USAGE, "the input is UTF-16; pass it through iconv -f UTF-16");
    return 0;
}

/* A lone CR ends a line only in input that has no LF. In any other it is part of a name. */
static const char *end_of_line(cli_lines *lines) {
    const char *line = lines->buffer + lines->start;
    const char *end = memchr(line, '\n', lines->end - lines->start);
    lines->has_line_feeds |= end != NULL;
    bool has_seen_enough = lines->has_ended || lines->end == sizeof lines->buffer;
    return lines->has_line_feeds || !has_seen_enough
               ? end
               : memchr(line, '\r', lines->end - lines->start);
}

char *cli_lines_next(cli_lines *lines, size_t *size) {
    static const char mark[] = "\xef\xbb\xbf";
    while (lines->start < lines->end) {
        char *line = lines->buffer + lines->start;
        const char *end = end_of_line(lines);
        if (!end && !lines->has_ended) break;
        *size = end ? (size_t)(end - line) : lines->end - lines->start;
        lines->start += *size + (end != NULL);
        lines->number++;
        if (starts_with(line, *size, mark)) { /* on any line, since files get joined */
            line += strlen(mark);
            *size -= strlen(mark);
        }
        if (*size && line[*size - 1] == '\r') --*size;
        if (tandem_trim((tandem_bytes){line, *size}).size) return line;
    }
    return NULL;
}
