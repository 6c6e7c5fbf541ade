/* A tandem_async, with the calls that are under way on it. Only its event loop's thread uses it. */
#include "binding.h"

typedef struct port {
    resource base;
    call *calls; /* each is a reference */
} port;

tandem_status close_port(void *pointer) {
    tandem_async_close(pointer);
    return TANDEM_OK;
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *object;
    if (!PyArg_ParseTuple(args, "O", &object)) return NULL;
    tandem_cache *cache = resource_hold(object, close_cache, "cache");
    if (!cache) return NULL;
    resource *self = resource_new(type, close_port, false);
    if (self) {
        tandem_async *async;
        tandem_status status;
        WITHOUT_GIL(status = tandem_async_open(cache, &async));
        self->pointer = async;
        if (!check(status)) Py_CLEAR(self);
    }
    resource_drop(object);
    return (PyObject *)self;
}

void port_adopt(PyObject *object, call *started) {
    port *self = (port *)object;
    started->next = self->calls;
    if (self->calls) self->calls->previous = started;
    self->calls = (call *)Py_NewRef(started);
}

static void let_go(port *self, call *ended) {
    *(ended->previous ? &ended->previous->next : &self->calls) = ended->next;
    if (ended->next) ended->next->previous = ended->previous;
    ended->read = NULL;
    Py_CLEAR(ended->waiter);
    Py_DECREF(ended);
}

static PyObject *content_of(call *from, const tandem_event *event) {
    if (event->kind == TANDEM_EVENT_LOAD)
        return (PyObject *)load_new(event->load, from->is_batch ? event->loads : NULL,
                                    event->load_count, true);
    if (event->kind == TANDEM_EVENT_REFRESHED) Py_RETURN_NONE;
    if (from->is_batch || !from->read || event->status >= TANDEM_INVALID)
        return call_answer(from, event->status, event->message);
    return answer_of_read(from->cache_object, event->status, event->value, event->format,
                          from->given.wants_info ? &event->info : NULL);
}

static PyObject *next_event(PyObject *object) {
    port *self = (port *)object;
    tandem_event event;
    if (!resource_is_open(&self->base) || !tandem_async_next(self->base.pointer, &event))
        return NULL;
    call *from = event.context;
    self->base.users++; /* a codec could close it */
    PyObject *content = content_of(from, &event);
    PyObject *item =
        content ? PyTuple_Pack(3, from->waiter, content, event.last ? Py_True : Py_False) : NULL;
    Py_XDECREF(content);
    if (event.last) let_go(self, from);
    resource_drop(Py_NewRef(object));
    return item;
}

static PyObject *get_descriptor(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    tandem_async *async = resource_get(self, close_port, "port");
    return async ? PyLong_FromLong(tandem_async_fd(async)) : NULL;
}

static PyObject *is_idle(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    return PyBool_FromLong(!((port *)self)->calls);
}

/* The library writes into the calls until it is closed, which at exit it is not. */
static void deallocate(PyObject *object) {
    port left = *(port *)object;
    resource_type.tp_dealloc(object);
    if (is_exiting()) return;
    for (call *pending = left.calls; pending; pending = pending->next) pending->read = NULL;
    while (left.calls) let_go(&left, left.calls);
}

static PyMethodDef methods[] = {
    {"fileno", get_descriptor, METH_NOARGS, NULL}, {"is_idle", is_idle, METH_NOARGS, NULL}, {0}};

PyTypeObject port_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "tandemcache._core.Port",
    .tp_basicsize = sizeof(port),
    .tp_base = &resource_type,
    .tp_new = create,
    .tp_dealloc = deallocate,
    .tp_iter = PyObject_SelfIter,
    .tp_iternext = next_event,
    .tp_methods = methods,
};
