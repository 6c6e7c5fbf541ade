/* Sends purges, several at once, on connections that it keeps. One thread at a time uses one. */
#ifndef TANDEM_FEEDS_PURGE_HTTP_H
#define TANDEM_FEEDS_PURGE_HTTP_H

#include "feeds/purge/gateways.h"

enum { TANDEM_HTTP_AT_ONCE = 32 };

typedef struct tandem_purge_request {
    const tandem_endpoint *endpoint;
    const char *site;  /* one of the gateways' hosts, or NULL */
    size_t first, end; /* the caller's: which events it is for */
} tandem_purge_request;

typedef struct tandem_purge_reply {
    tandem_purge_request request;
    long status;       /* 0 if there was no answer */
    const char *error; /* then, why; it lasts until the next call */
    uint64_t took_ms, retry_after_ms;
} tandem_purge_reply;

typedef struct tandem_http {
    const tandem_gateways *gateways;
    CURLM *multi;
    size_t running;
    struct tandem_transfer {
        CURL *handle;
        struct curl_slist *headers;
        tandem_purge_request request; /* its endpoint is NULL while the transfer is free */
        char error[CURL_ERROR_SIZE];
    } transfers[TANDEM_HTTP_AT_ONCE];
} tandem_http;

/* Needs room for another to run. `text` is a spelt path, or spelt keys with spaces between. */
tandem_status tandem_http_start(tandem_http *http, const tandem_purge_request *request,
                                tandem_bytes text);

/* Waits up to `timeout_ms` for a request to end. True, with `reply`, if one has. */
bool tandem_http_finish(tandem_http *http, int timeout_ms, tandem_purge_reply *reply);

/* Abandons the requests that are running, and closes the connections. It can be used again. */
void tandem_http_close(tandem_http *http);

#endif
