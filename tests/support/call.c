#include "support/call.h"

#include "support/require.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void mark_done(void *argument) {
    test_call *call = argument;
    call->done = true;
}

static void *run(void *argument) {
    test_call *call = argument;
    pthread_cleanup_push(mark_done, call);
    call->thread_id = gettid();
    call->result = row_read(call->cache, call->row, &call->options);
    snprintf(call->error, sizeof call->error, "%s", tandem_last_error());
    pthread_cleanup_pop(1);
    return NULL;
}

test_call *call_start(tandem_cache *cache, test_row *row, const tandem_options *options) {
    test_call *call = allocate(sizeof *call);
    call->cache = cache;
    call->row = row;
    call->options = options ? *options : (tandem_options)TANDEM_OPTIONS_INIT;
    call->result = READ_ABANDONED;
    REQUIRE(pthread_create(&call->thread, NULL, run, call) == 0);
    return call;
}

bool call_is_at_rest(const test_call *call) {
    char path[64], state = 0;
    FILE *file = fopen(FORMAT(path, "/proc/self/task/%d/stat", call->thread_id), "re");
    if (!file) return call->done;
    bool asleep = fscanf(file, "%*d (%*[^)]) %c", &state) == 1 && state == 'S';
    fclose(file);
    return asleep || call->done;
}

void call_destroy(test_call *call) {
    REQUIRE(pthread_join(call->thread, NULL) == 0);
    free(call);
}
