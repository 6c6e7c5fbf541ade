/* Collects what is wrong with a rules file. */
#ifndef TANDEM_FEEDS_RULES_PROBLEMS_H
#define TANDEM_FEEDS_RULES_PROBLEMS_H

#include "base/error.h"

#include <tandem/feeds/rules.h>

typedef struct tandem_problems {
    const char *path;
    tandem_rules_reporter report; /* or NULL */
    void *context;
    size_t errors;
    char first_error[TANDEM_MESSAGE_SIZE];
} tandem_problems;

void tandem_problems_add(tandem_problems *problems, tandem_log_level level, size_t line,
                         const char *format, ...) TANDEM_PRINTF(4, 5);

/* TANDEM_INVALID, with the first error as its message, if there has been any. */
tandem_status tandem_problems_status(const tandem_problems *problems);

/* The arguments of "%.*s" for users' bytes. */
#define TANDEM_SHOWN(bytes) (int)tandem_min((bytes).size, 100), (const char *)(bytes).data

#endif
