#include "engine/session.h"

#include "engine/apply.h"
#include "engine/commands.h"
#include "engine/scope.h"
#include "wire/message.h"

enum { UNKNOWN_ROOT = 0, ROOT_LIFE_MS = 30000 };

void tandem_session_begin(tandem_engine *engine, uint64_t generation) {
    engine->session.generation = generation;
    engine->session.id = tandem_local_begin_session(&engine->local);
    engine->later.look_at_ms = 0;
    tandem_count(&engine->report, sessions);
}

void tandem_session_end(tandem_engine *engine) {
    if (atomic_exchange(&engine->session.id, 0)) tandem_count(&engine->report, session_breaks);
}

void tandem_session_hear(tandem_engine *engine, tandem_bytes message) {
    tandem_message heard;
    if (!tandem_wire_parse_message(message, &heard))
        heard = (tandem_message){.name = TANDEM_ROOT_NAME, .kind = TANDEM_KIND_ROOT};
    if (heard.attributes.repeats) engine->later.look_at_ms = 0;
    if (heard.kind != TANDEM_KIND_WAKE) {
        tandem_apply_at(engine, heard.name, heard.attributes.position);
        tandem_count(&engine->report, invalidations_received);
    }
    if (heard.kind == TANDEM_KIND_WAKE || heard.kind == TANDEM_KIND_KEY)
        tandem_flights_wake(&engine->flights, heard.name);
}

void tandem_session_confirm(tandem_engine *engine, uint64_t sent_ms) {
    tandem_local_vouch(&engine->local, sent_ms + engine->local.max_staleness_ms);
}

/* On Cluster readers see other roots than the heartbeat does, and so cannot tell it the new one. */
void tandem_session_forget_root(tandem_engine *engine) {
    if (!engine->sharded) engine->session.root = UNKNOWN_ROOT;
}

/* Never UNKNOWN_ROOT, even for a root that is missing. */
static uint64_t digest(const tandem_token *root) {
    uint64_t bits;
    memcpy(&bits, root, sizeof bits);
    return bits | 1;
}

static bool cleared_since(tandem_engine *engine, const tandem_start *start) {
    tandem_span span = tandem_journal_since(&engine->journal, start->position);
    return tandem_journal_holds(&engine->journal, span, engine->root_hash);
}

static bool is_known(tandem_engine *engine, const tandem_start *start, const tandem_token *root) {
    uint64_t known = engine->session.root;
    if (known == UNKNOWN_ROOT && !cleared_since(engine, start) &&
        atomic_compare_exchange_strong(&engine->session.root, &known, digest(root)))
        return true;
    return known == digest(root);
}

bool tandem_session_trusts(tandem_engine *engine, const tandem_start *start, uint64_t generation,
                           const tandem_token *root) {
    return generation && generation == engine->session.generation &&
           (engine->sharded || is_known(engine, start, root));
}

static tandem_need compare_root(tandem_op *op, uint64_t now_ms) {
    (void)now_ms;
    tandem_watch *watch = TANDEM_OWNER(op, tandem_watch, op);
    tandem_engine *engine = watch->engine;
    watch->answered =
        !tandem_stamps_failed(&watch->root) && tandem_take_stamps(engine, &op->batch, &watch->root);
    if (!watch->answered) return TANDEM_NEED_NOTHING;
    const tandem_token *root = &watch->root.items[0].token;
    if (is_known(engine, &watch->start, root) || cleared_since(engine, &watch->start))
        return TANDEM_NEED_NOTHING;
    tandem_apply(engine, TANDEM_ROOT_NAME);
    if (op->batch.sharded) engine->session.root = digest(root);
    return TANDEM_NEED_NOTHING;
}

static tandem_need read_root(tandem_op *op, uint64_t now_ms) {
    tandem_watch *watch = TANDEM_OWNER(op, tandem_watch, op);
    tandem_engine *engine = watch->engine;
    tandem_bytes channel_name =
        tandem_bytes_after(tandem_builder_bytes(&engine->channel), engine->prefix.buffer.size);
    watch->start = tandem_engine_start(engine, now_ms);
    tandem_declare_root(engine, &watch->root, channel_name, op->batch.sharded);
    tandem_obtain_stamps(engine, &op->batch, &watch->root, ROOT_LIFE_MS);
    return tandem_op_await(op, TANDEM_NEED_REDIS, compare_root);
}

void tandem_watch_init(tandem_watch *watch, tandem_engine *engine) {
    *watch = (tandem_watch){.op = {.step = read_root, .batch.sharded = engine->sharded},
                            .engine = engine,
                            .root = tandem_no_stamps(engine)};
}

void tandem_watch_free(tandem_watch *watch) {
    tandem_batch_free(&watch->op.batch);
    tandem_stamps_free(&watch->root);
}
