/* outage_staleness_ms: old data in place of a busy database, but only while Redis is away. */
#include "checks.h"

enum { STALENESS_MS = 200 };

static tandem_cache *open_tolerant(fixture *f, int64_t outage_ms) {
    f->config.max_staleness_ms = STALENESS_MS;
    f->config.outage_staleness_ms = outage_ms;
    tandem_cache *cache = f->redis ? open_behind_proxy(f) : open_cache(f);
    warm(cache, f->row);
    return cache;
}

static void cut_off(fixture *f) {
    if (f->on_cluster)
        cluster_for_each_server(server_freeze);
    else
        partition(f);
    sleep_ms(STALENESS_MS);
}

static void l1_goes_on_answering_while_redis_is_away(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_tolerant(f, NEVER_MS);
    cut_off(f);
    f->row->version++;
    tandem_info info;
    int version = row_read(cache, f->row, OPTIONS(.info = &info));
    if (f->on_cluster) cluster_for_each_server(server_thaw);
    assert_int_equal(version, 1);
    assert_int_equal(info.source, TANDEM_FROM_LOCAL);
    assert_false(info.expired);
    assert_true(info.age_ms >= STALENESS_MS / 2);
}

static void it_stops_once_the_extra_time_is_over(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_tolerant(f, SHORT_MS);
    cut_off(f);
    f->row->version++;
    sleep_ms(SHORT_MS);
    assert_int_equal(row_read(cache, f->row, NULL), 2);
}

static void it_stops_once_redis_is_back(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_tolerant(f, NEVER_MS);
    cut_off(f);
    update_elsewhere(f, f->row);
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    heal(f);
    assert_eventually(row_read(cache, f->row, NULL) == 2);
}

static void what_is_loaded_in_the_outage_is_kept_as_long(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_tolerant(f, NEVER_MS);
    cut_off(f);
    test_row *row = database_insert(f->db, "late", BY_KEY);
    assert_read(cache, row, NULL, 1, TANDEM_FROM_LOADER);
    update_elsewhere(f, row);
    sleep_ms(STALENESS_MS);
    assert_read(cache, row, NULL, 1, TANDEM_FROM_LOCAL);
    heal(f);
    assert_eventually(row_read(cache, row, NULL) == 2);
}

static void it_outlasts_local_ttl_but_not_ttl(void **state) {
    fixture *f = *state;
    f->config.local_ttl_ms = STALENESS_MS;
    tandem_cache *cache = open_tolerant(f, NEVER_MS);
    test_row *brief = database_insert(f->db, "brief", BY_KEY);
    load_and_expire(cache, brief);
    cut_off(f);
    assert_read(cache, f->row, NULL, 1, TANDEM_FROM_LOCAL);
    assert_read(cache, brief, NULL, 1, TANDEM_FROM_LOADER);
}

static void own_writes_and_fresh_reads_are_not_affected(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_tolerant(f, NEVER_MS);
    cut_off(f);
    f->row->version++;
    assert_int_equal(row_read(cache, f->row, FRESH), 2);
    assert_status(row_update(cache, f->row), TANDEM_QUEUED);
    assert_int_equal(row_read(cache, f->row, NULL), 3);
    heal(f);
}

static void with_no_outage_local_ttl_still_holds(void **state) {
    fixture *f = *state;
    f->config.local_ttl_ms = 20;
    f->config.outage_staleness_ms = NEVER_MS;
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    sleep_ms(40);
    assert_false(l1_answers(cache, f->row));
}

static void outage_staleness_is_checked(void **state) {
    fixture *f = *state;
    assert_config_range(f, outage_staleness_ms, 0, TANDEM_MAX_TIME_MS);
}

TEST_MAIN(TEST(l1_goes_on_answering_while_redis_is_away),
          TEST_CLUSTER(l1_goes_on_answering_while_redis_is_away),
          TEST(it_stops_once_the_extra_time_is_over), TEST(it_stops_once_redis_is_back),
          TEST(what_is_loaded_in_the_outage_is_kept_as_long),
          TEST(it_outlasts_local_ttl_but_not_ttl),
          TEST(own_writes_and_fresh_reads_are_not_affected),
          TEST_IN(own_writes_and_fresh_reads_are_not_affected, BY_TAG),
          TEST_BOTH(with_no_outage_local_ttl_still_holds), TEST_BOTH(outage_staleness_is_checked))
