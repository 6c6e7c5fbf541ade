#include "wire/names.h"

enum { LONGEST_LENGTH_DIGITS = 4 };

/* '@' ends the cache's name, and braces would choose a Cluster slot. */
static bool needs_escape(unsigned char byte) {
    return byte <= ' ' || byte == 0x7f || strchr("%@{}", byte);
}

void tandem_wire_prefix(tandem_builder *out, const char *cache_name) {
    for (const char *at = cache_name; *at; at++) {
        if (needs_escape((unsigned char)*at))
            tandem_builder_add_percent(out, (unsigned char)*at);
        else
            tandem_builder_add_char(out, *at);
    }
    tandem_builder_add(out, tandem_str(":@"));
}

void tandem_wire_channel(tandem_builder *out, tandem_bytes prefix, unsigned database) {
    tandem_builder_add(out, prefix);
    tandem_builder_add(out, tandem_str("bus:"));
    tandem_builder_add_decimal(out, database);
}

void tandem_wire_path_step(tandem_builder *out, tandem_bytes namespace_name) {
    tandem_builder_add_char(out, '/');
    tandem_builder_add_decimal(out, namespace_name.size);
    tandem_builder_add_char(out, '/');
    tandem_builder_add(out, namespace_name);
}

void tandem_wire_name(tandem_builder *out, tandem_name_parts parts) {
    tandem_builder_add_char(out, (char)parts.kind);
    tandem_builder_add(out, parts.path);
    if (parts.kind != TANDEM_KIND_NAMESPACE && parts.kind != TANDEM_KIND_ROOT &&
        parts.kind != TANDEM_KIND_BUILT && parts.kind != TANDEM_KIND_LOCAL)
        tandem_builder_add_char(out, ':');
    tandem_builder_add(out, parts.text);
}

size_t tandem_wire_step_size(tandem_bytes path) {
    const char *text = path.data;
    if (path.size < 3 || text[0] != '/') return 0;
    size_t at = 1, length = 0;
    for (; at < path.size && at <= LONGEST_LENGTH_DIGITS; at++) {
        if (text[at] < '0' || text[at] > '9') break;
        length = length * 10 + (size_t)(text[at] - '0');
    }
    bool canonical = at == 2 || (at > 2 && text[1] != '0');
    if (!canonical || at == path.size || text[at] != '/' || length >= path.size - at) return 0;
    return at + 1 + length;
}

bool tandem_wire_parse_name(tandem_bytes name, tandem_name_parts *parts) {
    if (!name.size) return false;
    tandem_bytes body = tandem_bytes_after(name, 1), rest = body;
    for (size_t step; (step = tandem_wire_step_size(rest));) rest = tandem_bytes_after(rest, step);
    bool has_text = tandem_bytes_start_with(rest, tandem_str(":"));
    *parts = (tandem_name_parts){.kind = tandem_name_kind(name),
                                 .path = {body.data, body.size - rest.size},
                                 .text = tandem_bytes_after(rest, has_text)};
    switch (parts->kind) {
    case TANDEM_KIND_KEY:
    case TANDEM_KIND_WAKE:
    case TANDEM_KIND_MEMBER:
        return has_text;
    case TANDEM_KIND_BUILT:
        return !rest.size;
    case TANDEM_KIND_LOCAL:
        return !body.size;
    case TANDEM_KIND_TAG:
        return has_text && !parts->path.size;
    case TANDEM_KIND_NAMESPACE:
        return parts->path.size && !rest.size;
    case TANDEM_KIND_ROOT: /* on Cluster, a hash tag follows */
        return !parts->path.size && (!rest.size || tandem_bytes_start_with(rest, tandem_str("{")));
    default:
        return false;
    }
}
