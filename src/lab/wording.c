#include "lab/wording.h"

#include <inttypes.h>

tandem_text tandem_say_capacity(tandem_capacity capacity) {
    return (capacity.in_bytes ? tandem_say_bytes : tandem_say_number)((double)capacity.amount);
}

static tandem_text say_count(uint64_t count, const char *one, const char *many) {
    return tandem_say("%s %s", tandem_say_number((double)count).text, count == 1 ? one : many);
}

static tandem_text say_size(tandem_capacity capacity) {
    return capacity.in_bytes ? tandem_say_capacity(capacity)
                             : say_count(capacity.amount, "entry", "entries");
}

static tandem_text say_percent(uint64_t part, uint64_t whole) {
    return tandem_say("%.2f%%", 100 * tandem_ratio(part, whole));
}

tandem_text tandem_say_source(const tandem_plan *plan) {
    if (plan->trace.path) return tandem_say("%s", tandem_trace_short_name(&plan->trace));
    return tandem_say("%s workload of %s, seed %" PRIu64, plan->workload.name,
                      say_count(plan->workload.keys, "key", "keys").text, plan->workload.seed);
}

static void add_cell(tandem_cells *row, bool shown, const char *heading, tandem_text text) {
    if (!shown) return;
    row->headings[row->count] = heading;
    row->texts[row->count++] = text;
}

void tandem_say_row(const tandem_results *outcome, const tandem_score *score, tandem_cells *row) {
    const tandem_traffic *traffic = &outcome->traffic;
    uint64_t reads = traffic->reads, bytes = traffic->read_bytes;
    const uint64_t *misses = score->misses;
    bool sized = traffic->facts.has_sizes, l2 = traffic->has_l2;
    row->count = 0;
    add_cell(row, true, "policy", tandem_say("%s", score->policy));
    add_cell(row, true, "L1 size", tandem_say_capacity(score->capacity));
    add_cell(row, true, "L1 hits", say_percent(score->hits, reads));
    add_cell(row, sized, "by bytes", say_percent(score->hit_bytes, bytes));
    add_cell(row, l2, "L2 hits", say_percent(score->l2_hits, reads));
    add_cell(row, l2 && sized, "by bytes", say_percent(score->l2_hit_bytes, bytes));
    add_cell(row, l2, "L2 reads/s",
             tandem_say_number(tandem_per_second(traffic, reads - score->hits)));
    add_cell(row, true, "loads/s", tandem_say_number(tandem_per_second(traffic, score->loads)));
    add_cell(row, true, "cold", say_percent(misses[TANDEM_CAUSE_COLD], reads));
    add_cell(row, true, "capacity", say_percent(misses[TANDEM_CAUSE_CAPACITY], reads));
    add_cell(row, true, "expiry", say_percent(misses[TANDEM_CAUSE_EXPIRY], reads));
    add_cell(row, true, "invalidation", say_percent(misses[TANDEM_CAUSE_INVALIDATION], reads));
    add_cell(row, outcome->scores->misses[TANDEM_CAUSE_FRESH], "fresh",
             say_percent(misses[TANDEM_CAUSE_FRESH], reads));
}

static tandem_text say_tiers(const tandem_results *outcome) {
    tandem_capacity l2 = outcome->plan->l2_capacity;
    if (!outcome->traffic.has_l2) return tandem_say("One instance and no L2 (see --instances).");
    return tandem_say("%s in front of an L2 of %s.",
                      say_count(outcome->traffic.facts.instances, "instance", "instances").text,
                      l2.amount ? say_size(l2).text : "unlimited size");
}

static tandem_text say_ttls(const tandem_results *outcome) {
    const tandem_plan *plan = outcome->plan;
    if (!outcome->traffic.expires) return tandem_say("Nothing expires (see --ttl).");
    tandem_text ttl = plan->ttl_ms == TANDEM_UNSET ? tandem_say("as in the trace, if any")
                      : plan->ttl_ms               ? tandem_say_time((double)plan->ttl_ms / 1000)
                                                   : tandem_say("none");
    if (!plan->local_ttl_ms) return tandem_say("TTL: %s.", ttl.text);
    return tandem_say("TTL: %s; in L1: %s.", ttl.text,
                      tandem_say_time((double)plan->local_ttl_ms / 1000).text);
}

void tandem_say_setting(const tandem_results *outcome, tandem_printer *print, FILE *out) {
    const tandem_traffic *traffic = &outcome->traffic;
    if (*traffic->facts.reading) print(tandem_say("%s", traffic->facts.reading).text, out);
    tandem_text rate = {""};
    if (traffic->assumed_rate)
        rate = tandem_say(", at an assumed %s a second",
                          tandem_say_number((double)traffic->assumed_rate).text);
    tandem_text values =
        tandem_say(traffic->facts.has_sizes ? "Values average %s." : "Values are taken as %s.",
                   tandem_say_bytes(tandem_ratio(traffic->read_bytes, traffic->reads)).text);
    print(tandem_say("%s and %s in %s%s. %s", say_count(traffic->reads, "read", "reads").text,
                     say_count(traffic->writes, "write", "writes").text,
                     tandem_say_time(traffic->seconds).text, rate.text, values.text)
              .text,
          out);
    print(tandem_say("%s %s", say_tiers(outcome).text, say_ttls(outcome).text).text, out);
    if (traffic->unsized_reads)
        print(tandem_say("For %s with no size, the value is taken as empty (see --value-size).",
                         say_count(traffic->unsized_reads, "read", "reads").text)
                  .text,
              out);
    if (traffic->facts.one_key_in > 1)
        print(tandem_say("The trace has 1 key in %" PRIu32 "; sizes and rates are for all of them.",
                         traffic->facts.one_key_in)
                  .text,
              out);
    if (outcome->estimated) print("The causes of misses are estimated from a sample of keys.", out);
}

void tandem_say_advice(const tandem_results *outcome, tandem_printer *print, FILE *out) {
    uint64_t reads = outcome->traffic.reads;
    for (size_t i = 0; outcome->per_policy > 1 && i < outcome->count; i++) {
        const tandem_score *score = &outcome->scores[i];
        if (!score->recommended) continue;
        tandem_text about = tandem_say(" (about %s)", tandem_say_bytes(score->bytes).text);
        print(tandem_say(
                  "%s: the smallest size within one point of the best is %s%s, with %s L1 hits.",
                  score->policy, say_size(score->capacity).text,
                  score->capacity.in_bytes ? "" : about.text, say_percent(score->hits, reads).text)
                  .text,
              out);
    }
    print(tandem_say("An L1 of unlimited size would hit %s%s.", outcome->estimated ? "about " : "",
                     say_percent(reads - outcome->unavoidable, reads).text)
              .text,
          out);
}

static void print_line(const char *text, FILE *out) { fprintf(out, "%s\n", text); }

static void print_cell(size_t column, int width, const char *text, FILE *out) {
    fprintf(out, "%s%*s", column ? "  " : "", column ? width : -width, text);
}

tandem_status tandem_report_table(const tandem_results *outcome, FILE *out) {
    tandem_cells row = {0};
    int widths[TANDEM_MOST_CELLS] = {0}, before_causes = 0;
    for (size_t i = 0; i < outcome->count; i++) {
        tandem_say_row(outcome, &outcome->scores[i], &row);
        for (size_t j = 0; j < row.count; j++)
            widths[j] = (int)tandem_max((uint64_t)widths[j], tandem_max(strlen(row.headings[j]),
                                                                        strlen(row.texts[j].text)));
    }
    print_line(tandem_say_source(outcome->plan).text, out);
    tandem_say_setting(outcome, print_line, out);
    for (size_t j = 0; j < row.count && strcmp(row.headings[j], "cold") != 0; j++)
        before_causes += widths[j] + 2;
    fprintf(out, "\n%*sL1 misses by cause, of all reads\n", before_causes, "");
    for (size_t j = 0; j < row.count; j++) print_cell(j, widths[j], row.headings[j], out);
    for (size_t i = 0; i < outcome->count; i++) {
        tandem_say_row(outcome, &outcome->scores[i], &row);
        fputc('\n', out);
        for (size_t j = 0; j < row.count; j++) print_cell(j, widths[j], row.texts[j].text, out);
    }
    fputs("\n\n", out);
    tandem_say_advice(outcome, print_line, out);
    return TANDEM_OK;
}
