/* Unix sockets, IPv6, names that move, and servers that are not there yet. */
#include "deployment.h"

#include <dlfcn.h>
#include <netdb.h>
#include <unistd.h>

/* Where the name "redis.test" leads: a port of 127.0.0.1, or 0 for nowhere. */
static atomic_int named_port;

/* Takes the C library's place for libtandem, so that no name is ever looked up. */
int getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                struct addrinfo **found) {
    int (*real)(const char *, const char *, const struct addrinfo *, struct addrinfo **);
    *(void **)&real = dlsym(RTLD_NEXT, "getaddrinfo");
    struct addrinfo numeric = *hints;
    numeric.ai_flags |= AI_NUMERICHOST;
    if (strcmp(host, "redis.test") != 0) return real(host, port, &numeric, found);
    char digits[8];
    int number = named_port;
    return number ? real("127.0.0.1", FORMAT(digits, "%d", number), &numeric, found) : EAI_AGAIN;
}

static tandem_cache *open_by_name(fixture *f, int port) {
    named_port = port;
    use_url(f, "redis://redis.test");
    return open_cache(f);
}

static void a_unix_socket_takes_a_login_and_a_database(void **state) {
    fixture *f = *state;
    server_run(f->redis, "ACL SETUSER me on >" SECRET " ~* &* +@all");
    use_url(f, "unix://me:" SECRET "@%s?db=2", f->redis->socket_path);
    assert_usable(f);
    assert_true(server_info_has(f->redis, "db2:keys="));
}

static bool has_ipv6(void) {
    struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    int fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool bound = fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
    if (fd >= 0) close(fd);
    return bound;
}

static void an_ipv6_address_goes_in_brackets(void **state) {
    fixture *f = *state;
    if (!has_ipv6()) skip();
    server_kill(f->redis);
    server_start(f->redis, SERVER_ARGUMENTS("--bind", "::1"));
    use_url(f, "redis://[::1]:%d", f->redis->port);
    assert_usable(f);
    use_url(f, "redis://[::1]:%d/99", f->redis->port);
    assert_refused(f, "Redis at [::1]:");
}

/* Moves the name to a second server. */
static tandem_cache *open_then_move_the_name(fixture *f) {
    tandem_cache *cache = open_by_name(f, f->redis->port);
    await_caching(cache, f->row);
    server_start(f->spare = server_create(), NULL);
    named_port = f->spare->port;
    return cache;
}

static void assert_follows_the_name(fixture *f, tandem_cache *cache) {
    assert_eventually(server_run(f->spare, "PUBSUB CHANNELS") == 1);
    update_elsewhere(f, f->row);
    assert_eventually(l1_answers(cache, f->row));
    await_caching(cache, f->row);
    assert_true(server_run(f->spare, "EXISTS shop:@k:user:1"));
}

static void a_name_is_resolved_again_when_its_server_dies(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_then_move_the_name(f);
    server_kill(f->redis);
    assert_follows_the_name(f, cache);
}

static void a_name_is_resolved_again_when_its_server_becomes_a_replica(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_then_move_the_name(f);
    server_run(f->redis, "REPLICAOF 127.0.0.1 %d", f->spare->port);
    assert_follows_the_name(f, cache);
}

static void the_last_address_serves_while_the_resolver_fails(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_by_name(f, f->redis->port);
    named_port = 0;
    server_kill(f->redis);
    server_start(f->redis, NULL);
    assert_eventually(STAT(cache, sessions) > 1);
    await_caching(cache, f->row);
}

static void a_name_that_does_not_resolve_yet_is_caught_up_with(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_by_name(f, 0);
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    assert_eventually(logged(f, "redis.test:6379: resolving"));
    named_port = f->redis->port;
    await_caching(cache, f->row);
}

static void a_server_that_is_down_at_open_gets_the_invalidations_later(void **state) {
    fixture *f = *state;
    f->config.failover = "keep"; /* or the restart alone would drop the value */
    warm(open_cache(f), f->row);
    server_snapshot(f->redis);
    server_kill(f->redis);
    use_url(f, "redis://default:" SECRET "@127.0.0.1:%d", f->redis->port);
    tandem_cache *cache = open_cache(f);
    assert_status(row_update(cache, f->row), TANDEM_QUEUED);
    assert_null(strstr(tandem_last_error(), SECRET));
    assert_int_equal(row_read(cache, f->row, NULL), 2);

    server_start(f->redis, NULL);
    flush(cache);
    assert_redis_has_no_dead_value(f, f->row);
    await_caching(cache, f->row);
    assert_false(logged(f, SECRET));
}

TEST_MAIN(TEST(a_unix_socket_takes_a_login_and_a_database), TEST(an_ipv6_address_goes_in_brackets),
          TEST(a_name_is_resolved_again_when_its_server_dies),
          TEST(a_name_is_resolved_again_when_its_server_becomes_a_replica),
          TEST(the_last_address_serves_while_the_resolver_fails),
          TEST(a_name_that_does_not_resolve_yet_is_caught_up_with),
          TEST(a_server_that_is_down_at_open_gets_the_invalidations_later))
