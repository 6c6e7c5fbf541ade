#include "feeds/capture/json.h"

#include "base/error.h"
#include "feeds/capture/json_decoder.h"
#include "feeds/capture/json_input.h"
#include "feeds/capture/route.h"

#include <stdlib.h>
#include <unistd.h>

/* An event can arrive before readers see its commit, and does not say when they will. */
enum { DEFAULT_REPEAT_MS = 1000 };

typedef struct capture {
    tandem_json_decoder decoder;
    tandem_stream *stream;
    int64_t repeat_ms;
    bool has_advised;
} capture;

static tandem_status route(void *context, const tandem_change *change, int64_t committed_us) {
    capture *self = context;
    return tandem_route_early_change(self->stream, self->decoder.rules, change, committed_us,
                                     self->repeat_ms);
}

static tandem_status take(void *context, tandem_stream *stream,
                          const tandem_broker_message *message) {
    capture *self = context;
    self->stream = stream;
    tandem_status status = tandem_json_decode(&self->decoder, message->key, message->body);
    if (self->decoder.advice && !self->has_advised) {
        self->has_advised = true;
        tandem_worker_log(stream->worker, TANDEM_LOG_WARNING, "%s: %s", message->origin,
                          self->decoder.advice);
    }
    if (status != TANDEM_MISS) return status;
    stream->worker->tally.rejected++;
    tandem_worker_log(stream->worker, TANDEM_LOG_ERROR,
                      "%s: the event cannot be read, so all that it may concern is invalidated: %s",
                      message->origin, tandem_last_error());
    return TANDEM_OK;
}

static tandem_status lose(void *context, tandem_stream *stream, const char *why) {
    capture *self = context;
    self->stream = stream;
    tandem_worker_log(stream->worker, TANDEM_LOG_WARNING,
                      "%s, so all that the rules name is invalidated", why);
    return route(self, &(tandem_change){.kind = TANDEM_CHANGE_EVERYTHING}, 0);
}

tandem_status tandem_capture_json(tandem_worker *worker, const tandem_capture_config *config) {
    bool is_kafka = strcmp(config->from, "-") != 0;
    if (is_kafka && strncmp(config->from, "kafka", 5) != 0)
        return tandem_fail(TANDEM_INVALID,
                           "events come from a kafka:// URL, or from - for standard input");
    if (is_kafka && !config->name)
        return tandem_fail(TANDEM_INVALID, "a capture from Kafka needs a name, for its group");
    if (config->position_file)
        return tandem_fail(TANDEM_INVALID, "a capture of JSON events takes no position file");
    int64_t repeat_ms = config->repeat_after_ms;
    if (repeat_ms < TANDEM_NONE || repeat_ms > TANDEM_MAX_TIME_MS)
        return tandem_fail(TANDEM_INVALID, "repeat_after_ms is out of range");
    capture self = {.decoder = {.rules = config->rules, .take = route, .context = &self},
                    .repeat_ms = repeat_ms > 0 ? repeat_ms
                                 : repeat_ms   ? 0
                                               : DEFAULT_REPEAT_MS};
    tandem_reader reader = {.take = take, .lose = lose, .context = &self};
    tandem_status status = tandem_json_format_parse(config->format, &self.decoder.format);
    if (status != TANDEM_OK) return status;
    status = !is_kafka ? tandem_json_input_read(worker, STDIN_FILENO, &reader)
                       : tandem_kafka_read(worker, config->from, config->name, &reader);
    tandem_json_decoder_free(&self.decoder);
    return status;
}
