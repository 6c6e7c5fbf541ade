/* Readers and writers on many threads at once, with no staging: P2 and P4 hold for every read. */
#include "checks.h"

enum { ROWS = BY_SET + 1, READERS = 3, WRITES = SCALED(1400) };

typedef struct service {
    tandem_cache *cache, *peer;
    test_row *rows[ROWS], *pages[ROWS]; /* a row in each scope, and a value derived from it */
    atomic_int acknowledged[ROWS];
    atomic_int reads, dead_reads;
    atomic_bool stopping;
} service;

static void *read_until_stopped(void *argument) {
    service *s = argument;
    while (!s->stopping) {
        int turn = s->reads++, i = turn % ROWS, oldest_alive = s->acknowledged[i];
        test_row *row = turn % 3 ? s->rows[i] : s->pages[i];
        int version = turn % 4 ? row_read(s->cache, row, NULL) : row_read(s->peer, row, FRESH);
        s->dead_reads += version < oldest_alive;
        if (turn % 16 == 0) sleep_ms(0); /* leaves the writer some of a small machine */
    }
    return NULL;
}

static void no_read_gives_a_value_that_was_dead_when_it_began(void **state) {
    fixture *f = *state;
    f->config.local_max_bytes = 16L * KIB; /* so that eviction races too */
    f->config.local_shards = 1;
    service s = {.cache = open_cache(f)};
    s.peer = open_peer(f, s.cache);
    for (int i = 0; i < ROWS; i++) {
        s.rows[i] = database_insert(f->db, numbered("row", i).data, (row_scope)i);
        s.pages[i] = database_insert(f->db, numbered("page", i).data, BY_KEY);
        s.pages[i]->source = s.rows[i];
        s.pages[i]->padding = (size_t)2 * KIB;
    }
    pthread_t readers[READERS];
    for (int i = 0; i < READERS; i++)
        REQUIRE(pthread_create(&readers[i], NULL, read_until_stopped, &s) == 0);

    int failed_writes = 0;
    for (int write = 0; write < WRITES; write++) {
        test_row *row = s.rows[write % ROWS];
        failed_writes += row_update(s.cache, row) != TANDEM_OK;
        s.acknowledged[write % ROWS] = row->version;
        WAIT_UNTIL(s.reads > 8 * write, give_up("the readers are stuck"));
    }
    s.stopping = true;
    for (int i = 0; i < READERS; i++) pthread_join(readers[i], NULL);
    assert_int_equal(failed_writes, 0);
    assert_int_equal(s.dead_reads, 0);
    assert_true(STAT(s.cache, local_hits) > 0);
}

TEST_MAIN(TEST_BOTH(no_read_gives_a_value_that_was_dead_when_it_began))
