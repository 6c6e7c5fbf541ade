#include "feeds/purge/gateways.h"

#include "base/error.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define TOKEN ALPHANUMERIC "!#$%&'*+-.^_`|~"
#define SPACES " \t\r\n"
#define SITE "/{host}"

enum { DEFAULT_TIMEOUT_MS = 2000, LONGEST_TIMEOUT_MS = 60000 };

typedef tandem_status item_reader(tandem_gateways *self, char *item);

static tandem_status read_list(tandem_gateways *self, const char *list, const char *separators,
                               item_reader *read_item) {
    char *copy = strdup(list ? list : ""), *rest;
    if (!copy) return tandem_no_memory();
    tandem_status status = TANDEM_OK;
    for (char *item = strtok_r(copy, separators, &rest); item && status == TANDEM_OK;
         item = strtok_r(NULL, separators, &rest))
        status = read_item(self, item);
    free(copy);
    return status;
}

static tandem_status append(struct curl_slist **list, const char *text) {
    struct curl_slist *longer = curl_slist_append(*list, text);
    if (longer) *list = longer;
    return longer ? TANDEM_OK : tandem_no_memory();
}

static tandem_status read_host(tandem_gateways *self, char *host) {
    if (!host[strspn(host, ALPHANUMERIC "-._:[]")]) return append(&self->hosts, host);
    return tandem_fail(TANDEM_INVALID,
                       "a site to purge is HOST or HOST:PORT, with no scheme or path");
}

/* A header may be a secret, so none is quoted. */
static tandem_status read_header(tandem_gateways *self, char *line) {
    line += strspn(line, " \t");
    if (!*line || *line == '#') return TANDEM_OK;
    size_t length = strspn(line, TOKEN);
    if (!length || line[length] != ':')
        return tandem_fail(TANDEM_INVALID, "a header for purging must be \"Name: value\"");
    if (strncasecmp(line, "Host:", length + 1) != 0) return append(&self->headers, line);
    return read_list(self, line + length + 1, SPACES, read_host);
}

static char *name_of(CURLU *url) {
    char *host = NULL, *port = NULL, *name = NULL;
    curl_url_get(url, CURLUPART_PORT, &port, 0);
    if (curl_url_get(url, CURLUPART_HOST, &host, 0) ||
        asprintf(&name, "%s%s%s", host, port ? ":" : "", port ? port : "") < 0)
        name = NULL;
    curl_free(host);
    curl_free(port);
    return name;
}

/* Nor is a URL, which may hold a password. */
static tandem_status add_endpoint(tandem_gateways *self, const char *url, tandem_endpoint made) {
    made.is_secure = !strncmp(url, "https://", strlen("https://"));
    if (!made.is_secure && strncmp(url, "http://", strlen("http://")) != 0)
        return tandem_fail(TANDEM_INVALID, "a gateway's URL must start with http:// or https://");
    if (strpbrk(url, made.takes_keys ? "#{}" : "?#{}"))
        return tandem_fail(TANDEM_INVALID, "a gateway's URL is followed by a path, so it cannot "
                                           "have a query, a #, or {host} before its end");
    CURLU *parsed = curl_url();
    CURLUcode code = parsed ? curl_url_set(parsed, CURLUPART_URL, url, 0) : CURLUE_OUT_OF_MEMORY;
    if (!code) made.name = name_of(parsed);
    curl_url_cleanup(parsed);
    if (code) return tandem_fail(TANDEM_INVALID, "a gateway's URL: %s", curl_url_strerror(code));
    made.url = strdup(url);
    tandem_endpoint *endpoints =
        tandem_array_grow(self->endpoints, self->count, &self->capacity, sizeof made);
    if (endpoints) self->endpoints = endpoints;
    if (!endpoints || !made.url || !made.name) {
        free(made.url);
        free(made.name);
        return tandem_no_memory();
    }
    endpoints[self->count++] = made;
    return TANDEM_OK;
}

static bool cut_ending(char *text, const char *ending) {
    size_t length = strlen(text), cut = strlen(ending);
    if (length < cut || strcmp(text + length - cut, ending) != 0) return false;
    text[length - cut] = '\0';
    return true;
}

static tandem_status read_url(tandem_gateways *self, char *url) {
    tandem_endpoint made = {.site = self->hosts ? TANDEM_SITE_IN_HEADER : TANDEM_SITE_NOWHERE};
    cut_ending(url, "/");
    if (cut_ending(url, SITE)) made.site = TANDEM_SITE_IN_PATH;
    if (made.site == TANDEM_SITE_IN_PATH && !self->hosts)
        return tandem_fail(TANDEM_INVALID, "{host} in a gateway's URL needs the sites to purge");
    return add_endpoint(self, url, made);
}

static tandem_status read_key_url(tandem_gateways *self, char *url) {
    return add_endpoint(self, url, (tandem_endpoint){.takes_keys = true, .takes_only_keys = true});
}

/* Surrogate keys go to the same gateways as paths do, for each site. */
static tandem_status read_shared_url(tandem_gateways *self, char *url) {
    if (strstr(url, SITE))
        return tandem_fail(TANDEM_INVALID, "with {host}, surrogate keys need a URL of their own");
    tandem_endpoint made = {.takes_keys = true,
                            .site = self->hosts ? TANDEM_SITE_IN_HEADER : TANDEM_SITE_NOWHERE};
    return add_endpoint(self, url, made);
}

static tandem_status read_token(char **copy, const char *what, const char *given,
                                const char *otherwise) {
    const char *token = given ? given : otherwise;
    if (!*token || token[strspn(token, TOKEN)])
        return tandem_fail(TANDEM_INVALID, "the %s for purging must be one word, such as %s", what,
                           otherwise);
    return (*copy = strdup(token)) ? TANDEM_OK : tandem_no_memory();
}

tandem_status tandem_gateways_read(tandem_gateways *self, const tandem_purge_config *config) {
    if (config->timeout_ms < 0 || config->timeout_ms > LONGEST_TIMEOUT_MS)
        return tandem_fail(TANDEM_INVALID, "the timeout for purging is up to a minute");
    self->timeout_ms = config->timeout_ms ? (long)config->timeout_ms : DEFAULT_TIMEOUT_MS;
    if (config->ca_file && access(config->ca_file, R_OK))
        return tandem_fail_system(TANDEM_INVALID, errno, config->ca_file);
    if (config->ca_file) self->ca_file = strdup(config->ca_file);
    if (config->ca_file && !self->ca_file) return tandem_no_memory();

    tandem_status status = read_token(&self->method, "method", config->method, "PURGE");
    if (status == TANDEM_OK)
        status = read_token(&self->key_method, "method", config->key_method, self->method);
    if (status == TANDEM_OK)
        status = read_token(&self->key_header, "header", config->key_header, "Surrogate-Key");
    if (status == TANDEM_OK) status = read_list(self, config->hosts, SPACES, read_host);
    if (status == TANDEM_OK) status = read_list(self, config->headers, "\r\n", read_header);
    if (status == TANDEM_OK) status = read_list(self, config->urls, SPACES, read_url);
    if (status != TANDEM_OK) return status;
    return config->key_urls ? read_list(self, config->key_urls, SPACES, read_key_url)
                            : read_list(self, config->urls, SPACES, read_shared_url);
}

void tandem_gateways_free(tandem_gateways *self) {
    for (size_t i = 0; i < self->count; i++) {
        free(self->endpoints[i].url);
        free(self->endpoints[i].name);
    }
    free(self->endpoints);
    curl_slist_free_all(self->hosts);
    curl_slist_free_all(self->headers);
    free(self->method);
    free(self->key_method);
    free(self->key_header);
    free(self->ca_file);
}
