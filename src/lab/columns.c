#include "lab/columns.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_NAMES = 9, MOST_REPEATS = 1 << 24 };

/* A role's name comes first, and then the other names of its column, best first. */
static const char *const names[TANDEM_COLUMN_ROLES][MOST_NAMES] = {
    [TANDEM_COLUMN_KEY] = {"key", "cache_key", "anonymized_key", "obj_id", "object_id", "lbn",
                           "url", "id"},
    [TANDEM_COLUMN_TIME] = {"time", "timestamp", "op_time", "ts", "datetime"},
    [TANDEM_COLUMN_OP] = {"op", "operation", "command"},
    [TANDEM_COLUMN_SIZE] = {"size", "value_size", "obj_size", "object_size", "bytes", "size_bytes"},
    [TANDEM_COLUMN_KEY_SIZE] = {"key_size"},
    [TANDEM_COLUMN_TTL] = {"ttl"},
    [TANDEM_COLUMN_TAGS] = {"tags", "tag"},
    [TANDEM_COLUMN_CLIENT] = {"client", "client_id", "instance"},
    [TANDEM_COLUMN_COUNT] = {"count", "op_count"},
};

/* Between spaces. 28, 2a, 88 and 8a are SCSI's READ and WRITE: each is a use of a disk's block. */
static const char *const verbs[] = {
    [TANDEM_VERB_READ] = " get gets read r get_lease mget gat gats 28 2a 88 8a ",
    [TANDEM_VERB_SET] = " set add replace cas append prepend incr decr set_lease write w put ",
    [TANDEM_VERB_INVALIDATE] = " delete del invalidate remove unlink update ",
    [TANDEM_VERB_INVALIDATE_TAG] = " invalidate_tag ",
    [TANDEM_VERB_CLEAR] = " clear flush_all ",
};

tandem_status tandem_columns_choose(tandem_columns *columns, const char *choices) {
    char *roles[TANDEM_COLUMN_ROLES + 1] = {0}, *name;
    for (size_t role = 0; role < TANDEM_COLUMN_ROLES; role++) roles[role] = (char *)names[role][0];
    char *rest = columns->choices = strdup(choices ? choices : "");
    if (!rest) return tandem_no_memory();
    while (*rest) {
        int role = getsubopt(&rest, roles, &name); /* NOLINT(concurrency-mt-unsafe): it is safe */
        if (role < 0 || !name)
            return tandem_fail(TANDEM_INVALID,
                               "--columns takes ROLE=NAME, where ROLE is key, time, op, size, "
                               "key_size, ttl, tags, client or count");
        columns->chosen[role] = name;
    }
    return TANDEM_OK;
}

static const char *skip_punctuation(const char *text) { return text + strspn(text, " _-#()[]"); }

/* What follows `name` in `cell`, whatever their case and punctuation; NULL if it is not there. */
static const char *after_name(const char *cell, const char *name) {
    for (;; cell++, name++) {
        cell = skip_punctuation(cell);
        name = skip_punctuation(name);
        if (!*name) return cell;
        if (tolower((unsigned char)*cell) != tolower((unsigned char)*name)) return NULL;
    }
}

static bool is_named(const char *cell, const char *name) {
    const char *rest = after_name(cell, name);
    return rest && !*rest;
}

/* The unit in a name such as "time_ms" or "TTL (s)"; 0 if it is no such name. */
static double unit_in(const char *cell, const char *name) {
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"s", 1e3},   {"sec", 1e3}, {"seconds", 1e3}, {"ms", 1},
                 {"us", 1e-3}, {"ns", 1e-6}, {"days", 864e5}};
    const char *rest = after_name(cell, name);
    for (size_t i = 0; rest && i < TANDEM_COUNT(units); i++)
        if (is_named(rest, units[i].name)) return units[i].ms;
    return 0;
}

static bool find_column(tandem_columns *columns, const tandem_row *row, size_t role,
                        const char *name) {
    bool timed = role == TANDEM_COLUMN_TIME || role == TANDEM_COLUMN_TTL;
    for (size_t i = 0; *name && i < row->count; i++) {
        columns->unit_ms[role] = timed ? unit_in(tandem_row_cell(row, i), name) : 0;
        if (columns->unit_ms[role] == 0 && !is_named(tandem_row_cell(row, i), name)) continue;
        columns->index[role] = i;
        return true;
    }
    return false;
}

size_t tandem_columns_match(tandem_columns *columns, const tandem_row *row) {
    size_t filled = 0;
    for (size_t role = 0; role < TANDEM_COLUMN_ROLES; role++) {
        columns->index[role] = TANDEM_NO_COLUMN;
        const char *chosen = columns->chosen[role];
        bool found = chosen && find_column(columns, row, role, chosen);
        for (size_t i = 0; !chosen && !found && names[role][i]; i++)
            found = find_column(columns, row, role, names[role][i]);
        filled += found;
    }
    return columns->index[TANDEM_COLUMN_KEY] == TANDEM_NO_COLUMN ? 0 : filled;
}

tandem_status tandem_columns_begin(const tandem_columns *columns, tandem_input *input,
                                   tandem_sink *sink) {
    for (size_t role = 0; role < TANDEM_COLUMN_ROLES; role++) {
        const char *chosen = columns->chosen[role];
        if (chosen && *chosen && columns->index[role] == TANDEM_NO_COLUMN)
            return tandem_input_fail(input, "the header has no column '%s'", chosen);
    }
    sink->facts.has_times = columns->index[TANDEM_COLUMN_TIME] != TANDEM_NO_COLUMN;
    sink->facts.has_sizes = columns->index[TANDEM_COLUMN_SIZE] != TANDEM_NO_COLUMN;
    sink->facts.has_clients = columns->index[TANDEM_COLUMN_CLIENT] != TANDEM_NO_COLUMN;
    return TANDEM_OK;
}

static size_t role_of(const tandem_columns *columns, size_t index) {
    size_t role = 0;
    while (role < TANDEM_COLUMN_ROLES && columns->index[role] != index) role++;
    return role;
}

static void list_columns(const tandem_columns *columns, const tandem_row *header, bool used,
                         FILE *out) {
    const char *first = used ? "Columns: " : " Not used: ", *before = first;
    for (size_t i = 0; i < header->count; i++) {
        const char *cell = tandem_row_cell(header, i);
        size_t role = role_of(columns, i);
        if (!*cell || used != (role < TANDEM_COLUMN_ROLES)) continue;
        fputs(before, out);
        if (used && !is_named(cell, names[role][0])) fprintf(out, "%s=", names[role][0]);
        fputs(cell, out);
        before = ", ";
    }
    if (before != first) fputs(used ? "." : " (see --columns).", out);
}

void tandem_columns_describe(const tandem_columns *columns, const tandem_row *header,
                             tandem_facts *facts) {
    FILE *out = fmemopen(facts->reading, sizeof facts->reading - 1, "w");
    if (!out) return;
    list_columns(columns, header, true, out);
    list_columns(columns, header, false, out);
    fclose(out);
}

/* One row being read. A bad cell fails the input and counts as 0, so that is checked once. */
typedef struct reading {
    const tandem_columns *columns;
    const tandem_row *row;
    tandem_input *input;
} reading;

static const char *cell_of(const reading *from, size_t role) {
    return tandem_row_cell(from->row, from->columns->index[role]);
}

static int refuse(const reading *from, size_t role, const char *wanted) {
    if (from->input->status == TANDEM_OK)
        tandem_input_fail(from->input, "the %s '%.60s' is not %s; --columns %s= ignores the column",
                          names[role][0], cell_of(from, role), wanted, names[role][0]);
    return 0;
}

/* NAN unless all of `text` is a decimal number of at least 0. */
static double decimal_in(const char *text, bool decimal_comma) {
    uint64_t whole = 0;
    size_t size = 0;
    for (; size < 19 && text[size] >= '0' && text[size] <= '9'; size++)
        whole = whole * 10 + (uint64_t)(text[size] - '0');
    if (size && !text[size]) return (double)whole; /* most cells; strtod() is far slower */
    char copy[40], *end;
    size = strspn(text, "0123456789.,eE+-");
    if (!size || text[size] || size >= sizeof copy) return NAN;
    char *comma = strchr(memcpy(copy, text, size + 1), ',');
    if (comma && decimal_comma) *comma = '.';
    double number = strtod(copy, &end);
    return *end || number < 0 || isinf(number) ? NAN : number;
}

void tandem_columns_doubt(const tandem_columns *columns, const tandem_row *row,
                          tandem_facts *facts) {
    const double day_2000 = 36526, day_2050 = 54789; /* as spreadsheets number them */
    const char *text = tandem_row_cell(row, columns->index[TANDEM_COLUMN_TIME]);
    double time = decimal_in(text, columns->decimal_comma);
    if (columns->unit_ms[TANDEM_COLUMN_TIME] == 0 && time >= day_2000 && time < day_2050)
        snprintf(facts->caveat, sizeof facts->caveat,
                 "the time %.20s is taken as seconds, but may be a spreadsheet's date. To say "
                 "which, name the column time_s or time_days",
                 text);
}

/* "512.0" is how a data frame saves 512, but "1.000" may be a thousand. */
static uint32_t whole_number(const reading *from, size_t role, uint32_t most) {
    const char *text = cell_of(from, role), *point = strpbrk(text, ".,");
    if (!*text) return 0;
    double number = decimal_in(text, from->columns->decimal_comma);
    bool grouped = point && strlen(point) == 4 && !strpbrk(point, "eE");
    if (number == floor(number) && !grouped && number <= most) return (uint32_t)number;
    return (uint32_t)refuse(from, role,
                            number > most ? "in range" : "a whole number in plain digits");
}

/* ISO 8601 or YYYY/MM/DD, with a T or a space. With no zone it is UTC. */
static double date_ms(const char *text) {
    struct tm date = {0};
    char *rest = strptime(text, "%Y-%m-%d", &date);
    if (!rest) rest = strspn(text, "0123456789") == 4 ? strptime(text, "%Y/%m/%d", &date) : NULL;
    if (rest && *rest) rest = strchr("T ", *rest) ? strptime(rest + 1, "%H:%M", &date) : NULL;
    if (!rest) return NAN;
    double seconds = *rest == ':' ? strtod(rest + 1, &rest) : 0;
    if (*rest) rest = strptime(rest, " %z", &date);
    double offset = (double)date.tm_gmtoff;
    return rest && !*rest ? ((double)timegm(&date) + seconds - offset) * 1000 : NAN;
}

static uint64_t time_of(const reading *from) {
    const char *text = cell_of(from, TANDEM_COLUMN_TIME);
    if (from->columns->index[TANDEM_COLUMN_TIME] == TANDEM_NO_COLUMN) return 0;
    double number = decimal_in(text, from->columns->decimal_comma);
    double unit_ms = from->columns->unit_ms[TANDEM_COLUMN_TIME];
    /* As seconds, the larger ones would be after the year 5000. */
    if (unit_ms == 0)
        unit_ms = number < 1e11 ? 1e3 : number < 1e14 ? 1 : number < 1e17 ? 1e-3 : 1e-6;
    double ms = isnan(number) ? date_ms(text) : number * unit_ms;
    if (ms >= 0 && ms < 1e18) return (uint64_t)llround(ms);
    return (uint64_t)refuse(from, TANDEM_COLUMN_TIME, "a number or an ISO 8601 date");
}

/* Redis and Memcached write "no TTL" as -1 and 0. */
static uint32_t ttl_of(const reading *from) {
    const char *text = cell_of(from, TANDEM_COLUMN_TTL);
    if (!*text || strcmp(text, "-1") == 0) return 0;
    double unit_ms = from->columns->unit_ms[TANDEM_COLUMN_TTL];
    double ms = decimal_in(text, from->columns->decimal_comma) * (unit_ms == 0 ? 1000 : unit_ms);
    if (ms >= 0) return (uint32_t)fmin(ceil(ms), UINT32_MAX);
    return (uint32_t)refuse(from, TANDEM_COLUMN_TTL, "a number of seconds");
}

static uint8_t verb_of(const reading *from) {
    if (from->columns->index[TANDEM_COLUMN_OP] == TANDEM_NO_COLUMN) return TANDEM_VERB_READ;
    const char *text = cell_of(from, TANDEM_COLUMN_OP);
    char word[24] = " ";
    size_t size = 1;
    for (; *text && size < sizeof word - 2; text++)
        word[size++] = (char)(*text == '-' || *text == ' ' ? '_' : tolower((unsigned char)*text));
    word[size] = ' ';
    for (size_t verb = 0; verb < TANDEM_COUNT(verbs); verb++)
        if (strstr(verbs[verb], word)) return (uint8_t)verb;
    return (uint8_t)refuse(from, TANDEM_COLUMN_OP, "get, set, delete, invalidate_tag or clear");
}

static uint16_t tags_of(const reading *from, uint64_t tags[TANDEM_MAX_TAGS]) {
    static const char gaps[] = " ,;|";
    const char *text = cell_of(from, TANDEM_COLUMN_TAGS);
    uint16_t count = 0;
    for (size_t size; text += strspn(text, gaps), (size = strcspn(text, gaps)); text += size) {
        if (count == TANDEM_MAX_TAGS)
            return (uint16_t)refuse(from, TANDEM_COLUMN_TAGS, "within the limit of 4096 tags");
        tags[count++] = tandem_name_id((tandem_bytes){text, size});
    }
    return count;
}

/* A row names the tags to invalidate in its tags, or else names one as its key. */
static tandem_status invalidate_tags(tandem_request request, const uint64_t *tags,
                                     tandem_sink *sink) {
    tandem_status status = TANDEM_OK;
    for (size_t i = 0, count = request.tag_count; i < count && status == TANDEM_OK; i++) {
        request.key = tags[i];
        request.tag_count = 0;
        status = tandem_sink_add(sink, &request, NULL);
    }
    return status;
}

tandem_status tandem_columns_add(const tandem_columns *columns, const tandem_row *row,
                                 tandem_input *input, tandem_sink *sink) {
    const reading from = {columns, row, input};
    uint64_t tags[TANDEM_MAX_TAGS];
    tandem_request request = {.verb = verb_of(&from)};
    request.time_ms = time_of(&from);
    request.value_size = whole_number(&from, TANDEM_COLUMN_SIZE, UINT32_MAX);
    request.ttl_ms = ttl_of(&from);
    request.tag_count = tags_of(&from, tags);
    request.client = (uint32_t)tandem_name_id(tandem_str(cell_of(&from, TANDEM_COLUMN_CLIENT)));
    uint32_t key_size = whole_number(&from, TANDEM_COLUMN_KEY_SIZE, UINT16_MAX), count = 1;
    if (*cell_of(&from, TANDEM_COLUMN_COUNT))
        count = whole_number(&from, TANDEM_COLUMN_COUNT, MOST_REPEATS);
    if (input->status != TANDEM_OK) return input->status;
    if (request.verb == TANDEM_VERB_INVALIDATE_TAG && request.tag_count)
        return invalidate_tags(request, tags, sink);

    tandem_bytes key = tandem_str(cell_of(&from, TANDEM_COLUMN_KEY));
    if (!key.size && request.verb != TANDEM_VERB_CLEAR)
        return tandem_input_fail(input, "the key is empty");
    tandem_status status = tandem_request_name(&request, key, input);
    if (key_size) request.key_size = (uint16_t)key_size;
    for (; count && status == TANDEM_OK; count--) status = tandem_sink_add(sink, &request, tags);
    return status;
}
