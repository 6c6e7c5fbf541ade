#include "support/require.h"
#include "support/wait.h"
#include "torture/draw.h"
#include "torture/faults.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int draw_slot(const rig *run, uint64_t *random) {
    static const char *const busy[] = {"bus:0", "bus:0", "k:row:0", "k:derived:0", "t:tag:0"};
    char name[64];
    FORMAT(name, CACHE_NAME ":@%s", busy[draw(random, COUNT_OF(busy))]);
    return rig_slot_of(run, name);
}

/* ---- Crashes ---- */

static void crash(strike *blow) { server_kill(blow->server); }

static void restart(strike *blow) { rig_restart_server(blow->run, blow->server); }

static void restart_empty(strike *blow) {
    char path[128];
    unlink(FORMAT(path, "%s/dump.rdb", blow->server->directory));
    restart(blow);
}

static void snapshot(strike *blow) { server_snapshot(blow->server); }

static void restore(strike *blow) {
    crash(blow);
    restart(blow);
}

static void freeze(strike *blow) { server_freeze(blow->server); }

static void thaw(strike *blow) { server_thaw(blow->server); }

/* ---- Failovers: the replica lacks the latest invalidations ---- */

static void let_replica_lag(const strike *blow) {
    topology_stop_replication(blow->run->topology, blow->server);
    sleep_ms((int64_t)blow->run->options.staleness_ms / 2);
}

static void crash_and_fail_over(strike *blow) {
    let_replica_lag(blow);
    crash(blow);
    topology_fail_over(blow->run->topology, blow->slot);
}

static void depose(strike *blow) {
    topology_isolate(blow->run->topology, blow->server);
    topology_fail_over(blow->run->topology, blow->slot);
}

static void rejoin(strike *blow) { topology_rejoin(blow->run->topology); }

static void set_all_but_primary(const strike *blow, proxy_mode mode) {
    for (size_t i = 0; i < blow->run->server_count; i++)
        if (blow->run->servers[i] != blow->server)
            proxy_set(blow->run->proxies[blow->worker][i], PROXY_ALL, mode);
}

/* One worker goes on invalidating on the old primary, while the others fill the new one. */
static void depose_in_secret(strike *blow) {
    set_all_but_primary(blow, PROXY_BLACK_HOLE);
    depose(blow);
}

static void reveal_and_rejoin(strike *blow) {
    set_all_but_primary(blow, PROXY_PASS);
    rejoin(blow);
}

/* ---- Resharding ---- */

static void begin_move(strike *blow) {
    test_topology *cluster = blow->run->topology;
    do blow->heir = topology_primary(cluster, (int)draw(&blow->random, SLOT_COUNT));
    while (blow->heir == blow->server);
    cluster_begin_move(cluster, blow->slot, blow->heir);
    cluster_move_keys(cluster, blow->slot, blow->heir, 1);
}

static void finish_move(strike *blow) {
    cluster_finish_move(blow->run->topology, blow->slot, blow->heir);
}

/* ---- Lost data ---- */

static void flush_data(strike *blow) { server_run(blow->server, "FLUSHALL"); }

static void flush_scripts(strike *blow) { server_run(blow->server, "SCRIPT FLUSH"); }

static long long memory_figure(const test_server *server, const char *label) {
    redisReply *info = server_command(server, "INFO memory");
    long long figure = strtoll(strstr(info->str, label) + strlen(label), NULL, 10);
    freeReplyObject(info);
    return figure;
}

/* Just under what it uses, so that it evicts some keys, or refuses some writes, and not all. */
static void limit_memory(strike *blow) {
    long long used = memory_figure(blow->server, "used_memory:") -
                     memory_figure(blow->server, "mem_not_counted_for_evict:");
    server_run(blow->server, "CONFIG SET maxmemory-policy %s maxmemory %lld", blow->kind->policy,
               used - draw(&blow->random, 100000));
}

static void lift_limit(strike *blow) { server_run(blow->server, "CONFIG SET maxmemory 0"); }

#define OUT_OF_MEMORY(name) {"out of memory, " name, limit_memory, lift_limit, .policy = (name)}

const fault server_faults[] = {
    {"Redis killed", crash, .heal = restart_empty},
    {"Redis frozen", freeze, .heal = thaw},
    {"Redis restored from a snapshot", snapshot, .heal = restore},
    {"failover, primary dead", crash_and_fail_over, restart, .least = SENTINEL},
    {"failover, primary still answering", depose, rejoin, SENTINEL, .flags = FAULT_DEPOSES},
    {"failover hidden from a client", depose_in_secret, reveal_and_rejoin, SENTINEL,
     .flags = FAULT_DEPOSES},
    {"slot moved", begin_move, finish_move, .least = CLUSTER},
    {"data flushed", flush_data, .heal = NULL},
    {"scripts flushed", flush_scripts, .flags = FAULT_SPARES_LOADS},
    OUT_OF_MEMORY("noeviction"),
    OUT_OF_MEMORY("allkeys-lru"),
    OUT_OF_MEMORY("allkeys-lfu"),
    OUT_OF_MEMORY("allkeys-random"),
    OUT_OF_MEMORY("volatile-lru"),
    OUT_OF_MEMORY("volatile-lfu"),
    OUT_OF_MEMORY("volatile-random"),
    OUT_OF_MEMORY("volatile-ttl"),
};
const size_t server_fault_count = COUNT_OF(server_faults);
