#include "redis/url.h"

#include "base/error.h"

#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/un.h>
#include <uriparser/Uri.h>

#define bad_url(...) tandem_fail(TANDEM_INVALID, "redis_url " __VA_ARGS__)

enum { REDIS_PORT = 6379, SENTINEL_PORT = 26379, LONGEST_URL = 65536 };

typedef struct scheme {
    const char *prefix;
    bool tls, sentinel, unix_socket;
} scheme;

static const scheme schemes[] = {
    {.prefix = "redis://"},
    {.prefix = "rediss://", .tls = true},
    {.prefix = "unix://", .unix_socket = true},
    {.prefix = "redis+sentinel://", .sentinel = true},
    {.prefix = "rediss+sentinel://", .tls = true, .sentinel = true},
};

bool tandem_address_set(tandem_address *address, tandem_bytes host, long long port) {
    if (!host.size || host.size >= sizeof address->host || port < 1 || port > UINT16_MAX)
        return false;
    *address = (tandem_address){.port = (uint16_t)port};
    memcpy(address->host, host.data, host.size);
    return true;
}

static void wipe(char **secret) {
    if (*secret) explicit_bzero(*secret, strlen(*secret));
    free(*secret);
    *secret = NULL;
}

void tandem_credentials_free(tandem_credentials *credentials) {
    wipe(&credentials->user);
    wipe(&credentials->password);
}

tandem_status tandem_credentials_set(tandem_credentials *credentials, const char *user,
                                     const char *password) {
    if (!credentials || !password)
        return tandem_fail(TANDEM_INVALID, "credentials and password may not be NULL");
    tandem_credentials_free(credentials);
    credentials->user = user ? strdup(user) : NULL;
    credentials->password = strdup(password);
    if (credentials->password && (credentials->user || !user)) return TANDEM_OK;
    tandem_credentials_free(credentials);
    return tandem_no_memory();
}

void tandem_url_free(tandem_url *url) {
    free(url->service);
    tandem_credentials_free(&url->login);
    tandem_credentials_free(&url->sentinel_login);
}

static tandem_bytes bytes_of(UriTextRangeA range) {
    return (tandem_bytes){range.first ? range.first : "", (size_t)(range.afterLast - range.first)};
}

/* Splits `text` at its first `separator`, leaving in it what follows. */
static tandem_bytes take_until(tandem_bytes *text, char separator) {
    const char *found = memchr(text->data, separator, text->size);
    tandem_bytes head = {text->data,
                         found ? (size_t)(found - (const char *)text->data) : text->size};
    *text = tandem_bytes_after(*text, head.size + (found != NULL));
    return head;
}

/* Percent-decodes once; '+' stays itself. Empty text gives NULL. */
static tandem_status decode(tandem_bytes text, char **decoded) {
    wipe(decoded);
    if (!text.size) return TANDEM_OK;
    *decoded = strndup(text.data, text.size);
    if (!*decoded) return tandem_no_memory();
    const char *end = uriUnescapeInPlaceA(*decoded);
    return end == *decoded + strlen(*decoded) ? TANDEM_OK : bad_url("may not hold %%00");
}

static tandem_status read_login(tandem_bytes userinfo, tandem_url *url) {
    if (userinfo.size && !memchr(userinfo.data, ':', userinfo.size))
        return bad_url("has no ':' before its '@': write :PASSWORD@ or USER:PASSWORD@");
    tandem_status status = decode(take_until(&userinfo, ':'), &url->login.user);
    return status == TANDEM_OK ? decode(userinfo, &url->login.password) : status;
}

static tandem_status read_host(const UriUriA *uri, const scheme *kind, tandem_url *url) {
    uint64_t port = kind->sentinel ? SENTINEL_PORT : REDIS_PORT;
    tandem_bytes digits = bytes_of(uri->portText);
    if (digits.size && (!tandem_parse_number(digits, UINT16_MAX, &port) || !port))
        return bad_url("has a port that is not from 1 to 65535");
    if (url->address_count == TANDEM_MAX_SENTINELS)
        return bad_url("names more than %d sentinels", TANDEM_MAX_SENTINELS);
    if (!tandem_address_set(&url->addresses[url->address_count++], bytes_of(uri->hostText),
                            (long long)port))
        return bad_url("needs a host, of up to 255 bytes");
    return TANDEM_OK;
}

static tandem_status read_database(tandem_bytes text, tandem_url *url) {
    uint64_t database;
    if (!tandem_parse_number(text, INT_MAX, &database))
        return bad_url("has a database that is not a number");
    url->database = (unsigned)database;
    return TANDEM_OK;
}

static tandem_status read_path(const UriUriA *uri, const scheme *kind, tandem_url *url) {
    const UriPathSegmentA *segment = uri->pathHead;
    if (kind->sentinel) {
        if (!segment || !bytes_of(segment->text).size)
            return bad_url("needs the service's name after the sentinels");
        tandem_status status = decode(bytes_of(segment->text), &url->service);
        if (status != TANDEM_OK) return status;
        segment = segment->next;
    }
    if (segment && segment->next) return bad_url("has a path that goes on after the database");
    if (!segment || !bytes_of(segment->text).size) return TANDEM_OK;
    return read_database(bytes_of(segment->text), url);
}

static tandem_status read_socket_path(const UriUriA *uri, tandem_url *url) {
    if (bytes_of(uri->hostText).size || !uri->pathHead || !bytes_of(uri->pathHead->text).size ||
        !bytes_of(uri->pathTail->text).size)
        return bad_url("needs an absolute path, as in unix:///run/redis.sock");
    char *path = NULL;
    UriTextRangeA whole = {uri->pathHead->text.first - 1, uri->pathTail->text.afterLast};
    tandem_status status = decode(bytes_of(whole), &path);
    const size_t longest = sizeof((struct sockaddr_un){0}.sun_path) - 1;
    if (status == TANDEM_OK && path && strlen(path) <= longest)
        memcpy(url->addresses[url->address_count++].host, path, strlen(path) + 1);
    else if (status == TANDEM_OK)
        status = bad_url("has a socket path of more than %zu bytes", longest);
    free(path);
    return status;
}

static tandem_status read_query(tandem_bytes query, const scheme *kind, tandem_url *url) {
    tandem_status status = TANDEM_OK;
    while (query.size && status == TANDEM_OK) {
        tandem_bytes value = take_until(&query, '&'), name = take_until(&value, '=');
        if (tandem_bytes_equal(name, tandem_str("db")))
            status = read_database(value, url);
        else if (kind->sentinel && tandem_bytes_equal(name, tandem_str("sentinel_user")))
            status = decode(value, &url->sentinel_login.user);
        else if (kind->sentinel && tandem_bytes_equal(name, tandem_str("sentinel_password")))
            status = decode(value, &url->sentinel_login.password);
        else
            status = bad_url("has an unknown parameter; there are db and, with Sentinel, "
                             "sentinel_user and sentinel_password");
    }
    return status;
}

static tandem_status read_parts(const UriUriA *uri, const scheme *kind, tandem_url *url,
                                bool is_last) {
    tandem_status status = TANDEM_OK;
    if (!url->address_count)
        status = read_login(bytes_of(uri->userInfo), url);
    else if (uri->userInfo.first)
        status = bad_url("has an '@' after a ',': percent-encode the password");
    if (status == TANDEM_OK)
        status = kind->unix_socket ? read_socket_path(uri, url) : read_host(uri, kind, url);
    if (status != TANDEM_OK || !is_last) return status;
    if (!kind->unix_socket) status = read_path(uri, kind, url);
    return status == TANDEM_OK ? read_query(bytes_of(uri->query), kind, url) : status;
}

/* `piece` is what follows the scheme in a URL with one host. */
static tandem_status parse_piece(tandem_bytes piece, const scheme *kind, tandem_url *url,
                                 bool is_last) {
    tandem_builder text = {0};
    tandem_builder_add(&text, tandem_str(kind->prefix));
    tandem_builder_add(&text, piece);
    UriUriA uri;
    int error = text.failed ? URI_ERROR_MALLOC : uriParseSingleUriA(&uri, text.buffer.data, NULL);
    tandem_status status;
    if (error == URI_ERROR_MALLOC)
        status = tandem_no_memory();
    else if (error || uri.fragment.first)
        status = bad_url("is malformed; in a password, percent-encode @ : / # ? %% and spaces");
    else
        status = read_parts(&uri, kind, url, is_last);
    if (!error) uriFreeUriMembersA(&uri);
    wipe(&text.buffer.data);
    return status;
}

tandem_status tandem_url_parse(const char *text, tandem_url *url) {
    *url = (tandem_url){0};
    if (strnlen(text, LONGEST_URL + 1) > LONGEST_URL)
        return bad_url("is longer than %d bytes", LONGEST_URL);
    const scheme *kind = NULL;
    for (size_t i = 0; i < TANDEM_COUNT(schemes); i++)
        if (!strncasecmp(text, schemes[i].prefix, strlen(schemes[i].prefix))) kind = &schemes[i];
    if (!kind)
        return bad_url("must start with redis://, rediss://, unix://, redis+sentinel:// or "
                       "rediss+sentinel://");
    url->tls = kind->tls;
    text += strlen(kind->prefix);

    /* A list of hosts is not a URL, so each sentinel is parsed as one of its own. */
    const char *end = text + strcspn(text, "/?#");
    const char *hosts = memrchr(text, '@', (size_t)(end - text));
    if (!hosts) hosts = text;
    for (const char *comma; (comma = memchr(hosts, ',', (size_t)(end - hosts)));
         text = hosts = comma + 1) {
        if (!kind->sentinel)
            return bad_url("takes one host, except with Sentinel; any node leads to its Cluster");
        tandem_status status =
            parse_piece((tandem_bytes){text, (size_t)(comma - text)}, kind, url, false);
        if (status != TANDEM_OK) return status;
    }
    return parse_piece(tandem_str(text), kind, url, true);
}
