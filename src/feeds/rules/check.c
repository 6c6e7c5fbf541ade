/* Compares the rules with a live schema. */
#include "feeds/rules/check.h"

#include "feeds/rules/catalog.h"
#include "feeds/rules/model.h"
#include "feeds/rules/problems.h"

#include <stdio.h>

enum { MOST_CASCADE_DEPTH = 15 }; /* InnoDB's */

typedef struct checking {
    const tandem_rules *rules;
    tandem_db *db;
    tandem_problems problems;
    bool sees_cascades; /* a capture of the binlog reads the foreign keys itself */
    const tandem_rule *rule;
    tandem_db_rows columns;
    size_t first, end; /* the rows of the table being checked */
    char table[200];   /* its name, with its schema */
} checking;

#define report(self, level, ...)                                                                   \
    tandem_problems_add(&(self)->problems, TANDEM_LOG_##level, __VA_ARGS__)

static const char *fact(const tandem_db_rows *rows, size_t row, size_t column) {
    return tandem_db_cell(rows, row, column).data;
}

static bool is(const checking *self, size_t row, size_t column, const char *text) {
    return tandem_bytes_equal(tandem_db_cell(&self->columns, row, column), tandem_str(text));
}

/* Its row, or `end`. The same case is preferred. */
static size_t find_column(const checking *self, tandem_bytes name) {
    size_t found = self->end;
    for (size_t row = self->first; row < self->end; row++) {
        tandem_bytes actual = tandem_db_cell(&self->columns, row, TANDEM_CATALOG_COLUMN);
        if (tandem_bytes_equal(actual, name)) return row;
        if (tandem_names_match(actual, name)) found = row;
    }
    return found;
}

/* ---- Columns ---- */

typedef struct column_use {
    bool has_no_fallback; /* in some target */
    bool keeps_case;      /* in some placeholder */
} column_use;

static column_use find_use(const tandem_rule *rule, size_t column) {
    column_use use = {0};
    for (const tandem_rule_target *target = rule->targets;
         target < rule->targets + rule->target_count; target++)
        for (size_t level = 0; level <= target->path.depth; level++)
            for (size_t i = 0; i < target->path.levels[level].count; i++) {
                const tandem_piece *piece = &target->path.levels[level].pieces[i];
                if (!piece->is_placeholder || piece->index != column) continue;
                use.has_no_fallback |= !target->fallback.text;
                use.keeps_case |= !piece->is_lowered;
            }
    return use;
}

static void check_hint(checking *self, const tandem_rule_column *column, size_t row) {
    const char *spelling = fact(&self->columns, row, TANDEM_CATALOG_SPELLING);
    if (tandem_db_dialect(self->db) == TANDEM_SQLITE) return;
    tandem_hint actual = {0};
    tandem_hint_parse(spelling, &actual);
    bool is_padless = column->hint.kind == TANDEM_HINT_CHAR && !strcmp(spelling, "text") &&
                      !strncmp(fact(&self->columns, row, TANDEM_CATALOG_TYPE), "char(", 5);
    if (column->hint.kind && !is_padless &&
        (column->hint.kind != actual.kind || column->hint.scale != actual.scale))
        report(self, ERROR, column->line, "`types` is wrong about %s.%.*s, which is %s",
               self->table, TANDEM_SHOWN(column->name),
               fact(&self->columns, row, TANDEM_CATALOG_TYPE));
    else if (!column->hint.kind && actual.kind > TANDEM_HINT_TEXT && column->is_spelled)
        report(self, INFO, column->line,
               "if Debezium's events have no schemas, add `types: {%.*s: %s}`",
               TANDEM_SHOWN(column->name), spelling);
}

static void check_spelled(checking *self, size_t index, size_t row) {
    const tandem_rule_column *column = &self->rule->columns[index];
    const char *name = fact(&self->columns, row, TANDEM_CATALOG_COLUMN);
    column_use use = find_use(self->rule, index);
    if (is(self, row, TANDEM_CATALOG_SPELLING, "opaque"))
        report(self, ERROR, column->line,
               "%s.%s is %s, which has no one spelling, so it cannot be in a template", self->table,
               name, fact(&self->columns, row, TANDEM_CATALOG_TYPE));
    else if (is(self, row, TANDEM_CATALOG_LOGGED, "never"))
        report(self, ERROR, column->line,
               "%s.%s is generated, and the log does not have it, so it cannot be in a template",
               self->table, name);
    else if (is(self, row, TANDEM_CATALOG_LOGGED, "new") && use.has_no_fallback)
        report(self, WARNING, column->line,
               "the replica identity of %s hides the old value of %s, so each update and delete "
               "clears a namespace or the whole cache; run ALTER TABLE %s REPLICA IDENTITY FULL "
               "(on each partition, if it has any), or name a fallback_tag",
               self->table, name, fact(&self->columns, row, TANDEM_CATALOG_QUOTED));
    if (use.keeps_case && tandem_db_cell_number(&self->columns, row, TANDEM_CATALOG_FOLDS))
        report(self, INFO, column->line,
               "%s.%s is compared without regard to case; build keys from the stored value, or in "
               "lower case with {%s:ascii_lower}",
               self->table, name, name);
}

static void check_column(checking *self, size_t index) {
    const tandem_rule_column *column = &self->rule->columns[index];
    size_t row = find_column(self, column->name);
    if (row == self->end) {
        bool is_only = self->first == 0 && self->end == self->columns.count;
        report(self, ERROR, column->line, "%s has no column '%.*s'%s", self->table,
               TANDEM_SHOWN(column->name),
               is_only ? "" : "; several tables have this name, so give the rule's schema");
        return;
    }
    if (column->is_spelled) check_spelled(self, index, row);
    check_hint(self, column, row);
    bool is_claimed = column->is_identity || self->rule->identity == TANDEM_IDENTITY_FULL;
    if (is_claimed && is(self, row, TANDEM_CATALOG_LOGGED, "new"))
        report(self, ERROR, column->line,
               "`replica_identity` is wrong: that of %s does not have %.*s", self->table,
               TANDEM_SHOWN(column->name));
    if (column->is_version && !is(self, row, TANDEM_CATALOG_SPELLING, "integer") &&
        !is(self, row, TANDEM_CATALOG_SPELLING, "decimal(0)"))
        report(self, ERROR, column->line, "%s.%.*s is %s, and a version must be an integer",
               self->table, TANDEM_SHOWN(column->name),
               fact(&self->columns, row, TANDEM_CATALOG_TYPE));
}

/* ---- Cascades ---- */

/* A table whose unseen changes would reach the rule's, and the one that they reach next. */
typedef struct ancestor {
    tandem_bytes schema, table;
    tandem_bytes column; /* whose updates go on; empty if none do */
    bool do_deletes_matter;
    const struct ancestor *child; /* NULL for the rule's own table */
    size_t depth;
} ancestor;

static bool watches(const tandem_rule *rule, tandem_bytes name) {
    for (size_t i = 0; i < rule->column_count; i++)
        if (rule->columns[i].is_watched && tandem_names_match(rule->columns[i].name, name))
            return true;
    return rule->watches_all;
}

static bool is_declared(const checking *self, const ancestor *parent) {
    for (size_t i = 0; i < self->rules->rule_count; i++) {
        const tandem_rule *rule = self->rules->rules[i];
        if (rule->child == self->rule &&
            tandem_rule_is_about(rule, parent->schema, parent->table) &&
            (!parent->column.size || watches(rule, parent->column)))
            return true;
    }
    return false;
}

static bool closes_a_cycle(const ancestor *parent) {
    for (const ancestor *seen = parent->child; seen; seen = seen->child)
        if (tandem_bytes_equal(seen->schema, parent->schema) &&
            tandem_bytes_equal(seen->table, parent->table))
            return true;
    return parent->depth >= MOST_CASCADE_DEPTH;
}

static bool needs_a_fallback(const tandem_rule *rule) {
    for (size_t i = 0; i < rule->column_count; i++)
        if (find_use(rule, i).has_no_fallback) return true;
    return false;
}

static void report_cascade(checking *self, const ancestor *parent, const char *key) {
    if (!self->sees_cascades && !is_declared(self, parent))
        report(self, ERROR, self->rule->line,
               "changes to %.*s cascade to %s through the foreign key %s, and the binlog does "
               "not show them; add `cascades_from: {%.*s: [%.*s]}` to this rule",
               TANDEM_SHOWN(parent->table), self->table, key, TANDEM_SHOWN(parent->table),
               TANDEM_SHOWN(parent->column));
    else if (needs_a_fallback(self->rule))
        report(self, WARNING, self->rule->line,
               "the binlog does not show what the foreign key %s changes in %s, so each delete "
               "from %.*s, or change of its key, may clear the whole cache; name a fallback_tag",
               key, self->table, TANDEM_SHOWN(parent->table));
}

/* NOLINTNEXTLINE(misc-no-recursion): to MOST_CASCADE_DEPTH */
static tandem_status check_cascades(checking *self, const ancestor *table) {
    tandem_db_rows keys = {0};
    tandem_status status = tandem_catalog_cascades(self->db, table->schema, table->table, &keys);
    for (size_t i = 0; status == TANDEM_OK && i < keys.count; i++) {
        tandem_bytes own = tandem_db_cell(&keys, i, TANDEM_CASCADE_OWN_COLUMN);
        bool matters =
            table->child ? tandem_names_match(own, table->column) : watches(self->rule, own);
        ancestor parent = {.schema = tandem_db_cell(&keys, i, TANDEM_CASCADE_SCHEMA),
                           .table = tandem_db_cell(&keys, i, TANDEM_CASCADE_TABLE),
                           .column =
                               matters && tandem_db_cell_number(&keys, i, TANDEM_CASCADE_UPDATES)
                                   ? tandem_db_cell(&keys, i, TANDEM_CASCADE_COLUMN)
                                   : tandem_str(""),
                           .do_deletes_matter =
                               (table->do_deletes_matter &&
                                tandem_db_cell_number(&keys, i, TANDEM_CASCADE_DELETES)) ||
                               (matters && tandem_db_cell_number(&keys, i, TANDEM_CASCADE_CLEARS)),
                           .child = table,
                           .depth = table->depth + 1};
        if (!parent.column.size && !parent.do_deletes_matter) continue;
        report_cascade(self, &parent, fact(&keys, i, TANDEM_CASCADE_NAME));
        if (!closes_a_cycle(&parent)) status = check_cascades(self, &parent);
    }
    tandem_db_rows_free(&keys);
    return status;
}

/* ---- Tables and queries ---- */

static bool has_logged_table(const checking *self) {
    for (size_t row = 0; row < self->columns.count; row++)
        if (!fact(&self->columns, row, TANDEM_CATALOG_UNLOGGED)) return true;
    return false;
}

static tandem_status check_table(checking *self) {
    ancestor table = {.schema = tandem_db_cell(&self->columns, self->first, TANDEM_CATALOG_SCHEMA),
                      .table = tandem_db_cell(&self->columns, self->first, TANDEM_CATALOG_TABLE),
                      .do_deletes_matter = true};
    for (self->end = self->first; self->end < self->columns.count &&
                                  is(self, self->end, TANDEM_CATALOG_SCHEMA, table.schema.data) &&
                                  is(self, self->end, TANDEM_CATALOG_TABLE, table.table.data);)
        self->end++;
    snprintf(self->table, sizeof self->table, "%.*s.%.*s", TANDEM_SHOWN(table.schema),
             TANDEM_SHOWN(table.table));
    const char *unlogged = fact(&self->columns, self->first, TANDEM_CATALOG_UNLOGGED);
    if (unlogged) {
        /* A view may have the name of its table, in another schema. */
        if (!has_logged_table(self))
            report(self, ERROR, self->rule->line, "%s is %s, so no log shows its changes",
                   self->table, unlogged);
        return TANDEM_OK;
    }
    for (size_t i = 0; i < self->rule->column_count; i++) check_column(self, i);
    return self->rule->child ? TANDEM_OK : check_cascades(self, &table);
}

static tandem_status check_rule(checking *self, const tandem_rule *rule) {
    self->rule = rule;
    tandem_status status =
        tandem_catalog_columns(self->db, rule->schema, rule->table, &self->columns);
    if (status == TANDEM_OK && !self->columns.count)
        report(self, ERROR, rule->line, "there is no table '%.*s%s%.*s' that this user can see",
               TANDEM_SHOWN(rule->schema), rule->schema.size ? "." : "", TANDEM_SHOWN(rule->table));
    for (self->first = 0; status == TANDEM_OK && self->first < self->columns.count;
         self->first = self->end)
        status = check_table(self);
    return status;
}

static tandem_status check_query(checking *self, const tandem_pattern_entry *entry) {
    if (!entry->shown.sql) return TANDEM_OK;
    tandem_status status =
        tandem_catalog_prepare(self->db, entry->shown.sql, entry->shown.parameter_count);
    if (status != TANDEM_REFUSED && status != TANDEM_INVALID) return status;
    report(self, ERROR, entry->query_line, "the query does not prepare: %s", tandem_last_error());
    return TANDEM_OK;
}

static tandem_status check(checking *self, const char *db_url, const int *stop_event,
                           size_t pattern_count) {
    const tandem_rules *rules = self->rules;
    self->problems.path = rules->path;
    tandem_db_options options = {.stop_event = stop_event, .read_only = true};
    tandem_status status = tandem_db_open(db_url, &options, &self->db);
    for (size_t i = 0; status == TANDEM_OK && i < rules->rule_count; i++)
        status = check_rule(self, rules->rules[i]);
    for (size_t i = 0; status == TANDEM_OK && i < pattern_count; i++)
        status = check_query(self, &rules->patterns[i]);
    tandem_db_rows_free(&self->columns);
    tandem_db_close(self->db);
    return status == TANDEM_OK ? tandem_problems_status(&self->problems) : status;
}

tandem_status tandem_rules_check(const tandem_rules *rules, const char *db_url,
                                 tandem_rules_reporter report, void *context) {
    checking self = {.rules = rules, .problems = {.report = report, .context = context}};
    return check(&self, db_url, NULL, rules->pattern_count);
}

static void log_problem(void *worker, const tandem_rules_problem *problem) {
    if (problem->level != TANDEM_LOG_INFO)
        tandem_worker_log(worker, problem->level, "%s:%zu: %s", problem->path, problem->line,
                          problem->message);
}

tandem_status tandem_rules_check_for(tandem_worker *worker, const tandem_rules *rules,
                                     const char *db_url) {
    checking self = {.rules = rules,
                     .sees_cascades = true,
                     .problems = {.report = log_problem, .context = worker}};
    return check(&self, db_url, &worker->stop_event, 0);
}
