#include "torture/operations.h"

#include "support/require.h"

enum { EXPIRING = READ_SHORT_LIVED | READ_TAKES_EXPIRED };

const operation operations[] = {
    {"read", read_shape, SHAPE_PLAIN, 20000, 0, plain_read},
    {"read, declared tags", read_shape, SHAPE_TAGGED, 15000, 0, NULL},
    {"read, late tags", read_shape, SHAPE_LATE_TAGGED, 15000, 0, NULL},
    {"read, namespace", read_shape, SHAPE_IN_NAMESPACE, 8000, 0, NULL},
    {"read, inner namespace", read_shape, SHAPE_IN_INNER_NAMESPACE, 8000, 0, NULL},
    {"read, nested", read_shape, SHAPE_DERIVED, 8000, 0, NULL},
    {"read, nested twice", read_shape, SHAPE_TWICE_DERIVED, 4000, 0, NULL},
    {"read, fresh", read_any, READ_FRESH, 2500, 0, NULL},
    {"read, short TTL", read_any, READ_SHORT_LIVED, 1000, 0, NULL},
    {"read, stale_ttl", read_any, EXPIRING, 4000, 0, NULL},
    {"read, stale_ttl, background refresh", read_any, EXPIRING | READ_REFRESHES_LATER, 4000, 0,
     NULL},
    {"read, min_version", read_any, READ_MIN_VERSION, 2000, 0, NULL},
    {"read, skip_local", read_any, READ_SKIPS_L1, 500, 0, NULL},
    {"read, no_store", read_any, READ_STORES_NOTHING, 500, 0, NULL},
    {"read, bypass", read_any, READ_BYPASSES, 100, 0, NULL},
    {"get", read_any, READ_NO_LOADER, 8000, 0, NULL},
    {"get, fresh", read_any, READ_NO_LOADER | READ_FRESH, 1000, 0, NULL},
    {"reserve and fill", reserve_and_fill, READ_RESERVES, 3000, 0, NULL},
    {"batch read", read_batch, 0, 1500, 0, NULL},
    {"batch read, fresh", read_batch, READ_FRESH, 200, 0, NULL},
    {"batch get", read_batch, READ_NO_LOADER, 500, 0, NULL},
    {"async reads", call_async, 0, 500, 0, NULL},
    {"async batch read", read_batch, READ_ASYNC_BATCH, 400, 0, NULL},
    {"async batch read, stale_ttl", read_batch, READ_ASYNC_BATCH | EXPIRING, 100, 0, NULL},
    {"async batch get", read_batch, READ_ASYNC_BATCH | READ_NO_LOADER, 100, 0, NULL},
    {"filtered read", look_up_row, 0, 1500, 0, NULL},
    {"filtered read, fresh", look_up_row, READ_FRESH, 300, 0, NULL},
    {"filtered read, absent", look_up_absent_row, 100, 1000, 0, NULL},

    {"invalidate key", invalidate, 0, 800, 80, plain_invalidate},
    {"invalidate tag", invalidate, FIRST_TAG, 200, 70, NULL},
    {"clear namespace", invalidate, FIRST_NAMESPACE, 70, 60, NULL},
    {"clear", invalidate, WHOLE_CACHE, 15, 25, NULL},
    {"invalidate batch", invalidate_batch, MAX_BATCH, 50, 60, NULL},
    {"invalidate version", invalidate_version, 0, 150, 60, NULL},
    {"invalidate version, repeated", invalidate_version, WRITE_REPEATS, 100, 60, NULL},
    {"set", set_any, 0, 300, 60, NULL},
    {"write guard", write_under_guard, 0, 200, 80, NULL},
    {"async reads and writes", call_async, 2, 60, 60, NULL},
    {"filter add", insert_row, 0, 150, 80, NULL},
    {"filter build", build_filter, 10, 50, 90, NULL},
};
const size_t operation_count = COUNT_OF(operations);
_Static_assert(COUNT_OF(operations) <= MAX_OPERATIONS, "the board has no count for some");
