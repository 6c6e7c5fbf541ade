/* Reads one pattern of the registry, and turns the placeholders of its query into parameters. */
#include "feeds/rules/sections.h"

static size_t find_placeholder(const tandem_pattern *pattern, tandem_bytes name) {
    size_t at = 0;
    while (at < pattern->placeholder_count &&
           !tandem_bytes_equal(tandem_str(pattern->placeholders[at]), name))
        at++;
    return at;
}

/* Numbers the placeholders. False if there are too many, or reading has stopped. */
static bool number_placeholders(tandem_document *document, tandem_pattern_entry *entry) {
    const char **names =
        (const char **)tandem_document_allocate(document, TANDEM_MAX_PLACEHOLDERS, sizeof *names);
    if (!names) return false;
    tandem_pattern *shown = &entry->shown;
    shown->placeholders = names;
    for (size_t level = 0, seen = 0; level <= entry->path.depth; level++) {
        const tandem_template *template = &entry->path.levels[level];
        for (size_t i = 0; i < template->count; i++) {
            tandem_piece *piece = &template->pieces[i];
            entry->literal_size += piece->is_placeholder ? 0 : piece->text.size;
            if (!piece->is_placeholder) continue;
            if (++seen > TANDEM_MAX_PLACEHOLDERS) {
                tandem_mistake(document, template->line, "a pattern has %d placeholders at most",
                               TANDEM_MAX_PLACEHOLDERS);
                return false;
            }
            if (i && piece[-1].is_placeholder)
                tandem_mistake(document, template->line,
                               "in \"%.100s\": placeholders need text between them, or a key "
                               "cannot be split",
                               template->text);
            piece->index = find_placeholder(shown, piece->text);
            if (piece->index == shown->placeholder_count)
                names[shown->placeholder_count++] = tandem_document_copy(document, piece->text);
        }
    }
    return !tandem_document_is_stopped(document);
}

/* ---- Queries ---- */

typedef struct rewriting {
    tandem_document *document;
    tandem_pattern_entry *entry;
    size_t *parameters;
    tandem_builder sql;
} rewriting;

/* The size of the quoted text or the comment that starts at `at`, or 0. */
static size_t measure_inert(const char *at) {
    const char *end = NULL;
    if (!strncmp(at, "--", 2)) return strcspn(at, "\n");
    if (!strncmp(at, "/*", 2) || !strncmp(at, "$$", 2)) {
        end = strstr(at + 2, *at == '$' ? "$$" : "*/");
        return end ? (size_t)(end + 2 - at) : strlen(at);
    }
    if (!strchr("'\"`", *at)) return 0;
    end = strchr(at + 1, *at);
    return end ? (size_t)(end + 1 - at) : strlen(at);
}

/* What follows any white space, comments and `other`. */
static const char *skip_blanks(const char *at, char other) {
    for (size_t size = 1; size; at += size)
        size = *at && (*at == other || strchr(" \t\r\n", *at)) ? 1
               : *at == '-' || *at == '/'                      ? measure_inert(at)
                                                               : 0;
    return at;
}

static tandem_bytes name_after(const char *brace) {
    return (tandem_bytes){brace + 1, strcspn(brace + 1, "{}")};
}

/* In quotes a placeholder would be compared as it stands, and every value would look stale. */
static void refuse_quoted(rewriting *self, const char *text, size_t size) {
    const tandem_pattern *shown = &self->entry->shown;
    for (const char *at = text; *text != '-' && *text != '/' && at < text + size; at++)
        if (*at == '{' && find_placeholder(shown, name_after(at)) < shown->placeholder_count)
            tandem_mistake(self->document, self->entry->query_line,
                           "{%.*s} is inside quotes; it becomes a parameter, so write it bare",
                           TANDEM_SHOWN(name_after(at)));
}

/* Returns the size of the placeholder at `at`, or 0 after a mistake. */
static size_t add_parameter(rewriting *self, const char *at) {
    tandem_pattern *shown = &self->entry->shown;
    tandem_bytes name = name_after(at);
    size_t index = find_placeholder(shown, name), line = self->entry->query_line;
    if (at[name.size + 1] != '}') {
        tandem_mistake(self->document, line, "a '{' in the query is not closed");
    } else if (index == shown->placeholder_count) {
        tandem_mistake(self->document, line, "the query has {%.*s}, but the pattern does not",
                       TANDEM_SHOWN(name));
    } else if (shown->parameter_count == TANDEM_MAX_PLACEHOLDERS) {
        tandem_mistake(self->document, line, "a query has %d placeholders at most",
                       TANDEM_MAX_PLACEHOLDERS);
    } else {
        self->parameters[shown->parameter_count++] = index;
        tandem_builder_add_char(&self->sql, '$');
        tandem_builder_add_decimal(&self->sql, shown->parameter_count);
        return name.size + 2;
    }
    return 0;
}

static void rewrite_query(tandem_document *document, tandem_pattern_entry *entry) {
    rewriting self = {.document = document, .entry = entry};
    self.parameters = tandem_document_allocate(document, TANDEM_MAX_PLACEHOLDERS, sizeof(size_t));
    if (!self.parameters) return;
    /* The check puts EXPLAIN before it, and another start, such as ANALYZE, could make that run. */
    const char *start = skip_blanks(entry->shown.query, '(');
    if (strncasecmp(start, "select", 6) != 0 && strncasecmp(start, "with", 4) != 0)
        tandem_mistake(document, entry->query_line, "the query must be a SELECT");
    size_t size = 1;
    for (const char *at = entry->shown.query; *at && size; at += size) {
        if (*at == '{') {
            size = add_parameter(&self, at);
            continue;
        }
        if (*at == '$' && at[1] >= '0' && at[1] <= '9')
            tandem_mistake(document, entry->query_line,
                           "the query has $%c; write a placeholder of the pattern, such as {id}",
                           at[1]);
        if (*at == ';' && *skip_blanks(at, ';'))
            tandem_mistake(document, entry->query_line, "the query must be one statement");
        size = tandem_max(measure_inert(at), 1);
        refuse_quoted(&self, at, size);
        tandem_builder_add(&self.sql, (tandem_bytes){at, size});
    }
    entry->shown.parameters = self.parameters;
    document->is_out_of_memory |= self.sql.failed;
    entry->shown.sql = tandem_document_copy(document, tandem_builder_bytes(&self.sql));
    tandem_builder_free(&self.sql);
}

/* ---- Patterns ---- */

/* Whether they differ in no more than the names of their placeholders. */
static bool are_alike(const tandem_template *a, const tandem_template *b) {
    if (a->count != b->count || !a->count) return false;
    for (size_t i = 0; i < a->count; i++) {
        const tandem_piece *x = &a->pieces[i], *y = &b->pieces[i];
        if (x->is_placeholder != y->is_placeholder || x->takes_colons != y->takes_colons ||
            x->index != y->index || (!x->is_placeholder && !tandem_bytes_equal(x->text, y->text)))
            return false;
    }
    return true;
}

static void refuse_repeat(tandem_document *document, const tandem_pattern_entry *entry) {
    size_t depth = entry->path.depth;
    for (const tandem_pattern_entry *other = document->rules->patterns; other < entry; other++) {
        bool is_same = other->path.depth == depth && other->literal_size == entry->literal_size;
        for (size_t i = 0; is_same && i <= depth; i++)
            is_same = are_alike(&other->path.levels[i], &entry->path.levels[i]);
        if (!is_same) continue;
        tandem_mistake(document, entry->shown.line, "line %zu already has this pattern",
                       other->shown.line);
        return;
    }
}

void tandem_pattern_read(tandem_document *document, const yaml_node_t *node) {
    enum { KEY, WITHIN, OWNER, TTL, DESCRIPTION, QUERY };
    static const char *const names[] = {"key", "within", "owner", "ttl", "description", "query"};
    const yaml_node_t *fields[TANDEM_COUNT(names)];
    if (!tandem_document_fields(document, node, "a pattern", names, TANDEM_COUNT(names), fields))
        return;
    if (!fields[KEY]) tandem_mistake(document, tandem_node_line(node), "a pattern needs `key`");
    tandem_pattern_entry *entry = &document->rules->patterns[document->rules->pattern_count++];
    tandem_pattern *shown = &entry->shown;
    tandem_template key = tandem_template_read(document, fields[KEY], names[KEY]);
    shown->key = key.text;
    shown->line = key.line;
    shown->owner = tandem_document_text(document, fields[OWNER], names[OWNER]);
    shown->ttl_ms = tandem_document_duration_ms(document, fields[TTL], names[TTL]);
    shown->description = tandem_document_text(document, fields[DESCRIPTION], names[DESCRIPTION]);
    shown->query = tandem_document_text(document, fields[QUERY], names[QUERY]);
    entry->query_line = document->line;

    if (!tandem_template_path_read(document, fields[WITHIN], key, &entry->path)) return;
    shown->depth = entry->path.depth;
    const char **within =
        (const char **)tandem_document_allocate(document, shown->depth, sizeof *within);
    if (!within || !key.text || !number_placeholders(document, entry)) return;
    for (size_t i = 0; i < shown->depth; i++) within[i] = entry->path.levels[i].text;
    shown->within = within;
    refuse_repeat(document, entry);
    if (shown->query) rewrite_query(document, entry);
}
