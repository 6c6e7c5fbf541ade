/* The syntax of a line. See monitor.h. */
#include "lab/monitor.h"
#include "lab/request.h"

#include <ctype.h>
#include <stdlib.h>

/* Reads "SECONDS.MICROSECONDS [DATABASE ADDRESS] ", and returns the first word's quote, or NULL. */
static const char *take_prefix(tandem_monitor_line *line, const char *text) {
    char *at;
    if (!isdigit((unsigned char)*text)) return NULL;
    double seconds = strtod(text, &at);
    if (!(seconds < 1e12) || strncmp(at, " [", 2) != 0 || !isdigit((unsigned char)at[2]))
        return NULL;
    line->time_ms = (uint64_t)(seconds * 1000);
    line->database = strtoull(at + 2, &at, 10);
    const char *end = *at == ' ' ? strstr(at, "] \"") : NULL;
    if (!end) return NULL;
    tandem_bytes address = {at + 1, (size_t)(end - at - 1)};
    if (!tandem_bytes_equal(address, tandem_str("lua")))
        line->client = (uint32_t)tandem_name_id(address);
    return end + 2;
}

bool tandem_is_monitor(tandem_bytes head) {
    for (const char *text = head.data; *text; text += strcspn(text, "\r\n")) {
        text += strspn(text, "\r\n \t\xEF\xBB\xBF");
        if (take_prefix(&(tandem_monitor_line){0}, text)) return true;
    }
    return false;
}

/* Undoes what follows a backslash, as Redis's sdscatrepr() writes it. Returns its size, or 0. */
static size_t unescape(const char *text, char *byte) {
    static const char letters[] = "\\\"nrtab", bytes[] = "\\\"\n\r\t\a\b";
    if (*text == 'x' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2])) {
        *byte = (char)strtol((const char[]){text[1], text[2], '\0'}, NULL, 16);
        return 3;
    }
    const char *letter = *text ? strchr(letters, *text) : NULL;
    if (letter) *byte = bytes[letter - letters];
    return letter != NULL;
}

/* Returns what follows the word's closing quote, or NULL. */
static const char *take_word(const char *text, char **out) {
    if (*text++ != '"') return NULL;
    for (;;) {
        size_t size = strcspn(text, "\"\\");
        *out = mempcpy(*out, text, size);
        text += size;
        if (*text == '"') return text + 1;
        size = *text ? unescape(text + 1, (*out)++) : 0;
        if (!size) return NULL;
        text += size + 1;
    }
}

/* The words take no more room than their text. */
static tandem_status take_words(tandem_monitor_line *line, const char *text, const char *end) {
    if (!tandem_buffer_reserve(&line->text, (size_t)(end - text))) return tandem_no_memory();
    char *out = line->text.data;
    for (line->word_count = 0; text < end; text += strspn(text, " \t")) {
        tandem_bytes *words =
            tandem_array_grow(line->words, line->word_count, &line->word_capacity, sizeof *words);
        if (!words) return tandem_no_memory();
        line->words = words;
        const char *word = out;
        text = take_word(text, &out);
        if (!text) return TANDEM_INVALID;
        words[line->word_count++] = (tandem_bytes){word, (size_t)(out - word)};
        *out++ = '\0';
    }
    return TANDEM_OK;
}

/* What redis-cli says for itself, on either of its outputs. */
static bool is_chatter(tandem_bytes text) {
    return !text.size || tandem_bytes_equal(text, tandem_str("OK")) ||
           tandem_bytes_equal(text, tandem_str("^C")) ||
           tandem_bytes_start_with(text, tandem_str("Warning: ")) ||
           tandem_bytes_start_with(text, tandem_str("Error: "));
}

bool tandem_monitor_parse(tandem_monitor_line *line, tandem_bytes text, tandem_input *input) {
    if (is_chatter(text)) return false;
    const char *first = text.data, *words = take_prefix(line, first);
    tandem_status status = words ? take_words(line, words, first + text.size) : TANDEM_INVALID;
    if (status == TANDEM_NO_MEMORY) input->status = status;
    if (status == TANDEM_INVALID)
        tandem_input_fail(input,
                          words ? "'%.60s' is cut short, or has a word that is badly quoted"
                                : "'%.60s' is not like: TIME [DB CLIENT] \"COMMAND\" \"KEY\"",
                          first);
    return status == TANDEM_OK;
}

void tandem_monitor_line_free(tandem_monitor_line *line) {
    free(line->words);
    tandem_buffer_free(&line->text);
}
