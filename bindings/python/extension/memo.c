/* Parses a JSON text that keeps coming back only once. Each caller gets a copy of its dicts and
 * lists, which share the strings and numbers: for 1 KB that takes a third of a parse, or
 * two thirds if the processor's caches have lost them.
 *
 * Invariant: an entry is found by the whole of its text, so it is never stale, and no caller ever
 * sees the object that it holds. Any allocation may run Python code, which may come here again. */
#include "binding.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { SLOTS = 8192, SHORTEST = 64, LONGEST = 1 << 15, MOST_BYTES = 2 << 20 };

typedef struct slot {
    PyObject *text, *value;
    uint64_t challenger; /* the hash that missed last, unless a hit has come since */
} slot;

static slot slots[SLOTS];
static size_t held_bytes, hand;

static bool is_mutable(PyObject *value) {
    return PyDict_CheckExact(value) || PyList_CheckExact(value);
}

static PyObject *copy(PyObject *value);

static PyObject *copy_dict(PyObject *value) {
    PyObject *dict = PyDict_Copy(value), *key, *item;
    for (Py_ssize_t at = 0; dict && PyDict_Next(value, &at, &key, &item);) {
        if (!is_mutable(item)) continue;
        PyObject *own = copy(item);
        if (!own || PyDict_SetItem(dict, key, own)) Py_CLEAR(dict);
        Py_XDECREF(own);
    }
    return dict;
}

static PyObject *copy_list(PyObject *value) {
    PyObject *list = PyList_GetSlice(value, 0, PY_SSIZE_T_MAX);
    for (Py_ssize_t i = 0; list && i < PyList_GET_SIZE(value); i++) {
        PyObject *item = PyList_GET_ITEM(value, i);
        if (!is_mutable(item)) continue;
        PyObject *own = copy(item);
        if (!own || PyList_SetItem(list, i, own)) Py_CLEAR(list);
    }
    return list;
}

static PyObject *copy(PyObject *value) {
    if (!is_mutable(value)) return Py_NewRef(value);
    return PyDict_CheckExact(value) ? copy_dict(value) : copy_list(value);
}

/* Freeing what JSON gave runs no Python code. */
static void empty(slot *place) {
    if (place->text) held_bytes -= (size_t)PyBytes_GET_SIZE(place->text);
    Py_CLEAR(place->text);
    Py_CLEAR(place->value);
}

static void remember(slot *place, PyObject *text, PyObject *value) {
    empty(place);
    held_bytes += (size_t)PyBytes_GET_SIZE(text);
    while (held_bytes > MOST_BYTES) empty(&slots[hand++ % SLOTS]);
    *place = (slot){Py_NewRef(text), Py_NewRef(value), 0};
}

static bool holds(const slot *place, tandem_bytes text) {
    return place->text && (size_t)PyBytes_GET_SIZE(place->text) == text.size &&
           !memcmp(PyBytes_AS_STRING(place->text), text.data, text.size);
}

/* `place`, if given, is to remember it. */
static PyObject *parse(tandem_bytes bytes, slot *place) {
    PyObject *text = PyBytes_FromStringAndSize(bytes.data, (Py_ssize_t)bytes.size);
    PyObject *value = text ? json_parse(text) : NULL;
    if (value && place) remember(place, text, value);
    Py_XDECREF(text);
    return value;
}

PyObject *json_decode(tandem_bytes text) {
    if (text.size < SHORTEST || text.size > LONGEST) return parse(text, NULL);
    uint64_t hash = XXH3_64bits(text.data, text.size);
    slot *place = &slots[hash % SLOTS];
    bool is_held = holds(place, text), is_wanted = place->challenger == hash;
    place->challenger = is_held ? 0 : hash;
    if (!is_held && !is_wanted) return parse(text, NULL);
    PyObject *kept = is_held ? Py_NewRef(place->value) : parse(text, place);
    PyObject *value = kept ? copy(kept) : NULL;
    Py_XDECREF(kept);
    return value;
}
