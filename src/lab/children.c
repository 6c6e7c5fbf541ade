#include "lab/children.h"

#include "base/random.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

tandem_status tandem_child_fork(pid_t *child) {
    pid_t parent = getpid();
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, no child could be waited for */
    pid_t forked = fork();
    *child = forked < 0 ? 0 : forked;
    if (forked < 0) return tandem_fail_system(TANDEM_SYSTEM, errno, "starting a process");
    if (!forked && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
        _exit(EXIT_FAILURE);
    return TANDEM_OK;
}

void tandem_child_kill(pid_t child) {
    if (child && waitpid(child, NULL, WNOHANG) == 0 && kill(child, SIGKILL) == 0)
        waitpid(child, NULL, 0);
}

/* While a socket is bound but not listening, the kernel gives its port to nobody else, and Redis
 * can still take it. SO_REUSEADDR comes last, or two runs could share a port. Returns it, or 0. */
static uint16_t reserve_port(int fd) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    bool is_bound = bind(fd, (void *)&address, sizeof address) == 0 &&
                    getsockname(fd, (void *)&address, &(socklen_t){sizeof address}) == 0 &&
                    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0;
    return is_bound ? ntohs(address.sin_port) : 0;
}

/* Its settings go in on standard input, since arguments would show the password to every user. */
static _Noreturn void become_redis(uint16_t port, const char *password, int log) {
    int settings = memfd_create("redis.conf", 0);
    dprintf(settings,
            "bind 127.0.0.1\nport %u\nrequirepass %s\nsave \"\"\ndir /\ndbfilename none-%u.rdb\n",
            port, password, port);
    if (dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0 &&
        lseek(settings, 0, SEEK_SET) == 0 && dup2(settings, STDIN_FILENO) >= 0) {
        setenv("LC_ALL", "C", 1); /* NOLINT(concurrency-mt-unsafe): a child has one thread */
        execlp("redis-server", "redis-server", "-", (char *)NULL);
        execlp("valkey-server", "valkey-server", "-", (char *)NULL);
    }
    dprintf(log, "neither redis-server nor valkey-server can be run from PATH\n");
    _exit(EXIT_FAILURE);
}

/* Only its own log shows that the port is its own. */
static tandem_status await_readiness(FILE *log) {
    char line[TANDEM_MESSAGE_SIZE] = "it said nothing";
    while (fgets(line, sizeof line, log))
        if (strstr(line, "Ready to accept connections")) return TANDEM_OK;
    return tandem_fail(TANDEM_SYSTEM, "cannot start a private Redis: %.*s; --url names another",
                       (int)strcspn(line, "\n"), line);
}

static tandem_status start_on(tandem_private_redis *redis, uint16_t port) {
    tandem_random random = {0};
    tandem_status status = tandem_random_seed(&random);
    if (status != TANDEM_OK) return status;
    char password[33];
    snprintf(password, sizeof password, "%016" PRIx64 "%016" PRIx64, tandem_random_next(&random),
             tandem_random_next(&random));
    snprintf(redis->url, sizeof redis->url, "redis://:%s@127.0.0.1:%u", password, port);

    int ends[2];
    if (pipe2(ends, O_CLOEXEC)) return tandem_fail_system(TANDEM_SYSTEM, errno, "making a pipe");
    status = tandem_child_fork(&redis->pid);
    if (status == TANDEM_OK && !redis->pid) become_redis(port, password, ends[1]);
    close(ends[1]);
    FILE *log = fdopen(ends[0], "r");
    if (!log) {
        close(ends[0]);
        return tandem_no_memory();
    }
    if (status == TANDEM_OK) status = await_readiness(log);
    fclose(log);
    return status;
}

tandem_status tandem_private_redis_start(tandem_private_redis *redis) {
    int reservation = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (reservation < 0) return tandem_fail_system(TANDEM_SYSTEM, errno, "opening a socket");
    uint16_t port = reserve_port(reservation);
    tandem_status status = port ? start_on(redis, port)
                                : tandem_fail_system(TANDEM_SYSTEM, errno, "finding a free port");
    close(reservation);
    return status;
}
