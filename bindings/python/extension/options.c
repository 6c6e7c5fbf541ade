/* Keyword arguments, as the library's options. Durations are in seconds, and None is the default.
 */
#include "binding.h"

#include <math.h>

typedef enum field_kind {
    FLAG,
    INTEGER,
    WORD,
    DURATION,
    LIFETIME, /* above 0, since the library takes 0 for its default */
    PATIENCE, /* 0 is TANDEM_NONE, for the same reason */
    VERSION,
    TAGS,
    POSITION,
    FILTER,
    PRESENCE
} field_kind;

typedef struct field {
    const char *text;
    size_t offset;
    field_kind kind;
    int calls;
    PyObject *name;
} field;

#define OPTION(name, member, kind, calls) {#name, offsetof(arguments, member), kind, calls, NULL}
#define SETTING(name, kind) {#name, offsetof(tandem_config, name), kind, ~0, NULL}
#define SETTING_MS(name, kind) {#name, offsetof(tandem_config, name##_ms), kind, ~0, NULL}

enum { ANY_READ = FOR_READS | FOR_LOADS, ANY_WRITE = FOR_SETS | FOR_INVALIDATIONS };

static field option_fields[] = {
    OPTION(tags, tags, TAGS, ANY_READ | FOR_SETS | FOR_LOADED),
    OPTION(ttl, options.ttl_ms, LIFETIME, FOR_LOADS | FOR_SETS | FOR_LOADED),
    OPTION(fresh, options.fresh, FLAG, ANY_READ),
    OPTION(skip_local, options.skip_local, FLAG, ANY_READ),
    OPTION(no_store, options.no_store, FLAG, FOR_LOADS),
    OPTION(bypass, options.bypass, FLAG, FOR_LOADS),
    OPTION(skip_verify, options.skip_verify, FLAG, FOR_LOADS),
    OPTION(schema, options.schema, INTEGER, ANY_READ | FOR_SETS),
    OPTION(stale_ttl, options.stale_ttl_ms, PATIENCE, ANY_READ | FOR_SETS),
    OPTION(wait_timeout, options.wait_timeout_ms, PATIENCE, FOR_LOADS),
    OPTION(min_version, options.min_version, INTEGER, ANY_READ),
    OPTION(filter, filter, FILTER, ANY_READ),
    OPTION(info, wants_info, PRESENCE, ANY_READ),
    OPTION(background, background, FLAG, FOR_LOADS),
    OPTION(version, options.version, VERSION, ANY_WRITE | FOR_LOADED),
    OPTION(position, position, POSITION, ANY_WRITE),
    OPTION(repeat_after, options.repeat_after_ms, DURATION, ANY_WRITE),
    {0}};

static field config_fields[] = {SETTING(name, WORD),
                                SETTING(redis_url, WORD),
                                SETTING_MS(ttl, LIFETIME),
                                SETTING(ttl_jitter_percent, INTEGER),
                                SETTING_MS(not_found_ttl, DURATION),
                                SETTING(schema, INTEGER),
                                SETTING_MS(local_ttl, DURATION),
                                SETTING(local_max_bytes, INTEGER),
                                SETTING(local_shards, INTEGER),
                                SETTING(local_policy, WORD),
                                SETTING_MS(max_staleness, LIFETIME),
                                SETTING_MS(redis_timeout, LIFETIME),
                                SETTING_MS(wait_timeout, DURATION),
                                SETTING_MS(max_load, LIFETIME),
                                SETTING(max_connections, INTEGER),
                                SETTING(failover, WORD),
                                SETTING_MS(stale_ttl, DURATION),
                                SETTING(refresh_ahead_percent, INTEGER),
                                SETTING(max_concurrent_loads, INTEGER),
                                SETTING(max_loads_per_second, INTEGER),
                                SETTING(max_queued_loads, INTEGER),
                                SETTING_MS(outage_staleness, DURATION),
                                SETTING_MS(replica_lag, DURATION),
                                SETTING(guarded_reads, WORD),
                                SETTING(tls_ca_file, WORD),
                                SETTING(tls_cert_file, WORD),
                                SETTING(tls_key_file, WORD),
                                SETTING(tls_server_name, WORD),
                                SETTING(capture_path, WORD),
                                SETTING(capture_secret, WORD),
                                SETTING(capture_one_in, INTEGER),
                                SETTING(capture_max_bytes, INTEGER),
                                SETTING(verify_one_in, INTEGER),
                                SETTING_MS(verify_grace, DURATION),
                                {0}};

static bool intern_names(field *fields) {
    for (; fields->text; fields++) {
        fields->name = PyUnicode_InternFromString(fields->text);
        if (!fields->name) return false;
    }
    return true;
}

bool options_init(void) { return intern_names(option_fields) && intern_names(config_fields); }

/* Keywords are nearly always interned. */
static const field *find(const field *fields, int kind, PyObject *name) {
    const field *found = fields;
    while (found->text && found->name != name) found++;
    if (!found->text && PyUnicode_Check(name))
        for (found = fields; found->text && PyUnicode_Compare(found->name, name);) found++;
    if (found->calls & kind) return found;
    PyErr_Format(PyExc_TypeError, "unexpected keyword argument %R", name);
    return NULL;
}

/* ---- Single values ---- */

static bool refuse_type(PyObject *object, const char *what, const char *wanted) {
    PyErr_Format(PyExc_TypeError, "%s must be %s, not %s", what, wanted, Py_TYPE(object)->tp_name);
    return false;
}

static bool refuse(const char *what, const char *wanted) {
    raise_error(TANDEM_INVALID, PyUnicode_FromFormat("%s must be %s", what, wanted));
    return false;
}

bool bytes_of(PyObject *object, const char *what, tandem_bytes *bytes) {
    Py_ssize_t size = 0;
    if (PyUnicode_Check(object)) {
        bytes->data = PyUnicode_AsUTF8AndSize(object, &size);
    } else if (PyBytes_Check(object)) {
        bytes->data = PyBytes_AS_STRING(object);
        size = PyBytes_GET_SIZE(object);
    } else {
        return refuse_type(object, what, "str or bytes");
    }
    bytes->size = (size_t)size;
    if (bytes->data || !PyErr_ExceptionMatches(PyExc_UnicodeError)) return bytes->data != NULL;
    PyErr_Format(PyExc_TypeError, "%s has a lone surrogate, which UTF-8 cannot hold", what);
    return false;
}

bool integer_of(PyObject *object, const char *what, int64_t *number) {
    if (!PyIndex_Check(object)) return refuse_type(object, what, "an int");
    int overflow;
    *number = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow) return refuse(what, "within 64 bits");
    return *number != -1 || !PyErr_Occurred();
}

bool milliseconds_of(PyObject *seconds, const char *what, int64_t *ms) {
    if (PyBool_Check(seconds) || !(PyFloat_Check(seconds) || PyLong_Check(seconds)))
        return refuse_type(seconds, what, "a number of seconds");
    double exact = PyFloat_AsDouble(seconds) * 1000;
    if (exact < 0) PyErr_Clear(); /* an int too large for a float */
    if (!(exact >= 0 && exact <= (double)TANDEM_MAX_TIME_MS))
        return refuse(what, "from 0 seconds to ten years");
    *ms = exact > 0 && exact < 1 ? 1 : llround(exact);
    return true;
}

static bool word_of(PyObject *object, const char *what, const char **word) {
    tandem_bytes bytes;
    if (!bytes_of(object, what, &bytes)) return false;
    *word = bytes.data;
    return strlen(*word) == bytes.size || refuse(what, "free of NUL characters");
}

static bool convert(const field *wanted, PyObject *value, void *base) {
    void *place = (char *)base + wanted->offset;
    int64_t *number = place;
    switch (wanted->kind) {
    case FLAG: {
        int truth = PyObject_IsTrue(value);
        *(bool *)place = truth > 0;
        return truth >= 0;
    }
    case PRESENCE:
        return *(bool *)place = true;
    case WORD:
        return word_of(value, wanted->text, place);
    case INTEGER:
    case VERSION:
        return integer_of(value, wanted->text, number);
    default:
        if (!milliseconds_of(value, wanted->text, number)) return false;
        if (!*number && wanted->kind == PATIENCE) *number = TANDEM_NONE;
        return *number || wanted->kind != LIFETIME || refuse(wanted->text, "above 0 seconds");
    }
}

bool config_of(PyObject *dict, tandem_config *config) {
    PyObject *name, *value;
    for (Py_ssize_t at = 0; PyDict_Next(dict, &at, &name, &value);) {
        const field *wanted = find(config_fields, ~0, name);
        if (!wanted || (value != Py_None && !convert(wanted, value, config))) return false;
    }
    return true;
}

/* ---- A call's arguments ---- */

void arguments_init(arguments *given) {
    given->options = (tandem_options)TANDEM_OPTIONS_INIT;
    given->background = true;
    given->wants_info = false;
    given->tags = given->position = given->filter = NULL;
}

/* An iterator would be used up by the look in L1, and give the load no tags. */
static bool add_tags(arguments *given, PyObject *value) {
    if (PyUnicode_Check(value) || PyBytes_Check(value) || PyIter_Check(value))
        return refuse_type(value, "tags", "a list, a tuple or a set");
    given->tags = PySequence_Tuple(value);
    if (!given->tags) return false;
    size_t count = (size_t)PyTuple_GET_SIZE(given->tags);
    tandem_bytes *tags =
        count > TAGS_IN_PLACE ? PyMem_Calloc(count, sizeof *tags) : given->few_tags;
    if (!tags) return PyErr_NoMemory();
    given->options.tags = tags;
    given->options.tag_count = count;
    for (size_t i = 0; i < count; i++)
        if (!bytes_of(PyTuple_GET_ITEM(given->tags, (Py_ssize_t)i), "a tag", &tags[i]))
            return false;
    return true;
}

bool arguments_add(arguments *given, int kind, PyObject *name, PyObject *value) {
    const field *wanted = find(option_fields, kind, name);
    if (!wanted || value == Py_None) return wanted != NULL;
    switch (wanted->kind) {
    case TAGS:
        return add_tags(given, value);
    case POSITION:
        given->position = Py_NewRef(value);
        return bytes_of(value, "position", &given->options.position);
    case FILTER:
        given->options.filter = resource_hold(value, close_filter, "filter");
        given->filter = given->options.filter ? value : NULL;
        return given->filter != NULL;
    default:
        given->options.has_version |= wanted->kind == VERSION;
        return convert(wanted, value, given);
    }
}

bool arguments_add_all(arguments *given, int kind, PyObject *dict) {
    PyObject *name, *value;
    if (!PyDict_Check(dict)) return refuse_type(dict, "options", "a dict");
    for (Py_ssize_t at = 0; PyDict_Next(dict, &at, &name, &value);)
        if (!arguments_add(given, kind, name, value)) return false;
    return true;
}

void arguments_free(arguments *given) {
    if (given->options.tag_count > TAGS_IN_PLACE) PyMem_Free((void *)given->options.tags);
    Py_XDECREF(given->tags);
    Py_XDECREF(given->position);
    if (given->filter) resource_drop(given->filter);
}
