#include "admin/glob.h"

#include "base/error.h"

typedef const unsigned char *place;

static bool is_special(unsigned char byte) { return byte && strchr("*?[\\", byte); }

/* Takes one byte, which may be quoted. -1 if the glob ends first. */
static int take_byte(place *at, place end) {
    if (*at < end && **at == '\\') ++*at;
    return *at < end ? *(*at)++ : -1;
}

/* `at` is just past the opening bracket. Gives what follows the closing one, or NULL. */
static place take_class(place at, place end, int byte, bool *matches) {
    bool is_negated = at < end && (*at == '^' || *at == '!'), is_listed = false;
    for (at += is_negated; at < end && *at != ']';) {
        int first = take_byte(&at, end), last = first;
        if (end - at > 1 && at[0] == '-' && at[1] != ']') {
            at++;
            last = take_byte(&at, end);
        }
        is_listed |= (first <= byte && byte <= last) || (last <= byte && byte <= first);
    }
    *matches = is_listed != is_negated;
    return at < end ? at + 1 : NULL;
}

/* Takes what stands for one byte. Gives what follows it, or NULL if it is malformed. */
static place take_element(place at, place end, int byte, bool *matches) {
    if (*at == '[') return take_class(at + 1, end, byte, matches);
    bool is_any = *at == '?';
    int wanted = take_byte(&at, end);
    *matches = is_any || wanted == byte;
    return wanted < 0 ? NULL : at;
}

tandem_status tandem_glob_check(tandem_bytes glob) {
    if (!glob.size) return TANDEM_OK;
    place at = glob.data, end = at + glob.size;
    while (at && at < end) at = take_element(at, end, 0, &(bool){false});
    if (at) return TANDEM_OK;
    return tandem_fail(TANDEM_INVALID, "the pattern has a [ with no ], or ends in a backslash; "
                                       "write \\[ and \\\\ for those characters");
}

/* Only the latest star is ever given more: an earlier one could not help where that fails. */
bool tandem_glob_matches(tandem_bytes glob, tandem_bytes text) {
    place at = glob.data, end = at + glob.size, after_star = NULL, bytes = text.data;
    for (size_t taken = 0, star_took = 0;;) {
        if (at < end && *at == '*') {
            after_star = ++at;
            star_took = taken;
            continue;
        }
        if (taken == text.size) return at == end;
        bool matches = false;
        if (at < end) at = take_element(at, end, bytes[taken++], &matches);
        if (matches && at) continue;
        if (!after_star) return false;
        at = after_star;
        taken = ++star_took;
    }
}

tandem_bytes tandem_glob_lead(tandem_bytes glob) {
    size_t size = 0;
    while (size < glob.size && !is_special(((place)glob.data)[size])) size++;
    return (tandem_bytes){glob.data, size};
}

void tandem_glob_quote(tandem_builder *out, tandem_bytes text) {
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = ((place)text.data)[i];
        if (is_special(byte)) tandem_builder_add_char(out, '\\');
        tandem_builder_add_char(out, (char)byte);
    }
}
