#include "engine/download.h"

#include "engine/commands.h"
#include "engine/scope.h"
#include "engine/session.h"

enum { ASK_AGAIN_MS = 1000 };

typedef struct download {
    tandem_op op;
    tandem_sieve *sieve;
    tandem_recorder recorder;
    struct download *next;
} download;

/* The earlier time stands if it is `sooner`: a build may have been announced meanwhile. */
static void plan(tandem_sieve *sieve, uint64_t era, uint64_t ask_at_ms, bool sooner) {
    pthread_mutex_lock(&sieve->engine->sieves.lock);
    sieve->asked_era = era;
    sieve->ask_at_ms = sooner ? tandem_min(sieve->ask_at_ms, ask_at_ms) : ask_at_ms;
    pthread_mutex_unlock(&sieve->engine->sieves.lock);
}

/* Even with failover "keep" it dies with its incarnation: a lost add would deny a row. */
static bool is_valid(const tandem_bloom *bloom, const tandem_command *read,
                     const tandem_token *root) {
    const char *stamp = tandem_bloom_stamp(bloom);
    return tandem_incarnation_equal(&read->incarnation, stamp) &&
           !memcmp(stamp + TANDEM_INCARNATION_SIZE, root, sizeof *root);
}

static tandem_need take(tandem_op *op, uint64_t now_ms) {
    download *fetched = TANDEM_OWNER(op, download, op);
    tandem_engine *engine = fetched->sieve->engine;
    const tandem_start *start = &fetched->recorder.start;
    tandem_answer filter = tandem_answer_at(&op->batch, 0), root = tandem_answer_at(&op->batch, 1);
    tandem_token token = tandem_token_in(engine, root);
    bool usable = filter.command && root.command && !start->queue_busy &&
                  tandem_session_trusts(engine, start, op->batch.generation, &token);
    tandem_bloom bloom = {0};
    uint64_t until_ms = 0;
    if (usable && tandem_bloom_parse(&bloom, tandem_reply_bytes(filter.value)) &&
        is_valid(&bloom, filter.command, &token)) {
        int64_t left_ms =
            (int64_t)(tandem_bloom_end_ms(&bloom) - filter.command->clock.most_ms - now_ms);
        until_ms = left_ms > 0 ? now_ms + (uint64_t)left_ms : 0;
    }
    if (!until_ms) tandem_buffer_free(&bloom.bytes);
    if (!tandem_recorder_finish(fetched->sieve, &fetched->recorder, usable ? &bloom : NULL,
                                until_ms) ||
        !usable)
        plan(fetched->sieve, start->era, now_ms + ASK_AGAIN_MS, true);
    return TANDEM_NEED_NOTHING;
}

static tandem_need ask(tandem_op *op, uint64_t now_ms) {
    download *fetched = TANDEM_OWNER(op, download, op);
    tandem_sieve *sieve = fetched->sieve;
    tandem_engine *engine = sieve->engine;
    tandem_recorder_start(sieve, &fetched->recorder, now_ms);
    plan(sieve, fetched->recorder.start.era, TANDEM_NEVER, false);

    tandem_builder name = {0};
    tandem_stamps root = tandem_no_stamps(engine);
    tandem_sieve_name(&name, TANDEM_KIND_FILTER, tandem_builder_bytes(&sieve->path));
    tandem_declare_root(engine, &root, tandem_builder_bytes(&name), op->batch.sharded);
    op->batch.bytes.failed = name.failed || !root.count;

    tandem_add_to_mget(&op->batch);
    tandem_add_record_key(engine, &op->batch, tandem_builder_bytes(&name));
    tandem_add_to_mget(&op->batch);
    if (root.count) tandem_add_stamp_key(engine, &op->batch, tandem_stamps_name(&root, 0));
    tandem_stamps_free(&root);
    tandem_builder_free(&name);
    return tandem_op_await(op, TANDEM_NEED_REDIS, take);
}

static void destroy(tandem_op *op) {
    download *fetched = TANDEM_OWNER(op, download, op);
    tandem_recorder_finish(fetched->sieve, &fetched->recorder, NULL, 0);
    tandem_sieve_release(fetched->sieve);
    tandem_batch_free(&op->batch);
    free(fetched);
}

/* The caller gives it a reference. */
static download *create(tandem_sieve *sieve) {
    download *fetched = malloc(sizeof *fetched);
    if (fetched)
        *fetched = (download){
            .op = {.step = ask, .destroy = destroy, .batch.sharded = sieve->engine->sharded},
            .sieve = sieve};
    return fetched;
}

tandem_op *tandem_download_create(tandem_sieve *sieve) {
    download *fetched = create(sieve);
    if (!fetched) return NULL;
    tandem_sieve_retain(sieve);
    return &fetched->op;
}

void tandem_downloads_if_due(tandem_engine *engine, uint64_t now_ms) {
    if (!engine->session.id || engine->queue.length) return;
    download *due = NULL, *fetched;
    pthread_mutex_lock(&engine->sieves.lock);
    for (tandem_sieve *sieve = engine->sieves.open; sieve; sieve = sieve->next) {
        bool is_due = sieve->asked_era != engine->local.era || now_ms >= sieve->ask_at_ms;
        fetched = is_due && !sieve->recorders ? create(sieve) : NULL;
        if (!fetched) continue;
        sieve->references++;
        LL_PREPEND(due, fetched);
    }
    pthread_mutex_unlock(&engine->sieves.lock);
    while ((fetched = due)) {
        due = fetched->next;
        engine->spawn(engine, &fetched->op);
    }
}
