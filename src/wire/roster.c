#include "wire/roster.h"

#include <inttypes.h>
#include <stdio.h>

enum { LONGEST_HOST = 64 };

static bool is_plain(char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           (byte >= '0' && byte <= '9') || byte == '.' || byte == '-';
}

tandem_process_name tandem_wire_process(const char *host, uint64_t pid) {
    tandem_process_name name;
    size_t size = strnlen(host, LONGEST_HOST);
    for (size_t i = 0; i < size; i++) name.text[i] = (char)(is_plain(host[i]) ? host[i] : '_');
    (void)snprintf(name.text + size, sizeof name.text - size, ":%" PRIu64, pid);
    return name;
}

static void begin_line(tandem_builder *out, const char *name) {
    tandem_builder_add(out, tandem_str(name));
    tandem_builder_add_char(out, ':');
}

void tandem_roster_add_text(tandem_builder *out, const char *name, const char *value) {
    begin_line(out, name);
    tandem_builder_add(out, (tandem_bytes){value, strcspn(value, "\n")});
    tandem_builder_add_char(out, '\n');
}

void tandem_roster_add_number(tandem_builder *out, const char *name, uint64_t value) {
    begin_line(out, name);
    tandem_builder_add_decimal(out, value);
    tandem_builder_add_char(out, '\n');
}

static void add_counter(tandem_builder *out, const char *name, uint64_t now, uint64_t before) {
    begin_line(out, name);
    tandem_builder_add_decimal(out, now);
    tandem_builder_add_char(out, ',');
    tandem_builder_add_decimal(out, now - tandem_min(before, now));
    tandem_builder_add_char(out, '\n');
}

void tandem_roster_add_stats(tandem_builder *out, const tandem_stats *now,
                             const tandem_stats *before) {
#define COUNTER(name, help) add_counter(out, "+" #name, now->name, before->name);
#define GAUGE(name, help) tandem_roster_add_number(out, "=" #name, now->name);
    TANDEM_STATS(COUNTER, GAUGE)
}
