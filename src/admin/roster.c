/* Reads what the instances have reported: see wire/roster.h. */
#include "admin/admin.h"
#include "drivers/presence.h"
#include "engine/commands.h"

/* An instance reports after a heartbeat, and a failing one may be seconds apart. */
enum { SILENT_AFTER_MS = 4 * TANDEM_ROSTER_EVERY_MS, MOST_INSTANCES = 100000 };

/* The texts point into the replies, whose lines are cut apart in place. */
typedef struct listing {
    tandem_roster roster;
    tandem_batch ids, reports;
    tandem_instance *instances;
    const tandem_instance **sorted;
} listing;

static uint64_t number_in(const char *text) {
    return tandem_min(strtoull(text, NULL, 10), INT64_MAX);
}

static void take_fact(tandem_instance *instance, const char *name, const char *value) {
#define TEXT(field)                                                                                \
    if (!strcmp(name, #field)) instance->field = value
#define NUMBER(field, most)                                                                        \
    if (!strcmp(name, #field)) instance->field = (int64_t)tandem_min(number_in(value), most)
    TEXT(process);
    TEXT(program);
    TEXT(version);
    TEXT(failover);
    TEXT(complaint);
    NUMBER(uptime_ms, INT64_MAX);
    NUMBER(window_ms, INT64_MAX);
    NUMBER(schema, UINT32_MAX);
    NUMBER(ttl_ms, TANDEM_MAX_TIME_MS);
}

static bool take_lines(tandem_instance *instance, char *lines) {
    tandem_reading *readings = NULL;
    size_t capacity = 0;
    for (char *value; (value = strsep(&lines, "\n"));) {
        const char *name = strsep(&value, ":");
        if (!value) continue;
        if (*name != '+' && *name != '=') {
            take_fact(instance, name, value);
            continue;
        }
        readings =
            tandem_array_grow(readings, instance->reading_count, &capacity, sizeof *readings);
        if (!readings) return false;
        const char *comma = strchr(value, ',');
        instance->readings = readings;
        readings[instance->reading_count++] = (tandem_reading){
            name + 1, *name == '+', number_in(value), comma ? number_in(comma + 1) : 0};
    }
    return true;
}

tandem_reading tandem_instance_reading(const tandem_instance *instance, const char *name) {
    for (size_t i = 0; instance && name && i < instance->reading_count; i++)
        if (!strcmp(instance->readings[i].name, name)) return instance->readings[i];
    return (tandem_reading){.name = ""};
}

tandem_reading tandem_instance_reads(const tandem_instance *instance) {
    static const char *const kinds[] = {"local_hits", "redis_hits", "shared_hits", "filtered",
                                        "misses"};
    tandem_reading reads = {.name = "reads", .is_counter = true};
    for (size_t i = 0; i < TANDEM_COUNT(kinds); i++) {
        tandem_reading part = tandem_instance_reading(instance, kinds[i]);
        reads.value += part.value;
        reads.recent += part.recent;
    }
    return reads;
}

/* As when Redis is full, and refuses every fill. One stray timeout in heavy traffic is not that. */
static bool fails_often(const tandem_instance *instance) {
    uint64_t trips = tandem_instance_reads(instance).recent -
                     tandem_instance_reading(instance, "local_hits").recent;
    return tandem_instance_reading(instance, "redis_errors").recent > 2 + trips / 100;
}

static tandem_health health_of(const tandem_instance *instance) {
    if (instance->age_ms > SILENT_AFTER_MS) return TANDEM_HEALTH_SILENT;
    if (!tandem_instance_reading(instance, "subscribed").value) return TANDEM_HEALTH_UNSUBSCRIBED;
    return *instance->complaint || tandem_instance_reading(instance, "queue_length").value ||
                   tandem_instance_reading(instance, "breakers_open").value || fails_often(instance)
               ? TANDEM_HEALTH_DEGRADED
               : TANDEM_HEALTH_GOOD;
}

static const char *text_at(const redisReply *array, size_t index) {
    return tandem_reply_bytes(tandem_reply_element(array, index, REDIS_REPLY_STRING)).data;
}

static bool take_instance(listing *self, size_t index, const redisReply *report) {
    const tandem_command *listed = self->ids.commands;
    uint64_t reported_ms = number_in(text_at(listed->reply, 2 * index + 1));
    int64_t age_ms = (int64_t)(tandem_now_ms() + listed->clock.least_ms - reported_ms);
    tandem_instance *instance = &self->instances[self->roster.count];
    self->sorted[self->roster.count++] = instance;
    *instance = (tandem_instance){.id = text_at(listed->reply, 2 * index),
                                  .health = TANDEM_HEALTH_UNKNOWN,
                                  .age_ms = age_ms < 0 ? 0 : age_ms};
    instance->process = instance->program = instance->version = "";
    instance->failover = instance->complaint = "";
    if (!tandem_reply_starts(report, TANDEM_ROSTER_MAGIC)) return true;
    if (!take_lines(instance, report->str)) return false;
    instance->health = health_of(instance);
    return true;
}

static int by_process(const void *a, const void *b) {
    const tandem_instance *first = *(const tandem_instance *const *)a;
    const tandem_instance *second = *(const tandem_instance *const *)b;
    int order = strcmp(first->process, second->process);
    return order ? order : strcmp(first->id, second->id);
}

static tandem_status read_reports(tandem_admin *admin, listing *self, const redisReply *ids) {
    size_t count = ids ? ids->elements / 2 : 0;
    if (!count) return TANDEM_OK;
    for (size_t i = 0; i < count; i++) {
        tandem_add_to_mget(&self->reports);
        tandem_add_roster_key(admin->engine, &self->reports, tandem_str(text_at(ids, 2 * i)));
    }
    tandem_status status = tandem_admin_run(admin, NULL, &self->reports);
    if (status != TANDEM_OK) return status;
    self->instances = calloc(count, sizeof *self->instances);
    self->roster.instances = self->sorted = calloc(count, sizeof(tandem_instance *));
    if (!self->instances || !self->sorted) return tandem_no_memory();
    for (size_t i = 0; i < count; i++) {
        const redisReply *report = tandem_answer_at(&self->reports, i).value;
        if (report && !take_instance(self, i, report)) return tandem_no_memory();
    }
    qsort(self->sorted, self->roster.count, sizeof(tandem_instance *), by_process);
    return TANDEM_OK;
}

tandem_status tandem_roster_read(tandem_admin *admin, size_t most, tandem_roster **roster) {
    *roster = NULL;
    listing *self = calloc(1, sizeof *self);
    if (!self) return tandem_no_memory();
    self->ids = self->reports = tandem_admin_batch(admin);
    tandem_batch_command(&self->ids, "ZRANGE");
    tandem_add_roster_key(admin->engine, &self->ids, tandem_str(""));
    tandem_batch_number(&self->ids, 0);
    tandem_batch_number(&self->ids, most - 1);
    tandem_batch_argument(&self->ids, tandem_str("REV"));
    tandem_batch_argument(&self->ids, tandem_str("WITHSCORES"));
    tandem_status status = tandem_admin_run(admin, NULL, &self->ids);
    if (status == TANDEM_OK)
        status = read_reports(admin, self, tandem_batch_reply(&self->ids, 0, REDIS_REPLY_ARRAY));
    if (status == TANDEM_OK)
        *roster = &self->roster;
    else
        tandem_roster_free(&self->roster);
    return status;
}

tandem_status tandem_admin_roster(tandem_admin *admin, tandem_roster **roster) {
    if (!roster) return tandem_check_pointer(roster, "roster");
    *roster = NULL;
    tandem_status status = tandem_admin_connect(admin);
    return status == TANDEM_OK ? tandem_roster_read(admin, MOST_INSTANCES, roster) : status;
}

void tandem_roster_free(tandem_roster *roster) {
    if (!roster) return;
    listing *self = TANDEM_OWNER(roster, listing, roster);
    for (size_t i = 0; i < roster->count; i++) free((void *)self->instances[i].readings);
    free(self->instances);
    free(self->sorted);
    tandem_batch_free(&self->ids);
    tandem_batch_free(&self->reports);
    free(self);
}
