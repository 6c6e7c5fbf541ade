#include "rig.h"

#include "support/directory.h"

static void note_warning(void *context, tandem_log_level level, const char *message) {
    rig *r = context;
    if (level != TANDEM_LOG_WARNING || !strstr(message, "capture")) return;
    if (!r->warnings) FORMAT(r->warning, "%s", message);
    r->warnings++;
}

int rig_set_up(void **state) {
    rig *r = *state = allocate(sizeof *r);
    directory_create(r->directory, sizeof r->directory);
    r->config = (tandem_config)TANDEM_CONFIG_INIT;
    r->config.name = "shop";
    r->config.capture_path = FORMAT(r->path, "%s/traffic", r->directory);
    r->config.capture_secret = "sixteen letters!";
    r->config.capture_one_in = 1;
    r->config.ttl_jitter_percent = 0;
    r->config.local_ttl_ms = r->config.redis_timeout_ms = r->config.max_staleness_ms = 200000;
    r->config.log = note_warning;
    r->config.log_context = r;
    return 0;
}

int rig_tear_down(void **state) {
    rig *r = *state;
    if (r->redis) server_destroy(r->redis);
    tandem_live_script_free(&r->read);
    tandem_buffer_free(&r->value);
    directory_remove(r->directory);
    free(r);
    return 0;
}

void use_redis(rig *r) {
    r->redis = server_create();
    server_start(r->redis, NULL);
    r->config.redis_url = r->redis->url;
}

tandem_cache *open_cache(rig *r) {
    tandem_cache *cache;
    if (tandem_open(&r->config, &cache) != TANDEM_OK) give_up("%s", tandem_last_error());
    return cache;
}

tandem_status load_seven(tandem_load *load, void *context) {
    (void)context;
    return tandem_load_set_value(load, tandem_str("seventh"));
}

void read_keys(tandem_cache *cache, int first, int end) {
    tandem_buffer value = {0};
    char key[32];
    for (int i = first; i < end; i++)
        REQUIRE(tandem_get_or_load(cache, tandem_str(FORMAT(key, "user:%d", i)), NULL, load_seven,
                                   NULL, &value) == TANDEM_OK);
    tandem_buffer_free(&value);
}

tandem_status read_back(rig *r) {
    tandem_live_script_free(&r->read);
    r->read = (tandem_live_script){0};
    tandem_trace trace = {.path = r->path};
    tandem_status status = tandem_trace_open(&trace, false);
    if (status == TANDEM_OK)
        status =
            tandem_live_script_read(&r->read, &trace, &(tandem_workload){.requests = UINT64_MAX});
    tandem_trace_close(&trace);
    return status;
}

void write_file(const rig *r, const char *mode, tandem_bytes bytes) {
    FILE *file = fopen(r->path, mode);
    REQUIRE(file && fwrite(bytes.data, 1, bytes.size, file) == bytes.size && !fclose(file));
}

typedef struct alphabet {
    uint64_t ids[26];
    int count;
} alphabet;

static int letter_of(alphabet *known, uint64_t id) {
    int i = 0;
    while (i < known->count && known->ids[i] != id) i++;
    REQUIRE(i < 26);
    known->ids[i] = id;
    known->count += i == known->count;
    return 'A' + i;
}

const char *transcript(const rig *r) {
    static char text[1024];
    FILE *out = fmemopen(text, sizeof text, "w");
    REQUIRE(out);
    alphabet known = {0};
    for (size_t i = 0; i < r->read.count; i++) {
        const tandem_request *request = &r->read.requests[i];
        fprintf(out, "%s%c", i ? " " : "", "rsitc"[request->verb]);
        if (request->verb != TANDEM_VERB_CLEAR) fputc(letter_of(&known, request->key), out);
        if (request->verb <= TANDEM_VERB_SET) fprintf(out, ":%u", request->value_size);
        for (size_t j = 0; j < request->tag_count; j++)
            fputc(letter_of(&known, r->read.tags[request->first_tag + j]), out);
        fprintf(out, "%s%s", request->fresh ? "!" : "", request->no_fill ? "?" : "");
    }
    fclose(out);
    return text;
}
