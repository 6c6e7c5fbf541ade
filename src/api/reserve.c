/* A read whose caller does the loading between two calls. */
#include "api/check.h"
#include "api/hit.h"
#include "api/read.h"
#include "api/sample.h"
#include "engine/read.h"

typedef struct reservation {
    tandem_read read;
    tandem_sleeper sleeper;
    tandem_kept_ask kept;
    tandem_core *core;
    tandem_buffer loaded; /* the caller has the value already */
    tandem_loading loading;
} reservation;

/* True if it needs its loader. */
static bool run(reservation *made, const tandem_request *request, tandem_bytes key) {
    tandem_read_init(&made->read, &made->core->runtime.engine, request, key);
    tandem_sleeper_adopt(&made->sleeper, &made->read.op);
    tandem_need need = tandem_runtime_run(&made->core->runtime, &made->read.op);
    if (need == TANDEM_NEED_WAIT) made->read.status = tandem_interrupted();
    return need == TANDEM_NEED_LOAD;
}

static void destroy(reservation *made) {
    tandem_read_free(&made->read);
    tandem_ask_release(&made->kept);
    tandem_buffer_free(&made->loaded);
    tandem_core_release(made->core);
    free(made);
}

static tandem_status finish(void *owner, tandem_status status) {
    reservation *made = owner;
    tandem_loading_end(&made->loading, status);
    made->read.status = status;
    tandem_runtime_run(&made->core->runtime, &made->read.op);
    status = made->read.status;
    destroy(made);
    return status;
}

/* Whoever is to refresh an expired value is given a miss. */
static tandem_verdict reserve(reservation *made, tandem_request *request, tandem_bytes key,
                              tandem_load **load) {
    bool loads = run(made, request, key);
    tandem_verdict verdict = made->read.verdict;
    request->value = &made->loaded;
    if (!loads && verdict.wants_refresh) {
        tandem_read_free(&made->read);
        request->refreshes = true;
        loads = run(made, request, key);
    }
    if (!loads) {
        destroy(made);
        return verdict;
    }
    made->read.request.value = &made->loaded;
    *load = made->read.load;
    (*load)->finish = finish;
    (*load)->owner = made;
    return (tandem_verdict){.status = TANDEM_MISS, .info = TANDEM_NO_INFO};
}

tandem_status tandem_reserve(tandem_cache *cache, tandem_bytes key, const tandem_options *options,
                             tandem_buffer *value, tandem_load **load) {
    if (!load || !value) return tandem_check_pointer(NULL, load ? "value" : "load");
    *load = NULL;
    tandem_verdict verdict = {.status = tandem_try_hit(cache, key, options, value)};
    if (verdict.status != TANDEM_MISS) return verdict.status;

    TANDEM_UNCANCELLABLE;
    tandem_trace trace = tandem_trace_begin(cache, "reserve", &key, 1);
    tandem_options full;
    tandem_request request = {.loads = true, .value = value};
    verdict.status = tandem_check_read(cache, options, &full, &request);
    if (verdict.status == TANDEM_OK) verdict.status = tandem_check_name(key, "key");
    reservation *made = verdict.status == TANDEM_OK ? calloc(1, sizeof *made) : NULL;
    if (made && tandem_ask_keep(&made->kept, cache, &request.ask)) {
        made->core = tandem_core_retain(cache->core);
        made->sleeper.interrupted = full.interrupted;
        request.ask = made->kept.ask;
        tandem_sample_count(tandem_engine_of(cache)); /* with no loader, it cannot verify */
        verdict = reserve(made, &request, key, load);
    } else if (verdict.status == TANDEM_OK) {
        free(made);
        verdict.status = tandem_no_memory();
    }
    tandem_status status = tandem_end_read(&trace, verdict, value, full.info);
    if (*load) {
        reservation *held = (*load)->owner;
        held->loading = tandem_loading_begin(held->core, *load, load, 1, NULL);
    }
    return status;
}
