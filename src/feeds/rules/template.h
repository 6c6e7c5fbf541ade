/* Reading templates, such as "team:{team_id}". */
#ifndef TANDEM_FEEDS_RULES_TEMPLATE_H
#define TANDEM_FEEDS_RULES_TEMPLATE_H

#include "feeds/rules/document.h"

/* It is empty, with no `text`, if there is no node or after a mistake. Indexes are not set. */
tandem_template tandem_template_read(tandem_document *document, const yaml_node_t *node,
                                     const char *field);

/* `name` inside the one namespace or the list of them in `within`. False if reading has stopped. */
bool tandem_template_path_read(tandem_document *document, const yaml_node_t *within,
                               tandem_template name, tandem_template_path *path);

#endif
