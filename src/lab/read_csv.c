/* Tables as people save them. The header is the first line that names a key column and, if one
 * nearby does, another. The separator is the one under which that line names the most columns. */
#include "lab/columns.h"

#include <csv.h>
#include <ctype.h>
#include <stdlib.h>

enum { TWITTER_COLUMNS = 7 };

typedef struct table {
    tandem_input *input;
    tandem_columns columns;
    struct csv_parser parser;
    tandem_row row;
    bool row_ended, has_rows;
    bool has_clear_header;
    size_t width;    /* of the header, without empty cells at its end */
    char *key_name;  /* as the header spells it */
    bool loose_keys; /* a key may hold the separator, unquoted */
} table;

static void add_cell(void *text, size_t size, void *context) {
    table *self = context;
    tandem_row *row = &self->row;
    /* Twitter's keys are not quoted, so commas ahead of the last five cells are the key's own. */
    if (self->loose_keys && size && row->count == TWITTER_COLUMNS && !row->text.failed) {
        ((char *)row->text.buffer.data)[row->starts[2] - 1] = (char)csv_get_delim(&self->parser);
        memmove(&row->starts[2], &row->starts[3], (--row->count - 2) * sizeof *row->starts);
    }
    size_t *starts = tandem_array_grow(row->starts, row->count, &row->capacity, sizeof *starts);
    if (!starts) {
        row->text.failed = true;
        return;
    }
    row->starts = starts;
    starts[row->count++] = row->text.buffer.size;
    if (size) tandem_builder_add(&row->text, tandem_trim((tandem_bytes){text, size}));
    tandem_builder_add_char(&row->text, '\0');
}

static void end_row(int end, void *context) {
    (void)end;
    ((table *)context)->row_ended = true;
}

/* libcsv's own choice includes the tab, even where that is the separator. */
static int is_space(unsigned char byte) { return byte == ' '; }

static void start_row(table *self) {
    tandem_builder_reset(&self->row.text);
    self->row.count = 0;
    self->row_ended = false;
}

static bool parse_line(table *self, tandem_bytes line) {
    if (csv_parse(&self->parser, line.data, line.size, add_cell, end_row, self) == line.size &&
        csv_parse(&self->parser, "\n", 1, add_cell, end_row, self) && !self->row.text.failed)
        return true;
    self->row.count = 0;
    self->input->status = tandem_no_memory();
    return false;
}

/* Reads `line` as a whole row. */
static void split(table *self, tandem_bytes line, char separator) {
    start_row(self);
    csv_set_delim(&self->parser, (unsigned char)separator);
    self->columns.decimal_comma = separator != ',';
    parse_line(self, line);
    csv_fini(&self->parser, NULL, NULL, NULL);
}

static size_t width_of(const tandem_row *row) {
    size_t width = row->count;
    while (width && !*tandem_row_cell(row, width - 1)) width--;
    return width;
}

static size_t rate_header(table *self) {
    size_t filled = tandem_columns_match(&self->columns, &self->row);
    return filled > (self->has_clear_header ? 1 : 0) ? filled + self->row.count : 0;
}

/* Either end will do, so that a first row with a bad cell is reported and not taken for a title. */
static size_t rate_twitter_row(table *self) {
    const tandem_row *row = &self->row;
    bool is_row = isdigit((unsigned char)*tandem_row_cell(row, 0)) ||
                  isdigit((unsigned char)*tandem_row_cell(row, TWITTER_COLUMNS - 1));
    return is_row && row->count > 1 ? row->count : 0;
}

/* Leaves in `row` the first line that `rate` accepts, split in the way that it rates highest. */
static bool find_first_row(table *self, size_t (*rate)(table *)) {
    tandem_bytes line;
    for (size_t titles = 0;
         titles <= TANDEM_MOST_TITLE_LINES && tandem_input_line(self->input, &line);) {
        size_t best = 0;
        char chosen = 0;
        for (const char *separator = TANDEM_SEPARATORS; *separator; separator++) {
            split(self, line, *separator);
            size_t rating = rate(self);
            if (rating > best) chosen = *separator;
            best = tandem_max(best, rating);
        }
        if (best) {
            split(self, line, chosen);
            return rate(self) > 0;
        }
        titles += tandem_trim(line).size > 0;
    }
    return false;
}

/* A quoted cell may run over several lines. */
static bool next_row(table *self) {
    tandem_input *input = self->input;
    uint64_t first_line = input->line + 1;
    size_t size = 0;
    start_row(self);
    for (tandem_bytes line; size <= TANDEM_LONGEST_LINE && tandem_input_line(input, &line);) {
        if (!parse_line(self, line)) return false;
        if (self->row_ended) return true;
        size += line.size + 1;
    }
    if (size && input->status == TANDEM_OK) {
        input->line = first_line;
        tandem_input_fail(input, "a quote is never closed");
    }
    return false;
}

/* Files that were joined have one each. */
static bool repeats_header(const table *self) {
    const char *key = tandem_row_cell(&self->row, self->columns.index[TANDEM_COLUMN_KEY]);
    if (!self->key_name || self->width < 2 || strcasecmp(key, self->key_name) != 0) return false;
    tandem_columns columns = self->columns;
    return tandem_columns_match(&columns, &self->row) > 1 &&
           memcmp(columns.index, self->columns.index, sizeof columns.index) == 0;
}

static tandem_status add_row(table *self, tandem_sink *sink) {
    size_t width = width_of(&self->row);
    if (!width || repeats_header(self)) return TANDEM_OK;
    bool fits = width <= self->width;
    /* Some programs leave out the empty cells at the end of a row, which only these may be. */
    for (size_t role = 0; role < TANDEM_COLUMN_ROLES; role++)
        fits &= role == TANDEM_COLUMN_TAGS || (role == TANDEM_COLUMN_TTL && !self->loose_keys) ||
                self->columns.index[role] == TANDEM_NO_COLUMN ||
                self->columns.index[role] < self->row.count;
    if (!self->has_rows) tandem_columns_doubt(&self->columns, &self->row, &sink->facts);
    self->has_rows = true;
    if (fits) return tandem_columns_add(&self->columns, &self->row, self->input, sink);
    return tandem_input_fail(self->input, "it has %zu cell%s, where %zu are expected",
                             self->row.count, self->row.count == 1 ? "" : "s", self->width);
}

static tandem_status begin_with_header(table *self, tandem_sink *sink) {
    self->has_clear_header = !*self->columns.choices && tandem_has_clear_header(self->input);
    if (!find_first_row(self, rate_header)) {
        if (self->input->status != TANDEM_OK) return self->input->status;
        const char *chosen = self->columns.chosen[TANDEM_COLUMN_KEY];
        return tandem_fail(TANDEM_INVALID,
                           "found no header with a column '%s'. Name the key's column with "
                           "--columns key=NAME; with no header, give --format keys or twitter",
                           chosen ? chosen : "key");
    }
    self->width = self->row.count;
    self->key_name = strdup(tandem_row_cell(&self->row, self->columns.index[TANDEM_COLUMN_KEY]));
    if (!self->key_name) return tandem_no_memory();
    tandem_columns_describe(&self->columns, &self->row, &sink->facts);
    return tandem_columns_begin(&self->columns, self->input, sink);
}

static tandem_status begin_twitter(table *self, tandem_sink *sink) {
    split(self, tandem_str("time,key,key_size,size,client,op,ttl"), ',');
    tandem_columns_match(&self->columns, &self->row);
    self->width = TWITTER_COLUMNS;
    self->loose_keys = true;
    tandem_status status = tandem_columns_begin(&self->columns, self->input, sink);
    if (status != TANDEM_OK) return status;
    if (find_first_row(self, rate_twitter_row)) return add_row(self, sink);
    if (self->input->status != TANDEM_OK) return self->input->status;
    return tandem_fail(TANDEM_INVALID, "found no line that starts with a time, as Twitter's do");
}

static void open_table(table *self, tandem_input *input) {
    *self = (table){.input = input};
    csv_init(&self->parser, CSV_REPALL_NL);
    csv_set_space_func(&self->parser, is_space);
}

static void close_table(table *self) {
    csv_free(&self->parser);
    tandem_builder_free(&self->row.text);
    free(self->row.starts);
    free(self->columns.choices);
    free(self->key_name);
}

size_t tandem_count_known_columns(tandem_bytes line, tandem_input *input) {
    table self;
    open_table(&self, input);
    size_t most = 0;
    for (const char *separator = TANDEM_SEPARATORS; *separator; separator++) {
        split(&self, line, *separator);
        most = tandem_max(most, tandem_columns_match(&self.columns, &self.row));
    }
    close_table(&self);
    return most;
}

static tandem_status read_table(const tandem_trace *trace, tandem_input *input, tandem_sink *sink,
                                tandem_status (*begin)(table *, tandem_sink *)) {
    table self;
    open_table(&self, input);
    tandem_status status = tandem_columns_choose(&self.columns, trace->columns);
    if (status == TANDEM_OK) status = begin(&self, sink);
    while (status == TANDEM_OK && next_row(&self)) status = add_row(&self, sink);
    close_table(&self);
    return status;
}

tandem_status tandem_read_csv(const tandem_trace *trace, tandem_input *input, tandem_sink *sink) {
    return read_table(trace, input, sink, begin_with_header);
}

tandem_status tandem_read_twitter(const tandem_trace *trace, tandem_input *input,
                                  tandem_sink *sink) {
    return read_table(trace, input, sink, begin_twitter);
}
