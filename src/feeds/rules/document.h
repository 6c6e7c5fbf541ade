/* Reads YAML into checked values, for the parts of a rules file.
 *
 * A function that finds a mistake reports it and returns nothing, and each accepts a NULL node, so
 * reading goes on and finds the other mistakes. Aliases share nodes, so a small file can describe a
 * great deal: reading stops at a budget of memory, and of mistakes. */
#ifndef TANDEM_FEEDS_RULES_DOCUMENT_H
#define TANDEM_FEEDS_RULES_DOCUMENT_H

#include "feeds/rules/model.h"
#include "feeds/rules/problems.h"

#include <yaml.h>

typedef struct tandem_document {
    yaml_document_t yaml;
    tandem_problems problems;
    tandem_rules *rules; /* owns what is allocated */
    size_t allocated;
    size_t line; /* of the last node that was looked at */
    bool is_out_of_memory;
} tandem_document;

/* Parses the file at `problems.path`. After TANDEM_OK, call yaml_document_delete(). */
tandem_status tandem_document_load(tandem_document *document);

/* Zeroed, and freed with the rules. NULL once reading should stop. */
void *tandem_document_allocate(tandem_document *document, size_t count, size_t size);
char *tandem_document_copy(tandem_document *document, tandem_bytes text);
void tandem_rules_free_blocks(tandem_rules *rules);

bool tandem_document_is_stopped(const tandem_document *document);

static inline size_t tandem_node_line(const yaml_node_t *node) { return node->start_mark.line + 1; }

#define tandem_mistake(document, line, ...)                                                        \
    (tandem_document_is_stopped(document)                                                          \
         ? (void)0                                                                                 \
         : tandem_problems_add(&(document)->problems, TANDEM_LOG_ERROR, line, __VA_ARGS__))

/* Sets `fields[i]` to the value of `names[i]`, or NULL. False unless `node` is a mapping. */
bool tandem_document_fields(tandem_document *document, const yaml_node_t *node, const char *what,
                            const char *const *names, size_t count, const yaml_node_t **fields);

/* A copy of a scalar that is not empty. */
const char *tandem_document_text(tandem_document *document, const yaml_node_t *node,
                                 const char *field);

/* Such as "500ms" or "1h30m". 0 if there is none. */
int64_t tandem_document_duration_ms(tandem_document *document, const yaml_node_t *node,
                                    const char *field);

/* The items of a list. Anything else counts as a list of itself. */
size_t tandem_document_count(const tandem_document *document, const yaml_node_t *node);
const yaml_node_t *tandem_document_item(tandem_document *document, const yaml_node_t *node,
                                        size_t index);

/* Each pair of a mapping whose keys the user chooses; false after the last. */
bool tandem_document_pair(tandem_document *document, const yaml_node_t *node, const char *field,
                          size_t index, const yaml_node_t **key, const yaml_node_t **value);

#endif
