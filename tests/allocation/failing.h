/* Makes the allocations of Tandem and hiredis fail, on every thread. Starting a thread is one. */
#ifndef TANDEM_TESTS_FAILING_H
#define TANDEM_TESTS_FAILING_H

#include <stdbool.h>

/* Call before hiredis is used. */
void failing_init(void);

/* Lets that many more succeed. Then one fails or, if `for_good`, all do. */
void failing_start(long successes, bool for_good);
void failing_stop(void);

/* Whether any has failed since the start. */
bool has_failed(void);

/* While it is set, this thread is left alone. So are the threads that it starts, for life. */
extern _Thread_local bool is_spared;

#endif
