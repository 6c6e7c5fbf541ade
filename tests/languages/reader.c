/* For each key on standard input, prints "SOURCE FORMAT HEX" or "miss". See writer.py. */
#include <stdio.h>
#include <tandem.h>

static void print(const tandem_buffer *value, tandem_source source) {
    static const char *const formats[] = {"bytes", "text", "json", "other"};
    printf("%s %s ", source == TANDEM_FROM_LOCAL ? "local" : "redis", formats[value->format]);
    for (size_t i = 0; i < value->size; i++) printf("%02x", (unsigned char)value->data[i]);
    puts("");
}

int main(int argc, char **argv) {
    tandem_config config = TANDEM_CONFIG_INIT;
    config.name = "languages";
    config.redis_url = argv[argc - 1];
    config.redis_timeout_ms = config.max_staleness_ms = config.local_ttl_ms = 300000;
    tandem_cache *cache;
    if (tandem_open(&config, &cache) != TANDEM_OK) {
        puts(tandem_last_error());
        return 1;
    }

    tandem_info info;
    tandem_options options = TANDEM_OPTIONS_INIT;
    options.info = &info;
    tandem_buffer value = {0};
    for (char key[64]; fflush(stdout) == 0 && fgets(key, sizeof key, stdin);) {
        if (tandem_get(cache, (tandem_bytes){key, strcspn(key, "\n")}, &options, &value) ==
            TANDEM_OK)
            print(&value, info.source);
        else
            puts("miss");
    }
    tandem_buffer_free(&value);
    return tandem_close(cache) != TANDEM_OK;
}
