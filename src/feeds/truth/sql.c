/* The truth from the queries of a rules file. Each is its own transaction, so none reads from an
 * old snapshot. */
#include "feeds/truth/truth.h"

#include <stdlib.h>

typedef struct sql_truth {
    tandem_truth base;
    const tandem_rules *rules;
    char *url;
    tandem_db *db; /* NULL after an outage */
    tandem_db_rows rows;
} sql_truth;

static tandem_status connect_if_needed(sql_truth *self) {
    tandem_db_options options = {.timeout_ms = self->base.timeout_ms,
                                 .stop_event = &self->base.stop_event,
                                 .read_only = true};
    return self->db ? TANDEM_OK : tandem_db_open(self->url, &options, &self->db);
}

static tandem_status query(sql_truth *self, const tandem_pattern *pattern,
                           const tandem_db_value *parameters) {
    tandem_status status = connect_if_needed(self);
    if (status != TANDEM_OK) return status;
    status =
        tandem_db_query(self->db, pattern->sql, parameters, pattern->parameter_count, &self->rows);
    if (status != TANDEM_UNAVAILABLE && status != TANDEM_CANCELLED) return status;
    tandem_db_close(self->db);
    self->db = NULL;
    return status;
}

static tandem_status read_row(tandem_truth *truth, const tandem_cached *cached) {
    sql_truth *self = TANDEM_OWNER(truth, sql_truth, base);
    const tandem_admin_name *key = &cached->key;
    tandem_bytes values[TANDEM_MAX_PLACEHOLDERS];
    const tandem_pattern *pattern =
        tandem_rules_match(self->rules, key->within, key->depth, key->text, values);
    if (!pattern || !pattern->sql) return TANDEM_MISS;
    tandem_db_value parameters[TANDEM_MAX_PLACEHOLDERS];
    for (size_t i = 0; i < pattern->parameter_count; i++)
        parameters[i] = tandem_db_text(values[pattern->parameters[i]]);

    /* The server may have closed the connection while the audit was scanning or waiting. */
    bool was_connected = self->db != NULL;
    tandem_status status = query(self, pattern, parameters);
    if (status == TANDEM_UNAVAILABLE && was_connected) status = query(self, pattern, parameters);
    if (status == TANDEM_OK) status = tandem_rows_to_value(&self->rows, cached, &truth->value);
    if (!tandem_is_error(status)) return status;
    return tandem_fail(status, "the pattern on line %zu: %s", pattern->line, tandem_last_error());
}

static void release(tandem_truth *truth) {
    sql_truth *self = TANDEM_OWNER(truth, sql_truth, base);
    tandem_db_close(self->db);
    tandem_db_rows_free(&self->rows);
    free(self->url);
}

static bool has_a_query(const tandem_rules *rules) {
    const tandem_pattern *pattern;
    for (size_t i = 0; (pattern = tandem_rules_pattern(rules, i)); i++)
        if (pattern->sql) return true;
    return false;
}

static tandem_status begin(sql_truth *self, const tandem_rules *rules, const char *db_url) {
    if (!rules || !db_url) return tandem_fail(TANDEM_INVALID, "rules or db_url is NULL");
    if (!has_a_query(rules))
        return tandem_fail(TANDEM_INVALID, "no pattern of the rules file has a `query`");
    self->base.read = read_row;
    self->base.release = release;
    self->rules = rules;
    self->url = strdup(db_url);
    return self->url ? connect_if_needed(self) : tandem_no_memory();
}

tandem_status tandem_truth_open_sql(const tandem_rules *rules, const char *db_url,
                                    int64_t timeout_ms, tandem_truth **truth) {
    tandem_status status = tandem_truth_create(sizeof(sql_truth), timeout_ms, truth);
    if (status != TANDEM_OK) return status;
    status = begin(TANDEM_OWNER(*truth, sql_truth, base), rules, db_url);
    if (status == TANDEM_OK) return status;
    tandem_truth_close(*truth);
    *truth = NULL;
    return status;
}
