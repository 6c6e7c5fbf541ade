#include "feeds/rules/document.h"

#include <errno.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>

/* libyaml's time is quadratic in the depth, and in the number of anchors. */
enum { MOST_DEPTH = 16, MOST_ANCHORS = 1000, MOST_MISTAKES = 100 };
enum { MOST_FILE_BYTES = 4 << 20, MOST_ALLOCATED_BYTES = 32 << 20 };

struct tandem_rules_block {
    struct tandem_rules_block *next;
    alignas(max_align_t) char data[];
};

bool tandem_document_is_stopped(const tandem_document *document) {
    return document->is_out_of_memory || document->allocated > MOST_ALLOCATED_BYTES ||
           document->problems.errors >= MOST_MISTAKES;
}

void *tandem_document_allocate(tandem_document *document, size_t count, size_t size) {
    if (tandem_document_is_stopped(document)) return NULL;
    size_t total = sizeof(struct tandem_rules_block) + count * size;
    if (document->allocated + total > MOST_ALLOCATED_BYTES)
        tandem_mistake(document, document->line,
                       "the rules take more than %d MiB once their aliases are expanded",
                       MOST_ALLOCATED_BYTES >> 20);
    document->allocated += total;
    if (tandem_document_is_stopped(document)) return NULL;
    struct tandem_rules_block *block = calloc(1, total);
    document->is_out_of_memory = !block;
    if (!block) return NULL;
    block->next = document->rules->blocks;
    document->rules->blocks = block;
    return block->data;
}

char *tandem_document_copy(tandem_document *document, tandem_bytes text) {
    char *copy = tandem_document_allocate(document, text.size + 1, 1);
    return copy ? memcpy(copy, text.data, text.size) : NULL;
}

void tandem_rules_free_blocks(tandem_rules *rules) {
    while (rules->blocks) {
        struct tandem_rules_block *block = rules->blocks;
        rules->blocks = block->next;
        free(block);
    }
}

/* ---- Parsing ---- */

static tandem_status read_file(const char *path, tandem_builder *text) {
    FILE *file = fopen(path, "rbe");
    if (!file) return tandem_fail_system(TANDEM_INVALID, errno, path);
    char chunk[4096];
    while (!feof(file) && !ferror(file) && text->buffer.size <= MOST_FILE_BYTES && !text->failed)
        tandem_builder_add(text, (tandem_bytes){chunk, fread(chunk, 1, sizeof chunk, file)});
    int error = ferror(file) ? errno : 0;
    fclose(file);
    if (error) return tandem_fail_system(TANDEM_INVALID, error, path);
    if (text->buffer.size > MOST_FILE_BYTES)
        return tandem_fail(TANDEM_INVALID, "%s: a rules file is %d MiB at most", path,
                           MOST_FILE_BYTES >> 20);
    return text->failed ? tandem_no_memory() : TANDEM_OK;
}

/* The text from `line` on. It is only good for advice in UTF-16. */
static const char *find_line(const char *text, size_t line) {
    for (const char *end; line > 1 && (end = strchr(text, '\n')); line--) text = end + 1;
    return text;
}

static const char *advise(const char *line) {
    size_t size = strcspn(line, "\n");
    if (memchr(line, '\t', strspn(line, " \t-"))) return "; indent with spaces, not tabs";
    return memchr(line, '{', size) ? "; put quotes around text that has braces" : "";
}

static void explain_syntax(tandem_document *document, const yaml_parser_t *parser,
                           tandem_bytes text) {
    document->is_out_of_memory = parser->error == YAML_MEMORY_ERROR;
    size_t line = parser->problem_mark.line + 1;
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < tandem_min(parser->problem_offset, text.size); i++)
            line += ((const char *)text.data)[i] == '\n';
        tandem_mistake(document, line, "%s; save the file as UTF-8", parser->problem);
    } else if (parser->context && parser->context_mark.line + 1 != line) {
        tandem_mistake(document, line, "%s %s from line %zu%s", parser->problem, parser->context,
                       parser->context_mark.line + 1, advise(find_line(text.data, line)));
    } else {
        tandem_mistake(document, line, "%s%s", parser->problem, advise(find_line(text.data, line)));
    }
}

typedef struct shape {
    size_t depth, anchors, documents;
} shape;

/* What `event` makes too much of, or NULL. */
static const char *measure(shape *seen, const yaml_event_t *event) {
    if (event->type == YAML_SEQUENCE_END_EVENT || event->type == YAML_MAPPING_END_EVENT) {
        seen->depth--;
    } else if (event->type == YAML_SCALAR_EVENT) {
        seen->anchors += event->data.scalar.anchor != NULL;
        seen->documents += !seen->depth && event->data.scalar.length;
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        seen->anchors += event->data.sequence_start.anchor != NULL;
        seen->documents += !seen->depth++;
    } else if (event->type == YAML_MAPPING_START_EVENT) {
        seen->anchors += event->data.mapping_start.anchor != NULL;
        seen->documents += !seen->depth++;
    }
    if (seen->depth > MOST_DEPTH) return "this is nested too deeply";
    if (seen->anchors > MOST_ANCHORS) return "there are more than 1,000 anchors";
    return seen->documents > 1 ? "a second YAML document starts here; a rules file has one" : NULL;
}

static bool check_shape(tandem_document *document, yaml_parser_t *parser) {
    shape seen = {0};
    for (bool is_over = false; !is_over;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event)) return false;
        const char *excess = measure(&seen, &event);
        if (excess) tandem_mistake(document, event.start_mark.line + 1, "%s", excess);
        is_over = excess || event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
    }
    return true;
}

static bool compose(tandem_document *document, yaml_parser_t *parser) {
    return yaml_parser_load(parser, &document->yaml);
}

static tandem_status parse(tandem_document *document, tandem_bytes text,
                           bool (*pass)(tandem_document *, yaml_parser_t *)) {
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser)) return tandem_no_memory();
    yaml_parser_set_input_string(&parser, text.data, text.size);
    if (!pass(document, &parser)) explain_syntax(document, &parser, text);
    yaml_parser_delete(&parser);
    if (document->is_out_of_memory) return tandem_no_memory();
    return tandem_problems_status(&document->problems);
}

tandem_status tandem_document_load(tandem_document *document) {
    tandem_builder text = {0};
    tandem_status status = read_file(document->problems.path, &text);
    tandem_builder_add_char(&text, '\0');
    if (status == TANDEM_OK && text.failed) status = tandem_no_memory();
    tandem_bytes source = {text.buffer.data, text.buffer.size - 1};
    if (status == TANDEM_OK) status = parse(document, source, check_shape);
    if (status == TANDEM_OK) status = parse(document, source, compose);
    tandem_builder_free(&text);
    return status;
}

/* ---- Nodes ---- */

static tandem_bytes scalar(const yaml_node_t *node) {
    if (node->type != YAML_SCALAR_NODE) return tandem_str("");
    return (tandem_bytes){node->data.scalar.value, node->data.scalar.length};
}

size_t tandem_document_count(const tandem_document *document, const yaml_node_t *node) {
    if (!node || tandem_document_is_stopped(document)) return 0;
    if (node->type != YAML_SEQUENCE_NODE) return 1;
    return (size_t)(node->data.sequence.items.top - node->data.sequence.items.start);
}

const yaml_node_t *tandem_document_item(tandem_document *document, const yaml_node_t *node,
                                        size_t index) {
    if (tandem_document_is_stopped(document)) return NULL;
    if (node->type != YAML_SEQUENCE_NODE) return node;
    return yaml_document_get_node(&document->yaml, node->data.sequence.items.start[index]);
}

bool tandem_document_pair(tandem_document *document, const yaml_node_t *node, const char *field,
                          size_t index, const yaml_node_t **key, const yaml_node_t **value) {
    if (!node || tandem_document_is_stopped(document)) return false;
    document->line = tandem_node_line(node);
    if (node->type != YAML_MAPPING_NODE) {
        tandem_mistake(document, document->line, "%s must be a mapping, of `name: value` pairs",
                       field);
        return false;
    }
    const yaml_node_pair_t *pair = node->data.mapping.pairs.start + index;
    if (pair >= node->data.mapping.pairs.top) return false;
    *key = yaml_document_get_node(&document->yaml, pair->key);
    *value = yaml_document_get_node(&document->yaml, pair->value);
    return true;
}

static void refuse_field(tandem_document *document, const yaml_node_t *key, const char *what,
                         const char *const *names, size_t count) {
    char list[TANDEM_MESSAGE_SIZE] = "";
    for (size_t i = 0, size = 0; i < count && size < sizeof list; i++)
        size += (size_t)snprintf(list + size, sizeof list - size, "%s%s", i ? ", " : "", names[i]);
    tandem_mistake(document, tandem_node_line(key), "unknown field '%.*s' in %s; its fields are %s",
                   TANDEM_SHOWN(scalar(key)), what, list);
}

bool tandem_document_fields(tandem_document *document, const yaml_node_t *node, const char *what,
                            const char *const *names, size_t count, const yaml_node_t **fields) {
    for (size_t i = 0; i < count; i++) fields[i] = NULL;
    const yaml_node_t *key, *value;
    for (size_t i = 0; tandem_document_pair(document, node, what, i, &key, &value); i++) {
        size_t at = 0;
        while (at < count && !tandem_bytes_equal(scalar(key), tandem_str(names[at]))) at++;
        if (at == count)
            refuse_field(document, key, what, names, count);
        else if (fields[at])
            tandem_mistake(document, tandem_node_line(key),
                           "`%s` is given twice in %s; is a '-' missing before it?", names[at],
                           what);
        else
            fields[at] = value;
    }
    return node && node->type == YAML_MAPPING_NODE;
}

static bool is_null(const yaml_node_t *node) {
    const char *text = scalar(node).data;
    return node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!strcmp(text, "~") || !strcasecmp(text, "null"));
}

const char *tandem_document_text(tandem_document *document, const yaml_node_t *node,
                                 const char *field) {
    if (!node) return NULL;
    size_t line = document->line = tandem_node_line(node);
    tandem_bytes text = scalar(node);
    if (node->type == YAML_MAPPING_NODE)
        tandem_mistake(document, line,
                       "YAML read `%s` as a mapping; put quotes around text that starts with '{' "
                       "or has ': ', as in \"{id}\"",
                       field);
    else if (node->type == YAML_SEQUENCE_NODE)
        tandem_mistake(document, line, "`%s` takes one value, not a list", field);
    else if (!text.size || is_null(node))
        tandem_mistake(document, line, "`%s` has no value", field);
    else if (memchr(text.data, '\0', text.size))
        tandem_mistake(document, line, "`%s` has a NUL character", field);
    else
        return tandem_document_copy(document, text);
    return NULL;
}

/* Reads one number with its unit, and moves past them. -1 if they are not there. */
static int64_t take_duration_ms(const char **text) {
    static const struct {
        const char *name;
        int64_t ms;
    } units[] = {{"ms", 1},    {"min", 60000}, {"s", 1000},
                 {"m", 60000}, {"h", 3600000}, {"d", 86400000}};
    size_t digits = strspn(*text, "0123456789");
    if (!digits || digits > 9) return -1;
    int64_t number = strtoll(*text, NULL, 10);
    *text += digits + strspn(*text + digits, " ");
    for (size_t i = 0; i < TANDEM_COUNT(units); i++) {
        size_t size = strlen(units[i].name);
        if (strncmp(*text, units[i].name, size) != 0) continue;
        *text += size + strspn(*text + size, " ");
        return number * units[i].ms;
    }
    return -1;
}

int64_t tandem_document_duration_ms(tandem_document *document, const yaml_node_t *node,
                                    const char *field) {
    const char *text = tandem_document_text(document, node, field);
    if (!text || !strcmp(text, "0")) return 0;
    int64_t total = 0;
    for (const char *at = text; *at;) {
        int64_t part = take_duration_ms(&at);
        total += part;
        if (part >= 0 && total <= TANDEM_MAX_TIME_MS) continue;
        tandem_mistake(document, document->line,
                       "`%s` is '%.100s'; give whole numbers with units, such as 500ms, 30s, 5m, "
                       "1h30m or 7d, up to ten years",
                       field, text);
        return 0;
    }
    return total;
}
