/* Shows each parcel to every job, in order, on several threads, while the next ones are being read.
 *
 * Locks: one mutex guards the counts. A job runs on one thread at a time, with no lock held, and a
 * parcel is not reused until every job has had it. */
#ifndef TANDEM_LAB_BELT_H
#define TANDEM_LAB_BELT_H

#include "lab/feed.h"

typedef struct tandem_belt tandem_belt;

/* False if it failed. */
typedef bool tandem_job(void *context, size_t job, const tandem_parcel *parcel);

/* `threads` may be 0 for one on each core. NULL if it could not start. */
tandem_belt *tandem_belt_start(size_t jobs, size_t threads, tandem_job *run, void *context);

/* Waits for room and sends a copy. False once a job has failed. */
bool tandem_belt_send(tandem_belt *belt, const tandem_parcel *parcel);

/* Waits for the jobs, and frees the belt. False if one failed. */
bool tandem_belt_finish(tandem_belt *belt);

#endif
