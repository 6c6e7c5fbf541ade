/* What the processes of a live run share, and their parts in it.
 *
 * A worker sends its share of the requests. One more process, the prober, times invalidations: in
 * each round a thread of every worker puts a new key in its L1, the prober invalidates that, and
 * they look until it has gone. The parent only waits, so that it can end them all if one fails.
 * Each field has one writer, and is read after a barrier or after its writer has exited. */
#ifndef TANDEM_LAB_LIVE_BOARD_H
#define TANDEM_LAB_LIVE_BOARD_H

#include "base/clock.h"
#include "lab/live.h"

#include <pthread.h>
#include <stdatomic.h>

enum { TANDEM_MOST_PROBES = 2048, TANDEM_ID_DIGITS = 16 };

typedef struct tandem_lap {
    uint64_t took_ns : 56;
    uint64_t measure : 6;
    uint64_t loaded : 1;
    uint64_t was_sent : 1;
} tandem_lap;

typedef struct tandem_post {
    char failure[TANDEM_MESSAGE_SIZE];
    int64_t began_ns, ended_ns;
    uint64_t redis_errors;
    int64_t probes_ns[TANDEM_MOST_PROBES]; /* when each was sent, or seen to have gone; or 0 */
} tandem_post;

typedef struct tandem_board {
    const tandem_live_settings *settings;
    const tandem_live_script *script; /* its times are from the start of the run */
    tandem_config config;
    uint32_t workers;
    tandem_lap *laps; /* one for each request */

    pthread_barrier_t start, round; /* for all the workers and the prober */
    _Atomic uint32_t working;
    bool is_over;
    tandem_post posts[]; /* the workers', then the prober's */
} tandem_board;

static inline int64_t tandem_live_now_ns(void) { return tandem_clock_ns(CLOCK_MONOTONIC); }

static inline void tandem_live_sleep_until(int64_t time_ns) {
    struct timespec until = {time_ns / 1000000000, time_ns % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/* A name of at least `size` bytes. `text` has room for that, and for TANDEM_ID_DIGITS. */
tandem_bytes tandem_live_name(char *text, uint64_t id, size_t size);

/* Each ends the process if `status` is an error, or is. */
void tandem_live_check(tandem_post *post, tandem_status status);
_Noreturn void tandem_live_quit(tandem_post *post);

void tandem_live_work(tandem_board *board, uint32_t index, tandem_cache *cache);
void tandem_live_watch(tandem_board *board, uint32_t index, tandem_cache *cache);
void tandem_live_probe(tandem_board *board, tandem_cache *cache);

/* Deletes the values that a worker stored. */
void tandem_live_clean_up(const tandem_board *board, uint32_t index, tandem_cache *cache);

tandem_status tandem_live_sum_up(const tandem_board *board, tandem_live_result *result);

#endif
