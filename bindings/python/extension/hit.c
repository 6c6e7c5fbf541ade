/* The base of Cache: it answers L1 hits with no Python code and without releasing the GIL, and
 * hands everything else to the subclass. */
#include "binding.h"

enum { LARGEST_KEPT_BUFFER = 1 << 16 };

/* A hit has been copied out of it before any other thread, or Python code, can run. */
static tandem_buffer scratch;

typedef tandem_status peeker(tandem_cache *, tandem_bytes, const tandem_options *, tandem_buffer *);

/* A read that has a loader passes over a hit that is to be verified. */
static peeker *peeker_for(int kind) {
    return kind == FOR_LOADS ? tandem_peek_or_pass : tandem_peek;
}

/* The value; or `absent` if it is known not to exist; or NULL, with no exception for a miss. */
static inline __attribute__((always_inline)) PyObject *
look(PyObject *self, PyObject *name, const arguments *given, PyObject *absent, int kind) {
    tandem_bytes key;
    resource *handle = (resource *)self;
    if (!resource_is_open(handle)) return resource_get(self, close_cache, "cache");
    if (!bytes_of(name, "a key", &key) || (given && given->wants_info) || load_running())
        return NULL;
    tandem_status status =
        peeker_for(kind)(handle->pointer, key, given ? &given->options : NULL, &scratch);
    if (status == TANDEM_NOT_FOUND) return Py_NewRef(absent);
    if (status != TANDEM_OK) {
        check(status);
        return NULL;
    }
    PyObject *value = decode(self, (tandem_bytes){scratch.data, scratch.size}, scratch.format);
    if (scratch.capacity > LARGEST_KEPT_BUFFER) tandem_buffer_free(&scratch);
    if (!value && PyErr_ExceptionMatches(PyExc_Exception)) PyErr_Clear();
    return value;
}

/* For (key, second, **options). A call of any other shape is left to the subclass, as a miss. */
static PyObject *look_with_keywords(PyObject *self, PyObject *const *args, Py_ssize_t count,
                                    PyObject *names, int kind) {
    if (count != 2 && (count != 1 || kind == FOR_LOADS)) return NULL;
    PyObject *absent = count == 2 && kind == FOR_READS ? args[1] : Py_None;
    if (!names) return look(self, args[0], NULL, absent, kind);
    arguments given;
    arguments_init(&given);
    bool is_good = true;
    for (Py_ssize_t i = 0; is_good && i < PyTuple_GET_SIZE(names); i++) {
        PyObject *name = PyTuple_GET_ITEM(names, i);
        if (kind == FOR_READS && count == 1 && !PyUnicode_CompareWithASCIIString(name, "default"))
            absent = args[count + i];
        else
            is_good = arguments_add(&given, kind, name, args[count + i]);
    }
    PyObject *value = is_good ? look(self, args[0], &given, absent, kind) : NULL;
    arguments_free(&given);
    return value;
}

static PyObject *answer(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *names,
                        int kind, const char *fallback) {
    PyObject *value = look_with_keywords(self, args, count, names, kind);
    if (value || PyErr_Occurred()) return value;
    PyObject *method = PyObject_GetAttrString(self, fallback);
    if (!method) return NULL;
    value = PyObject_Vectorcall(method, args, (size_t)count, names);
    Py_DECREF(method);
    return value;
}

static PyObject *get(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    return answer(self, args, count, names, FOR_READS, "_get");
}

static PyObject *get_or_load(PyObject *self, PyObject *const *args, Py_ssize_t count,
                             PyObject *names) {
    return answer(self, args, count, names, FOR_LOADS, "_get_or_load");
}

/* (key, options, loads, absent). NotImplemented is a miss. */
static PyObject *hit(PyObject *self, PyObject *const *args, Py_ssize_t count,
                     PyObject *Py_UNUSED(names)) {
    if (count != 4) return PyErr_Format(PyExc_TypeError, "_hit() takes 4 arguments");
    arguments given;
    arguments_init(&given);
    int kind = args[2] == Py_True ? FOR_LOADS : FOR_READS;
    PyObject *value = arguments_add_all(&given, kind, args[1])
                          ? look(self, args[0], &given, args[3], kind)
                          : NULL;
    arguments_free(&given);
    return value || PyErr_Occurred() ? value : Py_NewRef(Py_NotImplemented);
}

static PyMethodDef methods[] = {
    {"get", FAST_METHOD(get),
     "get($self, key, /, default=None, **options)\n--\n\n"
     "Read a key from the nearest tier that has it, or return `default`."},
    {"get_or_load", FAST_METHOD(get_or_load),
     "get_or_load($self, key, /, loader, **options)\n--\n\n"
     "Read a key from the nearest tier that has it, or call `loader` and cache what it returns."},
    {"_hit", FAST_METHOD(hit), NULL},
    {0}};

PyTypeObject handle_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "tandemcache._core.Handle",
    .tp_basicsize = sizeof(resource),
    .tp_base = &resource_type,
    .tp_flags = Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_methods = methods,
};
