/* What an entry costs beyond its key and value, by the kernel's account and not by Tandem's own. */
#include "instance.h"

#include <malloc.h>
#include <stdio.h>

/* L1's account of its memory rounds sizes up to this. */
enum { MALLOC_STEP = 16 };

/* From here on keys have one size. */
enum { FIRST_ID = 1000000 };

/* Loading these makes the connections and buffers, which belong to no entry. */
enum { WARM_UP_KEYS = 1000 };

/* Resident, less what malloc has free. */
static size_t allocated_bytes(void) {
    malloc_trim(0);
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    size_t kib = 0;
    for (char line[128]; file && !kib && fgets(line, sizeof line, file);)
        if (!strncmp(line, "Anonymous:", 10)) kib = strtoull(line + 10, NULL, 10);
    if (!kib) bench_fail("cannot read /proc/self/smaps_rollup");
    fclose(file);
    return kib * 1024;
}

/* Loads BENCH_KEYS keys or, to be `full`, goes on until that many have been evicted. */
static double overhead(bench_instance instance, bool full) {
    bench_instance_open(&instance);
    bench_instance_fill(&instance, FIRST_ID, WARM_UP_KEYS);
    size_t before = allocated_bytes();
    tandem_stats stats;
    size_t id = FIRST_ID + WARM_UP_KEYS;
    do {
        bench_instance_fill(&instance, id, BENCH_KEYS);
        id += BENCH_KEYS;
        stats = tandem_get_stats(instance.root);
    } while (full && stats.local_evictions < BENCH_KEYS);
    double each =
        (double)(allocated_bytes() - before) / (double)(stats.local_entries - WARM_UP_KEYS);
    double payload = (double)(bench_key_of(FIRST_ID).size + instance.value_size);
    bench_instance_close(&instance);
    return each - payload;
}

/* Millions of entries would take minutes to pass through Redis, so this runs on L1 alone. */
static void survey_full_caches(void) {
    double mean = 0, worst = 0;
    for (size_t i = 0; i < MALLOC_STEP; i++) {
        double bytes = overhead((bench_instance){.value_size = BENCH_VALUE_SIZE + i}, true);
        mean += bytes / (double)MALLOC_STEP;
        if (bytes > worst) worst = bytes;
    }
    bench_print_figure("memory per entry, L1 full, mean of 16 sizes", mean, "B", 64);
    bench_print_figure("memory per entry, L1 full, worst of 16 sizes", worst, "B", 64);
}

void bench_memory_rows(const char *url) {
    bench_print_figure("memory per entry", overhead((bench_instance){.url = url}, false), "B", 64);
    survey_full_caches();
    bench_print_figure("memory per entry, namespace and 2 shared tags",
                       overhead((bench_instance){.tag_count = 2, .namespaced = true}, false), "B",
                       0);
}
