#include "engine/sieve.h"

#include "engine/commands.h"
#include "redis/slots.h"
#include "wire/scripts.h"

enum { MOST_RECORDED_BYTES = 8 << 20 };

static tandem_sieve *find(const tandem_engine *engine, tandem_bytes path) {
    tandem_sieve *sieve = engine->sieves.open;
    while (sieve && !tandem_bytes_equal(tandem_builder_bytes(&sieve->path), path))
        sieve = sieve->next;
    return sieve;
}

static void destroy(tandem_sieve *sieve) {
    tandem_builder_free(&sieve->path);
    tandem_buffer_free(&sieve->bloom.bytes);
    free(sieve);
}

static tandem_sieve *create(tandem_engine *engine, tandem_bytes path) {
    tandem_sieve *sieve = calloc(1, sizeof *sieve);
    if (!sieve) return NULL;
    sieve->engine = engine;
    tandem_builder_add(&sieve->path, path);
    if (sieve->path.failed) {
        destroy(sieve);
        return NULL;
    }
    DL_APPEND(engine->sieves.open, sieve);
    return sieve;
}

tandem_sieve *tandem_sieve_open(tandem_engine *engine, tandem_bytes path) {
    pthread_mutex_lock(&engine->sieves.lock);
    tandem_sieve *sieve = find(engine, path);
    if (!sieve) sieve = create(engine, path);
    if (sieve) sieve->references++;
    pthread_mutex_unlock(&engine->sieves.lock);
    return sieve;
}

void tandem_sieve_retain(tandem_sieve *sieve) {
    pthread_mutex_lock(&sieve->engine->sieves.lock);
    sieve->references++;
    pthread_mutex_unlock(&sieve->engine->sieves.lock);
}

void tandem_sieve_release(tandem_sieve *sieve) {
    tandem_engine *engine = sieve->engine;
    pthread_mutex_lock(&engine->sieves.lock);
    bool is_last = !--sieve->references;
    if (is_last) DL_DELETE(engine->sieves.open, sieve);
    pthread_mutex_unlock(&engine->sieves.lock);
    if (is_last) destroy(sieve);
}

/* With no `hash`, whether it could deny one. The proof is read before the bits, as in L1. */
static bool rules_out(tandem_sieve *sieve, const uint64_t *hash, uint64_t now_ms) {
    tandem_engine *engine = sieve->engine;
    uint64_t era = engine->local.era;
    bool vouched =
        tandem_local_proves(&engine->local, era, now_ms - engine->local.max_staleness_ms, now_ms);
    pthread_mutex_lock(&engine->sieves.lock);
    const tandem_start *start = &sieve->start;
    bool proven = (vouched && start->era == era) ||
                  (now_ms < start->began_ms + engine->local.max_staleness_ms &&
                   start->era >= engine->local.first_storable_era);
    bool denies = proven && now_ms < sieve->until_ms &&
                  !(hash && tandem_bloom_may_hold(&sieve->bloom, *hash));
    pthread_mutex_unlock(&engine->sieves.lock);
    return denies;
}

bool tandem_sieve_ready(tandem_sieve *sieve, uint64_t now_ms) {
    return rules_out(sieve, NULL, now_ms);
}

bool tandem_sieve_denies(tandem_sieve *sieve, tandem_bytes key, uint64_t now_ms) {
    return rules_out(sieve, &(uint64_t){tandem_bloom_hash(key)}, now_ms);
}

static void add_member(tandem_sieve *sieve, uint64_t hash) {
    if (sieve->bloom.bytes.size) tandem_bloom_put(&sieve->bloom, hash);
    for (tandem_recorder *recorder = sieve->recorders; recorder; recorder = recorder->next) {
        recorder->hashes.failed |= recorder->hashes.buffer.size >= MOST_RECORDED_BYTES;
        tandem_builder_add(&recorder->hashes, (tandem_bytes){&hash, sizeof hash});
    }
}

void tandem_sieves_apply(tandem_engine *engine, tandem_name_parts name) {
    pthread_mutex_lock(&engine->sieves.lock);
    tandem_sieve *sieve = find(engine, name.path);
    if (sieve && name.kind == TANDEM_KIND_MEMBER)
        add_member(sieve, tandem_bloom_hash(name.text));
    else if (sieve)
        sieve->ask_at_ms = 0;
    pthread_mutex_unlock(&engine->sieves.lock);
}

/* It records before it looks at the queue: a key that is not in Redis yet shows in one of them. */
void tandem_recorder_start(tandem_sieve *sieve, tandem_recorder *recorder, uint64_t now_ms) {
    *recorder = (tandem_recorder){.listed = true};
    pthread_mutex_lock(&sieve->engine->sieves.lock);
    recorder->number = ++sieve->recorder_count;
    DL_APPEND(sieve->recorders, recorder);
    pthread_mutex_unlock(&sieve->engine->sieves.lock);
    recorder->start = tandem_engine_start(sieve->engine, now_ms);
}

bool tandem_recorder_finish(tandem_sieve *sieve, tandem_recorder *recorder, tandem_bloom *bloom,
                            uint64_t until_ms) {
    pthread_mutex_lock(&sieve->engine->sieves.lock);
    bool whole = recorder->listed && !recorder->hashes.failed;
    if (recorder->listed) DL_DELETE(sieve->recorders, recorder);
    recorder->listed = false;
    if (bloom && whole && recorder->number > sieve->copy_number) {
        sieve->copy_number = recorder->number;
        for (size_t at = 0; bloom->bytes.size && at < recorder->hashes.buffer.size; at += 8) {
            uint64_t hash;
            memcpy(&hash, recorder->hashes.buffer.data + at, sizeof hash);
            tandem_bloom_put(bloom, hash);
        }
        tandem_bloom old = sieve->bloom;
        sieve->bloom = *bloom;
        sieve->start = recorder->start;
        sieve->until_ms = bloom->bytes.size ? until_ms : 0;
        *bloom = old;
    }
    pthread_mutex_unlock(&sieve->engine->sieves.lock);
    if (bloom) tandem_buffer_free(&bloom->bytes);
    tandem_builder_free(&recorder->hashes);
    return whole;
}

void tandem_sieves_forget_downloads(tandem_engine *engine) {
    for (tandem_sieve *sieve = engine->sieves.open; sieve; sieve = sieve->next) {
        for (tandem_recorder *recorder = sieve->recorders; recorder; recorder = recorder->next)
            recorder->listed = false;
        sieve->recorders = NULL;
    }
}

void tandem_sieve_name(tandem_builder *out, tandem_kind kind, tandem_bytes path) {
    tandem_builder_add_char(out, (char)kind);
    tandem_slot_add_tag(out, tandem_slot_of(path));
    tandem_builder_add(out, path);
}

void tandem_sieve_add_key(const tandem_engine *engine, tandem_batch *batch, tandem_kind kind,
                          tandem_bytes path) {
    tandem_builder name = {0};
    tandem_sieve_name(&name, kind, path);
    batch->bytes.failed |= name.failed;
    tandem_add_record_key(engine, batch, tandem_builder_bytes(&name));
    tandem_builder_free(&name);
}

void tandem_sieve_add_command(const tandem_engine *engine, tandem_batch *batch, tandem_bytes name) {
    tandem_name_parts member;
    tandem_wire_parse_name(name, &member);
    char hash[TANDEM_BLOOM_HASH_TEXT_SIZE + 1];
    tandem_bloom_hash_text(tandem_bloom_hash(member.text), hash);
    tandem_batch_script(batch, &tandem_script_filter_add, 2);
    tandem_sieve_add_key(engine, batch, TANDEM_KIND_FILTER, member.path);
    tandem_sieve_add_key(engine, batch, TANDEM_KIND_FILTER_LOG, member.path);
    tandem_batch_argument(batch, tandem_str(hash));
}
