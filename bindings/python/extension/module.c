#include "binding.h"

PyObject *running_load, *hooks;

PyObject *text_of(const char *message) {
    return PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "backslashreplace");
}

PyObject *raise_error(tandem_status status, PyObject *message) {
    PyObject *error = PyObject_CallMethod(hooks, "error_for", "iN", (int)status, message);
    if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

bool check(tandem_status status) {
    if (status < TANDEM_INVALID) return true;
    raise_error(status, text_of(tandem_last_error()));
    return false;
}

static bool add_constants(PyObject *module) {
#define CONSTANT(name, text) {&#name[sizeof "TANDEM"], name},
    static const struct {
        const char *name;
        int value;
    } constants[] = {{"UNDECODABLE", UNDECODABLE}, TANDEM_STATUSES(CONSTANT)};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(constants); i++)
        if (PyModule_AddIntConstant(module, constants[i].name, constants[i].value)) return false;
    return !PyModule_AddStringConstant(module, "VERSION", tandem_version()) &&
           !PyModule_AddStringConstant(module, "METRICS_TYPE", TANDEM_METRICS_TYPE) &&
           !PyModule_AddObjectRef(module, "running_load", running_load);
}

static bool add_members(PyObject *module) {
    PyTypeObject *types[] = {&resource_type, &handle_type, &load_type, &call_type, &port_type};
    PyMethodDef *functions[] = {process_functions, cache_functions, read_functions, write_functions,
                                filter_functions};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(types); i++)
        if (PyModule_AddType(module, types[i])) return false;
    for (size_t i = 0; i < Py_ARRAY_LENGTH(functions); i++)
        if (PyModule_AddFunctions(module, functions[i])) return false;
    return add_constants(module);
}

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tandemcache._core",
                                     .m_size = -1};
    hooks = PyImport_ImportModule("tandemcache._hooks");
    running_load = hooks ? PyContextVar_New("tandemcache.load", Py_None) : NULL;
    if (!running_load || !options_init() || !values_init() || !json_init() || !watch_forks())
        return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (module && !add_members(module)) Py_CLEAR(module);
    return module;
}
