/* What each test is given: a config that captures every key to a new file, and a way to read it. */
#ifndef TANDEM_TESTS_CAPTURE_RIG_H
#define TANDEM_TESTS_CAPTURE_RIG_H

#include "lab/live.h"
#include "support/require.h"
#include "support/server.h"
#include "support/wait.h"

#include <setjmp.h>
#include <stdatomic.h>
#include <stdlib.h>

#include <cmocka.h>

typedef struct rig {
    char directory[80], path[100];
    tandem_config config;
    test_server *redis; /* NULL until use_redis() */
    tandem_buffer value;
    tandem_live_script read; /* by read_back() */
    _Atomic int warnings;
    char warning[TANDEM_MESSAGE_SIZE]; /* the first */
} rig;

int rig_set_up(void **state);
int rig_tear_down(void **state);
#define TEST(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)

void use_redis(rig *r);
tandem_cache *open_cache(rig *r);

/* Gives a value of 7 bytes. */
tandem_status load_seven(tandem_load *load, void *context);

/* Reads the keys from `first` up to `end`, loading those that it must. */
void read_keys(tandem_cache *cache, int first, int end);

/* Reads the file at `r->path` as a trace of a format that it must recognise. */
tandem_status read_back(rig *r);

void write_file(const rig *r, const char *mode, tandem_bytes bytes);

/* The requests that were read back, one word each: a letter for the verb (read, set, invalidate,
 * tag, clear), then a capital for each new name. A value adds :SIZE, any tags, ! if it is fresh and
 * ? if it is not to be filled. */
const char *transcript(const rig *r);

#define assert_ok(status) assert_int_equal(status, TANDEM_OK)
#define assert_has(text, part)                                                                     \
    if (!strstr(text, part)) fail_msg("'%s' lacks '%s'", text, part)

/* Each runs the tests of its file, and gives the number that failed. */
int test_recording(void);
int test_trouble(void);
int test_format(void);
int test_monitor(void);

#endif
