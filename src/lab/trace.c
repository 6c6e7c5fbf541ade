#include "lab/trace.h"

#include "base/hash.h"
#include "lab/columns.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { KEYS, CSV };

const tandem_trace_format tandem_trace_formats[] = {
    [KEYS] = {"keys", NULL, tandem_read_keys, "one key per line"},
    [CSV] = {"csv", ".csv", tandem_read_csv, "a table with a header, separated by , ; | or tabs"},
    {"tsv", ".tsv", tandem_read_csv, "the same"},
    {"lis", ".lis", tandem_read_lis, "ARC: first block, count of blocks"},
    {"oracleGeneral", ".oracleGeneral", tandem_read_oracle, "libCacheSim's binary records"},
    {"twitter", NULL, tandem_read_twitter, "Twitter's cache traces"},
    {"meta", NULL, tandem_read_csv, "Meta's key-value traces"},
    {"be32", ".be32", tandem_read_be32, "big-endian 32-bit keys"},
    {"be64", ".be64", tandem_read_be64, "big-endian 64-bit keys"},
    {"capture", NULL, tandem_read_capture, "what the library records"},
    {"monitor", NULL, tandem_read_monitor, "the output of redis-cli monitor"},
    {0},
};

uint64_t tandem_name_id(tandem_bytes name) { return tandem_hash_inline(name, 0); }

tandem_status tandem_request_name(tandem_request *request, tandem_bytes key, tandem_input *input) {
    if (key.size > TANDEM_MAX_KEY_SIZE)
        return tandem_input_fail(input, "the key is %zu bytes; the limit is %d", key.size,
                                 TANDEM_MAX_KEY_SIZE);
    request->key = tandem_name_id(key);
    request->key_size = (uint16_t)key.size;
    return TANDEM_OK;
}

static bool is_standard_input(const tandem_trace *trace) { return strcmp(trace->path, "-") == 0; }

const char *tandem_trace_name(const tandem_trace *trace) {
    return is_standard_input(trace) ? "standard input" : trace->path;
}

const char *tandem_trace_short_name(const tandem_trace *trace) {
    const char *slash = strrchr(trace->path, '/');
    return slash ? slash + 1 : tandem_trace_name(trace);
}

static bool has_extension(const char *name, const char *extension) {
    const char *found = extension ? strcasestr(name, extension) : NULL;
    return found && strchr(".", found[strlen(extension)]);
}

static const tandem_trace_format *format_of(const tandem_trace *trace) {
    for (const tandem_trace_format *format = tandem_trace_formats; format->name; format++)
        if (trace->format ? strcasecmp(trace->format, format->name) == 0
                          : has_extension(tandem_trace_short_name(trace), format->extension))
            return format;
    return trace->format ? NULL : &tandem_trace_formats[trace->columns ? CSV : KEYS];
}

tandem_status tandem_trace_check(const tandem_trace *trace) {
    if (!trace->path)
        return trace->format || trace->columns || trace->encoding
                   ? tandem_fail(TANDEM_INVALID, "--format, --columns and --encoding need a trace")
                   : TANDEM_OK;
    const tandem_trace_format *format = format_of(trace);
    if (!format)
        return tandem_fail(TANDEM_INVALID, "unknown format '%s'; tandem simulate --help lists them",
                           trace->format);
    if (trace->columns && format->read != tandem_read_csv && format->read != tandem_read_twitter)
        return tandem_fail(TANDEM_INVALID, "--columns is for tables with a header: --format csv");
    tandem_columns columns = {0};
    tandem_status status = tandem_columns_choose(&columns, trace->columns);
    free(columns.choices);
    return status == TANDEM_OK ? tandem_encoding_check(trace->encoding) : status;
}

/* Not tmpfile(), which ignores TMPDIR. */
FILE *tandem_temporary_file(void) {
    const char *directory = secure_getenv("TMPDIR");
    char *path;
    if (asprintf(&path, "%s/tandem-XXXXXX", directory && *directory ? directory : "/tmp") < 0)
        return NULL;
    int fd = mkstemp(path);
    if (fd >= 0) unlink(path);
    free(path);
    return fd < 0 ? NULL : fdopen(fd, "w+");
}

static tandem_status spool(tandem_trace *trace) {
    FILE *copy = tandem_temporary_file();
    if (!copy) return tandem_fail_system(TANDEM_SYSTEM, errno, "making a temporary file");
    char block[1 << 16];
    ssize_t size;
    while ((size = read(fileno(trace->file), block, sizeof block)) > 0 &&
           fwrite(block, (size_t)size, 1, copy))
        continue;
    tandem_status status = TANDEM_OK;
    if (size || fflush(copy))
        status = tandem_fail_system(TANDEM_SYSTEM, errno, "copying the trace to a temporary file");
    tandem_trace_close(trace);
    trace->file = copy;
    trace->start = 0;
    return status;
}

tandem_status tandem_trace_open(tandem_trace *trace, bool twice) {
    tandem_status status = tandem_trace_check(trace);
    if (status != TANDEM_OK) return status;
    trace->reader = format_of(trace);
    trace->file = is_standard_input(trace) ? stdin : fopen(trace->path, "re");
    struct stat file;
    if (!trace->file || fstat(fileno(trace->file), &file))
        return tandem_fail_system(TANDEM_SYSTEM, errno, tandem_trace_name(trace));
    if (S_ISDIR(file.st_mode))
        return tandem_fail_system(TANDEM_SYSTEM, EISDIR, tandem_trace_name(trace));
    trace->start = S_ISREG(file.st_mode) ? lseek(fileno(trace->file), 0, SEEK_CUR) : -1;
    return twice && trace->start < 0 ? spool(trace) : TANDEM_OK;
}

void tandem_trace_close(tandem_trace *trace) {
    if (trace->file && trace->file != stdin) fclose(trace->file);
    trace->file = NULL;
}

tandem_status tandem_trace_read(tandem_trace *trace, tandem_sink *sink) {
    int fd = fileno(trace->file);
    if (trace->start >= 0) lseek(fd, trace->start, SEEK_SET);
    tandem_input input;
    tandem_status status = tandem_input_open(&input, fd, trace->encoding, &sink->progress);
    if (status == TANDEM_OK)
        status = tandem_guess_reader(trace, &input, &sink->facts)(trace, &input, sink);
    if (status == TANDEM_OK) status = input.status;
    tandem_input_close(&input);
    if (status == TANDEM_OK) return status;
    return tandem_fail(status, "%s: %s", tandem_trace_name(trace), tandem_last_error());
}
