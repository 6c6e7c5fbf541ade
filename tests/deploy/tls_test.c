#include "deployment.h"

static void use_tls(fixture *f, const char *host, int port) {
    use_url(f, "rediss://%s:%d", host, port);
    f->config.tls_ca_file = CERTIFICATES "ca.crt";
}

/* Restarts the server with TLS alone, and trusts its CA. */
#define serve_tls(f, ...)                                                                          \
    do {                                                                                           \
        char port[8];                                                                              \
        server_kill((f)->redis);                                                                   \
        server_start((f)->redis,                                                                   \
                     SERVER_ARGUMENTS("--port", "0", "--tls-port",                                 \
                                      FORMAT(port, "%d", (f)->redis->port), __VA_ARGS__));         \
        use_tls(f, "127.0.0.1", (f)->redis->port);                                                 \
    } while (0)
#define ANY_CLIENT "--tls-auth-clients", "no"

static void only_a_trusted_ca_is_accepted(void **state) {
    fixture *f = *state;
    serve_tls(f, TLS_AS("loopback"), ANY_CLIENT);
    assert_usable(f);
    f->config.tls_ca_file = CERTIFICATES "stranger.crt";
    assert_refused(f, "certificate was rejected");
    f->config.tls_ca_file = NULL;
    assert_refused(f, "see tls_ca_file");
}

/* NOLINTBEGIN(concurrency-mt-unsafe): no cache is open, so there is no other thread */
static void ssl_cert_file_is_trusted_unless_a_ca_is_given(void **state) {
    fixture *f = *state;
    serve_tls(f, TLS_AS("loopback"), ANY_CLIENT);
    setenv("SSL_CERT_FILE", CERTIFICATES "ca.crt", 1);
    f->config.tls_ca_file = NULL;
    assert_usable(f);
    f->config.tls_ca_file = CERTIFICATES "stranger.crt";
    assert_refused(f, "certificate was rejected");
    unsetenv("SSL_CERT_FILE");
}
/* NOLINTEND(concurrency-mt-unsafe) */

static void the_certificate_must_be_for_the_host_or_for_tls_server_name(void **state) {
    fixture *f = *state;
    serve_tls(f, TLS_AS("named"), ANY_CLIENT);
    assert_refused(f, "IP address mismatch");
    f->config.tls_server_name = "other.test";
    assert_refused(f, "hostname mismatch");
    f->config.tls_server_name = "redis.test";
    assert_usable(f);
}

/* Whether the first message of a handshake, which is not encrypted, holds `name`. */
static bool handshake_names(fixture *f, const char *name) {
    test_mock *listener = mock_create();
    use_tls(f, "127.0.0.1", mock_port(listener));
    tandem_cache *cache = open_cache(f);
    assert_true(mock_received(listener, "\x16\x03") > 0);
    bool named = mock_received(listener, name) > 0;
    close_cache(f, cache);
    mock_destroy(listener);
    return named;
}

static void a_name_is_sent_as_sni_and_an_address_is_not(void **state) {
    fixture *f = *state;
    assert_false(handshake_names(f, "127.0.0.1"));
    f->config.tls_server_name = "redis.test";
    assert_true(handshake_names(f, "redis.test"));
}

static void a_client_certificate_is_given_or_asked_for(void **state) {
    fixture *f = *state;
    static const char *const versions[] = {"TLSv1.2", "TLSv1.3"};
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        serve_tls(f, TLS_AS("loopback"), "--tls-protocols", versions[i]);
        f->config.tls_cert_file = f->config.tls_key_file = NULL;
        assert_refused(f, "see tls_cert_file");
        f->config.tls_cert_file = CERTIFICATES "client.pem";
        assert_usable(f);
        f->config.tls_cert_file = CERTIFICATES "stranger.crt";
        f->config.tls_key_file = CERTIFICATES "stranger.key";
        assert_refused(f, "see tls_cert_file");
    }
}

static void a_bad_tls_option_is_named(void **state) {
    fixture *f = *state;
    f->config.tls_ca_file = CERTIFICATES "missing.crt";
    assert_open_fails(f, TANDEM_INVALID, "need a redis_url with rediss");
    use_url(f, "rediss://127.0.0.1:%d", f->redis->port);
    assert_open_fails(f, TANDEM_INVALID, "tls_ca_file");
    use_tls(f, "127.0.0.1", f->redis->port);
    f->config.tls_key_file = CERTIFICATES "stranger.key";
    assert_open_fails(f, TANDEM_INVALID, "needs tls_cert_file");
    f->config.tls_cert_file = CERTIFICATES "missing.crt";
    assert_open_fails(f, TANDEM_INVALID, "tls_cert_file");
    f->config.tls_cert_file = CERTIFICATES "client.crt";
    assert_open_fails(f, TANDEM_INVALID, "the certificate's key");
    f->config.tls_key_file = CERTIFICATES "encrypted.key";
    assert_open_fails(f, TANDEM_INVALID, "not encrypted");
    f->config.tls_server_name = "";
    assert_open_fails(f, TANDEM_INVALID, "tls_server_name");
}

static void a_large_value_crosses_tls_and_a_lost_server_is_dialled_again(void **state) {
    fixture *f = *state;
    serve_tls(f, TLS_AS("loopback"), ANY_CLIENT);
    f->row->padding = (size_t)2 * MIB;
    tandem_cache *cache = open_cache(f);
    assert_eventually(redis_answers(cache, f->row));
    serve_tls(f, TLS_AS("loopback"), ANY_CLIENT);
    assert_eventually(STAT(cache, sessions) > 1);
    assert_eventually(redis_answers(cache, f->row));
}

/* Members are announced by address, and their certificate is for a name. */
static void assert_works_with_tls_and_a_password(fixture *f, topology_kind kind) {
    test_topology *secure = topology_start(
        kind, &(topology_options){.password = SECRET, .tls = SERVER_ARGUMENTS(TLS_AS("named"))});
    const char *hosts = strstr(secure->url, "127.0.0.1");
    use_url(f, "%.*s:" SECRET "@%s", (int)(hosts - secure->url), secure->url, hosts);
    f->config.tls_ca_file = CERTIFICATES "ca.crt";
    f->config.tls_cert_file = CERTIFICATES "client.crt";
    f->config.tls_key_file = CERTIFICATES "client.key";
    assert_refused(f, "tls_server_name");
    f->config.tls_server_name = "redis.test";
    assert_usable(f);
    topology_destroy(secure);
}

static void sentinel_works_with_tls_and_a_password(void **state) {
    assert_works_with_tls_and_a_password(*state, TOPOLOGY_SENTINEL);
}

static void cluster_works_with_tls_and_a_password(void **state) {
    assert_works_with_tls_and_a_password(*state, TOPOLOGY_CLUSTER);
}

TEST_MAIN(TEST(only_a_trusted_ca_is_accepted), TEST(ssl_cert_file_is_trusted_unless_a_ca_is_given),
          TEST(the_certificate_must_be_for_the_host_or_for_tls_server_name),
          TEST(a_name_is_sent_as_sni_and_an_address_is_not),
          TEST(a_client_certificate_is_given_or_asked_for), TEST(a_bad_tls_option_is_named),
          TEST(a_large_value_crosses_tls_and_a_lost_server_is_dialled_again),
          TEST(sentinel_works_with_tls_and_a_password), TEST(cluster_works_with_tls_and_a_password))
