#include "feeds/relay/amqp_keeper.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/sync.h"
#include "feeds/relay/publisher.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TICK_MS = 100 };

/* The broker's heartbeats are left unread: the owner finds them before it checks their age. */
static void beat(tandem_amqp_keeper *self, uint64_t *beaten_ms) {
    if (pthread_mutex_trylock(&self->mutex)) return;
    uint64_t every_ms = (uint64_t)amqp_get_heartbeat(self->connection) * 1000 / 3;
    uint64_t now_ms = tandem_now_ms();
    if (every_ms && now_ms - *beaten_ms >= every_ms &&
        poll(&(struct pollfd){self->socket, POLLOUT, 0}, 1, 0) > 0) {
        amqp_send_frame(self->connection, &(amqp_frame_t){.frame_type = AMQP_FRAME_HEARTBEAT});
        *beaten_ms = now_ms;
    }
    pthread_mutex_unlock(&self->mutex);
}

static void *keep(void *argument) {
    tandem_amqp_keeper *self = argument;
    uint64_t beaten_ms = tandem_now_ms();
    while (poll(&(struct pollfd){self->end_event, POLLIN, 0}, 1, TICK_MS) <= 0) {
        uint64_t entered_ms = self->entered_ms;
        uint64_t allowed_ms =
            self->worker->is_stopping ? TANDEM_BROKER_GRACE_MS : TANDEM_BROKER_TIMEOUT_MS;
        if (entered_ms && tandem_now_ms() >= entered_ms + allowed_ms) {
            self->has_timed_out = true;
            shutdown(self->socket, SHUT_RDWR);
        }
        if (!entered_ms) beat(self, &beaten_ms);
    }
    return NULL;
}

static void release(tandem_amqp_keeper *self) {
    if (self->socket >= 0) close(self->socket);
    if (self->end_event >= 0) close(self->end_event);
    self->connection = NULL;
}

tandem_status tandem_amqp_keeper_start(tandem_amqp_keeper *self, tandem_worker *worker,
                                       amqp_connection_state_t connection) {
    *self = (tandem_amqp_keeper){.worker = worker,
                                 .connection = connection,
                                 .socket = fcntl(amqp_get_sockfd(connection), F_DUPFD_CLOEXEC, 0),
                                 .end_event = eventfd(0, EFD_CLOEXEC),
                                 .mutex = PTHREAD_MUTEX_INITIALIZER};
    if (self->socket >= 0 && self->end_event >= 0 &&
        tandem_spawn(&self->thread, "tandem-amqp", keep, self) == TANDEM_OK)
        return TANDEM_OK;
    int error = errno;
    release(self);
    return tandem_fail_system(TANDEM_UNAVAILABLE, error, "starting a thread for RabbitMQ");
}

void tandem_amqp_keeper_stop(tandem_amqp_keeper *self) {
    if (!self->connection) return;
    shutdown(self->socket, SHUT_RDWR);
    eventfd_write(self->end_event, 1);
    pthread_join(self->thread, NULL);
    release(self);
}

void tandem_amqp_enter(tandem_amqp_keeper *self) {
    self->entered_ms = tandem_now_ms();
    pthread_mutex_lock(&self->mutex);
}

void tandem_amqp_leave(tandem_amqp_keeper *self) {
    pthread_mutex_unlock(&self->mutex);
    self->entered_ms = 0;
}
