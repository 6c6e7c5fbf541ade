#include "feeds/capture/mysql/rows.h"

#include "base/error.h"

enum { ID_SIZE = 6, FLAGS_SIZE = 2, STMT_END_F = 1, USE_SQL_FOREIGN_KEY_F = 16 };

bool tandem_binlog_map_parse(tandem_bytes body, binlog_map *map) {
    binlog_cursor cursor = {.rest = body};
    binlog_take(&cursor, ID_SIZE + FLAGS_SIZE);
    tandem_binlog_name_copy(map->name.schema, binlog_counted(&cursor, 1));
    binlog_take(&cursor, 1);
    tandem_binlog_name_copy(map->name.table, binlog_counted(&cursor, 1));
    binlog_take(&cursor, 1);
    map->types = binlog_take(&cursor, binlog_packed(&cursor));
    map->metadata = binlog_take(&cursor, binlog_packed(&cursor));
    return !cursor.failed;
}

bool tandem_binlog_rows_identify(const binlog_event *event, binlog_rows *rows) {
    static const tandem_change_kind kinds[] = {TANDEM_CHANGE_INSERT, TANDEM_CHANGE_UPDATE,
                                               TANDEM_CHANGE_DELETE};
    static const uint8_t firsts[] = {BINLOG_ROWS_V1, BINLOG_ROWS_V2, BINLOG_DEFLATED_ROWS_V1,
                                     BINLOG_DEFLATED_ROWS_V2};
    bool is_partial = event->type == BINLOG_PARTIAL_UPDATE;
    size_t type = is_partial ? BINLOG_ROWS_V2 + 1 : event->type;
    for (size_t i = 0; i < sizeof firsts; i++) {
        if (type - firsts[i] >= TANDEM_COUNT(kinds)) continue;
        *rows = (binlog_rows){.kind = kinds[type - firsts[i]],
                              .has_extra_header = i % 2,
                              .is_deflated = i / 2,
                              .is_partial = is_partial,
                              .ends_statement = binlog_byte(event->body, ID_SIZE) & STMT_END_F,
                              .shows_cascades =
                                  binlog_byte(event->body, ID_SIZE) & USE_SQL_FOREIGN_KEY_F,
                              .body = event->body};
        return true;
    }
    return false;
}

void tandem_binlog_rows_scratch_free(binlog_rows_scratch *scratch) {
    tandem_builder *all[] = {&scratch->layouts, &scratch->names, &scratch->cells,
                             &scratch->values,  &scratch->text,  &scratch->inflated};
    for (size_t i = 0; i < TANDEM_COUNT(all); i++) tandem_builder_free(all[i]);
}

/* A row as it was, or as it is now. */
typedef struct image {
    tandem_bytes present; /* a bit for each column */
    size_t present_count;
    tandem_cell *values; /* for each column, as logged */
    tandem_cell *cells;  /* for each that the rules use, spelled */
} image;

typedef struct decoder {
    const binlog_rows *rows;
    binlog_rows_job *job;
    const binlog_table *table;
    binlog_cursor cursor;
    size_t width; /* the log may have hidden columns after the table's */
    size_t json_count, used_count;
    binlog_layout *layouts;
    tandem_bytes *names;
    image images[2];
    size_t image_count;
} decoder;

static void *make_array(tandem_builder *builder, size_t size) {
    tandem_builder_reset(builder);
    return tandem_builder_extend(builder, size);
}

static tandem_status make_room(decoder *self) {
    binlog_rows_scratch *scratch = self->job->scratch;
    self->layouts = make_array(&scratch->layouts, self->width * sizeof *self->layouts);
    self->names = make_array(&scratch->names, self->width * sizeof *self->names);
    tandem_cell *values = make_array(&scratch->values, 2 * self->width * sizeof *values);
    tandem_cell *cells = make_array(&scratch->cells, 2 * self->width * sizeof *cells);
    if (!self->layouts || !self->names || !values || !cells) return tandem_no_memory();
    for (size_t i = 0; i < 2; i++)
        self->images[i] =
            (image){.values = values + i * self->width, .cells = cells + i * self->width};
    return TANDEM_OK;
}

static bool read_layouts(decoder *self) {
    binlog_cursor metadata = {.rest = self->job->map->metadata};
    for (size_t i = 0; i < self->width; i++) {
        binlog_layout *layout = &self->layouts[i];
        if (!tandem_binlog_layout_read(binlog_byte(self->job->map->types, i), &metadata, layout))
            return false;
        self->json_count += layout->type == BINLOG_JSON;
        if (i >= self->table->column_count) continue;
        const binlog_column *column = &self->table->columns[i];
        if (!tandem_binlog_format_fits(&column->format, layout)) return false;
        if (column->is_used) self->names[self->used_count++] = tandem_str(column->name);
    }
    return !metadata.failed && !metadata.rest.size;
}

static bool read_header(decoder *self) {
    binlog_cursor *cursor = &self->cursor;
    binlog_take(cursor, ID_SIZE + FLAGS_SIZE);
    if (self->rows->has_extra_header) binlog_take(cursor, binlog_number(cursor, 2) - 2);
    if (binlog_packed(cursor) != self->width) return false;
    for (image *row = self->images; row < self->images + self->image_count; row++) {
        row->present = binlog_take(cursor, (self->width + 7) / 8);
        for (size_t i = 0; i < self->width; i++) row->present_count += binlog_bit(row->present, i);
    }
    return !cursor->failed;
}

/* A bit for each JSON column, set if the log has only edits to it. */
static tandem_bytes read_partial_bits(decoder *self) {
    bool has_bits = self->rows->is_partial && binlog_packed(&self->cursor) & 1;
    return binlog_take(&self->cursor, has_bits ? (self->json_count + 7) / 8 : 0);
}

static void read_image(decoder *self, image *row, bool is_update) {
    tandem_bytes partial = is_update ? read_partial_bits(self) : tandem_str("");
    tandem_bytes nulls = binlog_take(&self->cursor, (row->present_count + 7) / 8);
    for (size_t i = 0, present = 0, json = 0; i < self->width; i++) {
        tandem_cell *value = &row->values[i];
        bool is_edit = self->layouts[i].type == BINLOG_JSON && binlog_bit(partial, json++);
        *value = (tandem_cell){TANDEM_CELL_UNKNOWN, {"", 0}};
        if (!binlog_bit(row->present, i)) {
            bool is_generated =
                i < self->table->column_count && self->table->columns[i].is_generated;
            if (is_update && !is_generated) value->state = TANDEM_CELL_UNCHANGED;
        } else if (binlog_bit(nulls, present++)) {
            value->state = TANDEM_CELL_NULL;
        } else {
            value->bytes = binlog_take_value(&self->cursor, &self->layouts[i]);
            if (!is_edit) value->state = TANDEM_CELL_OPAQUE;
        }
    }
}

/* The text may yet move, so a spelled cell gets only its size. */
static void spell_image(decoder *self, image *row, tandem_builder *text) {
    tandem_cell *cell = row->cells;
    for (size_t i = 0; i < self->table->column_count; i++) {
        const binlog_column *column = &self->table->columns[i];
        if (!column->is_used) continue;
        *cell = row->values[i];
        size_t start = text->buffer.size;
        if (cell->state == TANDEM_CELL_OPAQUE &&
            tandem_binlog_spell(&column->format, &self->layouts[i], cell->bytes, text))
            *cell = (tandem_cell){TANDEM_CELL_TEXT, {NULL, text->buffer.size - start}};
        else
            text->buffer.size = start;
        cell++;
    }
}

static bool may_differ(const decoder *self, size_t column) {
    const tandem_cell *before = &self->images[0].values[column];
    const tandem_cell *after = &self->images[1].values[column];
    return after->state != TANDEM_CELL_UNCHANGED &&
           (after->state == TANDEM_CELL_UNKNOWN || after->state != before->state ||
            !tandem_bytes_equal(before->bytes, after->bytes));
}

static tandem_change_kind kind_of_row(const decoder *self) {
    if (!self->table->is_versioned || self->image_count == 1) return self->rows->kind;
    for (size_t i = 0; i < self->table->column_count; i++)
        if (self->table->columns[i].is_used && may_differ(self, i)) return TANDEM_CHANGE_UPDATE;
    return TANDEM_CHANGE_DELETE;
}

static tandem_status give_change(decoder *self) {
    tandem_builder *text = &self->job->scratch->text;
    tandem_builder_reset(text);
    for (size_t i = 0; i < self->image_count; i++) spell_image(self, &self->images[i], text);
    if (text->failed) return tandem_no_memory();
    binlog_cursor spelled = {.rest = tandem_builder_bytes(text)};
    for (size_t i = 0; i < self->image_count; i++) {
        tandem_cell *cells = self->images[i].cells;
        for (tandem_cell *cell = cells; cell < cells + self->used_count; cell++)
            if (cell->state == TANDEM_CELL_TEXT)
                cell->bytes = binlog_take(&spelled, cell->bytes.size);
    }
    tandem_change change = {.kind = kind_of_row(self),
                            .schema = tandem_str(self->table->name.schema),
                            .table = tandem_str(self->table->name.table),
                            .columns = self->names,
                            .column_count = self->used_count};
    if (change.kind != TANDEM_CHANGE_INSERT) change.before = self->images[0].cells;
    if (change.kind != TANDEM_CHANGE_DELETE)
        change.after = self->images[self->image_count - 1].cells;
    return self->job->take(self->job->context, &change);
}

static bool updates_cascading(const decoder *self) {
    for (size_t i = 0; i < self->table->column_count; i++)
        if (self->table->columns[i].cascades && may_differ(self, i)) return true;
    return false;
}

static tandem_status read_row(decoder *self) {
    size_t left = self->cursor.rest.size;
    for (size_t i = 0; i < self->image_count; i++) read_image(self, &self->images[i], i == 1);
    if (self->cursor.failed || self->cursor.rest.size == left) return TANDEM_NOT_FOUND;
    if (self->image_count == 2 && self->table->cascades && updates_cascading(self))
        self->job->updates_cascading = true;
    return self->job->take ? give_change(self) : TANDEM_OK;
}

tandem_status tandem_binlog_rows_read(const binlog_rows *rows, binlog_rows_job *job) {
    decoder self = {.rows = rows,
                    .job = job,
                    .table = job->table,
                    .cursor = {.rest = rows->body},
                    .width = job->map->types.size,
                    .image_count = rows->kind == TANDEM_CHANGE_UPDATE ? 2 : 1};
    if (!self.table->column_count || self.table->is_doubtful ||
        self.width < self.table->column_count)
        return TANDEM_NOT_FOUND;
    tandem_status status = make_room(&self);
    if (status != TANDEM_OK) return status;
    if (!read_layouts(&self) || !read_header(&self)) return TANDEM_NOT_FOUND;
    if (rows->is_deflated)
        status = tandem_binlog_inflate(&self.cursor.rest, &job->scratch->inflated);
    if (status != TANDEM_OK) return status == TANDEM_INVALID ? TANDEM_NOT_FOUND : status;
    /* A row of defaults takes no bytes in a minimal image, so an event without any is not empty. */
    do status = read_row(&self);
    while (status == TANDEM_OK && self.cursor.rest.size);
    return status;
}
