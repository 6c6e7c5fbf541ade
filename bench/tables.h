/* The baselines for L1, which hold every key. Each keeps a key and its value in one allocation. */
#ifndef BENCH_TABLES_H
#define BENCH_TABLES_H

#include "workload.h"

typedef struct bench_tables bench_tables;

bench_tables *bench_tables_create(void);
void bench_tables_destroy(bench_tables *tables);

/* Copies out the value of each key from one uthash table, with no lock. */
void bench_tables_read_plain(bench_tables *tables, const bench_name *keys, size_t count);

/* The same from 64 shards, each a mutex, a uthash table and a list in order of use. */
void bench_tables_read_lru(bench_tables *tables, const bench_name *keys, size_t count);

#endif
