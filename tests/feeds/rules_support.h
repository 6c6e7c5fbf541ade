/* For tests of the rules: loading them from text, and writing down what they give. */
#ifndef TANDEM_TESTS_RULES_SUPPORT_H
#define TANDEM_TESTS_RULES_SUPPORT_H

#include "base/unit.h"

#include <stdio.h>
#include <sys/mman.h>
#include <tandem/feeds/rules.h>
#include <unistd.h>

/* Items with ", " between them. */
typedef struct transcript {
    char text[1 << 15];
    size_t size;
} transcript;

static inline TANDEM_PRINTF(2, 3) void write_down(transcript *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    out->size +=
        (size_t)vsnprintf(out->text + out->size, sizeof out->text - out->size, format, arguments);
    va_end(arguments);
    REQUIRE(out->size < sizeof out->text);
}

static inline void write_problem(void *context, const tandem_rules_problem *problem) {
    transcript *out = context;
    write_down(out, "%s%zu: %s", out->size ? ", " : "", problem->line, problem->message);
}

/* As in "key team:8/members v7 +500". A stand-in for narrower events ends with '!'. */
static inline tandem_status write_event(void *context, const tandem_feeds_event *event,
                                        const char *widened) {
    transcript *out = context;
    write_down(out, "%s%s%s", out->size ? ", " : "", tandem_feeds_kind_name(event->kind),
               event->depth || event->target.size ? " " : "");
    for (size_t i = 0; i < event->depth; i++)
        write_down(out, "%.*s/", (int)event->within[i].size, (const char *)event->within[i].data);
    write_down(out, "%.*s", (int)event->target.size, (const char *)event->target.data);
    if (event->version) write_down(out, " v%lld", (long long)event->version);
    if (event->delay_ms) write_down(out, " +%lld", (long long)event->delay_ms);
    if (widened) write_down(out, "!");
    return TANDEM_OK;
}

/* NULL if they have mistakes. */
static inline tandem_rules *try_rules(tandem_bytes yaml, transcript *problems) {
    int file = memfd_create("rules", 0);
    REQUIRE(file >= 0 && write(file, yaml.data, yaml.size) == (ssize_t)yaml.size);
    char path[40];
    tandem_rules *rules;
    *problems = (transcript){0};
    tandem_status status =
        tandem_rules_read(FORMAT(path, "/dev/fd/%d", file), write_problem, problems, &rules);
    close(file);
    assert_int_equal(status, problems->size ? TANDEM_INVALID : TANDEM_OK);
    return rules;
}

/* `yaml` is what follows the version. */
static inline tandem_rules *load_rules(const char *yaml) {
    char whole[4096];
    transcript problems;
    tandem_rules *rules = try_rules(tandem_str(FORMAT(whole, "version: 1\n%s", yaml)), &problems);
    assert_string_equal(problems.text, "");
    return rules;
}

#endif
