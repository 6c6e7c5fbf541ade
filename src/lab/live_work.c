/* Sends and times one worker's requests. See live_board.h. */
#include "lab/live_board.h"

#include <stdlib.h>

enum { DELETED_TOGETHER = 256 };

typedef struct worker {
    const tandem_board *board;
    tandem_cache *cache;
    tandem_buffer value;
    tandem_bytes stored; /* what the request at hand would store */
    bool loaded;
    char key[TANDEM_MAX_KEY_SIZE];
    tandem_bytes tags[TANDEM_MAX_TAGS];
    char tag_texts[TANDEM_MAX_TAGS][TANDEM_ID_DIGITS];
} worker;

tandem_bytes tandem_live_name(char *text, uint64_t id, size_t size) {
    for (size_t i = TANDEM_ID_DIGITS; i--; id >>= 4) text[i] = "0123456789abcdef"[id & 15];
    size = tandem_min(tandem_max(size, TANDEM_ID_DIGITS), TANDEM_MAX_KEY_SIZE);
    memset(text + TANDEM_ID_DIGITS, '.', size - TANDEM_ID_DIGITS);
    return (tandem_bytes){text, size};
}

static tandem_status load(tandem_load *handle, void *context) {
    worker *self = context;
    uint64_t load_ms = self->board->settings->load_ms;
    if (load_ms) tandem_live_sleep_until(tandem_live_now_ns() + (int64_t)load_ms * 1000000);
    self->loaded = true;
    return tandem_load_set_value(handle, self->stored);
}

/* Asking where an answer came from would take a hit off its usual path, so it peeks first. */
static tandem_status read_key(worker *self, const tandem_request *request, tandem_bytes key,
                              tandem_options *options, tandem_measure *measure) {
    *measure = TANDEM_MEASURE_L1;
    if (!request->fresh && tandem_peek(self->cache, key, options, &self->value) == TANDEM_OK)
        return TANDEM_OK;
    tandem_info info;
    options->info = &info;
    tandem_status status =
        request->no_fill ? tandem_get(self->cache, key, options, &self->value)
                         : tandem_get_or_load(self->cache, key, options, load, self, &self->value);
    options->info = NULL;
    if (info.source != TANDEM_FROM_LOCAL)
        *measure = info.source == TANDEM_FROM_REDIS ? TANDEM_MEASURE_L2 : TANDEM_MEASURE_MISS;
    return status;
}

static tandem_status call(worker *self, const tandem_request *request, tandem_bytes name,
                          tandem_options *options, tandem_measure *measure) {
    switch (request->verb) {
    case TANDEM_VERB_READ:
        return read_key(self, request, name, options, measure);
    case TANDEM_VERB_SET:
        return tandem_set(self->cache, name, self->stored, options);
    case TANDEM_VERB_INVALIDATE:
        return tandem_invalidate(self->cache, name);
    case TANDEM_VERB_INVALIDATE_TAG:
        return tandem_invalidate_tag(self->cache, (tandem_bytes){name.data, TANDEM_ID_DIGITS});
    default:
        return tandem_clear(self->cache);
    }
}

static tandem_lap send_request(worker *self, const tandem_request *request, tandem_post *post) {
    const tandem_board *board = self->board;
    tandem_options options = TANDEM_OPTIONS_INIT;
    options.fresh = request->fresh;
    options.ttl_ms = request->ttl_ms;
    options.tags = self->tags;
    options.tag_count = request->tag_count;
    for (size_t i = 0; i < request->tag_count; i++)
        self->tags[i] =
            tandem_live_name(self->tag_texts[i], board->script->tags[request->first_tag + i], 0);
    tandem_bytes name = tandem_live_name(self->key, request->key, request->key_size);
    self->stored.size =
        tandem_min(request->value_size ? request->value_size : board->settings->value_size,
                   TANDEM_MAX_VALUE_SIZE);
    self->loaded = false;

    tandem_measure measure = TANDEM_MEASURE_WRITE;
    int64_t began_ns = tandem_live_now_ns();
    tandem_status status = call(self, request, name, &options, &measure);
    post->ended_ns = tandem_live_now_ns();
    tandem_live_check(post, status);
    return (tandem_lap){(uint64_t)(post->ended_ns - began_ns) & (UINT64_MAX >> 8), measure & 63,
                        self->loaded, true};
}

/* False if that is past the end of the run. */
static bool await_turn(const tandem_board *board, size_t number, const tandem_post *post) {
    const tandem_live_settings *settings = board->settings;
    double due_ns = settings->rate ? (double)number * 1e9 / (double)settings->rate
                                   : (double)board->script->requests[number].time_ms * 1e6;
    double now_ns = (double)(post->ended_ns - post->began_ns);
    double limit_ns = settings->limit_ms ? (double)settings->limit_ms * 1e6 : 1e18;
    if (due_ns >= limit_ns || now_ns >= limit_ns) return false;
    if (due_ns > now_ns) tandem_live_sleep_until(post->began_ns + (int64_t)due_ns);
    return true;
}

void tandem_live_work(tandem_board *board, uint32_t index, tandem_cache *cache) {
    tandem_post *post = &board->posts[index];
    const tandem_live_script *script = board->script;
    worker *self = calloc(1, sizeof *self);
    void *zeros = calloc(1, TANDEM_MAX_VALUE_SIZE);
    if (!self || !zeros) {
        tandem_explain("out of memory");
        tandem_live_quit(post);
    }
    self->board = board;
    self->cache = cache;
    self->stored.data = zeros;

    pthread_barrier_wait(&board->start);
    post->began_ns = post->ended_ns = tandem_live_now_ns();
    for (size_t i = 0; i < script->count; i++) {
        if (script->requests[i].client != index) continue;
        if (!await_turn(board, i, post)) break;
        board->laps[i] = send_request(self, &script->requests[i], post);
    }
    board->working--;
    tandem_buffer_free(&self->value);
    free(zeros);
    free(self);
}

void tandem_live_clean_up(const tandem_board *board, uint32_t index, tandem_cache *cache) {
    static char texts[DELETED_TOGETHER][TANDEM_MAX_KEY_SIZE];
    tandem_target targets[DELETED_TOGETHER];
    tandem_status status = tandem_flush(cache, board->config.wait_timeout_ms);
    for (size_t i = 0, count = 0; i < board->script->count && status == TANDEM_OK; i++) {
        const tandem_request *request = &board->script->requests[i];
        if (request->client == index &&
            (board->laps[i].loaded || request->verb == TANDEM_VERB_SET)) {
            targets[count] = (tandem_target){
                .name = tandem_live_name(texts[count], request->key, request->key_size)};
            count++;
        }
        if (count < DELETED_TOGETHER && i + 1 < board->script->count) continue;
        status = tandem_invalidate_many(cache, targets, count, NULL);
        count = 0;
    }
}
