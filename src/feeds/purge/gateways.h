/* A tandem_purge_config, checked and copied. It does not change afterwards, and any thread reads.
 */
#ifndef TANDEM_FEEDS_PURGE_GATEWAYS_H
#define TANDEM_FEEDS_PURGE_GATEWAYS_H

#include "base/bytes.h"

#include <curl/curl.h>
#include <tandem/feeds/worker.h>

/* One place that takes either paths or surrogate keys. */
typedef struct tandem_endpoint {
    char *url;  /* for paths, with no slash at its end */
    char *name; /* HOST[:PORT], which can be logged */
    bool takes_keys;
    bool takes_only_keys; /* it was given for them, so its path names no page */
    bool is_secure;
    enum { TANDEM_SITE_NOWHERE, TANDEM_SITE_IN_HEADER, TANDEM_SITE_IN_PATH } site;
} tandem_endpoint;

typedef struct tandem_gateways {
    tandem_endpoint *endpoints;
    size_t count, capacity;
    struct curl_slist *hosts, *headers;
    char *method, *key_method, *key_header, *ca_file;
    long timeout_ms;
} tandem_gateways;

/* `gateways` starts zeroed, and needs freeing after an error too. */
tandem_status tandem_gateways_read(tandem_gateways *gateways, const tandem_purge_config *config);
void tandem_gateways_free(tandem_gateways *gateways);

#endif
