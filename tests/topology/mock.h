/* A stand-in on loopback for a server that cannot be had: an old one, a proxy, one that lies.
 *
 * Any thread may call. It refuses whatever command it has not been given a reply for.
 */
#ifndef TANDEM_TESTS_MOCK_H
#define TANDEM_TESTS_MOCK_H

#include <stdbool.h>

typedef struct test_mock test_mock;

test_mock *mock_create(void);
void mock_destroy(test_mock *mock);

int mock_port(const test_mock *mock);
const char *mock_url(const test_mock *mock);

/* Sets the reply to the commands that start with `command`, their words joined by spaces. The
 * latest rule that fits is used. The reply is RESP with '|' between its lines and no lengths for
 * strings: "*2|$text|:1". */
void mock_on(test_mock *mock, const char *command, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define MOCK_SILENCE "(silence)"
#define MOCK_HANG_UP "(hang up)"

/* Sets the replies to INFO, TIME and PING. The ids of its run and its history are those characters,
 * repeated. */
void mock_info(test_mock *mock, const char *version, const char *mode, const char *role,
               const char ids[2]);

/* How many times `text` has arrived, as raw bytes. */
int mock_received(test_mock *mock, const char *text);

#endif
