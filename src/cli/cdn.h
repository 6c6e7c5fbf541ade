/* The options with which a worker purges a gateway or CDN. */
#ifndef TANDEM_CLI_CDN_H
#define TANDEM_CLI_CDN_H

#include "cli/cli.h"

#include <tandem/feeds/worker.h>

/* Each adds to a const char * that starts NULL, and lasts as long as the process. */
cli_parser cli_line;       /* the text, as a line */
cli_parser cli_file_lines; /* the lines of that file */

/* Rows of a table of options, for the tandem_purge_config `purge`. */
/* clang-format off */
#define CLI_CDN_OPTIONS(purge)                                                                     \
    {.help = "Purging a gateway or CDN afterwards (repeat an option for more URLs, hosts or "      \
             "headers):"},                                                                         \
    {"purge-url", "URL", cli_line, &(purge).urls, "a gateway; a page's path is appended"},         \
    {"purge-key-url", "URL", cli_line, &(purge).key_urls,                                          \
     "where surrogate keys go (default: each --purge-url)"},                                       \
    {"purge-host", "HOST", cli_line, &(purge).hosts, "a site behind it, sent as Host"},            \
    {"purge-method", "WORD", cli_text, &(purge).method, "default PURGE"},                          \
    {"purge-key-method", "WORD", cli_text, &(purge).key_method,                                    \
     "for surrogate keys (default: --purge-method)"},                                              \
    {"purge-key-header", "NAME", cli_text, &(purge).key_header,                                    \
     "holds the keys (default Surrogate-Key)"},                                                    \
    {"purge-header", "LINE", cli_line, &(purge).headers, "'Name: value', for each request"},       \
    {"purge-secrets", "FILE", cli_file_lines, &(purge).headers,                                    \
     "more such lines; so is $TANDEM_PURGE_HEADERS"},                                              \
    {"purge-ca", "FILE", cli_text, &(purge).ca_file, "the CAs to trust"},                          \
    {"purge-tags", NULL, cli_flag, &(purge).tags, "purge each tag as a surrogate key too"},        \
    {"purge-timeout", "TIME", cli_duration, &(purge).timeout_ms, "of a request (default 2s)"},     \
    {"purge-again", "TIME", cli_duration, &(purge).again_after_ms,                                 \
     "until the second purge (default: --max-staleness + 1s)"},                                    \
    {"no-purge", NULL, cli_flag, &(purge).skip, "drop URLs and surrogate keys: another purges"}
/* clang-format on */

/* Adds what the environment gives. Returns an exit code, having said what failed. */
int cli_resolve_cdn(tandem_purge_config *purge);

#endif
