/* The real subscription's thread, stopped between a late pong and the announcement behind it. */
#include "base/unit.h"
#include "engine/session.h"
#include "support/proxy.h"
#include "support/server.h"
#include "support/wait.h"

#include <semaphore.h>

enum { STALENESS_MS = 400 };

static atomic_bool has_stopped;
static sem_t go_on;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
void __real_tandem_session_hear(tandem_engine *engine, tandem_bytes message);

void __wrap_tandem_session_hear(tandem_engine *engine, tandem_bytes message) {
    if (!atomic_exchange(&has_stopped, true)) sem_wait(&go_on);
    __real_tandem_session_hear(engine, message);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static tandem_status load_row(tandem_load *load, void *row) {
    return tandem_load_set_value(load, tandem_str(row));
}

static void a_pong_confirms_the_time_of_its_ping_and_not_of_its_arrival(void **state) {
    (void)state;
    test_server *server = server_create();
    server_start(server, NULL);
    test_proxy *proxy = proxy_create(server->port);
    tandem_config config = TANDEM_CONFIG_INIT;
    config.name = "shop";
    config.redis_url = proxy_url(proxy);
    config.max_staleness_ms = STALENESS_MS;
    config.redis_timeout_ms = PATIENCE_MS;
    tandem_cache *cache;
    tandem_buffer value = {0};
    assert_int_equal(tandem_open(&config, &cache), TANDEM_OK);
    assert_int_equal(tandem_get_or_load(cache, BYTES("k"), NULL, load_row, "old", &value),
                     TANDEM_OK);
    assert_int_equal(tandem_flush(cache, PATIENCE_MS), TANDEM_OK);

    proxy_set(proxy, PROXY_SUBSCRIBERS, PROXY_HOLD_REPLIES);
    WAIT_UNTIL(proxy_held_bytes(proxy, PROXY_SUBSCRIBERS) >= strlen("*2..$4..pong"), fail());
    assert_int_equal(server_run(server, "DEL shop:@k:k"), 1);
    assert_int_equal(server_run(server, "PUBLISH shop:@bus:0 1k:k"), 1);
    sleep_ms(STALENESS_MS);
    proxy_set(proxy, PROXY_SUBSCRIBERS, PROXY_PASS);
    WAIT_UNTIL(has_stopped, fail());
    tandem_status status = tandem_get(cache, BYTES("k"), NULL, &value);

    sem_post(&go_on);
    tandem_buffer_free(&value);
    tandem_close(cache);
    proxy_destroy(proxy);
    server_destroy(server);
    assert_int_equal(status, TANDEM_MISS);
}

int main(void) {
    REQUIRE(sem_init(&go_on, 0, 0) == 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pong_confirms_the_time_of_its_ping_and_not_of_its_arrival),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
