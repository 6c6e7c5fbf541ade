#include "feeds/core/tally.h"

#include "base/clock.h"

#include <stdio.h>

/* The last bucket has no bound. */
static const uint64_t bounds_ms[TANDEM_DELAY_BUCKETS - 1] = {
    1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 5000, 30000, 60000, 300000};

int64_t tandem_wall_us(void) { return tandem_clock_ns(CLOCK_REALTIME) / 1000; }

void tandem_tally_delay(tandem_tally *tally, uint64_t delay_us) {
    size_t bucket = 0;
    while (bucket < TANDEM_COUNT(bounds_ms) && delay_us > bounds_ms[bucket] * 1000) bucket++;
    tally->delays[bucket]++;
    tally->delay_sum_us += delay_us;
}

static void write_stat(tandem_builder *text, const char *stat, const char *help, bool is_counter,
                       uint64_t value) {
    int size = (int)strlen(stat);
    bool is_time = strcmp(stat + size - 3, "_ms") == 0;
    char name[96];
    snprintf(name, sizeof name, "tandem_feeds_%.*s%s%s", is_time ? size - 3 : size, stat,
             is_time ? "_seconds" : "", is_counter ? "_total" : "");
    tandem_builder_print(text, "# HELP %s %s.\n# TYPE %s %s\n%s ", name, help, name,
                         is_counter ? "counter" : "gauge", name);
    if (is_time)
        tandem_builder_add_seconds(text, value * 1000);
    else
        tandem_builder_add_decimal(text, value);
    tandem_builder_add_char(text, '\n');
}

#define DELAY "tandem_feeds_delay_seconds"

void tandem_tally_write(const tandem_tally *tally, tandem_builder *text) {
#define WRITE_COUNTER(name, help) write_stat(text, #name, help, true, tally->name);
#define WRITE_GAUGE(name, help) write_stat(text, #name, help, false, tally->name);
    TANDEM_WORKER_STATS(WRITE_COUNTER, WRITE_GAUGE)

    tandem_builder_print(text, "# HELP " DELAY
                               " From a commit to the acknowledgement of its invalidation.\n"
                               "# TYPE " DELAY " histogram\n");
    uintmax_t count = 0;
    for (size_t i = 0; i < TANDEM_DELAY_BUCKETS; i++) {
        tandem_builder_print(text, DELAY "_bucket{le=\"");
        if (i < TANDEM_COUNT(bounds_ms))
            tandem_builder_add_seconds(text, bounds_ms[i] * 1000);
        else
            tandem_builder_print(text, "+Inf");
        tandem_builder_print(text, "\"} %ju\n", count += tally->delays[i]);
    }
    tandem_builder_print(text, DELAY "_sum ");
    tandem_builder_add_seconds(text, tally->delay_sum_us);
    tandem_builder_print(text, "\n" DELAY "_count %ju\n", count);
}
