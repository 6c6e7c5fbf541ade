#include "trace.h"

#include "support.h"

#include <archive.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <tandem.h>

enum { BLOCK_BYTES = 65536 };

static const char byte_order_mark[] = "\xEF\xBB\xBF";

typedef struct line_splitter {
    const char *path;
    trace_callback on_key;
    void *context;
    uint64_t number; /* of the current line, from 1 */
    char previous;
    size_t size;     /* of `line` */
    size_t key_size; /* of `line` without the blanks at its end */
    char line[TANDEM_MAX_KEY_SIZE];
} line_splitter;

static void end_line(line_splitter *lines) {
    if (lines->key_size > 0) lines->on_key(lines->context, lines->line, lines->key_size);
    lines->size = lines->key_size = 0;
    lines->number++;
}

static void add_to_key(line_splitter *lines, char byte) {
    if (byte == '\0')
        die("%s: line %" PRIu64 " has a NUL byte, as UTF-16, zip, tar and binary files do; "
            "save the keys as UTF-8 text, one per line",
            lines->path, lines->number);
    if (lines->size == sizeof lines->line)
        die("%s: line %" PRIu64 " is longer than the limit of %d bytes for a key", lines->path,
            lines->number, TANDEM_MAX_KEY_SIZE);
    lines->line[lines->size++] = byte;
    lines->key_size = lines->size;

    /* On any line, since files that were joined have one each. */
    if (lines->size == sizeof byte_order_mark - 1 &&
        memcmp(lines->line, byte_order_mark, lines->size) == 0)
        lines->size = lines->key_size = 0;
}

static void take_byte(line_splitter *lines, char byte) {
    if (byte == '\r' || byte == '\n') {
        if (byte == '\r' || lines->previous != '\r') end_line(lines);
    } else if (byte == ' ' || byte == '\t') {
        if (lines->size > 0 && lines->size < sizeof lines->line) lines->line[lines->size++] = byte;
    } else {
        add_to_key(lines, byte);
    }
    lines->previous = byte;
}

static _Noreturn void unreadable(const char *path, struct archive *file) {
    const char *why = archive_error_string(file);
    int code = archive_errno(file);
    if (code > 0 && code != EILSEQ) why = strerror(code); /* EILSEQ: libarchive's "bad format" */
    die("%s: cannot be read: %s", path, why ? why : "it is damaged or cut short");
}

static bool split(line_splitter *lines, struct archive *file, int64_t deadline_ns) {
    char block[BLOCK_BYTES];
    for (la_ssize_t size; (size = archive_read_data(file, block, sizeof block)) != 0;) {
        if (size < 0) unreadable(lines->path, file);
        for (la_ssize_t i = 0; i < size; i++) take_byte(lines, block[i]);
        if (size == BLOCK_BYTES && now_ns() > deadline_ns) return false;
    }
    end_line(lines);
    return true;
}

bool trace_read(const char *path, int64_t deadline_ns, trace_callback on_key, void *context) {
    if (!*path) die("--trace needs a file's name"); /* libarchive would wait on standard input */
    struct archive *file = archive_read_new();
    if (!file) die("out of memory");
    archive_read_support_filter_all(file);
    archive_read_support_format_raw(file);
    archive_read_support_format_empty(file);

    struct archive_entry *entry;
    int code = archive_read_open_filename(file, path, BLOCK_BYTES);
    if (code == ARCHIVE_OK) code = archive_read_next_header(file, &entry);
    if (code != ARCHIVE_OK && code != ARCHIVE_EOF) unreadable(path, file);

    line_splitter lines = {.path = path, .on_key = on_key, .context = context, .number = 1};
    bool ended = code == ARCHIVE_EOF || split(&lines, file, deadline_ns);
    archive_read_free(file);
    return ended;
}
