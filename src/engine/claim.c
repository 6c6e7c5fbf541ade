#include "engine/claim.h"

#include "engine/commands.h"
#include "engine/renew.h"
#include "engine/scope.h"
#include "wire/scripts.h"

enum { FILL_WROTE = 1, FILL_WAS_AWAITED = 2 };

bool tandem_claim_init(tandem_claim *claim, tandem_engine *engine, const tandem_ask *ask,
                       tandem_bytes name, bool sharded) {
    *claim = (tandem_claim){.engine = engine,
                            .hash = tandem_name_hash(engine, name),
                            .schema = ask->schema,
                            .ttl_ms = ask->ttl_ms,
                            .stamps = tandem_no_stamps(engine)};
    pthread_mutex_init(&claim->lock, NULL);
    tandem_builder_add(&claim->name, name);
    tandem_declare(&claim->stamps, ask);
    claim->root = tandem_declare_root(engine, &claim->stamps, name, sharded);
    return !claim->name.failed && !tandem_stamps_failed(&claim->stamps);
}

void tandem_claim_free(tandem_claim *claim) {
    tandem_claim_stop_renewing(claim);
    pthread_mutex_destroy(&claim->lock);
    tandem_stamps_free(&claim->stamps);
    tandem_builder_free(&claim->name);
}

void tandem_claim_begin(tandem_claim *claim, tandem_batch *batch, uint64_t now_ms) {
    tandem_random *random = &claim->engine->random;
    uint64_t bits[] = {tandem_random_next(random), tandem_random_next(random)};
    tandem_token token;
    memcpy(&token, bits, sizeof token);
    claim->lease = tandem_lease_of(&token);
    for (size_t i = 0; i < claim->stamps.count; i++)
        claim->stamps.items[i].token = (tandem_token){{0}};
    claim->stamps_until_ms = now_ms + tandem_claim_stamp_life(claim);
    tandem_obtain_stamps(claim->engine, batch, &claim->stamps, tandem_claim_stamp_life(claim));
}

/* A lease that was sent twice may land again after a DEL has killed it, and one that is not on its
 * root's server may have been revived by a failover. Neither is written under. */
void tandem_claim_take(tandem_claim *claim, const tandem_batch *batch,
                       const tandem_command *lease) {
    bool answered = tandem_take_stamps(claim->engine, batch, &claim->stamps);
    claim->generation = answered ? batch->generation : 0;
    claim->held = lease != NULL;
    claim->sound =
        lease && !lease->unanswered &&
        tandem_same_server(claim->engine, lease, tandem_answer_at(batch, claim->root).command);
    if (lease) claim->clock = lease->clock;
}

bool tandem_claim_has_tokens(const tandem_claim *claim, bool late_too) {
    for (size_t i = 0; i < claim->stamps.count; i++) {
        bool late = i > claim->root && tandem_stamps_kind(&claim->stamps, i) == TANDEM_KIND_TAG;
        if ((late_too || !late) && !tandem_token_is_set(&claim->stamps.items[i].token))
            return false;
    }
    return true;
}

tandem_record tandem_claim_record(const tandem_claim *claim, tandem_bytes value, bool not_found,
                                  tandem_builder *stamps) {
    tandem_builder_reset(stamps);
    tandem_stamps_encode(&claim->stamps, stamps);
    return (tandem_record){.not_found = not_found,
                           .schema = claim->schema,
                           .stamp_count = (uint32_t)claim->stamps.count,
                           .stamps = tandem_builder_bytes(stamps),
                           .value = value};
}

uint64_t tandem_claim_life(const tandem_claim *claim, bool not_found) {
    const tandem_settings *settings = &claim->engine->settings;
    uint64_t ttl_ms =
        not_found ? tandem_min(claim->ttl_ms, settings->not_found_ttl_ms) : claim->ttl_ms;
    return tandem_random_shorten(&claim->engine->random, ttl_ms, settings->ttl_jitter_percent);
}

void tandem_claim_release(const tandem_claim *claim, tandem_batch *batch) {
    tandem_batch_script(batch, &tandem_script_fill, 1);
    tandem_add_record_key(claim->engine, batch, tandem_claim_name(claim));
    tandem_batch_argument(batch, tandem_claim_lease(claim));
}

void tandem_claim_write(tandem_claim *claim, tandem_batch *batch, tandem_record record,
                        uint64_t made_ms, uint64_t now_ms) {
    uint64_t end_ms = made_ms + record.ttl_ms;
    if (end_ms > now_ms && end_ms > claim->stamps_until_ms)
        for (size_t i = 0; i < claim->stamps.count; i++)
            tandem_extend_stamp(claim->engine, batch, tandem_stamps_name(&claim->stamps, i),
                                end_ms - now_ms);
    tandem_claim_release(claim, batch);
    if (end_ms <= now_ms) return;
    record.made_ms = made_ms + claim->clock.least_ms;
    char *space = tandem_batch_space(batch, tandem_record_size(&record));
    if (space) tandem_record_write(&record, tandem_claim_name(claim), space);
    tandem_batch_number(batch, end_ms - now_ms);
    if (!batch->bytes.failed) return;
    tandem_batch_reset(batch);
    tandem_claim_release(claim, batch);
}

bool tandem_claim_finish(tandem_claim *claim, tandem_batch *batch, bool *written) {
    const redisReply *reply = tandem_batch_reply(batch, batch->count - 1, REDIS_REPLY_INTEGER);
    long long outcome = reply ? reply->integer : 0;
    tandem_claim_stop_renewing(claim);
    claim->held = false;
    *written = outcome & FILL_WROTE;
    tandem_batch_reset(batch);
    if (outcome & FILL_WAS_AWAITED)
        tandem_announce(claim->engine, batch, TANDEM_KIND_WAKE, tandem_claim_name(claim));
    return outcome & FILL_WAS_AWAITED;
}
