#include "support/database.h"

#include "support/child.h"
#include "support/require.h"
#include "support/wait.h"

#include <pthread.h>
#include <stdlib.h>

struct test_database {
    atomic_size_t count;
    test_row rows[256];
};

void gate_close(test_gate *gate, int arrivals) {
    gate->stopped = 0;
    gate->closed = true;
    gate->to_stop = arrivals;
}

void gate_open(test_gate *gate) {
    gate->to_stop = 0;
    gate->closed = false;
}

void gate_pass(test_gate *gate) {
    if (!gate->closed || gate->to_stop-- <= 0) return;
    gate->stopped++;
    while (gate->closed) {
        /* TSan loses track of a thread that is cancelled inside a sleep. */
        int state;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
        sleep_ms(1);
        pthread_setcancelstate(state, &state);
        pthread_testcancel();
    }
}

test_database *database_create(void) { return shared_allocate(sizeof(test_database)); }

void database_destroy(test_database *database) { shared_free(database, sizeof *database); }

test_row *database_insert(test_database *database, const char *key, row_scope scope) {
    size_t index = database->count++;
    REQUIRE(index < COUNT_OF(database->rows));
    test_row *row = &database->rows[index];
    FORMAT(row->key, "%s", key);
    FORMAT(row->group, "group:%s", key);
    row->scope = scope;
    row->version = 1;
    return row;
}

void database_open_gates(test_database *database) {
    for (size_t i = 0; i < database->count; i++) gate_open(&database->rows[i].gate);
}

/* A value is the version, the row's key, and padding that depends on the version. */
static tandem_bytes encode(const test_row *row, int version) {
    size_t key_size = strlen(row->key), size = sizeof version + key_size + row->padding;
    char *data = allocate(size);
    memcpy(data, &version, sizeof version);
    memcpy(data + sizeof version, row->key, key_size);
    memset(data + sizeof version + key_size, version, row->padding);
    return (tandem_bytes){data, size};
}

static int decode(const test_row *row, const tandem_buffer *value) {
    int version;
    if (value->size < sizeof version) return READ_GARBAGE;
    memcpy(&version, value->data, sizeof version);
    tandem_bytes expected = encode(row, version);
    bool whole = value->size == expected.size && !memcmp(value->data, expected.data, value->size);
    free((void *)expected.data);
    return whole ? version : READ_GARBAGE;
}

/* One call to the cache about a row. */
typedef struct request {
    test_row *row;
    tandem_cache *cache, *outer, *inner; /* the views are NULL unless the row is in them */
    tandem_cache *home;
    tandem_bytes key, group;
    tandem_options options;
    tandem_buffer value;
} request;

static void request_begin(request *r, tandem_cache *cache, test_row *row,
                          const tandem_options *options) {
    *r = (request){.row = row, .cache = cache, .home = cache, .options = TANDEM_OPTIONS_INIT};
    r->key = tandem_str(row->key);
    r->group = tandem_str(row->group);
    if (options) r->options = *options;
    if (row->scope == BY_TAG) {
        r->options.tags = &r->group;
        r->options.tag_count = 1;
    }
    if (row->scope == BY_NAMESPACE || row->scope == BY_OUTER_NAMESPACE) {
        REQUIRE(tandem_namespace(cache, tandem_str("outer"), &r->outer) == TANDEM_OK);
        REQUIRE(tandem_namespace(r->outer, r->group, &r->inner) == TANDEM_OK);
        r->home = r->inner;
    }
}

static void request_end(request *r) {
    tandem_buffer_free(&r->value);
    tandem_close(r->inner);
    tandem_close(r->outer);
}

static int finish_read(request *r, tandem_status status) {
    int result = status == TANDEM_OK ? decode(r->row, &r->value) : -(int)status;
    request_end(r);
    return result;
}

static tandem_status load_row(tandem_load *load, void *context) {
    const request *r = context;
    test_row *row = r->row;
    load_ending ending = row->ending;
    row->loads++;
    int version = row->source ? row_read(r->cache, row->source, NULL) : row->version;
    if (row->on_load) row->on_load(load, version);
    gate_pass(&row->gate);

    if (ending == LOAD_EXITS_THREAD) pthread_exit(NULL);
    if (ending == LOAD_FAILS) return tandem_load_fail(load, ROW_FAILURE);
    if (row->scope == BY_LATE_TAG) tandem_load_add_tag(load, r->group);
    if (version == 0) return TANDEM_NOT_FOUND;
    if (version == READ_GARBAGE) return tandem_load_fail(load, "its source was damaged");
    if (version < 0) return (tandem_status)-version;
    tandem_bytes value = encode(row, version);
    tandem_status status = tandem_load_set_value(load, value);
    free((void *)value.data);
    return status;
}

/* Keeps what load_row() uses. */
void *row_retain(void *context) {
    const request *r = context;
    request *kept = allocate(sizeof *kept);
    *kept = (request){.row = r->row, .cache = r->cache, .group = r->group};
    r->row->retained++;
    return kept;
}

void row_release(void *context) {
    test_row *row = ((request *)context)->row;
    free(context);
    row->released++;
}

void state_version(tandem_load *load, int version) {
    REQUIRE(tandem_load_set_version(load, version) == TANDEM_OK);
}

int row_read(tandem_cache *cache, test_row *row, const tandem_options *options) {
    request r;
    request_begin(&r, cache, row, options);
    return finish_read(&r, tandem_get_or_load(r.home, r.key, &r.options, load_row, &r, &r.value));
}

int row_get(tandem_cache *cache, test_row *row, const tandem_options *options) {
    request r;
    request_begin(&r, cache, row, options);
    return finish_read(&r, tandem_get(r.home, r.key, &r.options, &r.value));
}

tandem_status row_set(tandem_cache *cache, test_row *row, const tandem_options *options) {
    request r;
    request_begin(&r, cache, row, options);
    tandem_bytes value = encode(row, row->version);
    tandem_status status = tandem_set(r.home, r.key, value, &r.options);
    free((void *)value.data);
    request_end(&r);
    return status;
}

static tandem_status invalidate(const request *r) {
    switch (r->row->scope) {
    case BY_TAG:
    case BY_LATE_TAG:
        return tandem_invalidate_tag(r->cache, r->group);
    case BY_NAMESPACE:
        return tandem_clear(r->inner);
    case BY_OUTER_NAMESPACE:
        return tandem_clear(r->outer);
    case BY_CLEAR:
        return tandem_clear(r->cache);
    case BY_SET:
        return row_set(r->cache, r->row, NULL);
    default:
        return tandem_invalidate(r->cache, r->key);
    }
}

tandem_status row_invalidate(tandem_cache *cache, test_row *row) {
    request r;
    request_begin(&r, cache, row, NULL);
    tandem_status status = invalidate(&r);
    request_end(&r);
    return status;
}

static tandem_target target_of(const request *r) {
    switch (r->row->scope) {
    case BY_TAG:
    case BY_LATE_TAG:
        return (tandem_target){.kind = TANDEM_TARGET_TAG, .name = r->group};
    case BY_NAMESPACE:
        return (tandem_target){TANDEM_TARGET_NAMESPACE, r->group, .within = r->outer};
    case BY_OUTER_NAMESPACE:
        return (tandem_target){.kind = TANDEM_TARGET_ALL, .within = r->outer};
    case BY_CLEAR:
        return (tandem_target){.kind = TANDEM_TARGET_ALL};
    default:
        return (tandem_target){TANDEM_TARGET_KEY, r->key, .version = r->options.version};
    }
}

tandem_status row_invalidate_with(tandem_cache *cache, test_row *row,
                                  const tandem_options *options) {
    if (row->scope == BY_SET) return row_set(cache, row, options);
    request r;
    request_begin(&r, cache, row, options);
    tandem_target target = target_of(&r);
    tandem_status status = tandem_invalidate_many(cache, &target, 1, options);
    request_end(&r);
    return status;
}

tandem_status row_update(tandem_cache *cache, test_row *row) {
    row->version++;
    return row_invalidate(cache, row);
}
