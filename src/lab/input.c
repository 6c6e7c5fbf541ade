#include "lab/input.h"

#include <archive.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

/* No encoding takes more than four times the room as UTF-8. */
enum { BLOCK_BYTES = 1 << 16, REFILL_BYTES = 4 * BLOCK_BYTES + 1 };
enum { FIRST_BUFFER_BYTES = 2 * REFILL_BYTES, PEEK_BYTES = 1 << 14 };

tandem_status tandem_input_fail(tandem_input *input, const char *format, ...) {
    char cause[TANDEM_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    tandem_format_line(cause, format, arguments);
    va_end(arguments);
    return input->status = tandem_fail(TANDEM_INVALID, "%s %" PRIu64 ": %s",
                                       input->binary ? "record" : "line", input->line, cause);
}

static tandem_status unreadable(tandem_input *input) {
    const char *why = archive_error_string(input->archive);
    return input->status = tandem_fail(TANDEM_INVALID, "cannot be read: %s",
                                       why ? why : "it is damaged or cut short");
}

static tandem_status open_archive(tandem_input *input, int fd) {
    /* Only filters with a signature, since a binary trace could pass for one of the others. */
    archive_read_support_filter_gzip(input->archive);
    archive_read_support_filter_bzip2(input->archive);
    archive_read_support_filter_xz(input->archive);
    archive_read_support_filter_zstd(input->archive);
    archive_read_support_filter_lz4(input->archive);
    archive_read_support_format_raw(input->archive);
    archive_read_support_format_empty(input->archive);

    struct archive_entry *entry;
    int code = archive_read_open_fd(input->archive, fd, BLOCK_BYTES);
    if (code == ARCHIVE_OK) code = archive_read_next_header(input->archive, &entry);
    input->ended = code == ARCHIVE_EOF;
    return code == ARCHIVE_OK || input->ended ? TANDEM_OK : unreadable(input);
}

static tandem_status open_decoder(const char *encoding, iconv_t *decoder) {
    if (!encoding) return TANDEM_OK;
    iconv_t opened = iconv_open("UTF-8", encoding);
    if ((intptr_t)opened == -1)
        return tandem_fail(TANDEM_INVALID, "unknown encoding '%s'; see iconv --list", encoding);
    *decoder = opened;
    return TANDEM_OK;
}

tandem_status tandem_encoding_check(const char *encoding) {
    iconv_t decoder = NULL;
    tandem_status status = open_decoder(encoding, &decoder);
    if (decoder) iconv_close(decoder);
    return status;
}

tandem_status tandem_input_open(tandem_input *input, int fd, const char *encoding,
                                double *progress) {
    *input = (tandem_input){.progress = progress,
                            .archive = archive_read_new(),
                            .longest_line = TANDEM_LONGEST_LINE,
                            .buffer = calloc(1, FIRST_BUFFER_BYTES),
                            .buffer_size = FIRST_BUFFER_BYTES,
                            .coded = malloc(BLOCK_BYTES)};
    if (!input->archive || !input->buffer || !input->coded) return tandem_no_memory();
    input->at = input->end = input->buffer;
    struct stat file;
    if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode)) input->file_size = file.st_size;
    tandem_status status = open_decoder(encoding, &input->decoder);
    return status == TANDEM_OK ? open_archive(input, fd) : status;
}

void tandem_input_close(tandem_input *input) {
    if (input->decoder) iconv_close(input->decoder);
    archive_read_free(input->archive);
    free(input->buffer);
    free(input->coded);
}

static size_t read_block(tandem_input *input, char *into, size_t room) {
    la_ssize_t size = archive_read_data(input->archive, into, room);
    if (size < 0) unreadable(input);
    input->ended = size <= 0;
    if (input->file_size)
        *input->progress =
            (double)archive_filter_bytes(input->archive, -1) / (double)input->file_size;
    return size < 0 ? 0 : (size_t)size;
}

static void decode_block(tandem_input *input) {
    if (input->coded_size < BLOCK_BYTES)
        input->coded_size +=
            read_block(input, input->coded + input->coded_size, BLOCK_BYTES - input->coded_size);
    char *from = input->coded;
    size_t room = (size_t)4 * BLOCK_BYTES;
    bool stopped = iconv(input->decoder, &from, &input->coded_size, &input->end, &room) == SIZE_MAX;
    if (stopped && from == input->coded && (errno == EILSEQ || input->ended)) {
        input->line++;
        for (const char *at = input->at; at < input->end; at++) input->line += *at == '\n';
        tandem_input_fail(input, "it is not in the encoding that was given");
    }
    memmove(input->coded, from, input->coded_size);
    input->ended &= !input->coded_size;
}

/* Moves the unread text to the start of a buffer that has room for a block after it. */
static bool make_room(tandem_input *input, size_t unread) {
    if (input->at != input->buffer) memmove(input->buffer, input->at, unread);
    if (unread + REFILL_BYTES > input->buffer_size) {
        char *larger = realloc(input->buffer, input->buffer_size * 2);
        if (!larger) {
            input->status = tandem_no_memory();
            return false;
        }
        input->buffer = larger;
        input->buffer_size *= 2;
    }
    input->at = input->buffer;
    input->end = input->at + unread;
    return true;
}

/* Adds to the unread text. False at the end, or after a failure. */
static bool refill(tandem_input *input) {
    if (input->ended || input->status != TANDEM_OK) return false;
    size_t unread = (size_t)(input->end - input->at);
    if (unread > input->longest_line) {
        input->line++;
        tandem_input_fail(input, "it is longer than the limit of %zu bytes", input->longest_line);
        return false;
    }
    if (!make_room(input, unread)) return false;
    if (input->decoder)
        decode_block(input);
    else
        input->end += read_block(input, input->end, BLOCK_BYTES);
    *input->end = '\0';
    return input->status == TANDEM_OK;
}

/* Where the next line stops: at a line end, a NUL, or the end of the input. */
static char *find_stop(tandem_input *input) {
    for (size_t size = 0;;) {
        if (input->after_cr && input->at < input->end) {
            input->at += *input->at == '\n';
            input->after_cr = false;
        }
        size += strcspn(input->at + size, "\r\n");
        if (input->at + size < input->end || !refill(input)) return input->at + size;
    }
}

bool tandem_input_line(tandem_input *input, tandem_bytes *line) {
    static const tandem_bytes byte_order_mark = {TANDEM_BYTE_ORDER_MARK, 3};
    char *stop = find_stop(input);
    if (input->status != TANDEM_OK || input->at == input->end) return false;
    input->line++;
    if (stop < input->end && !*stop) {
        tandem_input_fail(input, "it has a NUL byte. For UTF-16 give --encoding UTF-16, for a "
                                 "binary trace give --format, and unpack a zip or tar file first");
        return false;
    }
    *line = (tandem_bytes){input->at, (size_t)(stop - input->at)};
    /* On any line, since files that were joined have one each. */
    if (tandem_bytes_start_with(*line, byte_order_mark))
        *line = tandem_bytes_after(*line, byte_order_mark.size);
    input->after_cr = *stop == '\r';
    input->at = stop + (stop < input->end);
    *stop = '\0';
    return true;
}

const char *tandem_input_record(tandem_input *input, size_t size) {
    input->binary = true;
    while ((size_t)(input->end - input->at) < size && refill(input)) continue;
    size_t unread = (size_t)(input->end - input->at);
    if (input->status != TANDEM_OK || !unread) return NULL;
    input->line++;
    if (unread < size) {
        tandem_input_fail(input, "it is cut short, at %zu bytes of %zu", unread, size);
        return NULL;
    }
    input->at += size;
    return input->at - size;
}

tandem_bytes tandem_input_peek(tandem_input *input) {
    while (input->end - input->at < PEEK_BYTES && refill(input)) continue;
    return (tandem_bytes){input->at,
                          input->status == TANDEM_OK ? (size_t)(input->end - input->at) : 0};
}
