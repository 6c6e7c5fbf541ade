#include "cases.h"

#include <unistd.h>

static tandem_explanation *told;

/* Sets `told`, and gives its state. */
static tandem_key_state explain_in(tandem_cache *within, const char *key) {
    tandem_explanation_free(told);
    assert_ok(tandem_admin_explain(admin, within, tandem_str(key), &told));
    return told->state;
}

static tandem_key_state explain(const char *key) { return explain_in(NULL, key); }

static void assert_only_killer(tandem_target_kind kind, const char *text,
                               tandem_dependency_fate fate) {
    size_t killers = 0;
    assert_int_equal(told->state, TANDEM_KEY_DEAD);
    for (size_t i = 0; i < told->dependency_count; i++) {
        const tandem_dependency *each = &told->dependencies[i];
        if (each->fate == TANDEM_FATE_INTACT) continue;
        killers++;
        assert_int_equal(each->name.kind, kind);
        assert_true(is_text(each->name.text, text));
        assert_int_equal(each->fate, fate);
    }
    assert_int_equal(killers, 1);
}

void explain_names_what_killed_a_value(void **state) {
    fixture *f = *state;
    test_row *row = f->row;
    tandem_cache *cache = open_cache(f), *within = NULL;
    open_admin(f, NULL);
    if (row->scope == BY_NAMESPACE || row->scope == BY_OUTER_NAMESPACE)
        within = open_view(f, open_view(f, tandem_admin_cache(admin), tandem_str("outer")),
                           tandem_str(row->group));
    warm(cache, row);
    assert_int_equal(explain_in(within, row->key), TANDEM_KEY_VALID);
    assert_ok(row_update(cache, row));
    explain_in(within, row->key);
    if (row->scope == BY_KEY)
        assert_int_equal(told->state, TANDEM_KEY_ABSENT);
    else if (row->scope == BY_CLEAR)
        assert_only_killer(TANDEM_TARGET_ALL, "", TANDEM_FATE_INVALIDATED);
    else
        assert_only_killer(within ? TANDEM_TARGET_NAMESPACE : TANDEM_TARGET_TAG,
                           row->scope == BY_OUTER_NAMESPACE ? "outer" : row->group,
                           TANDEM_FATE_INVALIDATED);
}

void explain_describes_a_record_and_writes_nothing(void **state) {
    fixture *f = *state;
    f->config.ttl_jitter_percent = 0;
    tandem_cache *cache = open_cache(f);
    put_text(cache, "key", "[1]",
             OPTIONS(.ttl_ms = NEVER_MS, .schema = 7, .version = 13, .format = TANDEM_FORMAT_JSON));
    f->row->version = 0;
    assert_int_equal(row_read(cache, f->row, NULL), READ_NOT_FOUND);
    assert_ok(close_cache(f, cache));
    server_run(f->redis, "SET shop:@k:junk TR2...");
    server_run(f->redis,
               "ACL SETUSER reader on >" SECRET " %%R~shop:@* +mget +pttl +zrange +info +time");
    use_url(f, "redis://reader:" SECRET "@127.0.0.1:%d", f->redis->port);
    open_admin(f, NULL);
    sleep_ms(20);

    assert_int_equal(explain("key"), TANDEM_KEY_VALID);
    assert_true(is_text(told->value, "[1]") && is_text(told->redis_key, "shop:@k:key"));
    assert_int_equal(told->format, TANDEM_FORMAT_JSON);
    assert_true(told->schema == 7 && told->version == 13 && told->floor == 13);
    assert_int_equal(told->ttl_ms, NEVER_MS);
    assert_in_range(told->age_ms, 1, PATIENCE_MS);
    assert_in_range(told->kept_ms, NEVER_MS - PATIENCE_MS, NEVER_MS);
    assert_int_equal(explain(f->row->key), TANDEM_KEY_VALID);
    assert_true(told->not_found && told->version == TANDEM_NONE && told->floor == TANDEM_NONE);
    assert_int_equal(explain("junk"), TANDEM_KEY_UNREADABLE);
    assert_int_equal(server_run(f->redis, "ACL LOG"), 0);

    tandem_explanation *none;
    server_kill(f->redis);
    assert_status(tandem_admin_explain(admin, NULL, tandem_str("key"), &none), TANDEM_UNAVAILABLE);
}

void explain_names_the_key_that_a_value_was_built_from(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    test_row *derived = database_insert(f->db, "derived", BY_KEY);
    derived->source = f->row;
    warm(cache, derived);
    assert_ok(row_update(cache, f->row));
    open_admin(f, NULL);
    explain("derived");
    assert_only_killer(TANDEM_TARGET_KEY, f->row->key, TANDEM_FATE_INVALIDATED);
}

void explain_names_who_loads_and_who_guards(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *other = open_cache(f);
    open_admin(f, NULL);
    test_call *load = start_stalled_load(f, cache, f->row);
    assert_int_equal(explain(f->row->key), TANDEM_KEY_LOADING);
    assert_false(told->is_awaited);
    test_call *wait = start_read(f, other, f->row, NULL);
    assert_eventually(explain(f->row->key) == TANDEM_KEY_LOADING && told->is_awaited);
    assert_true(names_process(told->holder, getpid()));
    assert_true(finish_load(load) == 1 && result_of(wait) == 1);

    tandem_guard *guards[2];
    assert_ok(tandem_write_begin(cache, tandem_str("row"), &guards[0]));
    assert_ok(tandem_write_begin(other, tandem_str("row"), &guards[1]));
    for (size_t left = COUNT_OF(guards); left; left--) {
        assert_int_equal(explain("row"), TANDEM_KEY_GUARDED);
        assert_int_equal(told->guard_count, left);
        assert_ok(tandem_write_end(guards[left - 1], NULL));
    }
    assert_int_equal(explain("row"), TANDEM_KEY_ABSENT);
}

void explain_names_who_refreshes_an_expired_value(void **state) {
    fixture *f = *state;
    f->config.stale_ttl_ms = NEVER_MS;
    tandem_cache *cache = open_cache(f);
    open_admin(f, NULL);
    load_and_expire(cache, f->row);
    assert_eventually(explain(f->row->key) == TANDEM_KEY_EXPIRED);
    assert_false(told->is_leased);
    start_stalled_load(f, cache, f->row);
    assert_int_equal(explain(f->row->key), TANDEM_KEY_EXPIRED);
    assert_true(told->is_leased && names_process(told->holder, getpid()));
}

/* Both before the old root stamp has been replaced, and after. */
static void assert_failed_over(fixture *f) {
    open_admin(f, NULL);
    for (int round = 0; round < 2; round++) {
        explain("key");
        assert_only_killer(TANDEM_TARGET_ALL, "", TANDEM_FATE_FAILED_OVER);
        if (!round) put_text(open_cache(f), "other", "value", NULL);
    }
}

void explain_tells_a_restart_from_a_clear(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    put_text(cache, "key", "value", NULL);
    assert_ok(close_cache(f, cache));
    server_snapshot(f->redis);
    server_kill(f->redis);
    server_start(f->redis, NULL);
    assert_failed_over(f);

    cache = open_cache(f);
    put_text(cache, "key", "value", NULL);
    assert_ok(tandem_clear(cache));
    put_text(cache, "other", "value", NULL);
    explain("key");
    assert_only_killer(TANDEM_TARGET_ALL, "", TANDEM_FATE_INVALIDATED);
}

void explain_blames_a_failover(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    put_text(cache, "key", "value", NULL);
    assert_ok(close_cache(f, cache));
    test_server *old = primary_of(f, "shop:@k:key");
    topology_stop_replication(topology, old);
    server_kill(old);
    use_url(f, "%s", topology_fail_over(topology, slot_of("shop:@k:key"))->url);
    assert_failed_over(f);
}

static bool has_reported(const fixture *f) { return server_run(f->redis, "EXISTS shop:@i"); }

void the_instances_settings_are_adopted(void **state) {
    fixture *f = *state;
    open_admin(f, NULL);
    f->config.failover = "keep";
    f->config.schema = 7;
    f->config.ttl_ms = 100 * (int64_t)NEVER_MS;
    f->config.max_staleness_ms = SHORT_MS;
    tandem_cache *cache = open_cache(f);
    put_text(cache, "kept", "value", NULL);
    server_run(f->redis, "SETRANGE shop:@r 0 from-elsewhere"); /* as after a failover */
    assert_eventually(has_reported(f));

    assert_ok(tandem_admin_connect(admin));
    put_text(tandem_admin_cache(admin), "key", "value", NULL);
    assert_true(has_text(cache, "key", "value", FRESH) && has_text(cache, "kept", "value", FRESH));
    assert_int_equal(explain("key"), TANDEM_KEY_VALID);
    assert_true(told->read_schema == 7 && told->ttl_ms > 10 * (int64_t)NEVER_MS);
}
