/* One run of a loader. Contexts that were copied from the loader's keep the object after it ends.
 */
#include "binding.h"

static tandem_status cancel_load(void *pointer) {
    return tandem_load_finish(pointer, TANDEM_CANCELLED);
}

load *load_new(tandem_load *whole, tandem_load *const *parts, size_t count, bool owned) {
    load *self = (load *)resource_new(&load_type, owned ? cancel_load : NULL, true);
    if (!self) {
        if (owned) cancel_load(whole);
        return NULL;
    }
    self->base.pointer = whole;
    if (!parts) return self;
    self->parts = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; self->parts && i < count; i++) {
        load *part = load_new(parts[i], NULL, 0, false);
        if (part)
            PyTuple_SET_ITEM(self->parts, (Py_ssize_t)i, (PyObject *)part);
        else
            Py_CLEAR(self->parts);
    }
    if (!self->parts) Py_CLEAR(self);
    return self;
}

static Py_ssize_t count_parts(const load *self) {
    return self->parts ? PyTuple_GET_SIZE(self->parts) : 0;
}

static resource *part_of(const load *self, Py_ssize_t index) {
    return (resource *)PyTuple_GET_ITEM(self->parts, index);
}

tandem_load *load_end(load *self) {
    for (Py_ssize_t i = 0; i < count_parts(self); i++) resource_take(part_of(self, i));
    return resource_take(&self->base);
}

tandem_load *load_running(void) {
    PyObject *found;
    if (PyContextVar_Get(running_load, NULL, &found)) {
        PyErr_Clear();
        return NULL;
    }
    Py_DECREF(found); /* the context keeps it */
    resource *self = (resource *)found;
    return Py_IS_TYPE(found, &load_type) && resource_is_open(self) ? self->pointer : NULL;
}

/* ---- Methods ---- */

static tandem_load *pointer_of(PyObject *self) {
    return resource_get(self, ((resource *)self)->destroy, "load");
}

static PyObject *get_key(PyObject *self, void *Py_UNUSED(closure)) {
    tandem_load *pointer = pointer_of(self);
    if (!pointer) return NULL;
    tandem_bytes key = tandem_load_key(pointer);
    return PyBytes_FromStringAndSize(key.data, (Py_ssize_t)key.size);
}

static PyObject *get_parts(PyObject *self, void *Py_UNUSED(closure)) {
    PyObject *parts = ((load *)self)->parts;
    return parts ? Py_NewRef(parts) : PyTuple_Pack(1, self);
}

/* Past a limit, the value is returned but not cached. */
static bool apply(tandem_load *pointer, const tandem_options *options) {
    for (size_t i = 0; i < options->tag_count; i++) tandem_load_add_tag(pointer, options->tags[i]);
    return (!options->ttl_ms || check(tandem_load_set_ttl(pointer, options->ttl_ms))) &&
           (!options->has_version || check(tandem_load_set_version(pointer, options->version)));
}

static PyObject *describe(PyObject *self, PyObject *options) {
    arguments given;
    arguments_init(&given);
    tandem_load *pointer = arguments_add_all(&given, FOR_LOADED, options) ? pointer_of(self) : NULL;
    bool done = pointer && apply(pointer, &given.options);
    arguments_free(&given);
    return done ? Py_NewRef(Py_None) : NULL;
}

static PyObject *supply(PyObject *self, PyObject *args) {
    PyObject *cache, *value;
    if (!PyArg_ParseTuple(args, "OO", &cache, &value)) return NULL;
    tandem_bytes bytes;
    tandem_format format;
    PyObject *owner = encode(cache, value, &bytes, &format);
    if (!owner) return NULL;
    tandem_load *pointer = pointer_of(self);
    bool done = pointer && check(tandem_load_set_format(pointer, format)) &&
                check(tandem_load_set_value(pointer, bytes));
    Py_DECREF(owner);
    return done ? Py_NewRef(Py_None) : NULL;
}

static PyObject *decline(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    tandem_load *pointer = pointer_of(self);
    if (!pointer) return NULL;
    tandem_load_decline(pointer);
    Py_RETURN_NONE;
}

static PyObject *route(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    tandem_load *pointer = pointer_of(self);
    if (!pointer) return NULL;
    const tandem_bytes *positions;
    size_t count;
    tandem_db_route answer = tandem_load_route(pointer, &positions, &count);
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *item = PyUnicode_DecodeUTF8(positions[i].data, (Py_ssize_t)positions[i].size,
                                              "surrogateescape");
        if (!item || PyList_Append(list, item)) Py_CLEAR(list);
        Py_XDECREF(item);
    }
    return Py_BuildValue("iN", (int)answer, list);
}

static PyObject *fail(PyObject *self, PyObject *args) {
    const char *message;
    if (!PyArg_ParseTuple(args, "y", &message)) return NULL;
    tandem_load *pointer = pointer_of(self);
    if (!pointer) return NULL;
    tandem_load_fail(pointer, message);
    Py_RETURN_NONE;
}

static PyObject *finish(PyObject *self, PyObject *args) {
    int status;
    if (!PyArg_ParseTuple(args, "i", &status)) return NULL;
    tandem_load *pointer = ((resource *)self)->destroy ? load_end((load *)self) : NULL;
    tandem_status result = TANDEM_OK;
    if (pointer) WITHOUT_GIL(result = tandem_load_finish(pointer, (tandem_status)status));
    return (int)result == status || check(result) ? Py_NewRef(Py_None) : NULL;
}

static void deallocate(PyObject *object) {
    load *self = (load *)object;
    for (Py_ssize_t i = 0; i < count_parts(self); i++) resource_take(part_of(self, i));
    Py_XDECREF(self->parts);
    resource_type.tp_dealloc(object);
}

static PyMethodDef methods[] = {{"describe", describe, METH_O, NULL},
                                {"supply", supply, METH_VARARGS, NULL},
                                {"decline", decline, METH_NOARGS, NULL},
                                {"route", route, METH_NOARGS, NULL},
                                {"fail", fail, METH_VARARGS, NULL},
                                {"finish", finish, METH_VARARGS, NULL},
                                {0}};
static PyGetSetDef properties[] = {
    {.name = "key", .get = get_key}, {.name = "parts", .get = get_parts}, {0}};

PyTypeObject load_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "tandemcache._core.Load",
    .tp_basicsize = sizeof(load),
    .tp_base = &resource_type,
    .tp_flags = Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .tp_dealloc = deallocate,
    .tp_methods = methods,
    .tp_getset = properties,
};
