/* Reading the two lists of a rules file into `document->rules`. */
#ifndef TANDEM_FEEDS_RULES_SECTIONS_H
#define TANDEM_FEEDS_RULES_SECTIONS_H

#include "feeds/rules/template.h"

void tandem_rule_read(tandem_document *document, const yaml_node_t *node);

/* There must be room for it. */
void tandem_pattern_read(tandem_document *document, const yaml_node_t *node);

#endif
