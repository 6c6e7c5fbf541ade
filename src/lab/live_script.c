/* Holds the requests of a live run. See live.h. */
#include "lab/live.h"

#include <stdlib.h>

typedef struct collector {
    tandem_sink sink;
    tandem_live_script *script;
    uint64_t limit;
} collector;

static bool keep(tandem_live_script *script, tandem_request request, const uint64_t *tags) {
    tandem_request *requests =
        tandem_array_grow(script->requests, script->count, &script->capacity, sizeof request);
    if (!requests || script->tag_count > UINT32_MAX) return false;
    script->requests = requests;
    request.first_tag = (uint32_t)script->tag_count;
    requests[script->count++] = request;
    for (size_t i = 0; i < request.tag_count; i++) {
        uint64_t *grown =
            tandem_array_grow(script->tags, script->tag_count, &script->tag_capacity, sizeof *tags);
        if (!grown) return false;
        script->tags = grown;
        grown[script->tag_count++] = tags[i];
    }
    return true;
}

static tandem_status collect(tandem_sink *sink) {
    collector *self = TANDEM_OWNER(sink, collector, sink);
    tandem_batch *batch = sink->batch;
    size_t count = batch->count;
    batch->count = batch->tag_count = 0;
    for (const tandem_request *request = batch->requests; count--; request++) {
        self->script->is_cut_short = self->script->count == self->limit;
        if (self->script->is_cut_short) return TANDEM_CANCELLED;
        if (!keep(self->script, *request, batch->tags + request->first_tag))
            return tandem_no_memory();
    }
    return TANDEM_OK;
}

tandem_status tandem_live_script_read(tandem_live_script *script, tandem_trace *trace,
                                      const tandem_workload *workload) {
    collector self = {
        {.batch = calloc(1, sizeof(tandem_batch)), .flush = collect}, script, workload->requests};
    if (!self.sink.batch) return tandem_no_memory();
    tandem_status status =
        trace ? tandem_trace_read(trace, &self.sink) : tandem_workload_read(workload, &self.sink);
    if (status == TANDEM_OK) status = collect(&self.sink);
    free(self.sink.batch);
    script->facts = self.sink.facts;
    if (script->is_cut_short) return TANDEM_OK;
    if (status != TANDEM_OK || script->count) return status;
    return tandem_fail(TANDEM_INVALID, "the trace has no requests");
}

void tandem_live_script_free(tandem_live_script *script) {
    free(script->requests);
    free(script->tags);
}
