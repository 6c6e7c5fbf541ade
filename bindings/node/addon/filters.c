/* Filters, and their builds. Nothing may use or release what a job has until that ends. */
#include "addon.h"

void filter_kind(resource *filter) { tandem_filter_close(filter->pointer); }

void build_kind(resource *build) { tandem_build_abandon(build->pointer); }

/* Starts a job that makes a resource from `source`. */
static napi_value make(frame *f, const resource *source, resource_kind *kind, job planned,
                       napi_value callback) {
    if (!source) return answer_with(f, TANDEM_INVALID, "the filter is closed");
    planned.subject = source->pointer;
    planned.made = resource_create(f->addon, kind, sizeof(resource));
    if (!planned.made) return answer_no_memory(f);
    resource_adopt(source->owner, planned.made);
    return job_start(f, planned, callback);
}

static tandem_status open_filter(job *self) {
    tandem_filter *filter = NULL;
    tandem_status status = tandem_filter_open(self->subject, &filter);
    self->made->pointer = filter;
    return status;
}

napi_value js_filter_open(frame *f) {
    return make(f, to_view(f, to_id(f, f->args[0])), filter_kind, (job){.run = open_filter},
                f->args[1]);
}

napi_value js_filter_ready(frame *f) {
    tandem_filter *filter = resource_pointer(f->addon, to_id(f, f->args[0]), filter_kind);
    napi_value ready = NULL;
    napi_get_boolean(f->env, tandem_filter_ready(filter), &ready);
    return ready;
}

static tandem_status begin_build(job *self) {
    tandem_build *build = NULL;
    tandem_status status = tandem_build_begin(self->subject, self->number, self->rate, &build);
    self->made->pointer = build;
    return status;
}

napi_value js_build_begin(frame *f) {
    job planned = {.run = begin_build, .number = to_integer(f, f->args[1])};
    napi_get_value_double(f->env, f->args[2], &planned.rate);
    return make(f, resource_find(f->addon, to_id(f, f->args[0]), filter_kind), build_kind, planned,
                f->args[3]);
}

napi_value js_build_put(frame *f) {
    tandem_build *build = resource_pointer(f->addon, to_id(f, f->args[0]), build_kind);
    return answer(f, tandem_build_put(build, to_bytes(f, f->args[1])));
}

static tandem_status publish_build(job *self) {
    resource *entry = self->subject;
    tandem_build *build = entry->pointer;
    entry->pointer = NULL;
    return tandem_build_publish(build, self->number);
}

napi_value js_build_publish(frame *f) {
    job planned = {.run = publish_build,
                   .subject = resource_find(f->addon, to_id(f, f->args[0]), build_kind),
                   .number = to_integer(f, f->args[1])};
    if (!planned.subject) return answer_with(f, TANDEM_INVALID, "the build has ended");
    return job_start(f, planned, f->args[2]);
}
