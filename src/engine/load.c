#include "engine/load.h"

#include "engine/scope.h"
#include "engine/session.h"

tandem_load *tandem_load_create(tandem_engine *engine, const tandem_ask *ask, tandem_bytes name,
                                bool sharded) {
    tandem_load *load = malloc(sizeof *load);
    if (!load) return NULL;
    *load = (tandem_load){.fill.batch.sharded = sharded};
    if (!tandem_claim_init(&load->claim, engine, ask, name, sharded)) {
        tandem_load_destroy(load);
        return NULL;
    }
    load->key = tandem_key_of(ask->scope, tandem_claim_name(&load->claim));
    load->tag_count = load->claim.root - ask->scope->depth;
    return load;
}

void tandem_load_destroy(tandem_load *load) {
    tandem_claim_free(&load->claim);
    tandem_batch_free(&load->fill.batch);
    tandem_buffer_free(&load->value);
    tandem_builder_free(&load->encoded_stamps);
    free(load);
}

static tandem_status count_new(tandem_load *load, tandem_kind kind) {
    load->has_late_tags |= kind == TANDEM_KIND_TAG;
    if (kind == TANDEM_KIND_TAG && ++load->tag_count > TANDEM_MAX_TAGS)
        return tandem_fail(TANDEM_LIMIT, "a value has up to %d tags", TANDEM_MAX_TAGS);
    if (kind == TANDEM_KIND_KEY && ++load->key_count > TANDEM_MAX_TAGS)
        return tandem_fail(TANDEM_LIMIT, "a value is built from up to %d keys", TANDEM_MAX_TAGS);
    return TANDEM_OK;
}

static tandem_status add(tandem_load *load, tandem_name_parts name, const tandem_token *token) {
    tandem_stamps *stamps = &load->claim.stamps;
    size_t count = stamps->count;
    pthread_mutex_lock(&load->claim.lock);
    size_t position = tandem_stamps_add_parts(stamps, name);
    pthread_mutex_unlock(&load->claim.lock);
    if (position == TANDEM_NO_STAMP) return tandem_no_memory();
    if (token && tandem_token_is_set(token)) {
        tandem_token *listed = &stamps->items[position].token;
        /* A declared stamp's token must be from before the loader began. */
        if (position > load->claim.root && !tandem_token_is_set(listed)) *listed = *token;
        load->torn |= !tandem_token_equal(listed, token);
        load->claim.stamps_until_ms = 0;
    }
    return position == count ? count_new(load, name.kind) : TANDEM_OK;
}

tandem_status tandem_load_depend(tandem_load *load, tandem_name_parts name,
                                 const tandem_token *token) {
    /* Past a limit nothing more is recorded, so that the loader's memory stays bounded. */
    bool full = load->tag_count > TANDEM_MAX_TAGS || load->key_count > TANDEM_MAX_TAGS;
    tandem_status status =
        full
            ? count_new(load, load->tag_count > TANDEM_MAX_TAGS ? TANDEM_KIND_TAG : TANDEM_KIND_KEY)
            : add(load, name, token);
    load->partial |= status != TANDEM_OK;
    return status;
}

static void inherit(tandem_load *load, tandem_bytes name, const tandem_token *token) {
    tandem_name_parts parts;
    tandem_wire_parse_name(name, &parts);
    tandem_load_depend(load, parts, token);
}

void tandem_load_inherit(tandem_load *load, const tandem_result *inner) {
    load->untrusted |= !inner->trusted;
    load->partial |= inner->partial;
    tandem_bytes rest = inner->record.stamps, name;
    for (tandem_token token; tandem_record_next_stamp(&rest, &name, &token);)
        inherit(load, name, &token);
}

/* One without its token cannot take a later one: that could be from after an invalidation. */
void tandem_load_inherit_stamps(tandem_load *load, const tandem_stamps *stamps) {
    load->partial |= tandem_stamps_failed(stamps);
    for (size_t i = 0; i < stamps->count; i++) {
        inherit(load, tandem_stamps_name(stamps, i), &stamps->items[i].token);
        load->torn |= !tandem_token_is_set(&stamps->items[i].token);
    }
}

void tandem_load_inherit_mark(void *load, const tandem_mark *mark) {
    inherit(load, (tandem_bytes){mark->name, mark->name_size}, NULL);
}

tandem_status tandem_load_admits(const tandem_load *load, const tandem_engine *engine,
                                 tandem_bytes name) {
    size_t depth = 0;
    for (; load; load = load->outer, depth++)
        if (load->claim.engine == engine &&
            tandem_bytes_equal(tandem_claim_name(&load->claim), name))
            return tandem_fail(TANDEM_CYCLE, "a loader asked for a key that it is loading");
    if (depth < TANDEM_MAX_DEPTH) return TANDEM_OK;
    return tandem_fail(TANDEM_LIMIT, "loaders nest up to %d deep", TANDEM_MAX_DEPTH);
}

tandem_result tandem_load_result(tandem_load *load, bool not_found, uint64_t now_ms) {
    tandem_claim *claim = &load->claim;
    tandem_engine *engine = claim->engine;
    load->not_found = not_found;
    if (not_found) load->value.size = 0;
    tandem_bytes value = {not_found ? "" : load->value.data, load->value.size};
    tandem_result result = {.record =
                                tandem_claim_record(claim, value, not_found, &load->encoded_stamps),
                            .start = load->start,
                            .partial = load->partial || load->encoded_stamps.failed};
    if (load->encoded_stamps.failed) result.record.stamps.size = result.record.stamp_count = 0;
    result.trusted =
        !engine->settings.has_redis ||
        (!load->untrusted && tandem_session_trusts(engine, &load->start, claim->generation,
                                                   &claim->stamps.items[claim->root].token));
    bool cacheable = !result.partial && value.size <= TANDEM_MAX_VALUE_SIZE;
    if (!cacheable) tandem_count(&engine->report, uncacheable);
    load->made_ms = now_ms;
    load->ttl_ms = cacheable ? tandem_claim_life(claim, not_found) : 0;
    if (load->ttl_ms)
        result.expires_ms = now_ms + tandem_min(load->ttl_ms, engine->settings.local_ttl_ms);
    return result;
}
