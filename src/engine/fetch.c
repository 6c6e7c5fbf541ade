#include "engine/fetch.h"

#include "engine/apply.h"
#include "engine/commands.h"
#include "engine/scope.h"
#include "engine/session.h"

/* MGET even for one key: GET would fail on a key of another type. */
static void make_way(tandem_batch *batch) {
    if (batch->sharded || !batch->count) tandem_batch_command(batch, "MGET");
}

static void ask_stamps(tandem_fetch *fetch, tandem_batch *batch) {
    for (size_t i = fetch->asked; i < fetch->stamps.count; i++) {
        make_way(batch);
        tandem_add_stamp_key(fetch->engine, batch, tandem_stamps_name(&fetch->stamps, i));
    }
    batch->bytes.failed |= tandem_stamps_failed(&fetch->stamps);
}

/* Their answers start at `index`. False if any failed. */
static bool take_stamps(tandem_fetch *fetch, const tandem_batch *batch, size_t index) {
    bool answered = true;
    for (; fetch->asked < fetch->stamps.count; fetch->asked++) {
        tandem_answer answer = tandem_answer_at(batch, index++);
        fetch->stamps.items[fetch->asked].token = tandem_token_in(fetch->engine, answer);
        answered &= answer.command != NULL;
    }
    return answered;
}

void tandem_fetch_begin(tandem_fetch *fetch, tandem_engine *engine, const tandem_ask *ask,
                        tandem_sought *keys, size_t key_count, const tandem_start *start,
                        tandem_batch *batch) {
    *fetch = (tandem_fetch){.engine = engine,
                            .schema = ask->schema,
                            .keys = keys,
                            .key_count = key_count,
                            .start = *start,
                            .stamps = tandem_no_stamps(engine)};
    tandem_declare(&fetch->stamps, ask);
    fetch->declared = fetch->stamps.count;
    for (size_t i = 0; i < key_count; i++) {
        keys[i].root = i && !batch->sharded ? keys[0].root
                                            : tandem_declare_root(engine, &fetch->stamps,
                                                                  keys[i].name, batch->sharded);
        make_way(batch);
        tandem_add_record_key(engine, batch, keys[i].name);
    }
    ask_stamps(fetch, batch);
}

void tandem_fetch_free(tandem_fetch *fetch) {
    tandem_stamps_free(&fetch->stamps);
    tandem_batch_free(&fetch->records);
}

/* Whether the record lists all that the reader declares, and matches each token known so far. The
 * stamps that have not been asked for are added to those that will be. */
static bool matches(tandem_fetch *fetch, const tandem_sought *key, bool *undecided) {
    tandem_stamps *stamps = &fetch->stamps;
    size_t required = 0, guess = 0;
    tandem_bytes rest = key->result.record.stamps, name;
    for (tandem_token token; tandem_record_next_stamp(&rest, &name, &token); guess++) {
        bool guessed =
            guess < stamps->count && tandem_bytes_equal(tandem_stamps_name(stamps, guess), name);
        size_t position = guessed ? guess : tandem_stamps_add(stamps, name);
        if (position == TANDEM_NO_STAMP) return false;
        required += position < fetch->declared || position == key->root;
        if (position >= fetch->asked)
            *undecided = true;
        else if (!tandem_token_is_set(&token) ||
                 !tandem_token_equal(&token, &stamps->items[position].token))
            return false;
    }
    return required == fetch->declared + 1;
}

/* Sets when it ends on our clock, never later than it does on the server's. */
static bool is_unexpired(const tandem_engine *engine, tandem_result *result, tandem_clock_gap clock,
                         uint64_t now_ms) {
    const tandem_record *record = &result->record;
    uint64_t end_ms = record->made_ms + record->ttl_ms;
    int64_t least_left_ms = (int64_t)(end_ms - clock.most_ms - now_ms);
    uint64_t left_ms = least_left_ms > 0 ? tandem_min((uint64_t)least_left_ms, record->ttl_ms) : 0;
    result->expires_ms = left_ms ? now_ms + tandem_min(left_ms, engine->settings.local_ttl_ms) : 0;
    return (int64_t)(end_ms - clock.least_ms - result->start.began_ms) > 0;
}

static tandem_finding examine(tandem_fetch *fetch, size_t index, uint64_t now_ms, bool *undecided) {
    tandem_sought *key = &fetch->keys[index];
    tandem_answer answer = tandem_answer_at(&fetch->records, index);
    if (!answer.command) return TANDEM_FOUND_UNKNOWN;
    /* A record is only as good as the root that its own server holds. */
    tandem_answer root = tandem_answer_at(&fetch->records, fetch->key_count + key->root);
    if (!tandem_same_server(fetch->engine, answer.command, root.command))
        return TANDEM_FOUND_UNKNOWN;
    tandem_bytes bytes = tandem_reply_bytes(answer.value);
    key->head = (tandem_bytes){bytes.data, tandem_min(bytes.size, TANDEM_RECORD_HEAD_SIZE)};
    if (!answer.value) return TANDEM_FOUND_NOTHING;

    key->result = (tandem_result){.start = fetch->start};
    tandem_record *record = &key->result.record;
    return tandem_record_parse(bytes, key->name, record) && record->schema == fetch->schema &&
                   is_unexpired(fetch->engine, &key->result, answer.command->clock, now_ms) &&
                   matches(fetch, key, undecided)
               ? TANDEM_FOUND_VALUE
               : TANDEM_FOUND_OTHER;
}

/* The queue first: a retry that succeeds enters the journal, and then leaves the queue. */
static bool was_queued(tandem_fetch *fetch, const tandem_sought *key) {
    tandem_engine *engine = fetch->engine;
    if (!fetch->start.queue_busy) return false;
    if (tandem_queue_holds(&engine->queue, key->name, key->hash)) return true;
    tandem_bytes rest = key->result.record.stamps, name;
    for (tandem_token token; tandem_record_next_stamp(&rest, &name, &token);)
        if (tandem_queue_holds(&engine->queue, name, tandem_name_hash(engine, name))) return true;
    return tandem_covered(engine, tandem_journal_since(&engine->journal, fetch->start.position),
                          key->hash, &key->result.record);
}

static void conclude(tandem_fetch *fetch, uint64_t generation) {
    for (tandem_sought *key = fetch->keys; key < fetch->keys + fetch->key_count; key++) {
        if (key->finding != TANDEM_FOUND_VALUE) continue;
        if (was_queued(fetch, key)) key->finding = TANDEM_FOUND_UNKNOWN;
        key->result.trusted = tandem_session_trusts(fetch->engine, &fetch->start, generation,
                                                    &fetch->stamps.items[key->root].token);
    }
}

static bool take_records(tandem_fetch *fetch, tandem_batch *batch, uint64_t now_ms) {
    fetch->has_records = true;
    fetch->records = *batch;
    *batch = (tandem_batch){.sharded = batch->sharded};
    take_stamps(fetch, &fetch->records, fetch->key_count);
    bool again = false;
    for (size_t i = 0; i < fetch->key_count; i++) {
        bool undecided = false;
        fetch->keys[i].finding = examine(fetch, i, now_ms, &undecided);
        again |= undecided && fetch->keys[i].finding == TANDEM_FOUND_VALUE;
    }
    if (again)
        ask_stamps(fetch, batch);
    else
        conclude(fetch, fetch->records.generation);
    return !again;
}

bool tandem_fetch_advance(tandem_fetch *fetch, tandem_batch *batch, uint64_t now_ms) {
    if (!fetch->has_records) return take_records(fetch, batch, now_ms);
    bool answered = take_stamps(fetch, batch, 0);
    for (tandem_sought *key = fetch->keys; key < fetch->keys + fetch->key_count; key++)
        if (key->finding == TANDEM_FOUND_VALUE && !matches(fetch, key, &(bool){false}))
            key->finding = answered ? TANDEM_FOUND_OTHER : TANDEM_FOUND_UNKNOWN;
    conclude(fetch, batch->generation == fetch->records.generation ? batch->generation : 0);
    return true;
}
