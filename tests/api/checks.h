/* Assertions about a cache, and the steps that many tests share. */
#ifndef TANDEM_TESTS_CHECKS_H
#define TANDEM_TESTS_CHECKS_H

#include "fixture.h"

#define STAT(cache, name) (tandem_get_stats(cache).name)

#define assert_eventually(condition)                                                               \
    WAIT_UNTIL(condition, fail_msg("never became true: %s", #condition))

/* `text` must be part of tandem_last_error(). */
#define assert_error(call, status, text) check_status(call, status, text, __FILE__, __LINE__)
#define assert_status(call, status) assert_error(call, status, "")
#define assert_ok(call) assert_status(call, TANDEM_OK)
void check_status(tandem_status actual, tandem_status expected, const char *text, const char *file,
                  int line);

/* Redis has the row's present version, or nothing. */
#define assert_redis_has_no_dead_value(f, row) check_redis_is_current(f, row, __FILE__, __LINE__)
void check_redis_is_current(fixture *f, test_row *row, const char *file, int line);

/* What Redis gives for the row, to a new instance. */
int version_in_redis(fixture *f, test_row *row);

/* Waits until Redis has all the instance's fills and invalidations. */
void flush(tandem_cache *cache);

/* Whether a read gives the row's present version, and from L1. */
bool l1_answers(tandem_cache *cache, test_row *row);

/* Reads until L1 answers, then flushes: the row is in both tiers. */
void warm(tandem_cache *cache, test_row *row);

/* Whether a value loaded now, by `cache`, reaches Redis. It loads a new key each time. */
bool caching_works(fixture *f, tandem_cache *cache);

/* Waits until the instance has applied that many announcements, its own included. */
void await_announcements(tandem_cache *cache, uint64_t count);

/* Waits until the instance has heard all of that many invalidations, if there is a bus. */
void await_invalidations(fixture *f, tandem_cache *cache, uint64_t count);

/* What a row_read() reports, which must give `version`. */
#define info_of_read(cache, row, options, version)                                                 \
    check_row_read(cache, row, options, version, __FILE__, __LINE__)
tandem_info check_row_read(tandem_cache *cache, test_row *row, const tandem_options *options,
                           int version, const char *file, int line);
#define assert_read(cache, row, options, version, from)                                            \
    assert_int_equal(info_of_read(cache, row, options, version).source, from)

/* Two reads in a row each run the loader, and give the row's present version. */
#define assert_not_cached(cache, row) check_not_cached(cache, row, __FILE__, __LINE__)
void check_not_cached(tandem_cache *cache, test_row *row, const char *file, int line);

/* Loads the row into both tiers with a very short TTL, and waits that out. */
void load_and_expire(tandem_cache *cache, test_row *row);

/* tandem_open() takes each end of the range for this field of `f->config`, and nothing beyond. */
#define assert_config_range(f, field, least, most)                                                 \
    check_config_range(f, &(f)->config.field, #field, least, most)
void check_config_range(fixture *f, int64_t *field, const char *name, int64_t least, int64_t most);

/* Whether Redis has read part of a command of many megabytes, and waits for the rest. */
bool large_command_is_arriving(fixture *f);

/* Commits, and invalidates on an instance of its own, which Redis acknowledges. */
void update_elsewhere(fixture *f, test_row *row);

/* For keys and values that are not rows. `value` is NULL where a miss is expected. */
void put_text(tandem_cache *cache, const char *key, const char *value, tandem_options *options);
bool has_text(tandem_cache *cache, const char *key, const char *value, tandem_options *options);

/* A loader whose context is a tandem_bytes, which it gives as the value. */
tandem_status load_bytes(tandem_load *load, void *context);

/* Reads `key` through a loader that gives `value`, and checks that this is what comes back. */
void read_bytes(tandem_cache *cache, tandem_bytes key, tandem_bytes value, tandem_options *options);

/* That many bytes, which stay valid: up to one more than the largest value. */
tandem_bytes filler(size_t size);

/* "PREFIX:NUMBER", valid until the thread's next call. */
tandem_bytes numbered(const char *prefix, int number);

/* That many different tags, up to one more than the limit; valid until the next call. */
tandem_options *with_tags(const char *prefix, int count);

#endif
