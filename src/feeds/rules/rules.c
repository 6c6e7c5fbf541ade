/* Loading a rules file, and asking what is in it. */
#include "feeds/rules/sections.h"

#include "base/hash.h"

#include <stdlib.h>

enum { MOST_PATTERNS = 10000 };

/* Before all else, since a newer file may have fields that this version does not know. */
static bool check_version(tandem_document *document, const yaml_node_t *root) {
    const yaml_node_t *key, *value;
    for (size_t i = 0; root && root->type == YAML_MAPPING_NODE &&
                       tandem_document_pair(document, root, "the file", i, &key, &value);
         i++) {
        if (key->type != YAML_SCALAR_NODE || strcmp((char *)key->data.scalar.value, "version") != 0)
            continue;
        const char *version = tandem_document_text(document, value, "version");
        if (!version) return false;
        if (!strcmp(version, "1")) return true;
        tandem_mistake(document, tandem_node_line(value),
                       "the file has version %.20s, and Tandem " TANDEM_VERSION " reads version 1",
                       version);
        return false;
    }
    tandem_mistake(document, root ? tandem_node_line(root) : 1,
                   "a rules file starts with `version: 1`, then has `rules` and `patterns`");
    return root && root->type == YAML_MAPPING_NODE;
}

/* `rules:` with nothing after it is an empty list. */
static size_t count_section(const tandem_document *document, const yaml_node_t *node) {
    bool is_blank = node && node->type == YAML_SCALAR_NODE && !node->data.scalar.length;
    return is_blank ? 0 : tandem_document_count(document, node);
}

static void read_root(tandem_document *document) {
    enum { VERSION, RULES, PATTERNS };
    static const char *const names[] = {"version", "rules", "patterns"};
    const yaml_node_t *root = yaml_document_get_root_node(&document->yaml);
    const yaml_node_t *fields[TANDEM_COUNT(names)];
    if (!check_version(document, root)) return;
    tandem_document_fields(document, root, "the file", names, TANDEM_COUNT(names), fields);
    for (size_t i = 0; i < count_section(document, fields[RULES]); i++)
        tandem_rule_read(document, tandem_document_item(document, fields[RULES], i));

    size_t count = count_section(document, fields[PATTERNS]);
    if (count > MOST_PATTERNS) {
        tandem_mistake(document, tandem_node_line(fields[PATTERNS]),
                       "a file has %d patterns at most", MOST_PATTERNS);
        return;
    }
    tandem_rules *rules = document->rules;
    rules->path = tandem_document_copy(document, tandem_str(document->problems.path));
    rules->patterns = tandem_document_allocate(document, count, sizeof *rules->patterns);
    for (size_t i = 0; rules->patterns && i < count; i++)
        tandem_pattern_read(document, tandem_document_item(document, fields[PATTERNS], i));
}

tandem_status tandem_rules_read(const char *path, tandem_rules_reporter report, void *context,
                                tandem_rules **rules) {
    *rules = NULL;
    if (!path) return tandem_fail(TANDEM_INVALID, "no rules file was named");
    tandem_document document = {.problems = {.path = path, .report = report, .context = context}};
    tandem_status status = tandem_document_load(&document);
    if (status != TANDEM_OK) return status;
    document.rules = calloc(1, sizeof *document.rules);
    if (document.rules) read_root(&document);
    yaml_document_delete(&document.yaml);
    status = !document.rules || document.is_out_of_memory
                 ? tandem_no_memory()
                 : tandem_problems_status(&document.problems);
    if (status == TANDEM_OK)
        *rules = document.rules;
    else
        tandem_rules_free(document.rules);
    return status;
}

tandem_status tandem_rules_load(const char *path, tandem_rules **rules) {
    return tandem_rules_read(path, NULL, NULL, rules);
}

void tandem_rules_free(tandem_rules *rules) {
    if (rules) tandem_rules_free_blocks(rules);
    free(rules);
}

bool tandem_rules_cover(const tandem_rules *rules, tandem_bytes schema, tandem_bytes table) {
    for (size_t i = 0; i < rules->rule_count; i++)
        if (tandem_rule_is_about(rules->rules[i], schema, table)) return true;
    return false;
}

size_t tandem_find_name(const tandem_bytes *names, size_t count, tandem_bytes name) {
    size_t found = TANDEM_NO_COLUMN;
    for (size_t i = 0; i < count; i++) {
        if (names[i].size != name.size) continue;
        if (tandem_same(names[i].data, name.data, name.size)) return i;
        if (tandem_names_match(names[i], name)) found = i;
    }
    return found;
}

bool tandem_rules_describe(const tandem_rules *rules, tandem_bytes schema, tandem_bytes table,
                           tandem_bytes column, tandem_rule_column *description) {
    *description = (tandem_rule_column){0};
    for (size_t i = 0; i < rules->rule_count; i++) {
        const tandem_rule *rule = rules->rules[i];
        size_t count = tandem_rule_is_about(rule, schema, table) ? rule->column_count : 0;
        for (size_t j = 0; j < count; j++) {
            const tandem_rule_column *named = &rule->columns[j];
            if (!tandem_names_match(named->name, column)) continue;
            description->line = named->line;
            description->is_spelled |= named->is_spelled;
            description->is_identity |= named->is_identity;
            description->has_exact_nulls |= rule->has_exact_nulls;
            if (named->hint.kind) description->hint = named->hint;
        }
    }
    return description->line != 0;
}

/* Sums, so that order does not count. */
static uint64_t fingerprint_rule(const tandem_rule *rule) {
    uint64_t watched = rule->watches_all, sum = 0;
    for (size_t i = 0; !rule->watches_all && i < rule->column_count; i++)
        if (rule->columns[i].is_watched) watched += tandem_hash(rule->columns[i].name, 0);
    for (size_t i = 0; i < rule->target_count; i++) {
        const tandem_rule_target *target = &rule->targets[i];
        uint64_t hash = watched + target->kind;
        for (size_t level = 0; level <= target->path.depth; level++) {
            const char *text = target->path.levels[level].text;
            hash = tandem_hash(tandem_str(text ? text : ""), hash);
        }
        sum += tandem_hash(tandem_str(target->fallback.text ? target->fallback.text : ""), hash);
    }
    return sum;
}

uint64_t tandem_rules_fingerprint(const tandem_rules *rules, tandem_bytes schema,
                                  tandem_bytes table) {
    uint64_t sum = 0;
    for (size_t i = 0; i < rules->rule_count; i++)
        if (tandem_rule_is_about(rules->rules[i], schema, table))
            sum += fingerprint_rule(rules->rules[i]);
    return sum;
}

tandem_identity tandem_rules_identity(const tandem_rules *rules, tandem_bytes schema,
                                      tandem_bytes table) {
    tandem_identity identity = TANDEM_IDENTITY_UNSTATED;
    for (size_t i = 0; i < rules->rule_count; i++)
        if (rules->rules[i]->identity > identity &&
            tandem_rule_is_about(rules->rules[i], schema, table))
            identity = rules->rules[i]->identity;
    return identity;
}

bool tandem_rules_use_column(const tandem_rules *rules, tandem_bytes schema, tandem_bytes table,
                             tandem_bytes column) {
    return tandem_rules_describe(rules, schema, table, column, &(tandem_rule_column){0});
}

bool tandem_rules_table(const tandem_rules *rules, size_t index, tandem_bytes *schema,
                        tandem_bytes *table) {
    if (index >= rules->rule_count) return false;
    *schema = rules->rules[index]->schema;
    *table = rules->rules[index]->table;
    return true;
}

const tandem_pattern *tandem_rules_pattern(const tandem_rules *rules, size_t index) {
    return index < rules->pattern_count ? &rules->patterns[index].shown : NULL;
}
