/* The per-thread message behind tandem_last_error(). Set it once, where the cause is known. */
#ifndef TANDEM_BASE_ERROR_H
#define TANDEM_BASE_ERROR_H

#include "base/bytes.h"

#include <stdarg.h>

#define TANDEM_MESSAGE_SIZE 512

/* Formats one line. Control characters, which a server or a user may have supplied, become '?'. */
void tandem_format_line(char line[TANDEM_MESSAGE_SIZE], const char *format, va_list arguments)
    TANDEM_PRINTF(2, 0);

/* An argument may be tandem_last_error() itself. */
void tandem_explain(const char *format, ...) TANDEM_PRINTF(1, 2);
void tandem_explain_system(int error_number, const char *doing);

/* Each explains a failure and is its status. */
#define tandem_fail(status, ...) (tandem_explain(__VA_ARGS__), (tandem_status)(status))
#define tandem_fail_system(status, error_number, doing)                                            \
    (tandem_explain_system(error_number, doing), (tandem_status)(status))
#define tandem_no_memory() tandem_fail(TANDEM_NO_MEMORY, "out of memory")

static inline bool tandem_is_error(tandem_status status) { return status >= TANDEM_INVALID; }

#endif
