/* Python's values as bytes and a format, and back. */
#include "binding.h"

static PyObject *codec_name, *dumps_name, *loads_name;

bool values_init(void) {
    codec_name = PyUnicode_InternFromString("_codec");
    dumps_name = PyUnicode_InternFromString("dumps");
    loads_name = PyUnicode_InternFromString("loads");
    return codec_name && dumps_name && loads_name;
}

static PyObject *encode_built_in(PyObject *value, tandem_format *format) {
    *format = PyBytes_CheckExact(value)     ? TANDEM_FORMAT_BYTES
              : PyUnicode_CheckExact(value) ? TANDEM_FORMAT_TEXT
                                            : TANDEM_FORMAT_JSON;
    return *format == TANDEM_FORMAT_JSON ? json_encode(value) : Py_NewRef(value);
}

PyObject *encode(PyObject *cache, PyObject *value, tandem_bytes *bytes, tandem_format *format) {
    if (value == Py_None)
        return PyErr_Format(PyExc_TypeError, "None means not found, so it cannot be a value");
    PyObject *codec = PyObject_GetAttr(cache, codec_name);
    if (!codec) return NULL;
    *format = TANDEM_FORMAT_OTHER;
    PyObject *owner = codec == Py_None ? encode_built_in(value, format)
                                       : PyObject_CallMethodOneArg(codec, dumps_name, value);
    Py_DECREF(codec);
    if (owner && !bytes_of(owner, "the encoded value", bytes)) Py_CLEAR(owner);
    return owner;
}

/* Takes `data`. */
static PyObject *decode_other(PyObject *cache, PyObject *data) {
    PyObject *codec = data ? PyObject_GetAttr(cache, codec_name) : NULL, *value = NULL;
    if (codec == Py_None)
        PyErr_SetString(PyExc_ValueError, "it was stored with a codec, and this cache has none");
    else if (codec)
        value = PyObject_CallMethodOneArg(codec, loads_name, data);
    Py_XDECREF(codec);
    Py_XDECREF(data);
    return value;
}

PyObject *decode(PyObject *cache, tandem_bytes bytes, tandem_format format) {
    Py_ssize_t size = (Py_ssize_t)bytes.size;
    if (format == TANDEM_FORMAT_TEXT) return PyUnicode_DecodeUTF8(bytes.data, size, NULL);
    if (format == TANDEM_FORMAT_JSON) return json_decode(bytes);
    PyObject *data = PyBytes_FromStringAndSize(bytes.data, size);
    return format == TANDEM_FORMAT_BYTES ? data : decode_other(cache, data);
}

PyObject *answer_with(int status, PyObject *payload, const tandem_info *info) {
    if (!info) return Py_BuildValue("iNO", status, payload, Py_None);
    return Py_BuildValue("iN(iiLL)", status, payload, (int)info->source, (int)info->expired,
                         (long long)info->age_ms, (long long)info->version);
}

static PyObject *take_exception(void) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    if (traceback) PyException_SetTraceback(error, traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    return error;
}

PyObject *answer_of_read(PyObject *cache, tandem_status status, tandem_bytes value,
                         tandem_format format, const tandem_info *info) {
    PyObject *payload = status == TANDEM_OK ? decode(cache, value, format) : Py_NewRef(Py_None);
    if (payload) return answer_with((int)status, payload, info);
    return answer_with(UNDECODABLE, take_exception(), info);
}
