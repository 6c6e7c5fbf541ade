/* Tells a trace's format from how it starts. Any text can be read as a list of keys, so a table
 * that came through a pipe would otherwise give a result, and a wrong one. */
#include "lab/monitor.h"
#include "lab/trace.h"
#include "wire/capture.h"

#define DIGITS "%*[0-9]"
#define BLANKS "%*[ \t]"

enum { LONGEST_SAMPLE = 512 };

typedef struct sample {
    char text[LONGEST_SAMPLE];
} sample;

/* The start of the next line that is not blank; empty at the end. */
static sample next_sample(const char **at) {
    sample line;
    *at += strspn(*at, "\r\n ");
    if (strncmp(*at, TANDEM_BYTE_ORDER_MARK, 3) == 0) *at += 3 + strspn(*at + 3, "\r\n ");
    size_t size = strcspn(*at, "\r\n");
    snprintf(line.text, sizeof line.text, "%.*s", (int)size, *at);
    *at += size;
    return line;
}

static bool is_twitter_row(const char *line) {
    int end = 0;
    sscanf(line, DIGITS ",%*[^,]," DIGITS "," DIGITS "," DIGITS ",%*[a-z]," DIGITS " %n", &end);
    return end && !line[end];
}

static bool is_lis_row(const char *line) {
    int end = 0;
    sscanf(line, DIGITS BLANKS DIGITS BLANKS DIGITS BLANKS DIGITS " %n", &end);
    return end && !line[end];
}

bool tandem_has_clear_header(tandem_input *input) {
    tandem_bytes head = tandem_input_peek(input);
    const char *at = head.size ? head.data : "";
    sample line = next_sample(&at);
    for (size_t i = 0; i <= TANDEM_MOST_TITLE_LINES && *line.text; i++) {
        sample next = next_sample(&at);
        bool is_alone = !i && !*next.text;
        if (tandem_count_known_columns(tandem_str(line.text), input) > 1 &&
            (is_alone || strpbrk(next.text, TANDEM_SEPARATORS)))
            return true;
        line = next;
    }
    return false;
}

static bool has_cells(const char *at) {
    for (size_t i = 0; i < 3; i++) {
        sample line = next_sample(&at);
        if (!strpbrk(line.text, ",;\t")) return false;
    }
    return true;
}

static tandem_trace_reader *recognise(tandem_facts *facts, const char *name,
                                      tandem_trace_reader *reader) {
    snprintf(facts->reading, sizeof facts->reading, "Read as --format %s.", name);
    return reader;
}

tandem_trace_reader *tandem_guess_reader(const tandem_trace *trace, tandem_input *input,
                                         tandem_facts *facts) {
    tandem_trace_reader *named = trace->reader->read;
    if (trace->format) return named;
    tandem_bytes head = tandem_input_peek(input);
    if (tandem_bytes_start_with(head, tandem_str(TANDEM_CAPTURE_MAGIC))) return tandem_read_capture;
    if (!head.size || (named != tandem_read_keys && named != tandem_read_csv)) return named;

    sample first = next_sample(&(const char *){head.data});
    if (is_twitter_row(first.text)) return recognise(facts, "twitter", tandem_read_twitter);
    if (named == tandem_read_csv) return named;
    if (tandem_is_monitor(head)) return tandem_read_monitor;
    if (is_lis_row(first.text)) return recognise(facts, "lis", tandem_read_lis);
    if (tandem_has_clear_header(input)) return tandem_read_csv;
    if (has_cells(head.data))
        snprintf(facts->caveat, sizeof facts->caveat,
                 "each whole line is taken as a key. For a table, give --columns key=NAME; to say "
                 "that this is right, give --format keys");
    return named;
}
