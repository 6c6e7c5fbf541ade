/* TLS over a socket, never blocking and never raising SIGPIPE. Servers are always verified. */
#ifndef TANDEM_REDIS_TLS_H
#define TANDEM_REDIS_TLS_H

#include <sys/types.h>
#include <tandem.h>

typedef struct tandem_tls_context tandem_tls_context;
typedef struct ssl_st tandem_tls;

/* Reads the tls_ options of `config`. */
tandem_status tandem_tls_context_create(const tandem_config *config, tandem_tls_context **context);
void tandem_tls_context_destroy(tandem_tls_context *context);

/* `fd` must outlive the result, which is NULL if memory ran out. */
tandem_tls *tandem_tls_create(tandem_tls_context *context, int *fd, const char *host);
void tandem_tls_destroy(tandem_tls *tls);

/* Takes the handshake as far as it can. With TANDEM_OK, `*events` is what to poll for before the
 * next call, or 0 when it is done. */
tandem_status tandem_tls_handshake(tandem_tls *tls, short *events);

/* Like recv() and send() without waiting. EPROTO means that tandem_last_error() has the cause. */
ssize_t tandem_tls_read(tandem_tls *tls, void *data, size_t size);
ssize_t tandem_tls_write(tandem_tls *tls, const void *data, size_t size);

#endif
