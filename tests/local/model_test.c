/* Random histories, run on L1 and on a model that has no eras, epochs or tables: only flags. */
#include "base/draw.h"
#include "local/l1.h"

enum { KEYS = 60, SPACES = 3, ROWS = KEYS * SPACES, TAGS = 5, SEEDS = 4, STEPS = 8000 };
static const char *const spaces[SPACES] = {NULL, "a", "b"};
static const char *const tags[TAGS] = {"a", "b", "tag:2", "tag:3 is long enough for memcmp", ""};

typedef struct model_read {
    l1_moment began;
    bool cleared, in_session;
} model_read;

typedef struct model_entry {
    bool present;
    model_read read;
    uint64_t ttl_ms;
    unsigned tag_set, schema;
    char value[100];
} model_entry;

typedef struct model {
    l1 *cache;
    bool evicts;
    uint64_t seed, vouched_until_ms;
    model_entry entries[ROWS];
    model_read slow_read; /* one that began a while ago */
    size_t hits, misses;
} model;

static l1_row row_of(unsigned index, unsigned tag_set, unsigned schema, char key[8]) {
    l1_row row = {.key = format_into(key, 8, "%u", index / SPACES),
                  .space = spaces[index % SPACES],
                  .schema = schema};
    for (unsigned tag = 0, count = 0; tag < TAGS; tag++)
        if (tag_set >> tag & 1) row.tags[count++] = tags[tag];
    return row;
}

/* Each tag, with a chance of one in four. */
static unsigned draw_tags(model *self) {
    unsigned half = draw(&self->seed, 1 << TAGS);
    return half & draw(&self->seed, 1 << TAGS);
}

static void begin_slow_read(model *self) {
    self->slow_read = (model_read){.began = l1_now(self->cache), .in_session = true};
}

static void put(model *self) {
    if (!draw(&self->seed, 4)) begin_slow_read(self);
    model_entry entry = {.present = true, .read = self->slow_read, .tag_set = draw_tags(self)};
    entry.ttl_ms = 1 + draw(&self->seed, 6000);
    entry.schema = !draw(&self->seed, 10);
    FORMAT(entry.value, "%*llu", (int)(self->seed % 90), (unsigned long long)self->seed);

    char key[8];
    unsigned index = draw(&self->seed, ROWS);
    l1_row row = row_of(index, entry.tag_set, entry.schema, key);
    row.value = entry.value;
    row.ttl_ms = entry.ttl_ms;
    row.began = &entry.read.began;
    assert_int_equal(l1_put(self->cache, &row), entry.read.cleared ? TANDEM_MISS : TANDEM_OK);
    if (!entry.read.cleared) self->entries[index] = entry;
}

static bool may_serve(const model *self, const model_entry *entry) {
    uint64_t now_ms = self->cache->now_ms, age_ms = now_ms - entry->read.began.ms;
    return entry->present && age_ms < entry->ttl_ms &&
           (age_ms < L1_STALENESS_MS ||
            (entry->read.in_session && now_ms < self->vouched_until_ms));
}

static void get(model *self) {
    char key[8];
    unsigned index = draw(&self->seed, ROWS), tag_set = draw_tags(self);
    const model_entry *entry = &self->entries[index];
    if (draw(&self->seed, 4)) tag_set &= entry->tag_set;
    l1_row row = row_of(index, tag_set, !draw(&self->seed, 10), key);
    row.value = entry->value;
    bool expected =
        may_serve(self, entry) && !(tag_set & ~entry->tag_set) && row.schema == entry->schema;
    bool served = l1_serves(self->cache, &row);
    if (served || !self->evicts) assert_int_equal(served, expected);
    self->hits += served;
    self->misses += !served;
}

static void remove_key(model *self) {
    char key[8];
    unsigned index = draw(&self->seed, ROWS);
    l1_row row = row_of(index, 0, 0, key);
    l1_remove(self->cache, &row);
    self->entries[index].present = false;
}

static void kill_tag(model *self) {
    unsigned tag = draw(&self->seed, TAGS);
    l1_kill_tag(self->cache, tags[tag]);
    for (size_t i = 0; i < ROWS; i++)
        if (self->entries[i].tag_set >> tag & 1) self->entries[i].present = false;
}

static void kill_space(model *self) {
    unsigned space = 1 + draw(&self->seed, SPACES - 1);
    l1_kill_space(self->cache, spaces[space]);
    for (size_t i = space; i < ROWS; i += SPACES) self->entries[i].present = false;
}

static void forget_all(model *self) {
    for (size_t i = 0; i < ROWS; i++) self->entries[i].present = false;
    self->slow_read.cleared = true;
}

static void clear(model *self) {
    tandem_local_clear(&self->cache->local);
    forget_all(self);
}

static void begin_session(model *self) {
    if (!(tandem_local_begin_session(&self->cache->local) & TANDEM_ERA_MASK)) forget_all(self);
    for (size_t i = 0; i < ROWS; i++) self->entries[i].read.in_session = false;
    self->slow_read.in_session = false;
    self->vouched_until_ms = 0;
}

static void vouch(model *self) {
    uint64_t until_ms = self->cache->now_ms + draw(&self->seed, L1_STALENESS_MS);
    tandem_local_vouch(&self->cache->local, until_ms);
    self->vouched_until_ms = tandem_max(self->vouched_until_ms, until_ms);
}

static void wait_a_little(model *self) { self->cache->now_ms += draw(&self->seed, 400); }

static void sweep(model *self) {
    tandem_local_sweep(&self->cache->local, self->cache->now_ms);
    l1_check_structure(self->cache);
}

static void take_a_step(model *self) {
    static const struct {
        void (*run)(model *);
        unsigned per_thousand;
    } steps[] = {{get, 500},  {put, 400},    {remove_key, 30}, {wait_a_little, 25}, {vouch, 20},
                 {sweep, 10}, {kill_tag, 8}, {kill_space, 3},  {begin_session, 3},  {clear, 1}};
    unsigned point = draw(&self->seed, 1000), i = 0;
    while (point >= steps[i].per_thousand) point -= steps[i++].per_thousand;
    steps[i].run(self);
}

static void run_histories(const tandem_policy *policy, size_t max_bytes) {
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        model self = {.cache = l1_create(policy, max_bytes, 1 + seed % 2),
                      .evicts = max_bytes < L1_ROOMY,
                      .seed = seed};
        self.cache->local.era = TANDEM_ERA_MASK - 3 * seed; /* so that the eras start again */
        begin_session(&self);
        begin_slow_read(&self);
        for (int step = 0; step < STEPS; step++) take_a_step(&self);
        assert_true(self.hits > STEPS / 40 && self.misses > STEPS / 40);
        assert_true(self.cache->local.era > TANDEM_ERA_MASK);
        assert_int_equal(l1_stats(self.cache).local_evictions > 0, self.evicts);
        l1_destroy(self.cache);
    }
}

static void with_room_l1_serves_exactly_what_the_model_does(void **state) {
    (void)state;
    run_histories(&tandem_policy_default, L1_ROOMY);
    run_histories(&tandem_policy_lru, L1_ROOMY);
}

static void without_room_l1_serves_nothing_that_the_model_does_not(void **state) {
    (void)state;
    run_histories(&tandem_policy_default, 8 << 10);
    run_histories(&tandem_policy_lru, 8 << 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_room_l1_serves_exactly_what_the_model_does),
        cmocka_unit_test(without_room_l1_serves_nothing_that_the_model_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
