/* Keeps SIGPIPE from the host while this thread uses a client library that may raise it. The calls
 * come in pairs, which may nest. */
#ifndef TANDEM_FEEDS_DB_SIGPIPE_H
#define TANDEM_FEEDS_DB_SIGPIPE_H

void tandem_sigpipe_hold(void);
void tandem_sigpipe_release(void);

#endif
