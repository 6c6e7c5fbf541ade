/* JSON and CSV, which have the same fields. */
#include "lab/report.h"

#include <jansson.h>

#define FLAGS (JSON_ENCODE_ANY | JSON_REAL_PRECISION(8))

static json_t *whole(uint64_t number) {
    return json_integer((json_int_t)tandem_min(number, INT64_MAX));
}

static json_t *object_of(const tandem_traffic *traffic, const tandem_score *score, bool estimated) {
    uint64_t reads = traffic->reads, bytes = traffic->read_bytes;
    const struct {
        const char *name;
        json_t *value;
    } fields[] = {
        {"policy", json_string(score->policy)},
        {"capacity", whole(score->capacity.amount)},
        {"unit", json_string(score->capacity.in_bytes ? "bytes" : "entries")},
        {"capacity_bytes", whole((uint64_t)(score->bytes < 0x1p62 ? score->bytes : 0x1p62))},
        {"shards", whole(score->shards)},
        {"instances", whole(traffic->facts.instances)},
        {"requests", whole(reads)},
        {"hits", whole(score->hits)},
        {"hit_ratio", json_real(tandem_ratio(score->hits, reads))},
        {"bytes", whole(bytes)},
        {"hit_bytes", whole(score->hit_bytes)},
        {"byte_hit_ratio", json_real(tandem_ratio(score->hit_bytes, bytes))},
        {"l2_hits", whole(score->l2_hits)},
        {"l2_hit_ratio", json_real(tandem_ratio(score->l2_hits, reads))},
        {"l2_hit_bytes", whole(score->l2_hit_bytes)},
        {"l2_byte_hit_ratio", json_real(tandem_ratio(score->l2_hit_bytes, bytes))},
        {"loads", whole(score->loads)},
        {"writes", whole(traffic->writes)},
        {"seconds", json_real(traffic->seconds)},
        {"l2_reads_per_second",
         json_real(traffic->has_l2 ? tandem_per_second(traffic, reads - score->hits) : 0)},
        {"loads_per_second", json_real(tandem_per_second(traffic, score->loads))},
        {"cold_misses", whole(score->misses[TANDEM_CAUSE_COLD])},
        {"capacity_misses", whole(score->misses[TANDEM_CAUSE_CAPACITY])},
        {"expiry_misses", whole(score->misses[TANDEM_CAUSE_EXPIRY])},
        {"invalidation_misses", whole(score->misses[TANDEM_CAUSE_INVALIDATION])},
        {"fresh_misses", whole(score->misses[TANDEM_CAUSE_FRESH])},
        {"causes_estimated", json_boolean(estimated)},
        {"recommended", json_boolean(score->recommended)},
    };
    json_t *object = json_object();
    int failed = 0;
    for (size_t i = 0; i < TANDEM_COUNT(fields); i++)
        failed |= json_object_set_new(object, fields[i].name, fields[i].value);
    if (failed) json_decref(object);
    return failed ? NULL : object;
}

static tandem_status report(const tandem_results *outcome, FILE *out,
                            void (*print)(json_t *list, FILE *out)) {
    json_t *list = json_array();
    int failed = 0;
    for (size_t i = 0; i < outcome->count; i++)
        failed |= json_array_append_new(
            list, object_of(&outcome->traffic, &outcome->scores[i], outcome->estimated));
    if (!failed) print(list, out);
    json_decref(list);
    return failed ? tandem_no_memory() : TANDEM_OK;
}

static void print_json(json_t *list, FILE *out) {
    json_dumpf(list, out, FLAGS | JSON_INDENT(2));
    fputc('\n', out);
}

/* The only text is the lab's own words, so no cell needs quotes. */
static void print_row(json_t *object, bool names, FILE *out) {
    const char *name, *separator = "";
    json_t *value;
    json_object_foreach(object, name, value) {
        fputs(separator, out);
        separator = ",";
        if (names || json_is_string(value))
            fputs(names ? name : json_string_value(value), out);
        else
            json_dumpf(value, out, FLAGS);
    }
    fputc('\n', out);
}

static void print_csv(json_t *list, FILE *out) {
    print_row(json_array_get(list, 0), true, out);
    for (size_t i = 0; i < json_array_size(list); i++)
        print_row(json_array_get(list, i), false, out);
}

tandem_status tandem_report_json(const tandem_results *outcome, FILE *out) {
    return report(outcome, out, print_json);
}

tandem_status tandem_report_csv(const tandem_results *outcome, FILE *out) {
    return report(outcome, out, print_csv);
}
