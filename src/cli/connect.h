/* The options that say which cache a subcommand works on, and opening it. */
#ifndef TANDEM_CLI_CONNECT_H
#define TANDEM_CLI_CONNECT_H

#include "cli/cli.h"

/* Exit code: Redis could not be reached, or did not acknowledge. Trying again may work. */
enum { CLI_UNAVAILABLE = 3 };

typedef struct cli_cache {
    tandem_config config;
} cli_cache;

/* A command has no loader to fall back on, so it waits longer for Redis than a service does. */
cli_cache cli_cache_defaults(void);
#define CLI_CACHE_INIT cli_cache_defaults()

/* Rows of a table of options, for the cli_cache `cache`. */
/* clang-format off */
#define CLI_CACHE_OPTIONS(cache)                                                                   \
    {.help = "The cache:"},                                                                        \
    {"url", "URL", cli_text, &(cache).config.redis_url, "its Redis (default: $TANDEM_URL)"},       \
    {"name", "NAME", cli_text, &(cache).config.name, "its name (default: $TANDEM_NAME)"},          \
    {"failover", "MODE", cli_text, &(cache).config.failover,                                       \
     "drop or keep, as its services have it (default drop)"},                                      \
    {"timeout", "TIME", cli_duration, &(cache).config.redis_timeout_ms,                            \
     "the longest wait for Redis (default 2s)"},                                                   \
    {"tls-ca", "FILE", cli_text, &(cache).config.tls_ca_file, "the CAs to trust"},                 \
    {"tls-cert", "FILE", cli_text, &(cache).config.tls_cert_file, "a client certificate"},         \
    {"tls-key", "FILE", cli_text, &(cache).config.tls_key_file, "its key"},                        \
    {"tls-server-name", "NAME", cli_text, &(cache).config.tls_server_name,                         \
     "the name in the servers' certificates"}
/* clang-format on */

/* Takes what the options left out from the environment. Returns 0, or says what is missing and
 * returns CLI_BAD_USAGE. */
int cli_resolve(cli_cache *cache);

/* cli_resolve(), then tandem_open(), which succeeds even while Redis is down. Returns an exit code,
 * having said what failed. */
int cli_open(cli_cache *cache, tandem_cache **opened);

/* 0 for TANDEM_OK. Otherwise it prints tandem_last_error(), and returns the exit code that fits. */
int cli_exit_code(tandem_status status);

#endif
