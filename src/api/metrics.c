/* The statistics in Prometheus's text format. Each family of metrics is declared once, and then has
 * its samples for every cache. */
#include "api/check.h"

#include <inttypes.h>
#include <stdio.h>

/* ---- The families ---- */

typedef struct statistic {
    const char *name, *help;
    size_t offset;
    bool is_counter;
} statistic;

#define AT(field) offsetof(tandem_stats, field)
#define AS_COUNTER(name, help) {#name, help, AT(name), true},
#define AS_GAUGE(name, help) {#name, help, AT(name), false},
static const statistic statistics[] = {TANDEM_STATS(AS_COUNTER, AS_GAUGE)};

/* Statistics that are parts of one family, told apart by a label. */
typedef struct part {
    size_t offset;
    const char *label;
} part;

static const part tiers[] = {{AT(local_hits), ",tier=\"local\""},
                             {AT(redis_hits), ",tier=\"redis\""},
                             {AT(shared_hits), ",tier=\"shared\""}};

#define CAUSE(name) {AT(misses_##name), ",cause=\"" #name "\""}
static const part causes[] = {CAUSE(absent),     CAUSE(expired),     CAUSE(invalidated),
                              CAUSE(unsuitable), CAUSE(unavailable), CAUSE(bypassed)};

static bool is_among(size_t offset, const part *parts, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (parts[i].offset == offset) return true;
    return false;
}

static bool is_a_family_alone(size_t offset) {
    return !is_among(offset, tiers, TANDEM_COUNT(tiers)) &&
           !is_among(offset, causes, TANDEM_COUNT(causes)) && offset != AT(misses) &&
           offset != AT(load_time_us) && offset != AT(queue_age_ms) && offset != AT(subscribed);
}

/* ---- The caches ---- */

typedef struct subject {
    const tandem_core *core;
    tandem_builder labels;
    size_t name_size; /* how much of `labels` is its name */
    tandem_stats stats;
} subject;

typedef struct page {
    tandem_builder text;
    subject *subjects;
    size_t count;
} page;

/* The size of the UTF-8 character that starts a C string, or 0 if it is malformed. */
static size_t character_size(const unsigned char *at) {
    if (*at < 0x80) return 1;
    if (*at < 0xC2 || *at > 0xF4) return 0;
    size_t size = *at < 0xE0 ? 2 : *at < 0xF0 ? 3 : 4;
    unsigned least = *at == 0xE0 ? 0xA0 : *at == 0xF0 ? 0x90 : 0x80;
    unsigned most = *at == 0xED ? 0x9F : *at == 0xF4 ? 0x8F : 0xBF;
    for (size_t i = 1; i < size; i++, least = 0x80, most = 0xBF)
        if (at[i] < least || at[i] > most) return 0;
    return size;
}

static void add(tandem_builder *out, const char *text) {
    tandem_builder_add(out, tandem_str(text));
}

/* One byte that is not UTF-8 would fail the whole scrape, so it becomes the text \xNN. */
static void add_escaped(tandem_builder *out, const char *name) {
    for (const unsigned char *at = (const unsigned char *)name; *at;) {
        size_t size = character_size(at);
        if (*at == '"' || *at == '\\') add(out, "\\");
        if (*at == '\n') {
            add(out, "\\n");
        } else if (!size || *at < ' ' || *at == 0x7F) {
            tandem_builder_print(out, "\\\\x%02X", *at);
        } else {
            tandem_builder_add(out, (tandem_bytes){at, size});
        }
        at += size ? size : 1;
    }
}

static tandem_bytes name_of(const subject *each) {
    return (tandem_bytes){each->labels.buffer.data, each->name_size};
}

/* No two series may have the same labels, so a second cache of one name is numbered. */
static void enrol(page *out, tandem_cache *cache) {
    for (size_t i = 0; i < out->count; i++)
        if (out->subjects[i].core == cache->core) return;
    subject *added = &out->subjects[out->count++];
    *added = (subject){.core = cache->core, .stats = tandem_get_stats(cache)};
    add(&added->labels, "{cache=\"");
    add_escaped(&added->labels, cache->core->name);
    added->name_size = added->labels.buffer.size;
    uint64_t copy = 1;
    for (const subject *earlier = out->subjects; earlier < added; earlier++)
        copy += tandem_bytes_equal(name_of(earlier), name_of(added));
    if (copy > 1) {
        add(&added->labels, "\",copy=\"");
        tandem_builder_add_decimal(&added->labels, copy);
    }
    add(&added->labels, "\"");
    out->text.failed |= added->labels.failed;
}

/* ---- The text ---- */

enum { LONGEST_NAME = 64, US_PER_MS = 1000 };

static void declare(page *out, const char *name, const char *type, const char *help) {
    tandem_builder_print(&out->text, "# HELP tandem_%s %s.\n# TYPE tandem_%s %s\n", name, help,
                         name, type);
}

static void begin_sample(page *out, const char *name, const subject *each) {
    tandem_builder_print(&out->text, "tandem_%s", name);
    tandem_builder_add(&out->text, tandem_builder_bytes(&each->labels));
}

static void sample(page *out, const char *name, const subject *each, part what) {
    uint64_t value;
    memcpy(&value, (const char *)&each->stats + what.offset, sizeof value);
    begin_sample(out, name, each);
    tandem_builder_print(&out->text, "%s} %" PRIu64 "\n", what.label, value);
}

static void sample_seconds(page *out, const char *name, const subject *each, uint64_t us) {
    begin_sample(out, name, each);
    tandem_builder_print(&out->text, "} ");
    tandem_builder_add_seconds(&out->text, us);
    tandem_builder_print(&out->text, "\n");
}

static void write_family(page *out, const char *name, const char *type, const char *help,
                         const part *parts, size_t count) {
    declare(out, name, type, help);
    for (const subject *each = out->subjects; each < out->subjects + out->count; each++) {
        for (size_t i = 0; i < count; i++) sample(out, name, each, parts[i]);
    }
}

static void write_statistic(page *out, const statistic *what) {
    char name[LONGEST_NAME];
    snprintf(name, sizeof name, "%s%s", what->name, what->is_counter ? "_total" : "");
    write_family(out, name, what->is_counter ? "counter" : "gauge", what->help,
                 &(part){what->offset, ""}, 1);
}

static void write_histogram(page *out, const subject *each) {
    static const uint64_t bounds_us[TANDEM_LOAD_BUCKETS] = TANDEM_LOAD_BOUNDS_US;
    uint64_t total = 0;
    for (size_t i = 0; i < TANDEM_LOAD_BUCKETS; i++) {
        total += each->stats.load_times[i];
        begin_sample(out, "load_duration_seconds_bucket", each);
        tandem_builder_print(&out->text, ",le=\"%s", bounds_us[i] ? "" : "+Inf");
        if (bounds_us[i]) tandem_builder_add_seconds(&out->text, bounds_us[i]);
        tandem_builder_print(&out->text, "\"} %" PRIu64 "\n", total);
    }
    sample_seconds(out, "load_duration_seconds_sum", each, each->stats.load_time_us);
    begin_sample(out, "load_duration_seconds_count", each);
    tandem_builder_print(&out->text, "} %" PRIu64 "\n", total);
}

static void write_page(page *out) {
    write_family(out, "hits_total", "counter",
                 "Reads answered by L1, by Redis, or by another caller's read or load", tiers,
                 TANDEM_COUNT(tiers));
    write_family(out, "misses_total", "counter", "Reads that neither tier answered", causes,
                 TANDEM_COUNT(causes));
    for (size_t i = 0; i < TANDEM_COUNT(statistics); i++)
        if (is_a_family_alone(statistics[i].offset)) write_statistic(out, &statistics[i]);

    declare(out, "queue_age_seconds", "gauge",
            "How long the oldest queued invalidation has waited");
    for (const subject *each = out->subjects; each < out->subjects + out->count; each++) {
        sample_seconds(out, "queue_age_seconds", each, each->stats.queue_age_ms * US_PER_MS);
    }
    /* So that 0 always means trouble, a cache with no Redis has none. */
    declare(out, "subscribed", "gauge", "1 while the subscription is up");
    for (const subject *each = out->subjects; each < out->subjects + out->count; each++) {
        if (each->core->runtime.has_client)
            sample(out, "subscribed", each, (part){AT(subscribed), ""});
    }
    declare(out, "load_duration_seconds", "histogram", "How long calls of loaders took");
    for (const subject *each = out->subjects; each < out->subjects + out->count; each++)
        write_histogram(out, each);
}

tandem_status tandem_metrics_text(tandem_cache *const *caches, size_t count, tandem_buffer *text) {
    if (!text) return tandem_check_pointer(text, "text");
    text->size = 0;
    tandem_status status = tandem_check_batch((const void *)caches, count, "caches");
    for (size_t i = 0; status == TANDEM_OK && i < count; i++)
        status = tandem_check_pointer(caches[i], "a cache");
    if (status != TANDEM_OK) return status;

    page out = {.subjects = calloc(count + 1, sizeof *out.subjects)};
    if (!out.subjects) return tandem_no_memory();
    for (size_t i = 0; i < count; i++) enrol(&out, caches[i]);
    write_page(&out);
    if (out.text.failed || !tandem_buffer_assign(text, tandem_builder_bytes(&out.text)))
        status = tandem_no_memory();
    text->format = TANDEM_FORMAT_TEXT;
    for (size_t i = 0; i < out.count; i++) tandem_builder_free(&out.subjects[i].labels);
    free(out.subjects);
    tandem_builder_free(&out.text);
    return status;
}
