#include "api/sample.h"

/* The reads to come, up to and including the one. */
static uint64_t reads_left(tandem_engine *engine) {
    uint64_t left = atomic_load_explicit(tandem_sample_countdown(engine), memory_order_relaxed);
    if (left) return left;
    left = 1 + tandem_random_next(&engine->random) % (2 * engine->settings.verify_one_in - 1);
    atomic_store_explicit(tandem_sample_countdown(engine), left, memory_order_relaxed);
    return left;
}

bool tandem_sample_is_due(tandem_engine *engine) {
    return engine->settings.verify_one_in && reads_left(engine) == 1;
}

bool tandem_sample_count(tandem_engine *engine) {
    if (!engine->settings.verify_one_in) return false;
    uint64_t left = reads_left(engine) - 1;
    atomic_store_explicit(tandem_sample_countdown(engine), left, memory_order_relaxed);
    return !left;
}

/* A read inside a loader is part of a load, and one that stores nothing may be in a transaction. */
static bool may_verify(const tandem_request *request, const tandem_options *options) {
    return request->loads && !request->outer && !options->no_store && !options->skip_verify;
}

bool tandem_sample_read(tandem_engine *engine, const tandem_request *request,
                        const tandem_options *options) {
    return tandem_sample_count(engine) && may_verify(request, options);
}

void tandem_sample_order(tandem_engine *engine, tandem_order *order,
                         const tandem_options *options) {
    if (!engine->settings.verify_one_in || !may_verify(&order->request, options)) return;
    order->sample_step = engine->settings.verify_one_in;
    order->first_sample = tandem_random_next(&engine->random) % order->sample_step;
}
