#include "feeds/purge/spelling.h"

#include <strings.h>

static bool is_among(unsigned char byte, const char *others) {
    bool is_letter = (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
    return is_letter || (byte >= '0' && byte <= '9') || (byte && strchr(others, byte));
}

static void encode(tandem_builder *text, tandem_bytes bytes, const char *kept) {
    const unsigned char *data = bytes.data;
    for (size_t i = 0; i < bytes.size; i++) {
        if (is_among(data[i], kept))
            tandem_builder_add_char(text, (char)data[i]);
        else
            tandem_builder_add_percent(text, data[i]);
    }
}

void tandem_spell_key(tandem_builder *text, tandem_bytes key) {
    size_t end = text->buffer.size + TANDEM_LONGEST_SURROGATE_KEY;
    encode(text, key, "-._~:/@=");
    text->buffer.size = tandem_min(text->buffer.size, end);
}

void tandem_spell_path(tandem_builder *text, tandem_bytes path) {
    if (!tandem_bytes_start_with(path, tandem_str("/"))) tandem_builder_add_char(text, '/');
    encode(text, path, "-._~:/?@!$&'()*+,;=%[]|");
}

/* Passes over `prefix`, in either case, if it comes next. */
static bool skip(tandem_bytes *rest, const char *prefix) {
    size_t length = strlen(prefix);
    if (rest->size < length || strncasecmp(rest->data, prefix, length) != 0) return false;
    *rest = tandem_bytes_after(*rest, length);
    return true;
}

/* A server that resolves "..", even an encoded one, would leave the gateway's path for another
 * part of its API, with the worker's credentials. */
static bool climbs(tandem_bytes path) {
    size_t dots = 0;
    bool has_other = false;
    for (;;) {
        bool has_ended = !path.size || skip(&path, "?");
        if (has_ended || skip(&path, "/") || skip(&path, "%2f") || skip(&path, "\\") ||
            skip(&path, "%5c") || skip(&path, ";")) {
            if (dots == 2 && !has_other) return true;
            if (has_ended) return false;
            dots = has_other = false;
        } else if (skip(&path, ".") || skip(&path, "%2e")) {
            dots++;
        } else {
            has_other = true;
            path = tandem_bytes_after(path, 1);
        }
    }
}

const char *tandem_split_url(tandem_bytes url, tandem_bytes *host, tandem_bytes *path) {
    if (url.size > TANDEM_MAX_KEY_SIZE) return "it is over the limit of 4096 bytes";
    bool has_host = skip(&url, "http://") || skip(&url, "https://");
    const char *text = url.data;
    size_t length = 0;
    while (has_host && length < url.size && text[length] != '/' && text[length] != '?') length++;
    if (has_host ? !length : !tandem_bytes_start_with(url, tandem_str("/")))
        return "it must be /PATH, or http(s)://HOST/PATH";
    *host = (tandem_bytes){text, length};
    *path = tandem_bytes_after(url, length);
    return climbs(*path) ? "its path has a '..' in it" : NULL;
}
