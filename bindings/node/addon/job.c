/* Runs a call that blocks on one of libuv's threads. See addon.h. */
#include "addon.h"

typedef struct errand {
    job job;
    addon *addon;
    napi_async_work work;
    napi_ref callback;
    tandem_status status;
    char *message;
} errand;

static void execute(napi_env env, void *data) {
    (void)env;
    errand *self = data;
    self->status = self->job.run(&self->job);
    if (self->status >= TANDEM_INVALID) self->message = strdup(tandem_last_error());
}

static void destroy(napi_env env, errand *self) {
    if (self->job.made && self->status != TANDEM_OK) resource_destroy(self->addon, self->job.made);
    if (self->work) napi_delete_async_work(env, self->work);
    if (self->callback) napi_delete_reference(env, self->callback);
    free(self->message);
    free(self);
}

static void complete(napi_env env, napi_status outcome, void *data) {
    (void)outcome;
    errand *self = data;
    napi_value callback = NULL, receiver = NULL;
    napi_value result =
        answer_with(&(frame){.env = env, .addon = self->addon}, self->status,
                    self->message ? self->message : tandem_status_text(self->status));
    if (self->job.made) self->addon->reply->id = self->job.made->id;
    napi_get_reference_value(env, self->callback, &callback);
    napi_get_undefined(env, &receiver);
    destroy(env, self);
    napi_call_function(env, receiver, callback, result != NULL, &result, NULL);
}

napi_value job_start(frame *f, job planned, napi_value callback) {
    errand *self = malloc(sizeof *self);
    if (!self) {
        if (planned.made) resource_destroy(f->addon, planned.made);
        return answer_no_memory(f);
    }
    *self = (errand){.job = planned, .addon = f->addon, .status = TANDEM_CANCELLED};
    if (napi_create_reference(f->env, callback, 1, &self->callback) == napi_ok &&
        napi_create_async_work(f->env, NULL, from_text(f, "tandemcache"), execute, complete, self,
                               &self->work) == napi_ok &&
        napi_queue_async_work(f->env, self->work) == napi_ok)
        return answer(f, TANDEM_PENDING);
    destroy(f->env, self);
    return answer_no_memory(f);
}
