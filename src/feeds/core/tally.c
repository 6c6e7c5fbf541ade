#include "feeds/core/tally.h"

#include "base/clock.h"

#include <stdarg.h>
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

TANDEM_PRINTF(2, 3) static void print(tandem_builder *text, const char *format, ...) {
    char line[512];
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(line, sizeof line, format, arguments) > 0)
        tandem_builder_add(text, tandem_str(line));
    va_end(arguments);
}

/* Not "%f", which follows the host program's locale. */
static void print_seconds(tandem_builder *text, uint64_t time_us) {
    char digits[32];
    int size = snprintf(digits, sizeof digits, "%ju.%06ju", (uintmax_t)(time_us / 1000000),
                        (uintmax_t)(time_us % 1000000));
    while (digits[size - 1] == '0') size--;
    tandem_builder_add(text, (tandem_bytes){digits, (size_t)size - (digits[size - 1] == '.')});
}

static void write_stat(tandem_builder *text, const char *stat, const char *help, bool is_counter,
                       uint64_t value) {
    int size = (int)strlen(stat);
    bool is_time = strcmp(stat + size - 3, "_ms") == 0;
    char name[96];
    snprintf(name, sizeof name, "tandem_feeds_%.*s%s%s", is_time ? size - 3 : size, stat,
             is_time ? "_seconds" : "", is_counter ? "_total" : "");
    print(text, "# HELP %s %s.\n# TYPE %s %s\n%s ", name, help, name,
          is_counter ? "counter" : "gauge", name);
    if (is_time)
        print_seconds(text, value * 1000);
    else
        tandem_builder_add_decimal(text, value);
    tandem_builder_add_char(text, '\n');
}

#define DELAY "tandem_feeds_delay_seconds"

void tandem_tally_write(const tandem_tally *tally, tandem_builder *text) {
#define WRITE_COUNTER(name, help) write_stat(text, #name, help, true, tally->name);
#define WRITE_GAUGE(name, help) write_stat(text, #name, help, false, tally->name);
    TANDEM_WORKER_STATS(WRITE_COUNTER, WRITE_GAUGE)

    print(text, "# HELP " DELAY " From a commit to the acknowledgement of its invalidation.\n"
                "# TYPE " DELAY " histogram\n");
    uintmax_t count = 0;
    for (size_t i = 0; i < TANDEM_DELAY_BUCKETS; i++) {
        print(text, DELAY "_bucket{le=\"");
        if (i < TANDEM_COUNT(bounds_ms))
            print_seconds(text, bounds_ms[i] * 1000);
        else
            print(text, "+Inf");
        print(text, "\"} %ju\n", count += tally->delays[i]);
    }
    print(text, DELAY "_sum ");
    print_seconds(text, tally->delay_sum_us);
    print(text, "\n" DELAY "_count %ju\n", count);
}
