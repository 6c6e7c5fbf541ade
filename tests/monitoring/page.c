/* Prints real metrics. Usage: page caches|worker */
#include "support/require.h"
#include "support/server.h"

#include <stdio.h>
#include <tandem/feeds/worker.h>

static tandem_cache *open_cache(const char *name, const char *url) {
    tandem_config config = TANDEM_CONFIG_INIT;
    config.name = name;
    config.redis_url = url;
    tandem_cache *cache;
    REQUIRE(tandem_open(&config, &cache) == TANDEM_OK);
    return cache;
}

static tandem_status load_key(tandem_load *load, void *context) {
    (void)context;
    return tandem_load_set_value(load, tandem_load_key(load));
}

static void write_worker(tandem_cache *cache, tandem_buffer *text) {
    tandem_worker_config config = TANDEM_WORKER_CONFIG_INIT;
    config.cache = cache;
    tandem_worker *worker;
    REQUIRE(tandem_worker_open(&config, &worker) == TANDEM_OK);
    REQUIRE(tandem_worker_metrics_text(worker, text) == TANDEM_OK);
    tandem_worker_close(worker);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    test_server *redis = server_create();
    server_start(redis, NULL);
    tandem_cache *caches[] = {open_cache("shop", redis->url), open_cache("shop", NULL),
                              open_cache("\"a\"\\\n\r\xff caf\xc3\xa9", NULL)};
    tandem_buffer text = {0};
    REQUIRE(tandem_get_or_load(caches[0], tandem_str("key"), NULL, load_key, NULL, &text) ==
            TANDEM_OK);
    if (!strcmp(argv[1], "worker"))
        write_worker(caches[0], &text);
    else
        REQUIRE(tandem_metrics_text(caches, 3, &text) == TANDEM_OK);
    REQUIRE(fputs(text.data, stdout) >= 0);

    tandem_buffer_free(&text);
    for (size_t i = 0; i < 3; i++) tandem_close(caches[i]);
    server_destroy(redis);
    return 0;
}
