/* Short texts for people, returned by value. None has a control character. */
#ifndef TANDEM_LAB_TEXT_H
#define TANDEM_LAB_TEXT_H

#include "base/error.h"

typedef struct tandem_text {
    char text[TANDEM_MESSAGE_SIZE];
} tandem_text;

tandem_text tandem_say(const char *format, ...) TANDEM_PRINTF(1, 2);
tandem_text tandem_say_number(double number); /* 1,234 or 0.25 */
tandem_text tandem_say_bytes(double bytes);   /* 1.5 MiB */
tandem_text tandem_say_time(double seconds);  /* 250 ms or 1.5 h */

#endif
