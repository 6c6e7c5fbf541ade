#include "base/error.h"

#include <errno.h>
#include <stdio.h>

void tandem_format_line(char line[TANDEM_MESSAGE_SIZE], const char *format, va_list arguments) {
    if (vsnprintf(line, TANDEM_MESSAGE_SIZE, format, arguments) < 0) line[0] = '\0';
    for (char *at = line; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\x7f') *at = '?';
}

void tandem_explain(const char *format, ...) {
    char line[TANDEM_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    tandem_format_line(line, format, arguments);
    va_end(arguments);
    tandem_set_last_error(line);
}

void tandem_explain_system(int error_number, const char *doing) {
    errno = error_number;
    tandem_explain("%s: %m", doing);
}
