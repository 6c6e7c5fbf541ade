/* Reads that L1 did not answer, and the callbacks of those that block. */
#include "binding.h"

/* A loader's context. */
typedef struct errand {
    PyObject *job;     /* takes a load, and returns its status */
    PyObject *context; /* the caller's contextvars, for a refresh in the background; or NULL */
} errand;

/* What the job lets through, such as KeyboardInterrupt, stays set until the read returns. */
static tandem_status run_job(errand *self, tandem_load *one, tandem_load *const *parts,
                             size_t count) {
    load *running = PyErr_Occurred() ? NULL : load_new(one, parts, count, false);
    if (!running) return TANDEM_CANCELLED;
    PyObject *result = self->context
                           ? PyObject_CallMethod(self->job, "refresh", "OO", running, self->context)
                           : PyObject_CallMethod(self->job, "run", "O", running);
    load_end(running);
    Py_DECREF(running);
    tandem_status status = result ? (tandem_status)PyLong_AsLong(result) : TANDEM_CANCELLED;
    Py_XDECREF(result);
    return status;
}

static tandem_status enter_job(errand *self, tandem_load *one, tandem_load *const *parts,
                               size_t count) {
    PyGILState_STATE state;
    if (self && !self->context) {
        state = reenter_python();
        tandem_status status = run_job(self, one, parts, count);
        PyGILState_Release(state);
        return status;
    }
    if (!self || !enter_python(&state)) return TANDEM_CANCELLED;
    tandem_status status = run_job(self, one, parts, count);
    if (PyErr_Occurred()) PyErr_WriteUnraisable(self->job);
    leave_python(state);
    return status;
}

static tandem_status load_one(tandem_load *one, void *context) {
    return enter_job(context, one, NULL, 0);
}

static tandem_status load_many(tandem_load *const *parts, size_t count, void *context) {
    return enter_job(context, tandem_load_current(), parts, count);
}

static void *retain(void *context) {
    errand *kept = malloc(sizeof *kept);
    if (!kept) return NULL;
    PyGILState_STATE state = reenter_python();
    *kept = (errand){.job = ((errand *)context)->job, .context = PyContext_CopyCurrent()};
    if (kept->context) Py_INCREF(kept->job);
    PyGILState_Release(state);
    if (kept->context) return kept;
    free(kept);
    return NULL;
}

static void release(void *context) {
    errand *kept = context;
    PyGILState_STATE state;
    if (kept && enter_python(&state)) {
        Py_DECREF(kept->job);
        Py_DECREF(kept->context);
        leave_python(state);
    }
    free(kept);
}

static bool interrupted(void *Py_UNUSED(context)) {
    PyGILState_STATE state = reenter_python();
    bool has_raised = PyErr_Occurred() || PyErr_CheckSignals();
    PyGILState_Release(state);
    return has_raised;
}

/* The outer load may end on another thread as soon as the GIL is released, so it is retained. */
static void prepare(call *self) {
    tandem_options *options = &self->given.options;
    options->outer = tandem_load_retain(load_running());
    if (self->async) return;
    options->interrupted = interrupted;
    options->retain = self->given.background ? retain : NULL;
    options->release = release;
}

/* ---- One key ---- */

static PyObject *conclude(call *self, tandem_status status, tandem_buffer *value) {
    PyObject *answer;
    if (status >= TANDEM_PENDING || self->result || PyErr_Occurred()) {
        answer = call_return(self, status);
    } else {
        answer =
            answer_of_read(self->cache_object, status, (tandem_bytes){value->data, value->size},
                           value->format, self->given.options.info);
        Py_DECREF(self);
    }
    tandem_buffer_free(value);
    return answer;
}

static bool make_infos(call *self, size_t count) {
    if (!self->given.wants_info) return true;
    self->given.options.info = PyMem_Calloc(count, sizeof(tandem_info));
    return self->given.options.info || PyErr_NoMemory();
}

static PyObject *read_one(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *cache, *route, *name, *options, *job;
    tandem_bytes key;
    if (!PyArg_ParseTuple(args, "OOOOO", &cache, &route, &name, &options, &job) ||
        !bytes_of(name, "a key", &key))
        return NULL;
    bool loads = job != Py_None;
    call *self = call_new(cache, route, loads ? FOR_LOADS : FOR_READS, options);
    if (!self) return NULL;
    if (!make_infos(self, 1)) return call_return(self, TANDEM_NO_MEMORY);

    prepare(self);
    errand context = {.job = job};
    const tandem_options *full = &self->given.options;
    tandem_buffer value = {0};
    tandem_status status;
    if (self->async)
        status = (loads ? tandem_async_get_or_load : tandem_async_get)(
            self->async, self->cache, key, full, &value, self, &self->read);
    else if (loads)
        WITHOUT_GIL(status =
                        tandem_get_or_load(self->cache, key, full, load_one, &context, &value));
    else
        WITHOUT_GIL(status = tandem_get(self->cache, key, full, &value));
    return conclude(self, status, &value);
}

static PyObject *reserve(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *cache, *name, *options;
    tandem_bytes key;
    if (!PyArg_ParseTuple(args, "OOO", &cache, &name, &options) || !bytes_of(name, "a key", &key))
        return NULL;
    call *self = call_new(cache, Py_None, FOR_LOADS, options);
    if (!self) return NULL;
    if (!make_infos(self, 1)) return call_return(self, TANDEM_NO_MEMORY);

    prepare(self);
    tandem_buffer value = {0};
    tandem_load *reserved;
    tandem_status status;
    WITHOUT_GIL(status = tandem_reserve(self->cache, key, &self->given.options, &value, &reserved));
    if (reserved) self->result = (PyObject *)load_new(reserved, NULL, 0, true);
    return conclude(self, status, &value);
}

/* ---- Many ---- */

static bool make_batch(call *self, PyObject *names) {
    size_t count = (size_t)PyTuple_GET_SIZE(names);
    self->is_batch = true;
    self->count = count;
    self->keys = PyMem_Calloc(count, sizeof *self->keys);
    self->values = PyMem_Calloc(count, sizeof *self->values);
    self->statuses = PyMem_Calloc(count, sizeof *self->statuses);
    if (!self->keys || !self->values || !self->statuses) return PyErr_NoMemory();
    for (size_t i = 0; i < count; i++)
        if (!bytes_of(PyTuple_GET_ITEM(names, (Py_ssize_t)i), "a key", &self->keys[i]))
            return false;
    return make_infos(self, count);
}

static PyObject *read_many(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *cache, *route, *names, *options, *job;
    if (!PyArg_ParseTuple(args, "OOO!OO", &cache, &route, &PyTuple_Type, &names, &options, &job))
        return NULL;
    bool loads = job != Py_None;
    call *self = call_new(cache, route, loads ? FOR_LOADS : FOR_READS, options);
    if (!self) return NULL;
    if (!make_batch(self, names)) return call_return(self, TANDEM_INVALID);

    prepare(self);
    errand context = {.job = job};
    const tandem_options *full = &self->given.options;
    tandem_status status;
    if (self->async)
        status = (loads ? tandem_async_get_many_or_load : tandem_async_get_many)(
            self->async, self->cache, self->keys, self->count, full, self->values, self->statuses,
            self, &self->read);
    else if (loads)
        WITHOUT_GIL(status =
                        tandem_get_many_or_load(self->cache, self->keys, self->count, full,
                                                load_many, &context, self->values, self->statuses));
    else
        WITHOUT_GIL(status = tandem_get_many(self->cache, self->keys, self->count, full,
                                             self->values, self->statuses));
    return call_return(self, status);
}

PyMethodDef read_functions[] = {{"read", read_one, METH_VARARGS, NULL},
                                {"reserve", reserve, METH_VARARGS, NULL},
                                {"read_many", read_many, METH_VARARGS, NULL},
                                {0}};
