#include "lab/text.h"

#include <math.h>

tandem_text tandem_say(const char *format, ...) {
    tandem_text said;
    va_list arguments;
    va_start(arguments, format);
    tandem_format_line(said.text, format, arguments);
    va_end(arguments);
    /* A terminal also obeys U+0080 to U+009F. */
    for (char *at = said.text; (at = strchr(at, '\xC2')); at++)
        if ((at[1] & 0xE0) == 0x80) at[0] = at[1] = '?';
    return said;
}

tandem_text tandem_say_number(double number) {
    if (number < 10) return tandem_say("%.2g", number);
    tandem_text digits = tandem_say("%.0f", number), said;
    char *into = said.text;
    for (size_t i = 0, size = strlen(digits.text); i <= size; i++) {
        if (i && i < size && (size - i) % 3 == 0) *into++ = ',';
        *into++ = digits.text[i];
    }
    return said;
}

tandem_text tandem_say_bytes(double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < TANDEM_COUNT(units); unit++) bytes /= 1024;
    return tandem_say("%g %s", round(bytes * 10) / 10, units[unit]);
}

tandem_text tandem_say_time(double seconds) {
    if (seconds < 1) return tandem_say("%.3g ms", seconds * 1000);
    if (seconds < 120) return tandem_say("%.3g s", seconds);
    return seconds < 7200 ? tandem_say("%.3g min", seconds / 60)
                          : tandem_say("%s h", tandem_say_number(seconds / 3600).text);
}
