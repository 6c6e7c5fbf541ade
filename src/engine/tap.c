#include "engine/tap.h"

#include "engine/scope.h"

/* Only the first `event.label_count` labels are set: zeroing them all would cost a sampled hit more
 * than all the rest. */
typedef struct note {
    tandem_capture_event event;
    uint64_t labels[TANDEM_CAPTURE_MAX_LABELS];
} note;

static bool is_sampled(const tandem_engine *engine, uint64_t hash) {
    return hash < engine->settings.tap.sampled_below;
}

static uint64_t label_of(tandem_kind kind, uint64_t hash) {
    uint64_t bits = kind == TANDEM_KIND_TAG         ? TANDEM_LABEL_TAG
                    : kind == TANDEM_KIND_NAMESPACE ? TANDEM_LABEL_NAMESPACE
                                                    : TANDEM_LABEL_KEY;
    return (hash & ~(uint64_t)TANDEM_LABEL_KIND_MASK) | bits;
}

static void add_label(note *noted, tandem_kind kind, uint64_t hash) {
    if (kind != TANDEM_KIND_ROOT && noted->event.label_count < TANDEM_CAPTURE_MAX_LABELS)
        noted->labels[noted->event.label_count++] = label_of(kind, hash);
}

static void begin(note *noted, tandem_capture_op op, const tandem_place *place) {
    noted->event = (tandem_capture_event){
        .op = (uint8_t)op, .id = place->hash, .key_size = (uint16_t)place->key.size};
}

static void send_event(tandem_engine *engine, tandem_capture_event *event, const uint64_t *labels) {
    engine->settings.tap.take(engine->settings.tap.context, event, labels);
}

static uint32_t saturate(uint64_t number) { return (uint32_t)tandem_min(number, UINT32_MAX); }

static uint8_t flag(bool is_set, uint8_t bit) { return is_set ? bit : 0; }

/* ---- L1 hits ---- */

typedef struct watcher {
    bool (*accept)(void *, const tandem_sighting *);
    void *context;
    uint64_t now_ms;
    note *noted;
} watcher;

static bool watch_entry(void *context, const tandem_sighting *entry) {
    watcher *self = context;
    for (size_t i = 0; i < entry->mark_count; i++)
        add_label(self->noted, (tandem_kind)entry->marks[i]->name[0], entry->marks[i]->hash);
    return self->accept ? self->accept(self->context, entry)
                        : self->now_ms < tandem_min(entry->expires_ms, entry->proven_until_ms);
}

tandem_status tandem_tapped_get(tandem_engine *engine, const tandem_query *query, uint64_t now_ms,
                                tandem_buffer *value,
                                bool (*accept)(void *, const tandem_sighting *), void *context) {
    if (!is_sampled(engine, query->place.hash))
        return tandem_local_get(&engine->local, query, now_ms, value, accept, context);
    note noted;
    begin(&noted, TANDEM_CAPTURE_READ, &query->place);
    tandem_status status = tandem_local_get(&engine->local, query, now_ms, value, watch_entry,
                                            &(watcher){accept, context, now_ms, &noted});
    if (status != TANDEM_OK && status != TANDEM_NOT_FOUND) return status;
    noted.event.source = TANDEM_FROM_LOCAL;
    noted.event.flags = flag(status == TANDEM_NOT_FOUND, TANDEM_CAPTURE_NOT_FOUND);
    noted.event.value_size = status == TANDEM_OK ? saturate(value->size) : 0;
    send_event(engine, &noted.event, noted.labels);
    return status;
}

/* ---- Other reads ---- */

static void add_declared(const tandem_engine *engine, note *noted, const tandem_ask *ask) {
    tandem_stamps declared = tandem_no_stamps(engine);
    tandem_declare(&declared, ask);
    for (size_t i = 0; i < declared.count; i++)
        add_label(noted, tandem_stamps_kind(&declared, i),
                  tandem_name_hash(engine, tandem_stamps_name(&declared, i)));
    tandem_stamps_free(&declared);
}

static void add_result(const tandem_engine *engine, note *noted, const tandem_result *result) {
    noted->event.value_size = saturate(result->record.value.size);
    noted->event.ttl_ms = result->ends_ms ? saturate(result->ends_ms - result->made_ms) : 0;
    noted->event.flags |= flag(result->record.not_found, TANDEM_CAPTURE_NOT_FOUND);
    tandem_bytes rest = result->record.stamps, name;
    for (tandem_token token; tandem_record_next_stamp(&rest, &name, &token);)
        add_label(noted, tandem_name_kind(name), tandem_name_hash(engine, name));
}

void tandem_tap_read(tandem_engine *engine, const tandem_request *request, tandem_bytes name,
                     const tandem_result *result, tandem_source source) {
    const tandem_ask *ask = &request->ask;
    tandem_place place =
        tandem_place_of(&engine->local.commons, ask->scope->mark, tandem_key_of(ask->scope, name));
    if (request->refreshes || !is_sampled(engine, place.hash)) return;
    note noted;
    begin(&noted, TANDEM_CAPTURE_READ, &place);
    bool stores = result && result->ends_ms && request->loads && !ask->no_store;
    noted.event.source = (uint8_t)source;
    noted.event.flags =
        flag(ask->fresh, TANDEM_CAPTURE_FRESH) | flag(ask->skip_local, TANDEM_CAPTURE_SKIP_LOCAL) |
        flag(!stores, TANDEM_CAPTURE_NO_STORE) | flag(ask->bypass, TANDEM_CAPTURE_BYPASS) |
        flag(request->outer != NULL, TANDEM_CAPTURE_NESTED);
    if (result)
        add_result(engine, &noted, result);
    else
        add_declared(engine, &noted, ask);
    send_event(engine, &noted.event, noted.labels);
}

/* ---- Writes ---- */

/* As L1 would place it. If memory runs out the hash is wrong, which costs the capture one event. */
static tandem_place place_named(tandem_engine *engine, tandem_name_parts key) {
    if (!key.path.size) return tandem_place_of(&engine->local.commons, NULL, key.text);
    tandem_builder name = {0};
    tandem_wire_name(&name, (tandem_name_parts){.kind = TANDEM_KIND_NAMESPACE, .path = key.path});
    tandem_mark scope = {.hash = tandem_name_hash(engine, tandem_builder_bytes(&name))};
    tandem_builder_free(&name);
    tandem_place place = tandem_place_of(&engine->local.commons, &scope, key.text);
    place.scope = NULL;
    return place;
}

static void tap_key(tandem_engine *engine, tandem_name_parts key, const tandem_ask *ask,
                    size_t value_size) {
    tandem_place place = ask ? tandem_place_of(&engine->local.commons, ask->scope->mark, key.text)
                             : place_named(engine, key);
    if (!is_sampled(engine, place.hash)) return;
    note noted;
    begin(&noted, ask ? TANDEM_CAPTURE_SET : TANDEM_CAPTURE_DELETE, &place);
    if (ask) {
        noted.event.value_size = saturate(value_size);
        noted.event.ttl_ms = saturate(ask->ttl_ms);
        noted.event.flags = flag(ask->skip_local, TANDEM_CAPTURE_SKIP_LOCAL);
        add_declared(engine, &noted, ask);
    }
    send_event(engine, &noted.event, noted.labels);
}

/* A sampled value may be built from a key that is not sampled, so every key's label is killed. With
 * no Redis, where a write is cheap, that is needed only if an entry here has the label. */
static bool may_have_holders(tandem_engine *engine, const tandem_label *label) {
    if (engine->settings.has_redis) return true;
    tandem_mark *mark = tandem_marks_find(&engine->local.commons.marks, label);
    if (mark) tandem_marks_release(&engine->local.commons.marks, &mark, 1);
    return mark != NULL;
}

void tandem_tap_write(tandem_engine *engine, tandem_bytes name, const tandem_ask *ask,
                      size_t value_size) {
    tandem_name_parts parts;
    if (!tandem_wire_parse_name(name, &parts) || !tandem_kind_has_stamp(parts.kind)) return;
    tandem_label label = tandem_label_of(engine, name);
    tandem_capture_event kill = {.op = TANDEM_CAPTURE_KILL, .id = label_of(parts.kind, label.hash)};
    if (parts.kind == TANDEM_KIND_ROOT) kill = (tandem_capture_event){.op = TANDEM_CAPTURE_CLEAR};
    if (parts.kind != TANDEM_KIND_KEY || may_have_holders(engine, &label))
        send_event(engine, &kill, NULL);
    if (parts.kind == TANDEM_KIND_KEY) tap_key(engine, parts, ask, value_size);
}
