/* What redis_url says. No message made here quotes the URL, since it may hold a password. */
#ifndef TANDEM_REDIS_URL_H
#define TANDEM_REDIS_URL_H

#include "base/bytes.h"

#define TANDEM_MAX_SENTINELS 16

typedef struct tandem_address {
    char host[256]; /* a name, a numeric address, or the path of a Unix socket */
    uint16_t port;  /* 0 for a Unix socket */
} tandem_address;

struct tandem_credentials {
    char *user;     /* NULL: the default user */
    char *password; /* NULL: none */
};

typedef struct tandem_url {
    tandem_address addresses[TANDEM_MAX_SENTINELS]; /* one, unless they are sentinels */
    size_t address_count;
    char *service; /* the primary's name at the sentinels, or NULL */
    unsigned database;
    bool tls;
    tandem_credentials login, sentinel_login;
} tandem_url;

/* Call tandem_url_free() afterwards, whatever this returns. */
tandem_status tandem_url_parse(const char *text, tandem_url *url);
void tandem_url_free(tandem_url *url);

/* Wipes and frees them. */
void tandem_credentials_free(tandem_credentials *credentials);

/* False if the host is empty or too long, or the port out of range. */
bool tandem_address_set(tandem_address *address, tandem_bytes host, long long port);

#endif
