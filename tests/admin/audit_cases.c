#include "sweep_cases.h"

#include <stdio.h>

enum { MOST_ROWS = 100000, PLANTED = 100 };

/* The row of the key "row:N" is a version; 0 is no row. */
typedef struct table {
    atomic_int versions[MOST_ROWS];
    int asked[MOST_ROWS], reported[MOST_ROWS];
    int errors, truth;
    void (*before_truth)(int row);
    tandem_status failure;
    tandem_cache *cache;
    tandem_sweep_progress done;
    int count;
} table;

static table rows;

static int row_of(tandem_bytes key) {
    char text[32];
    return (int)strtol(FORMAT(text, "%.*s", (int)key.size, (const char *)key.data) + 4, NULL, 10);
}

static tandem_status load_rows(tandem_load *const *loads, size_t count, void *context) {
    (void)context;
    for (size_t i = 0; i < count; i++) {
        int version = rows.versions[row_of(tandem_load_key(loads[i]))];
        if (version) tandem_load_set_value(loads[i], (tandem_bytes){&version, sizeof version});
    }
    return TANDEM_OK;
}

static tandem_status load_row(tandem_load *load, void *context) {
    return load_rows(&load, 1, context);
}

static tandem_status read_truth(void *context, const tandem_cached *cached, tandem_bytes *value) {
    (void)context;
    int row = row_of(cached->key.text);
    rows.asked[row]++;
    if (rows.before_truth) rows.before_truth(row);
    if (rows.failure) tandem_set_last_error(ROW_FAILURE);
    rows.truth = rows.versions[row];
    *value = (tandem_bytes){&rows.truth, sizeof rows.truth};
    return rows.failure ? rows.failure : rows.truth ? TANDEM_OK : TANDEM_NOT_FOUND;
}

static void take_finding(void *context, const tandem_audit_finding *finding) {
    (void)context;
    if (finding->error)
        rows.errors += !strcmp(finding->error, ROW_FAILURE);
    else
        rows.reported[row_of(finding->cached->key.text)]++;
}

static bool keep_progress(void *context, const tandem_sweep_progress *progress) {
    (void)context;
    rows.done = *progress;
    return true;
}

#define AUDIT(...)                                                                                 \
    tandem_admin_audit(admin, SWEEP(.progress = keep_progress),                                    \
                       &(tandem_audit){sizeof(tandem_audit), .truth = read_truth,                  \
                                       .report = take_finding, .checks_per_second = UNPACED,       \
                                       __VA_ARGS__})

static void cache_rows(fixture *f, int count) {
    memset(&rows, 0, sizeof rows);
    for (int i = 0; i < count; i++) rows.versions[i] = 1;
    rows.count = count;
    rows.cache = open_cache(f);
    load_numbered(rows.cache, "row", count, load_rows, NULL);
    open_admin(f, NULL);
}

static void reload(int row) {
    tandem_buffer value = {0};
    REQUIRE(tandem_invalidate(rows.cache, numbered("row", row)) == TANDEM_OK);
    REQUIRE(tandem_get_or_load(rows.cache, numbered("row", row), NULL, load_row, NULL, &value) ==
            TANDEM_OK);
    tandem_buffer_free(&value);
}

/* ---- A writer that commits between the audit's read of a record and of its row ---- */

static atomic_int commits_made, commits_finished, commits[MOST_ROWS];
static atomic_bool writer_stops;

static bool is_planted(int row) { return row % (rows.count / PLANTED) == 0; }

static void *invalidate_commits(void *unused) {
    for (unsigned seed = 1; !writer_stops; sleep_ms(1)) {
        for (; commits_finished < commits_made; commits_finished++)
            reload(commits[commits_finished]);
        /* And one of its own, which invalidates first so that no pause can make it late. */
        int row = rand_r(&seed) % rows.count;
        tandem_guard *guard;
        if (is_planted(row)) continue;
        REQUIRE(tandem_write_begin(rows.cache, numbered("row", row), &guard) == TANDEM_OK);
        rows.versions[row]++;
        REQUIRE(tandem_write_end(guard, NULL) == TANDEM_OK);
        reload(row);
    }
    return unused;
}

static void commit_some(int row) {
    if (is_planted(row) || row % 199 != 1 || rows.asked[row] > 1) return;
    rows.versions[row]++;
    commits[commits_made] = row;
    commits_made++;
}

/* However busy the machine, the invalidations land within the grace time: the audit is held up. */
static bool await_the_writer(void *context, const tandem_sweep_progress *progress) {
    WAIT_UNTIL(commits_finished == commits_made, abort());
    return keep_progress(context, progress);
}

void an_audit_finds_the_planted_values_and_no_others_under_writes(void **state) {
    fixture *f = *state;
    cache_rows(f, !f->redis ? 2000 : SCALED(4) == 4 ? MOST_ROWS : 10000);
    for (int row = 0; row < rows.count; row++)
        if (is_planted(row)) rows.versions[row] = row % 3 ? 2 : 0;
    rows.before_truth = commit_some;
    pthread_t writer;
    REQUIRE(pthread_create(&writer, NULL, invalidate_commits, NULL) == 0);
    tandem_status status = tandem_admin_audit(
        admin, SWEEP(.progress = await_the_writer),
        &(tandem_audit){sizeof(tandem_audit), .truth = read_truth, .report = take_finding,
                        .checks_per_second = UNPACED, .grace_ms = 50, .repair = true});
    writer_stops = true;
    pthread_join(writer, NULL);
    assert_ok(status);
    for (int row = 0; row < rows.count; row++) {
        assert_int_equal(rows.reported[row], is_planted(row));
        if (is_planted(row))
            assert_status(tandem_get(rows.cache, numbered("row", row), FRESH, &f->value),
                          TANDEM_MISS);
    }
    assert_int_equal(rows.done.repaired, PLANTED);
    assert_true(rows.done.raced >= (uint64_t)commits_made && commits_made > 0);
}

void an_audit_judges_only_valid_records(void **state) {
    fixture *f = *state;
    cache_rows(f, 0);
    load_numbered(rows.cache, "row", 2, load_rows, NULL); /* not found */
    put_text(rows.cache, "row:2", "dead", TAGGED("team"));
    assert_ok(tandem_invalidate_tag(rows.cache, tandem_str("team")));
    put_text(rows.cache, "row:3", "expired", OPTIONS(.ttl_ms = 1, .stale_ttl_ms = NEVER_MS));
    put_text(rows.cache, "row:4", "another schema", OPTIONS(.schema = 9));
    server_run(f->redis, "SET shop:@k:row:5 junk");
    server_run(f->redis, "LPUSH shop:@k:row:6 junk");
    tandem_cache *view = open_view(f, rows.cache, tandem_str("lists"));
    assert_ok(tandem_set(view, tandem_str("row:7"), filler((size_t)2 * MIB), NULL));
    for (int row = 1; row < 8; row++) rows.versions[row] = 1;
    sleep_ms(10);

    assert_ok(AUDIT(.grace_ms = 1, .has_schema = true));
    assert_memory_equal(rows.reported, ((int[]){0, 1, 0, 0, 0, 0, 0, 1}), 8 * sizeof(int));
    assert_int_equal(rows.done.checked, 3);
    assert_ok(AUDIT(.grace_ms = 1, .repair = true));
    assert_memory_equal(rows.reported, ((int[]){0, 2, 0, 0, 1, 0, 0, 2}), 8 * sizeof(int));
    assert_ok(AUDIT(.grace_ms = 1));
    assert_int_equal(rows.done.checked, 1);
    assert_int_equal(rows.done.stale, 0);
}

static int64_t first_asked_ms, last_asked_ms;

/* Row 0 is replaced by a record that is out of date in its turn. Row 1 is changed back. */
static void interfere(int row) {
    if (row == 2) *(rows.asked[row] == 1 ? &first_asked_ms : &last_asked_ms) = now_ms();
    if (row == 1 && rows.asked[row] == 2) rows.versions[row] = 1;
    if (row != 0) return;
    reload(row);
    flush(rows.cache);
    rows.versions[row]++;
}

void an_audit_waits_for_a_late_invalidation(void **state) {
    cache_rows(*state, 3);
    rows.versions[1] = rows.versions[2] = 2;
    rows.before_truth = interfere;
    assert_ok(AUDIT(.grace_ms = SHORT_MS));
    assert_memory_equal(rows.reported, ((int[]){0, 0, 1}), 3 * sizeof(int));
    assert_int_equal(rows.done.raced, 2);
    assert_true(last_asked_ms - first_asked_ms >= SHORT_MS);
}

void a_failing_truth_is_an_error_and_repairs_nothing(void **state) {
    cache_rows(*state, 50);
    rows.failure = TANDEM_UNAVAILABLE;
    assert_error(AUDIT(.repair = true), TANDEM_LOAD_FAILED, ROW_FAILURE);
    assert_int_equal(rows.errors, 10);
    assert_int_equal(rows.done.stale, 0);
    rows.failure = TANDEM_OK;
    assert_ok(AUDIT(.repair = true));
    assert_int_equal(rows.done.checked, 50);
    assert_error(AUDIT(.sample = -1), TANDEM_INVALID, "sample");
}

/* Each of 40 is drawn 50 times on average, give or take 6. */
void a_sample_is_drawn_evenly_from_valid_values(void **state) {
    fixture *f = *state;
    cache_rows(f, 50);
    for (int row = 40; row < 50; row++) server_run(f->redis, "SET shop:@k:row:%d junk", row);
    for (int i = 0; i < 200; i++) {
        assert_ok(AUDIT(.sample = 10));
        assert_int_equal(rows.done.checked, 10);
    }
    for (int row = 0; row < 40; row++) assert_in_range(rows.asked[row], 10, 100);
}
