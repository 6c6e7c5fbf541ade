/* The default policy's hit ratio beside LRU's, on seeded traffic of the kinds that it must tell
 * apart. Each kind runs with a bound on entries, and with one on bytes and values of mixed sizes.
 */
#include "base/draw.h"
#include "local/l1.h"

enum { ENTRIES = 300, BYTES = ENTRIES * 200, PHASE = 40 * ENTRIES };

/* The key of each request. */
typedef unsigned (*traffic)(unsigned step, uint64_t *seed);

/* Zipf's law with an exponent of one, roughly: each doubling of the rank is as likely. */
static unsigned skewed(unsigned step, uint64_t *seed) {
    (void)step;
    unsigned lowest = 1U << draw(seed, 15);
    return lowest + draw(seed, lowest);
}

static unsigned skewed_with_scans(unsigned step, uint64_t *seed) {
    return step / (2 * ENTRIES) % 2 ? 100000 + step : skewed(step, seed);
}

static unsigned shifting(unsigned step, uint64_t *seed) {
    return step / (PHASE / 2) * 100000 + skewed(step, seed);
}

static unsigned looping(unsigned step, uint64_t *seed) {
    (void)seed;
    return step % (ENTRIES * 3 / 2);
}

/* Keys are wanted a few times while they are new, and then never: the best case for LRU. */
static unsigned fleeting(unsigned step, uint64_t *seed) {
    return 500000 + step / 3 + draw(seed, ENTRIES * 3 / 4);
}

/* Sizes from 0 to 511 bytes, mostly small. */
static const char *value_for(unsigned key) {
    static char text[512];
    if (!text[0]) memset(text, 'v', sizeof text - 1);
    uint64_t seed = key;
    return text + sizeof text - 1 - draw(&seed, 16U << key % 6);
}

/* The percentage of hits in the second phase. */
static int hit_percent(tandem_local_settings settings, traffic first, traffic second) {
    l1 *cache = l1_create_with(settings);
    tandem_buffer value = {0};
    uint64_t seed = 1;
    int hits = 0;
    for (unsigned step = 0; step < 2 * PHASE; step++) {
        unsigned key = (step < PHASE ? first : second)(step, &seed);
        l1_row *row = NUMBERED(key, .value = value_for(key));
        if (l1_get(cache, row, false, &value) != TANDEM_OK)
            l1_put(cache, row);
        else if (step >= PHASE)
            hits++;
    }
    tandem_buffer_free(&value);
    l1_check_structure(cache);
    l1_destroy(cache);
    return hits * 100 / PHASE;
}

static void assert_lead_over_lru(traffic first, traffic second, int points) {
    tandem_local_settings bounds[] = {
        {.max_bytes = PTRDIFF_MAX, .max_entries = ENTRIES, .one_thread = true},
        {.max_bytes = BYTES, .one_thread = true}};
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        bounds[i].policy = &tandem_policy_lru;
        int lru = hit_percent(bounds[i], first, second);
        bounds[i].policy = &tandem_policy_default;
        assert_in_range(hit_percent(bounds[i], first, second), lru + points, 100);
    }
}

static void it_leads_on_skewed_traffic_with_scans(void **state) {
    (void)state;
    assert_lead_over_lru(skewed_with_scans, skewed_with_scans, 5);
}

static void it_leads_while_popularity_shifts(void **state) {
    (void)state;
    assert_lead_over_lru(shifting, shifting, 1);
}

static void it_holds_on_to_part_of_a_loop_that_does_not_fit(void **state) {
    (void)state;
    assert_lead_over_lru(looping, looping, 55);
}

static void it_becomes_like_lru_when_only_recency_counts(void **state) {
    (void)state;
    assert_lead_over_lru(skewed, fleeting, -3);
}

static void it_stops_being_like_lru_when_frequency_counts_again(void **state) {
    (void)state;
    assert_lead_over_lru(fleeting, skewed, 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_leads_on_skewed_traffic_with_scans),
        cmocka_unit_test(it_leads_while_popularity_shifts),
        cmocka_unit_test(it_holds_on_to_part_of_a_loop_that_does_not_fit),
        cmocka_unit_test(it_becomes_like_lru_when_only_recency_counts),
        cmocka_unit_test(it_stops_being_like_lru_when_frequency_counts_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
