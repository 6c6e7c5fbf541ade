/* Lets Tandem's threads into Python, until the interpreter exits. From then on, those that are
 * inside are as daemon threads, and nothing may wait for them. */
#include "binding.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

unsigned fork_count;
bool was_used;

/* Sequentially consistent: a thread either sees `exiting`, or is seen in `entering`. */
static atomic_bool exiting;
static atomic_size_t entering;
static _Thread_local size_t callback_depth;
static _Thread_local bool runs_the_exit;

bool enter_python(PyGILState_STATE *state) {
    entering++;
    bool may_enter = !exiting;
    if (may_enter) *state = PyGILState_Ensure();
    entering--;
    callback_depth += may_enter;
    return may_enter;
}

void leave_python(PyGILState_STATE state) {
    PyGILState_Release(state);
    callback_depth--;
}

/* A daemon thread may come here while the library flushes, when there is no GIL left to take. */
PyGILState_STATE reenter_python(void) {
    while (!runs_the_exit && !Py_IsInitialized()) pause();
    return PyGILState_Ensure();
}

bool is_in_callback(void) { return callback_depth != 0; }

bool is_exiting(void) { return exiting; }

static void in_child(void) {
    fork_count++;
    was_used = false;
    entering = 0;
}

bool watch_forks(void) { return !pthread_atfork(NULL, NULL, in_child) || PyErr_NoMemory(); }

static PyObject *stop_callbacks(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    exiting = true;
    runs_the_exit = true;
    while (entering) WITHOUT_GIL(usleep(100));
    Py_RETURN_NONE;
}

static PyObject *get_was_used(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    return PyBool_FromLong(was_used);
}

PyMethodDef process_functions[] = {{"stop_callbacks", stop_callbacks, METH_NOARGS, NULL},
                                   {"was_used", get_was_used, METH_NOARGS, NULL},
                                   {0}};
