/* Opening a cache, and what it reports. */
#include "binding.h"

enum { LOOK_FOR_SIGNALS_MS = 200 };

tandem_status close_cache(void *pointer) { return tandem_close(pointer); }

/* The callbacks' context is a number, which _hooks looks up: it may outlive every Python object. */

static void on_log(void *context, tandem_log_level level, const char *message) {
    PyGILState_STATE state;
    if (!enter_python(&state)) {
        if (level == TANDEM_LOG_ERROR) (void)fprintf(stderr, "tandemcache: %s\n", message);
        return;
    }
    PyObject *type, *pending, *traceback;
    PyErr_Fetch(&type, &pending, &traceback);
    PyObject *result = PyObject_CallMethod(hooks, "log", "NiN", PyLong_FromVoidPtr(context),
                                           (int)level, text_of(message));
    if (!result) PyErr_WriteUnraisable(hooks);
    Py_XDECREF(result);
    PyErr_Restore(type, pending, traceback);
    leave_python(state);
}

static tandem_status on_credentials(void *context, tandem_credentials *credentials) {
    PyGILState_STATE state;
    if (!enter_python(&state)) return TANDEM_UNAVAILABLE;
    PyObject *type, *pending, *traceback;
    PyErr_Fetch(&type, &pending, &traceback);
    PyObject *pair = PyObject_CallMethod(hooks, "credentials", "N", PyLong_FromVoidPtr(context));
    const char *user, *password;
    tandem_status status = TANDEM_UNAVAILABLE;
    if (pair && pair != Py_None && PyArg_ParseTuple(pair, "zs", &user, &password))
        status = tandem_credentials_set(credentials, user, password);
    if (PyErr_Occurred()) PyErr_WriteUnraisable(hooks);
    Py_XDECREF(pair);
    PyErr_Restore(type, pending, traceback);
    leave_python(state);
    return status;
}

static PyObject *adopt(resource *self, tandem_cache *cache, tandem_status status) {
    self->pointer = cache;
    self->destroy = close_cache;
    return check(status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *open_cache(PyObject *Py_UNUSED(module), PyObject *args) {
    resource *self;
    PyObject *settings, *number;
    int has_credentials;
    tandem_config config = TANDEM_CONFIG_INIT;
    if (!PyArg_ParseTuple(args, "O!O!O!p", &handle_type, &self, &PyDict_Type, &settings,
                          &PyLong_Type, &number, &has_credentials) ||
        !config_of(settings, &config))
        return NULL;
    config.log = on_log;
    config.credentials = has_credentials ? on_credentials : NULL;
    config.log_context = config.credentials_context = PyLong_AsVoidPtr(number);
    tandem_cache *cache;
    tandem_status status;
    WITHOUT_GIL(status = tandem_open(&config, &cache));
    return adopt(self, cache, status);
}

static PyObject *open_namespace(PyObject *Py_UNUSED(module), PyObject *args) {
    resource *self;
    PyObject *object, *word;
    tandem_bytes name;
    if (!PyArg_ParseTuple(args, "O!OO", &handle_type, &self, &object, &word) ||
        !bytes_of(word, "a namespace", &name))
        return NULL;
    tandem_cache *parent = resource_get(object, close_cache, "cache"), *view;
    if (!parent) return NULL;
    tandem_status status = tandem_namespace(parent, name, &view);
    return adopt(self, view, status);
}

static PyObject *flush(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *object, *timeout;
    int64_t timeout_ms;
    if (!PyArg_ParseTuple(args, "OO", &object, &timeout) ||
        !milliseconds_of(timeout, "timeout", &timeout_ms))
        return NULL;
    tandem_cache *cache = resource_hold(object, close_cache, "cache");
    if (!cache) return NULL;
    tandem_status status;
    do {
        int64_t slice_ms = Py_MIN(timeout_ms, LOOK_FOR_SIGNALS_MS);
        WITHOUT_GIL(status = tandem_flush(cache, slice_ms));
        timeout_ms -= slice_ms;
    } while (status == TANDEM_TIMEOUT && timeout_ms && !PyErr_CheckSignals());
    resource_drop(object);
    return PyErr_Occurred() ? NULL : PyBool_FromLong(status == TANDEM_OK);
}

static PyObject *read_stats(PyObject *Py_UNUSED(module), PyObject *object) {
    tandem_cache *cache = resource_get(object, close_cache, "cache");
    if (!cache) return NULL;
    tandem_stats stats = tandem_get_stats(cache);
    PyObject *times = PyList_New(0);
    for (size_t i = 0; times && i < TANDEM_LOAD_BUCKETS; i++) {
        PyObject *count = PyLong_FromUnsignedLongLong(stats.load_times[i]);
        if (!count || PyList_Append(times, count)) Py_CLEAR(times);
        Py_XDECREF(count);
    }
#define FORMAT(name, help) "sK"
#define ITEM(name, help) , #name, (unsigned long long)stats.name
    return Py_BuildValue("{" TANDEM_STATS(FORMAT, FORMAT) "sN}" TANDEM_STATS(ITEM, ITEM),
                         "load_times", times);
}

/* Those that are closed are left out, so that a scrape may race with closing. */
static PyObject *write_metrics(PyObject *Py_UNUSED(module), PyObject *args) {
    size_t count = 0;
    tandem_cache **caches = PyMem_New(tandem_cache *, (size_t)PyTuple_GET_SIZE(args));
    if (!caches) return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(args) && !PyErr_Occurred(); i++) {
        PyObject *object = PyTuple_GET_ITEM(args, i);
        if (!PyObject_TypeCheck(object, &handle_type) || resource_is_open((resource *)object))
            caches[count++] = resource_get(object, close_cache, "cache");
    }
    tandem_buffer text = {0};
    PyObject *page = !PyErr_Occurred() && check(tandem_metrics_text(caches, count, &text))
                         ? text_of(text.data)
                         : NULL;
    tandem_buffer_free(&text);
    PyMem_Free((void *)caches);
    return page;
}

PyMethodDef cache_functions[] = {{"open_cache", open_cache, METH_VARARGS, NULL},
                                 {"open_namespace", open_namespace, METH_VARARGS, NULL},
                                 {"flush", flush, METH_VARARGS, NULL},
                                 {"stats", read_stats, METH_O, NULL},
                                 {"metrics", write_metrics, METH_VARARGS, NULL},
                                 {0}};
