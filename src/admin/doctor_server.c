/* The doctor's look at one server's settings. All but the buffer limits come from INFO, since
 * managed services forbid CONFIG. */
#include "admin/doctor.h"

#include <inttypes.h>
#include <stdio.h>

#define MIB (UINT64_C(1) << 20)
#define FIELD(bytes) (int)(bytes).size, (const char *)(bytes).data

/* Redis's default for the soft limit, and a quarter of that for the hard one. */
#define SMALLEST_BUFFER (8 * MIB)

static bool read_number(const redisReply *info, const char *name, uint64_t *number) {
    return tandem_parse_number(tandem_info_field(info, name), UINT64_MAX, number);
}

static void leave_unchecked(tandem_doctor *doctor, const char *what, const char *remedy) {
    tandem_diagnose(doctor, TANDEM_VERDICT_UNCHECKED, remedy, "Redis does not tell this user %s",
                    what);
}

/* One that is too old has been refused already. */
static void examine_version(tandem_doctor *doctor, const redisReply *info) {
    doctor->check = "version";
    tandem_bytes valkey = tandem_info_field(info, "valkey_version");
    tandem_bytes version = valkey.size ? valkey : tandem_info_field(info, "redis_version");
    if (version.size)
        tandem_diagnose(doctor, TANDEM_VERDICT_FINE, "", "%s %.*s",
                        valkey.size ? "Valkey" : "Redis", FIELD(version));
    else
        leave_unchecked(doctor, "its version", "");
}

static void examine_eviction(tandem_doctor *doctor, tandem_bytes policy) {
    doctor->check = "eviction";
    if (!policy.size)
        leave_unchecked(doctor, "its maxmemory-policy", "");
    else if (tandem_bytes_equal(policy, tandem_str("noeviction")))
        tandem_diagnose(doctor, TANDEM_VERDICT_ADVICE,
                        "Set maxmemory-policy to allkeys-lru; or to volatile-lru if this Redis "
                        "also holds data that must stay.",
                        "maxmemory-policy is noeviction: once full, Redis caches nothing new");
    else if (tandem_bytes_equal(policy, tandem_str("volatile-ttl")))
        tandem_diagnose(doctor, TANDEM_VERDICT_ADVICE, "Set maxmemory-policy to volatile-lru.",
                        "maxmemory-policy is volatile-ttl, which evicts leases and guards first");
    else
        tandem_diagnose(doctor, TANDEM_VERDICT_FINE, "", "maxmemory-policy is %.*s", FIELD(policy));
}

static void examine_memory(tandem_doctor *doctor, const redisReply *info, tandem_bytes policy) {
    doctor->check = "memory";
    uint64_t used, most;
    tandem_bytes shown = tandem_info_field(info, "used_memory_human");
    if (!read_number(info, "used_memory", &used) || !read_number(info, "maxmemory", &most)) {
        leave_unchecked(doctor, "its maxmemory", "");
    } else if (!most) {
        tandem_diagnose(doctor, TANDEM_VERDICT_ADVICE,
                        "Set maxmemory, to about three quarters of what the host can spare.",
                        "%.*s in use, and no maxmemory: it can grow until the host kills it",
                        FIELD(shown));
    } else {
        bool is_tight =
            used >= most - most / 10 && tandem_bytes_equal(policy, tandem_str("noeviction"));
        tandem_bytes limit = tandem_info_field(info, "maxmemory_human");
        tandem_diagnose(doctor, is_tight ? TANDEM_VERDICT_ADVICE : TANDEM_VERDICT_FINE,
                        is_tight ? "Raise maxmemory, or let Redis evict." : "",
                        "%.*s in use, of a maxmemory of %.*s", FIELD(shown), FIELD(limit));
    }
}

static void examine_clients(tandem_doctor *doctor, const redisReply *info) {
    doctor->check = "clients";
    uint64_t connected, most;
    if (!read_number(info, "connected_clients", &connected) ||
        !read_number(info, "maxclients", &most))
        return;
    bool is_tight = connected >= most - most / 5;
    tandem_diagnose(doctor, is_tight ? TANDEM_VERDICT_ADVICE : TANDEM_VERDICT_FINE,
                    is_tight ? "Raise maxclients, or lower the instances' max_connections." : "",
                    "%" PRIu64 " connected, of a maxclients of %" PRIu64, connected, most);
}

/* Without Sentinel or Cluster nothing would promote one. */
static void examine_replicas(tandem_doctor *doctor, const redisReply *info) {
    const tandem_client *client = doctor->admin->client;
    doctor->check = "replicas";
    uint64_t count;
    if ((client->slots || client->pool.url.service) &&
        read_number(info, "connected_slaves", &count))
        tandem_diagnose(doctor, count ? TANDEM_VERDICT_FINE : TANDEM_VERDICT_ADVICE,
                        count ? "" : "Add one: nothing can take over from this primary.",
                        "%" PRIu64 " connected", count);
}

static void examine_buffers(tandem_doctor *doctor) {
    static const char setting[] = "client-output-buffer-limit";
    static const char remedy[] = "Set client-output-buffer-limit to \"pubsub 32mb 8mb 60\".";
    doctor->check = "buffers";
    const redisReply *reply = tandem_admin_ask(doctor->admin, doctor->node, &doctor->batch,
                                               TANDEM_WORDS("CONFIG", "GET", setting));
    char *at = strstr(tandem_map_field(reply, setting).data, "pubsub ");
    if (!at) {
        leave_unchecked(doctor, "its client-output-buffer-limit",
                        "See that its pubsub limits are 8mb or more, or allow +config|get.");
        return;
    }
    uint64_t hard = strtoull(at + strlen("pubsub "), &at, 10), soft = strtoull(at, &at, 10);
    uint64_t least = hard && soft ? tandem_min(hard, soft) : hard + soft;
    if (!least)
        tandem_diagnose(doctor, TANDEM_VERDICT_ADVICE, remedy,
                        "pubsub has no limit: one paused instance can fill Redis's memory");
    else if (least < SMALLEST_BUFFER)
        tandem_diagnose(doctor, TANDEM_VERDICT_ADVICE, remedy,
                        "a pubsub limit is %" PRIu64
                        " bytes: a burst of invalidations can disconnect the instances",
                        least);
    else
        tandem_diagnose(doctor, TANDEM_VERDICT_FINE, "",
                        "a subscriber may fall %" PRIu64 " MiB behind",
                        tandem_max(hard, soft) / MIB);
}

void tandem_examine_server(tandem_doctor *doctor) {
    const redisReply *info =
        tandem_admin_ask(doctor->admin, doctor->node, &doctor->batch, TANDEM_WORDS("INFO"));
    tandem_bytes policy = tandem_info_field(info, "maxmemory_policy");
    examine_version(doctor, info);
    examine_eviction(doctor, policy);
    examine_memory(doctor, info, policy);
    examine_clients(doctor, info);
    examine_replicas(doctor, info);
    examine_buffers(doctor);
}
