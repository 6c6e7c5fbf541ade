/* Filters, and their builds. */
#include "binding.h"

tandem_status close_filter(void *pointer) {
    tandem_filter_close(pointer);
    return TANDEM_OK;
}

static PyObject *open_filter(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *object;
    resource *self;
    if (!PyArg_ParseTuple(args, "O!O", &resource_type, &self, &object)) return NULL;
    tandem_cache *cache = resource_hold(object, close_cache, "cache");
    if (!cache) return NULL;
    tandem_filter *filter = NULL;
    tandem_status status;
    WITHOUT_GIL(status = tandem_filter_open(cache, &filter));
    self->pointer = filter;
    self->destroy = close_filter;
    bool is_open = check(status);
    resource_drop(object);
    return is_open ? Py_NewRef(Py_None) : NULL;
}

static PyObject *is_ready(PyObject *Py_UNUSED(module), PyObject *object) {
    tandem_filter *filter = resource_get(object, close_filter, "filter");
    return filter ? PyBool_FromLong(tandem_filter_ready(filter)) : NULL;
}

static bool put_all(tandem_build *build, PyObject *keys) {
    PyObject *iterator = PyObject_GetIter(keys);
    if (!iterator) return false;
    bool is_good = true;
    for (PyObject *name; is_good && (name = PyIter_Next(iterator));) {
        tandem_bytes key;
        is_good = bytes_of(name, "a key", &key) && check(tandem_build_put(build, key));
        Py_DECREF(name);
    }
    Py_DECREF(iterator);
    return !PyErr_Occurred();
}

/* The keys are asked for only once the build has begun, so that no new row is missed. */
static bool fill_and_publish(tandem_build *build, PyObject *source, int64_t ttl_ms) {
    PyObject *keys = PyObject_CallNoArgs(source);
    bool is_full = keys && put_all(build, keys);
    Py_XDECREF(keys);
    tandem_status status = TANDEM_OK;
    if (is_full)
        WITHOUT_GIL(status = tandem_build_publish(build, ttl_ms));
    else
        WITHOUT_GIL(tandem_build_abandon(build));
    return is_full && check(status);
}

static PyObject *build_filter(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *object, *source, *ttl;
    long long capacity;
    double error_rate;
    int64_t ttl_ms;
    if (!PyArg_ParseTuple(args, "OOLdO", &object, &source, &capacity, &error_rate, &ttl) ||
        !milliseconds_of(ttl, "ttl", &ttl_ms))
        return NULL;
    tandem_filter *filter = resource_hold(object, close_filter, "filter");
    if (!filter) return NULL;
    tandem_build *build;
    tandem_status status;
    WITHOUT_GIL(status = tandem_build_begin(filter, capacity, error_rate, &build));
    bool is_built = check(status) && fill_and_publish(build, source, ttl_ms);
    resource_drop(object);
    return is_built ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef filter_functions[] = {{"open_filter", open_filter, METH_VARARGS, NULL},
                                  {"filter_is_ready", is_ready, METH_O, NULL},
                                  {"build_filter", build_filter, METH_VARARGS, NULL},
                                  {0}};
