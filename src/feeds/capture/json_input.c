#include "feeds/capture/json_input.h"

#include "base/clock.h"
#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* Text that runs on past the limit is cut there, and so cannot be read. */
enum { CHUNK = 64 << 10, LONGEST_MESSAGE = 64 << 20 };

static tandem_bytes trim(const char *start, const char *end) {
    if (end - start >= 3 && !memcmp(start, "\xef\xbb\xbf", 3)) start += 3;
    while (start < end && *start && strchr(" \t\r\n", *start)) start++;
    return (tandem_bytes){start, (size_t)(end - start)};
}

/* Whether the message ends before the byte at `scanned`; if not, that is taken into it. A broken
 * message must not swallow those after it, so a '{' that starts a line always starts another. */
static bool scan(tandem_json_splitter *self) {
    const char *at = self->text.buffer.data + self->scanned;
    bool starts_line = self->scanned > self->start && at[-1] == '\n';
    if ((starts_line && *at == '{') || self->scanned - self->start >= LONGEST_MESSAGE) return true;
    self->scanned++;
    if (*at == '\n') {
        self->lines++;
        return !self->depth || self->is_quoted;
    }
    if (self->is_quoted) {
        self->is_quoted = self->is_escaped || *at != '"';
        self->is_escaped = !self->is_escaped && *at == '\\';
    } else if (*at == '"') {
        self->is_quoted = true;
    } else if (*at == '{' || *at == '[') {
        self->depth++;
    } else if (*at == '}' || *at == ']') {
        self->depth -= self->depth > 0;
    } else if (*at == '\t' && !self->depth && !self->tab) {
        self->tab = self->scanned - self->start;
    }
    return false;
}

bool tandem_json_split(tandem_json_splitter *self, bool has_ended, tandem_broker_message *message) {
    tandem_buffer *text = &self->text.buffer;
    bool is_whole = false;
    while (!is_whole && self->scanned < text->size) is_whole = scan(self);
    if (!is_whole && (!has_ended || self->start == text->size)) {
        text->size -= self->start;
        if (self->start) memmove(text->data, text->data + self->start, text->size);
        self->scanned -= self->start;
        self->start = 0;
        return false;
    }
    const char *start = text->data + self->start, *end = text->data + self->scanned;
    snprintf(self->origin, sizeof self->origin, "line %zu", self->first_line + 1);
    *message = (tandem_broker_message){.body = trim(start + self->tab, end),
                                       .origin = self->origin,
                                       .key = trim(start, start + self->tab)};
    if (!message->body.size) { /* the tab only trailed it */
        message->body = message->key;
        message->key.size = 0;
    }
    self->start = self->scanned;
    self->first_line = self->lines;
    self->depth = self->tab = 0;
    self->is_quoted = self->is_escaped = false;
    return true;
}

tandem_status tandem_json_splitter_read(tandem_json_splitter *self, int descriptor,
                                        bool *has_ended) {
    char *room = tandem_builder_extend(&self->text, CHUNK);
    if (!room) return tandem_no_memory();
    ssize_t size = read(descriptor, room, CHUNK);
    self->text.buffer.size -= CHUNK - (size_t)(size > 0 ? size : 0);
    *has_ended = size == 0;
    if (size >= 0 || errno == EINTR || errno == EAGAIN) return TANDEM_OK;
    return tandem_fail_system(TANDEM_SYSTEM, errno, "reading the events");
}

typedef struct input {
    tandem_stream stream;
    int descriptor;
    const tandem_reader *reader;
    tandem_json_splitter splitter;
} input;

static tandem_status read_input(tandem_stream *stream, uint64_t timeout_ms) {
    input *self = (input *)stream;
    if (!tandem_worker_wait(stream->worker, self->descriptor, timeout_ms)) return TANDEM_OK;
    bool has_ended = false;
    tandem_status status = tandem_json_splitter_read(&self->splitter, self->descriptor, &has_ended);
    tandem_broker_message message;
    while (status == TANDEM_OK && tandem_json_split(&self->splitter, has_ended, &message))
        status = self->reader->take(self->reader->context, stream, &message);
    return status == TANDEM_OK && has_ended ? TANDEM_NOT_FOUND : status;
}

static tandem_status connect_input(tandem_stream *stream) {
    (void)stream;
    return TANDEM_OK;
}

static void disconnect_input(tandem_stream *stream) {
    if (tandem_courier_due_ms(stream->courier) != TANDEM_NEVER)
        tandem_worker_log(stream->worker, TANDEM_LOG_WARNING,
                          "stopped before the latest events, or their repeats, were delivered; "
                          "standard input keeps no position, so give them again");
}

tandem_status tandem_json_input_read(tandem_worker *worker, int descriptor,
                                     const tandem_reader *reader) {
    /* It makes no marks, so it is never asked to save one. */
    static const tandem_stream_type type = {
        .connect = connect_input, .read = read_input, .disconnect = disconnect_input};
    input self = {{&type, worker, NULL}, descriptor, reader, {.depth = 0}};
    tandem_status status = tandem_stream_run(&self.stream);
    tandem_builder_free(&self.splitter.text);
    return status;
}
