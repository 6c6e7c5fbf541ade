#include "local/l1.h"

enum { NAME_SIZE = 64 };

l1 *l1_create_with(tandem_local_settings settings) {
    l1 *cache = tandem_calloc_lines(sizeof *cache);
    settings.max_staleness_ms = L1_STALENESS_MS;
    settings.seed = UINT64_C(0x9e3779b97f4a7c15);
    if (!cache || tandem_local_init(&cache->local, &settings) != TANDEM_OK) {
        free(cache);
        return NULL;
    }
    cache->now_ms = 1000000;
    return cache;
}

l1 *l1_create(const tandem_policy *policy, size_t max_bytes, size_t shard_count) {
    return l1_create_with((tandem_local_settings){
        .max_bytes = max_bytes, .shard_count = shard_count, .policy = policy});
}

void l1_destroy(l1 *cache) {
    tandem_local_destroy(&cache->local);
    assert_int_equal(cache->local.commons.marks.bytes, 0);
    free(cache);
}

int l1_set_up(void **state) {
    *state = l1_create(&tandem_policy_default, L1_ROOMY, 4);
    return *state ? 0 : -1;
}

int l1_tear_down(void **state) {
    l1_check_structure(*state);
    l1_destroy(*state);
    return 0;
}

l1_moment l1_now(l1 *cache) { return (l1_moment){cache->local.era, cache->now_ms}; }

static tandem_label label_of(char name[NAME_SIZE], char kind, const char *text) {
    tandem_bytes bytes = tandem_str(format_into(name, NAME_SIZE, "%c:%s", kind, text));
    return (tandem_label){bytes, tandem_hash(bytes, 1),
                          kind == 't' ? (uint32_t)strlen(text) : TANDEM_NOT_A_TAG};
}

/* A row as L1 takes it. It holds the mark of the row's namespace, as a view does. */
typedef struct request {
    char names[L1_MAX_TAGS + 1][NAME_SIZE];
    tandem_label labels[L1_MAX_TAGS + 1];
    size_t label_count;
    tandem_bytes tags[L1_MAX_TAGS];
    tandem_mark *scope;
    tandem_query query;
} request;

static bool request_begin(request *self, l1 *cache, const l1_row *row) {
    size_t count = 0;
    for (; count < L1_MAX_TAGS && row->tags[count]; count++) {
        self->tags[count] = tandem_str(row->tags[count]);
        self->labels[count] = label_of(self->names[count], 't', row->tags[count]);
    }
    self->label_count = count + (row->space != NULL);
    self->scope = NULL;
    if (row->space) {
        uint64_t epoch;
        self->labels[count] = label_of(self->names[count], 'n', row->space);
        if (!tandem_marks_retain(&cache->local.commons.marks, &self->labels[count], 1, &self->scope,
                                 &epoch))
            return false;
    }
    tandem_place place = tandem_place_of(&cache->local.commons, self->scope, tandem_str(row->key));
    self->query = (tandem_query){
        .place = place, .tags = self->tags, .tag_count = count, .schema = row->schema};
    return true;
}

static void request_end(request *self, l1 *cache) {
    if (self->scope) tandem_marks_release(&cache->local.commons.marks, &self->scope, 1);
}

static tandem_bytes value_of(const l1_row *row) {
    return tandem_str(row->not_found ? "" : row->value ? row->value : row->key);
}

tandem_status l1_put(l1 *cache, const l1_row *row) {
    request self;
    if (!request_begin(&self, cache, row)) return TANDEM_NO_MEMORY;
    l1_moment began = row->began ? *row->began : l1_now(cache);
    tandem_item item = {.place = self.query.place,
                        .schema = row->schema,
                        .value = value_of(row),
                        .not_found = row->not_found,
                        .labels = self.labels,
                        .label_count = self.label_count,
                        .era = began.era,
                        .began_ms = began.ms,
                        .made_ms = began.ms - (uint64_t)row->age_ms,
                        .expires_ms = began.ms + (row->ttl_ms ? row->ttl_ms : L1_TTL_MS)};
    tandem_entry *entry;
    tandem_status status = tandem_local_prepare(&cache->local, &item, &entry);
    if (status == TANDEM_OK && !tandem_local_put(&cache->local, &item, entry, row->allow, cache))
        status = TANDEM_MISS;
    request_end(&self, cache);
    return status;
}

tandem_status l1_get(l1 *cache, const l1_row *row, bool locked, tandem_buffer *value) {
    request self;
    tandem_thread *thread = tandem_thread_get();
    REQUIRE(thread && tandem_buffer_reserve(value, 0) && request_begin(&self, cache, row));
    tandem_status status =
        locked || cache->local.hits_lock
            ? tandem_local_get(&cache->local, &self.query, cache->now_ms, value, NULL, NULL)
            : tandem_local_try_get(&cache->local, thread, &self.query, cache->now_ms, value);
    request_end(&self, cache);
    return status;
}

static bool serves(l1 *cache, const l1_row *row, bool locked) {
    tandem_buffer value = {0};
    tandem_status status = l1_get(cache, row, locked, &value);
    if (status != TANDEM_MISS)
        assert_int_equal(status, row->not_found ? TANDEM_NOT_FOUND : TANDEM_OK);
    if (status == TANDEM_OK) {
        assert_int_equal(value.size, value_of(row).size);
        assert_string_equal(value.data, value_of(row).data);
    }
    tandem_buffer_free(&value);
    return status != TANDEM_MISS;
}

bool l1_serves(l1 *cache, const l1_row *row) {
    bool served = serves(cache, row, false);
    assert_int_equal(served, serves(cache, row, true));
    return served;
}

void l1_remove(l1 *cache, const l1_row *row) {
    request self;
    REQUIRE(request_begin(&self, cache, row));
    tandem_local_remove(&cache->local, &self.query.place);
    request_end(&self, cache);
}

static void kill_mark(l1 *cache, char kind, const char *text) {
    char name[NAME_SIZE];
    tandem_label label = label_of(name, kind, text);
    tandem_marks_kill(&cache->local.commons.marks, &label);
}

void l1_kill_tag(l1 *cache, const char *tag) { kill_mark(cache, 't', tag); }

void l1_kill_space(l1 *cache, const char *space) { kill_mark(cache, 'n', space); }

void l1_sweep(l1 *cache) {
    for (int call = 0; call < 40; call++) tandem_local_sweep(&cache->local, cache->now_ms);
}

tandem_stats l1_stats(l1 *cache) {
    tandem_stats stats = {0};
    tandem_local_read_stats(&cache->local, &stats);
    return stats;
}

/* Returns its length. */
static size_t check_queue(tandem_shard *shard, unsigned number) {
    const tandem_queue *queue = &shard->ranking.queues[number];
    size_t count = 0, weight = 0;
    uint32_t older = TANDEM_NO_SLOT;
    for (uint32_t slot = queue->oldest; slot != TANDEM_NO_SLOT; count++) {
        tandem_entry *entry = tandem_table_at(shard->ranking.table, slot);
        tandem_place place = tandem_place_of_entry(shard->commons, entry);
        assert_int_equal(tandem_shard_find(shard, &place), slot);
        assert_int_equal(entry->queue, number);
        assert_int_equal(entry->older, older);
        weight += tandem_entry_cost(entry);
        older = slot;
        slot = entry->newer;
    }
    assert_int_equal(queue->newest, older);
    assert_int_equal(queue->count, count);
    assert_int_equal(queue->weight, weight);
    return count;
}

static size_t count_slots_in_use(tandem_table *table) {
    size_t count = 0;
    for (uint32_t slot = 0; slot < table->bucket_count * 8; slot++)
        count += slot % 8 < TANDEM_BUCKET_SLOTS && tandem_table_at(table, slot);
    return count;
}

void l1_check_structure(l1 *cache) {
    for (size_t i = 0; i <= cache->local.shard_mask; i++) {
        tandem_shard *shard = &cache->local.shards[i];
        size_t count = 0, weight = 0;
        for (unsigned queue = 0; queue < TANDEM_QUEUES; queue++) {
            count += check_queue(shard, queue);
            weight += shard->ranking.queues[queue].weight;
        }
        assert_int_equal(shard->ranking.count, count);
        assert_int_equal(shard->ranking.weight, weight);
        assert_int_equal(count_slots_in_use(shard->ranking.table), count);
        assert_ptr_equal(cache->local.tables[i], shard->ranking.table);
    }
}
