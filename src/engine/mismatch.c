#include "engine/mismatch.h"

#include "wire/names.h"
#include "wire/record.h"

#include <inttypes.h>

/* A line of the log is short, and a long key must leave room for the tags. */
enum { LONGEST_QUOTE = 120 };

static void add(tandem_builder *line, const char *text) {
    tandem_builder_add(line, tandem_str(text));
}

static void add_quoted(tandem_builder *line, const char *before, tandem_bytes text) {
    add(line, before);
    add(line, "\"");
    size_t i = 0;
    for (size_t end = line->buffer.size + LONGEST_QUOTE; i < text.size && line->buffer.size < end;
         i++) {
        unsigned char byte = ((const unsigned char *)text.data)[i];
        bool is_plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
        tandem_builder_print(line, is_plain ? "%c" : "\\x%02X", byte);
    }
    add(line, i < text.size ? "\"..." : "\"");
}

/* Each step of a path is "/SIZE/NAME". */
static void add_namespaces(tandem_builder *line, tandem_bytes path) {
    const char *before = " in namespace ";
    for (size_t size; (size = tandem_wire_step_size(path)); before = "/") {
        const char *step = path.data, *name = (const char *)memchr(step + 1, '/', size - 1) + 1;
        add_quoted(line, before, (tandem_bytes){name, size - (size_t)(name - step)});
        path = tandem_bytes_after(path, size);
    }
}

static void add_tags(tandem_builder *line, tandem_bytes stamps) {
    size_t count = 0;
    tandem_bytes name;
    tandem_name_parts parts;
    for (tandem_token token; tandem_record_next_stamp(&stamps, &name, &token);)
        if (tandem_wire_parse_name(name, &parts) && parts.kind == TANDEM_KIND_TAG)
            add_quoted(line, count++ ? ", " : " with tags ", parts.text);
    if (!count) add(line, " with no tags");
}

void tandem_report_mismatch(tandem_report *report, tandem_bytes name, tandem_bytes stamps,
                            uint64_t age_ms) {
    tandem_name_parts key;
    tandem_builder line = {0};
    tandem_wire_parse_name(name, &key);
    add_quoted(&line, "key ", key.text);
    add_namespaces(&line, key.path);
    add_tags(&line, stamps);
    tandem_bytes text = tandem_builder_bytes(&line);
    tandem_log(report, TANDEM_LOG_ERROR,
               "mismatch: a value cached for %" PRIu64 " ms differed from its loader's, and no "
               "write invalidated it. It is invalidated now: %.*s",
               age_ms, (int)text.size, (const char *)text.data);
    tandem_builder_free(&line);
    tandem_count(report, mismatches);
}
