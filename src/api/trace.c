#include "api/trace.h"

#include "engine/load.h"

enum { NS_PER_US = 1000 };

tandem_trace tandem_trace_operation(const tandem_tracer *tracer, tandem_operation operation) {
    if (!operation.key.data || operation.key.size > TANDEM_MAX_KEY_SIZE)
        operation.key = tandem_str("");
    TANDEM_UNCANCELLABLE;
    return (tandem_trace){tracer, tracer->begin(tracer->context, &operation)};
}

void tandem_trace_outcome(tandem_trace *trace, tandem_outcome outcome) {
    tandem_trace ended = *trace;
    *trace = (tandem_trace){0};
    if (outcome.status < TANDEM_QUEUED)
        outcome.message = "";
    else if (!outcome.message)
        outcome.message = tandem_status_text(outcome.status);
    if (tandem_is_error(outcome.status)) outcome.source = TANDEM_FROM_NOWHERE;
    TANDEM_UNCANCELLABLE;
    ended.tracer->end(ended.tracer->context, ended.span, &outcome);
}

tandem_loading tandem_loading_begin(tandem_core *core, const tandem_load *load,
                                    tandem_load *const *loads, size_t count, void *parent) {
    tandem_loading loading = {.core = core, .load = load};
    if (core->tracer.begin)
        loading.trace = tandem_trace_operation(
            &core->tracer,
            (tandem_operation){"load", count == 1 ? loads[0]->key : tandem_str(""), count, parent});
    loading.began_ns = tandem_clock_ns(CLOCK_MONOTONIC);
    return loading;
}

void tandem_loading_end(tandem_loading *loading, tandem_status status) {
    if (!loading->core) return;
    int64_t time_ns = tandem_clock_ns(CLOCK_MONOTONIC) - loading->began_ns;
    tandem_report_load_time(&loading->core->runtime.engine.report,
                            (uint64_t)(time_ns + NS_PER_US / 2) / NS_PER_US);
    loading->core = NULL;
    if (loading->trace.tracer)
        tandem_trace_outcome(&loading->trace,
                             (tandem_outcome){.status = status, .message = loading->load->error});
}
