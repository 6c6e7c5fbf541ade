/* One line of `redis-cli monitor`, and what its command does to each key:
 *
 *     1700000000.123456 [0 10.0.0.7:50312] "SET" "user:1" "{\"id\":1}" "EX" "300"
 */
#ifndef TANDEM_LAB_MONITOR_H
#define TANDEM_LAB_MONITOR_H

#include "lab/input.h"

/* Zero it, and reuse it for each line. */
typedef struct tandem_monitor_line {
    uint64_t time_ms, database;
    uint32_t client;     /* its connection; in a script, that of the line before */
    tandem_bytes *words; /* unescaped, each followed by a NUL */
    size_t word_count, word_capacity;
    tandem_buffer text;
} tandem_monitor_line;

/* False if the line has no command. If it is not one that redis-cli prints, `input` fails too. */
bool tandem_monitor_parse(tandem_monitor_line *line, tandem_bytes text, tandem_input *input);
void tandem_monitor_line_free(tandem_monitor_line *line);

/* Whether the text that a file starts with has such a line. A NUL must follow it. */
bool tandem_is_monitor(tandem_bytes head);

typedef enum tandem_monitor_action {
    TANDEM_MONITOR_READ,
    TANDEM_MONITOR_STORE,  /* a whole value */
    TANDEM_MONITOR_CHANGE, /* a part of one, which may create it */
    TANDEM_MONITOR_DELETE,
    TANDEM_MONITOR_EXPIRE,
    TANDEM_MONITOR_FLUSH
} tandem_monitor_action;

typedef struct tandem_monitor_step {
    tandem_monitor_action action;
    tandem_bytes key;
    uint64_t value_size, ttl_ms; /* 0 if the command gives none */
} tandem_monitor_step;

/* Calls `take` for each key of a command that matters to a cache. */
void tandem_monitor_walk(const tandem_monitor_line *line,
                         void (*take)(void *context, const tandem_monitor_step *step),
                         void *context);

#endif
