/* JSON, by orjson, for exactly the values that it gives back as they were. */
#include "binding.h"

#include <math.h>

enum { DEEPEST = 250 }; /* orjson stops at 255 */

static PyObject *dumps, *loads;

bool json_init(void) {
    PyObject *orjson = PyImport_ImportModule("orjson");
    if (!orjson) return false;
    dumps = PyObject_GetAttrString(orjson, "dumps");
    loads = dumps ? PyObject_GetAttrString(orjson, "loads") : NULL;
    Py_DECREF(orjson);
    return loads != NULL;
}

static bool refuse(const char *what, const char *type) {
    PyErr_Format(PyExc_TypeError,
                 "cannot cache %s%s: JSON would not give it back. Convert it, or give the cache a "
                 "codec",
                 what, type);
    return false;
}

/* orjson itself refuses lone surrogates, and integers past 64 bits. */
static bool survives(PyObject *value, int depth) {
    if (value == Py_None || PyBool_Check(value) || PyLong_CheckExact(value) ||
        PyUnicode_CheckExact(value))
        return true;
    if (PyFloat_CheckExact(value))
        return isfinite(PyFloat_AS_DOUBLE(value)) || refuse("NaN or an infinity", "");
    if (depth == DEEPEST) return refuse("a value that contains itself or nests this deep", "");
    if (PyList_CheckExact(value)) {
        for (Py_ssize_t i = 0; i < PyList_GET_SIZE(value); i++)
            if (!survives(PyList_GET_ITEM(value, i), depth + 1)) return false;
        return true;
    }
    if (!PyDict_CheckExact(value)) return refuse("a value of type ", Py_TYPE(value)->tp_name);
    PyObject *key, *item;
    for (Py_ssize_t at = 0; PyDict_Next(value, &at, &key, &item);) {
        if (!PyUnicode_CheckExact(key)) return refuse("a dict key of type ", Py_TYPE(key)->tp_name);
        if (!survives(item, depth + 1)) return false;
    }
    return true;
}

PyObject *json_encode(PyObject *value) {
    return survives(value, 0) ? PyObject_CallOneArg(dumps, value) : NULL;
}

PyObject *json_parse(PyObject *text) { return PyObject_CallOneArg(loads, text); }
