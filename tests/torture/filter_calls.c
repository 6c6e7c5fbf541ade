/* Rows that are inserted while a Bloom filter stands before them. See operations.h. */
#include "support/require.h"
#include "torture/operations.h"

#include <tandem/filter.h>

/* A row's key is the number of the event that inserted it. */
static tandem_bytes key_of(const event_id *row) { return (tandem_bytes){row, sizeof *row}; }

static tandem_status load_row(tandem_load *load, void *exists) {
    return *(bool *)exists ? tandem_load_set_value(load, tandem_str("row")) : TANDEM_NOT_FOUND;
}

static tandem_status read_row(actor *self, tandem_bytes key, bool exists, unsigned flags) {
    tandem_options options = TANDEM_OPTIONS_INIT;
    options.filter = self->cache->filter;
    options.fresh = flags & READ_FRESH;
    tandem_buffer value = {0};
    tandem_status status =
        tandem_get_or_load(self->cache->filtered, key, &options, load_row, &exists, &value);
    tandem_buffer_free(&value);
    return status;
}

static void look_up(actor *self, event_id row, unsigned flags) {
    if (tandem_filter_ready(self->cache->filter)) flags |= READ_FILTERED;
    event *lookup = actor_begin(self, EVENT_LOOKUP, 0, 0);
    lookup->cause = row;
    lookup->flags = (uint16_t)flags;
    history_end(lookup, read_row(self, key_of(&row), true, flags));
}

void insert_row(actor *self, unsigned read_flags) {
    event *insert = actor_begin(self, EVENT_INSERT, 0, 0);
    event_id row = id_of(self->past, insert);
    self->shared->inserted[self->shared->insert_count++ % INSERTED_ROWS] = row;
    history_end(insert,
                tandem_filter_add(self->cache->filtered, (tandem_bytes[]){key_of(&row)}, 1));
    if (chance(&self->random, 50)) look_up(self, row, read_flags);
}

void look_up_row(actor *self, unsigned flags) {
    uint32_t age = draw(&self->random, chance(&self->random, 50) ? 4 : 200);
    event_id row = self->shared->inserted[(self->shared->insert_count - 1 - age) % INSERTED_ROWS];
    if (row) look_up(self, row, flags);
}

/* The statistic `filtered` then shows that the filter did deny some. */
void look_up_absent_row(actor *self, unsigned row_count) {
    char key[32];
    FORMAT(key, "absent:%u", draw(&self->random, row_count));
    REQUIRE(read_row(self, tandem_str(key), false, 0) != TANDEM_OK);
}

void build_filter(actor *self, unsigned percent_if_ready) {
    tandem_filter *filter = self->cache->filter;
    tandem_build *build;
    if (tandem_filter_ready(filter) && !chance(&self->random, percent_if_ready)) return;
    if (tandem_build_begin(filter, INSERTED_ROWS, 0.01, &build) != TANDEM_OK) return;
    for (size_t i = 0; i < INSERTED_ROWS; i++) {
        event_id row = self->shared->inserted[i];
        if (row) tandem_build_put(build, key_of(&row));
    }
    actor_take_time(self, LOADER_WANTED);
    tandem_build_publish(build, 600000);
}
