/* Shows the judge when repeated invalidations have been made, with no guess at how long that takes:
 * one leaves its sorted set in Redis only after it has been acknowledged. */
#ifndef TANDEM_TESTS_TORTURE_REPEATS_H
#define TANDEM_TESTS_TORTURE_REPEATS_H

#include "torture/rig.h"

/* Zero it to begin. */
typedef struct repeat_watch {
    event *wait;         /* for `members` to go */
    redisReply *members; /* or NULL */
    size_t gone;
    int64_t watched_ms;
} repeat_watch;

/* Takes `duration_ms`, in which the servers must be up. Ends the run if a repeat is never made. */
void watch_repeats(rig *run, repeat_watch *watch, int64_t duration_ms);
void repeat_watch_free(repeat_watch *watch);

#endif
