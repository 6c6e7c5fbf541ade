/* The order of the doctor's checks, and those that are not of one server's settings. */
#include "admin/doctor.h"

#include "drivers/subscribe.h"
#include "engine/scope.h"
#include "redis/slots.h"

#include <inttypes.h>

void tandem_diagnose(tandem_doctor *doctor, tandem_doctor_verdict verdict, const char *remedy,
                     const char *format, ...) {
    char finding[TANDEM_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    tandem_format_line(finding, format, arguments);
    va_end(arguments);
    if (verdict > doctor->worst) doctor->worst = verdict;
    tandem_diagnosis diagnosis = {doctor->check, doctor->node ? doctor->node->label : "", verdict,
                                  finding, remedy};
    if (doctor->callback) doctor->callback(doctor->context, &diagnosis);
}

void tandem_diagnose_failure(tandem_doctor *doctor, const char *remedy) {
    tandem_diagnose(doctor, TANDEM_VERDICT_BROKEN, remedy, "%s", tandem_last_error());
}

static void diagnose_connection(tandem_doctor *doctor, tandem_status status) {
    doctor->check = "connection";
    tandem_diagnose_failure(
        doctor, status == TANDEM_REFUSED
                    ? "Correct the URL, the TLS options or the user's rights, as that says."
                    : "Check the address, that Redis runs as a primary, and the network to it.");
}

/* ---- Topology ---- */

static void examine_cluster(tandem_doctor *doctor) {
    const tandem_admin *admin = doctor->admin;
    size_t primaries = 0, unowned = 0;
    for (const tandem_node *node = NULL; (node = tandem_admin_next_primary(admin, node));)
        primaries++;
    for (size_t slot = 0; slot < TANDEM_SLOT_COUNT; slot++) unowned += !admin->client->slots[slot];
    if (unowned)
        tandem_diagnose(doctor, TANDEM_VERDICT_BROKEN, "Assign them: redis-cli --cluster fix.",
                        "%zu slots of the Cluster have no primary", unowned);
    else
        tandem_diagnose(doctor, TANDEM_VERDICT_FINE, "",
                        "a Cluster of %zu primaries; the channel is on %s", primaries,
                        admin->topology.watched->label);
}

static void examine_sentinels(tandem_doctor *doctor) {
    const tandem_pool *pool = &doctor->admin->client->pool;
    size_t answering = 0;
    for (const tandem_node *node = pool->nodes; node; node = node->next) {
        if (node->sentinel && node->probe_at_ms)
            tandem_diagnose(doctor, TANDEM_VERDICT_ADVICE, "Repair it, or take it out of the URL.",
                            "%s", node->reason);
        else
            answering += node->sentinel;
    }
    bool is_alone = pool->url.address_count == 1;
    tandem_diagnose(doctor, is_alone ? TANDEM_VERDICT_ADVICE : TANDEM_VERDICT_FINE,
                    is_alone ? "List every sentinel in the URL: Tandem does not discover others."
                             : "",
                    "%zu of %zu sentinels answer; the primary is %s", answering,
                    pool->url.address_count, doctor->admin->topology.watched->label);
}

static void examine_topology(tandem_doctor *doctor) {
    doctor->check = "topology";
    if (doctor->admin->client->slots)
        examine_cluster(doctor);
    else if (doctor->admin->client->pool.url.service)
        examine_sentinels(doctor);
    else
        tandem_diagnose(doctor, TANDEM_VERDICT_FINE, "", "one primary, at %s",
                        doctor->admin->topology.watched->label);
}

/* ---- Each primary ---- */

/* ACLs are not replicated, so each node is asked, about a key that it has. */
static bool has_rights(tandem_doctor *doctor) {
    tandem_admin *admin = doctor->admin;
    const tandem_route *slots = admin->client->slots;
    unsigned slot = 0;
    while (slots && slot + 1 < TANDEM_SLOT_COUNT && slots[slot] != doctor->node) slot++;
    tandem_builder key = {0};
    tandem_builder_add(&key, tandem_builder_bytes(&admin->engine->prefix));
    tandem_slot_root_name(&key, slot);
    tandem_status status =
        key.failed ? tandem_no_memory()
                   : tandem_check_rights(admin->engine, admin->client, tandem_builder_bytes(&key));
    tandem_builder_free(&key);
    doctor->check = "rights";
    if (status == TANDEM_OK)
        tandem_diagnose(doctor, TANDEM_VERDICT_FINE, "",
                        "this user has all that an instance needs");
    else
        tandem_diagnose_failure(doctor, status == TANDEM_REFUSED
                                            ? "Grant that with ACL SETUSER, on every node."
                                            : "See this server's log.");
    return status == TANDEM_OK;
}

static void examine_primary(tandem_doctor *doctor) {
    tandem_status status =
        tandem_topology_probe(&doctor->admin->topology, doctor->node, &(tandem_identity){0});
    if (status != TANDEM_OK) {
        diagnose_connection(doctor, status);
        return;
    }
    tandem_examine_server(doctor);
    if (has_rights(doctor)) tandem_examine_round_trip(doctor);
}

/* ---- The instances ---- */

static void advise_on_instances(tandem_doctor *doctor, const tandem_roster *roster) {
    if (!roster->count) {
        tandem_diagnose(doctor, TANDEM_VERDICT_UNCHECKED, "", "none has reported yet");
        return;
    }
    size_t unwell = 0, keeping = 0, dropping = 0;
    uint64_t mismatches = 0;
    for (size_t i = 0; i < roster->count; i++) {
        const tandem_instance *instance = roster->instances[i];
        unwell += instance->health != TANDEM_HEALTH_GOOD;
        keeping += !strcmp(instance->failover, "keep");
        dropping += !strcmp(instance->failover, "drop");
        mismatches += tandem_instance_reading(instance, "mismatches").value;
    }
    tandem_diagnose(doctor, unwell ? TANDEM_VERDICT_ADVICE : TANDEM_VERDICT_FINE,
                    unwell ? "See which, and why, with tandem top." : "", "%zu of %zu are healthy",
                    roster->count - unwell, roster->count);
    if (keeping && dropping)
        tandem_diagnose(doctor, TANDEM_VERDICT_ADVICE, "Give them all the same failover.",
                        "%zu have the failover \"keep\", and %zu \"drop\"", keeping, dropping);
    if (mismatches)
        tandem_diagnose(doctor, TANDEM_VERDICT_ADVICE,
                        "Some write is not followed by its invalidation: their logs name the keys.",
                        "they have found %" PRIu64 " stale values", mismatches);
}

static void examine_instances(tandem_doctor *doctor) {
    doctor->check = "instances";
    const char *doubt = tandem_admin_doubt(doctor->admin);
    tandem_roster *roster = NULL;
    if (doubt)
        tandem_diagnose(doctor, TANDEM_VERDICT_ADVICE,
                        "If some should be, check the name and the URL.", "%s", doubt);
    else if (tandem_admin_roster(doctor->admin, &roster) == TANDEM_OK)
        advise_on_instances(doctor, roster);
    else
        tandem_diagnose(doctor, TANDEM_VERDICT_UNCHECKED, "", "%s", tandem_last_error());
    tandem_roster_free(roster);
}

/* A Cluster with one primary down still has a map, and its other primaries are worth a look. */
tandem_doctor_verdict tandem_admin_doctor(tandem_admin *admin, tandem_diagnosis_callback callback,
                                          void *context) {
    tandem_doctor doctor = {.admin = admin, .callback = callback, .context = context};
    tandem_status status =
        admin ? tandem_admin_reconnect(admin) : tandem_check_pointer(admin, "admin");
    if (status != TANDEM_OK) diagnose_connection(&doctor, status);
    if (!admin || (status != TANDEM_OK && !admin->client->slots)) return doctor.worst;

    doctor.batch = tandem_admin_batch(admin);
    examine_topology(&doctor);
    while ((doctor.node = tandem_admin_next_primary(admin, doctor.node))) examine_primary(&doctor);
    examine_instances(&doctor);
    tandem_batch_free(&doctor.batch);
    return doctor.worst;
}
