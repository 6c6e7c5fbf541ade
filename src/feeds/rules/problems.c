#include "feeds/rules/problems.h"

#include <stdio.h>

void tandem_problems_add(tandem_problems *problems, tandem_log_level level, size_t line,
                         const char *format, ...) {
    char message[TANDEM_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    tandem_format_line(message, format, arguments);
    va_end(arguments);
    if (level == TANDEM_LOG_ERROR && !problems->errors++) {
        tandem_explain("%s:%zu: %s", problems->path, line, message);
        snprintf(problems->first_error, sizeof problems->first_error, "%s", tandem_last_error());
    }
    if (problems->report)
        problems->report(problems->context,
                         &(tandem_rules_problem){level, problems->path, line, message});
}

tandem_status tandem_problems_status(const tandem_problems *problems) {
    return problems->errors ? tandem_fail(TANDEM_INVALID, "%s", problems->first_error) : TANDEM_OK;
}
