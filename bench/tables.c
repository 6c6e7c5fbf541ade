#include "tables.h"

#include <uthash.h>
#include <utlist.h>

enum { SHARD_BITS = 6, SHARDS = 1 << SHARD_BITS };

/* Two cache lines, since a CPU may fetch them in pairs. */
enum { SHARD_ALIGNMENT = 128 };

typedef struct entry {
    UT_hash_handle hh;
    size_t value_size; /* the key follows the entry, and the value the key */
} entry;

typedef struct lru_entry {
    struct lru_entry *prev, *next;
    entry stored;
} lru_entry;

typedef struct shard {
    _Alignas(SHARD_ALIGNMENT) pthread_mutex_t lock;
    entry *index;
    lru_entry *newest;
} shard;

struct bench_tables {
    shard shards[SHARDS];
    entry *plain;
};

static void add(entry **index, entry *added, const bench_name *key) {
    added->value_size = BENCH_VALUE_SIZE;
    memcpy(mempcpy(added + 1, key->text, key->size), bench_value(BENCH_VALUE_SIZE).data,
           BENCH_VALUE_SIZE);
    HASH_ADD_KEYPTR(hh, *index, added + 1, key->size, added);
}

static inline unsigned hash_of(const bench_name *key) {
    unsigned hash;
    HASH_VALUE(key->text, key->size, hash);
    return hash;
}

/* By the high bits, since uthash takes the low ones. */
static shard *shard_of(bench_tables *tables, unsigned hash) {
    return &tables->shards[hash >> (32 - SHARD_BITS)];
}

bench_tables *bench_tables_create(void) {
    bench_tables *tables = aligned_alloc(SHARD_ALIGNMENT, sizeof *tables);
    if (!tables) bench_fail("out of memory");
    *tables = (bench_tables){0};
    for (size_t i = 0; i < SHARDS; i++) pthread_mutex_init(&tables->shards[i].lock, NULL);
    /* One after the other, so that neither is spread over twice the memory. */
    for (size_t id = 0; id < BENCH_KEYS; id++) {
        bench_name key = bench_key_of(id);
        add(&tables->plain, bench_allocate(1, sizeof(entry) + key.size + BENCH_VALUE_SIZE), &key);
    }
    for (size_t id = 0; id < BENCH_KEYS; id++) {
        bench_name key = bench_key_of(id);
        shard *home = shard_of(tables, hash_of(&key));
        lru_entry *added = bench_allocate(1, sizeof *added + key.size + BENCH_VALUE_SIZE);
        add(&home->index, &added->stored, &key);
        DL_PREPEND(home->newest, added);
    }
    return tables;
}

void bench_tables_destroy(bench_tables *tables) {
    entry *first = tables->plain;
    HASH_CLEAR(hh, tables->plain);
    for (entry *doomed = first, *next; doomed; doomed = next) {
        next = doomed->hh.next;
        free(doomed);
    }
    for (shard *each = tables->shards; each < tables->shards + SHARDS; each++) {
        HASH_CLEAR(hh, each->index);
        lru_entry *doomed, *next;
        DL_FOREACH_SAFE (each->newest, doomed, next) free(doomed);
    }
    free(tables);
}

/* Compiled into its callers, as it would be in a program that used uthash. */
__attribute__((always_inline)) static inline entry *copy_out(entry *index, const bench_name *key,
                                                             unsigned hash, char *copy) {
    entry *found;
    HASH_FIND_BYHASHVALUE(hh, index, key->text, key->size, hash, found);
    if (!found) bench_fail("a baseline lacks %s", key->text);
    memcpy(copy, (char *)(found + 1) + key->size, found->value_size);
    return found;
}

void bench_tables_read_plain(bench_tables *tables, const bench_name *keys, size_t count) {
    char *copy = bench_allocate(2, BENCH_VALUE_SIZE);
    for (const bench_name *key = keys; key < keys + count; key++)
        copy_out(tables->plain, key, hash_of(key), copy);
    bench_value_check(copy, BENCH_VALUE_SIZE);
    free(copy);
}

void bench_tables_read_lru(bench_tables *tables, const bench_name *keys, size_t count) {
    char *copy = bench_allocate(2, BENCH_VALUE_SIZE);
    for (const bench_name *key = keys; key < keys + count; key++) {
        unsigned hash = hash_of(key);
        shard *home = shard_of(tables, hash);
        pthread_mutex_lock(&home->lock);
        char *found = (char *)copy_out(home->index, key, hash, copy);
        lru_entry *used = (lru_entry *)(found - offsetof(lru_entry, stored));
        if (used != home->newest) {
            DL_DELETE(home->newest, used);
            DL_PREPEND(home->newest, used);
        }
        pthread_mutex_unlock(&home->lock);
    }
    bench_value_check(copy, BENCH_VALUE_SIZE);
    free(copy);
}
