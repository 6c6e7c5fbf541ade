/* `tandem invalidate` and `tandem clear`. */
#include "cli/lines.h"
#include "cli/operator.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static const char invalidate_usage[] =
    "Usage: tandem invalidate [KEY...] [OPTION...]\n"
    "Invalidates keys, tags and namespaces, in Redis and on every instance. A name of - stands\n"
    "for standard input, one name a line. With no names, each line of it is `key K`, `tag T` or\n"
    "`namespace N`.\n\n"
    "Example: tandem invalidate --key user:1 --tag team:8 --url redis://localhost --name shop\n"
    "         tandem invalidate --key - <keys.txt\n"
    "Exit codes: 0 all acknowledged, 1 failed, 2 bad usage or input, 3 not acknowledged.\n\n";

static const char clear_usage[] =
    "Usage: tandem clear [OPTION...]\n"
    "Invalidates the whole cache, or one namespace, in Redis and on every instance. Every key is\n"
    "then loaded from the database again. Redis frees the old values as they expire.\n\n"
    "Example: tandem clear --url redis://127.0.0.1:6379 --name shop\n"
    "Exit codes: 0 acknowledged, 1 failed, 2 bad usage, 3 not acknowledged.\n\n";

/* Enough to hide the round trips, and few enough not to hold up Redis's other clients. */
enum { BATCH = 1000, MOST_COMPLAINTS = 10 };

/* In the order of tandem_target_kind. */
static const char *const kinds[] = {"key", "tag", "namespace"};
enum { KINDS = TANDEM_COUNT(kinds), FROM_EACH_LINE = KINDS };

typedef struct order {
    cli_operator base;
    cli_words words[KINDS];
    tandem_target targets[BATCH];
    size_t count;
    uint64_t acknowledged, skipped;
    cli_lines lines;
} order;

static int send_batch(order *self) {
    if (!self->count) return 0;
    tandem_status status = tandem_admin_connect(self->base.admin);
    if (status != TANDEM_OK) return cli_exit_code(status);
    status = tandem_invalidate_many(self->base.view, self->targets, self->count, NULL);
    for (size_t i = 0; i < self->count; i++)
        self->acknowledged += self->targets[i].status == TANDEM_OK;
    self->count = 0;
    return cli_exit_code(status);
}

/* A bad name does not keep the others from being invalidated. */
static int skip(order *self, const char *reason) {
    if (++self->skipped > MOST_COMPLAINTS) return 0;
    if (!self->lines.number) return cli_fail(0, "%s", reason);
    return cli_fail(0, "line %" PRIu64 ": %s", self->lines.number, reason);
}

static int add_target(order *self, size_t kind, tandem_bytes name) {
    self->targets[self->count++] = (tandem_target){.kind = (tandem_target_kind)kind, .name = name};
    return self->count == BATCH ? send_batch(self) : 0;
}

/* Spaces around a line's name may or may not be part of it. One miss too many is the safe error. */
static int add(order *self, size_t kind, char *text, size_t size) {
    tandem_bytes name;
    if (!cli_unescape(&self->base, text, size, &name)) return skip(self, CLI_BAD_ESCAPE);
    if (name.size > TANDEM_MAX_KEY_SIZE) return skip(self, "a name is 4096 bytes at most");
    int code = add_target(self, kind, name);
    bool is_padded = self->lines.number && tandem_trim(name).size < name.size;
    return !code && is_padded ? add_target(self, kind, tandem_trim(name)) : code;
}

static int add_line(order *self, char *line, size_t size) {
    for (; isblank((unsigned char)*line); size--) line++;
    for (size_t kind = 0; kind < KINDS; kind++) {
        size_t length = strlen(kinds[kind]);
        if (size > length && !memcmp(line, kinds[kind], length) &&
            isblank((unsigned char)line[length]))
            return add(self, kind, line + length + 1, size - length - 1);
    }
    return skip(self, "expected `key K`, `tag T` or `namespace N`; for bare keys give --key -");
}

static int add_input(order *self, size_t kind) {
    int code = 0;
    while (!code && !self->lines.has_ended) {
        code = cli_lines_read(&self->lines);
        size_t size;
        for (char *line; !code && (line = cli_lines_next(&self->lines, &size));)
            code =
                kind == FROM_EACH_LINE ? add_line(self, line, size) : add(self, kind, line, size);
        if (!code) code = send_batch(self);
    }
    return code;
}

static bool is_input(const char *word) { return !strcmp(word, "-"); }

static int invalidate(order *self) {
    size_t names = 0, inputs = 0, input_kind = FROM_EACH_LINE;
    for (size_t kind = 0; kind < KINDS; kind++) {
        for (size_t i = 0; i < self->words[kind].count; i++, names++) {
            if (!is_input(self->words[kind].items[i])) continue;
            input_kind = kind;
            inputs++;
        }
    }
    if (inputs > 1) return cli_fail(CLI_BAD_USAGE, "only one name can be standard input");
    int code = 0;
    for (size_t kind = 0; kind < KINDS; kind++) {
        for (size_t i = 0; i < self->words[kind].count && !code; i++) {
            char *word = self->words[kind].items[i];
            if (!is_input(word)) code = add(self, kind, word, strlen(word));
        }
    }
    if (!code) code = send_batch(self);
    if (!code && (inputs || (!names && !isatty(STDIN_FILENO)))) code = add_input(self, input_kind);
    if (code || names || self->lines.number) return code;
    return cli_fail(CLI_BAD_USAGE, "say what to invalidate; see tandem invalidate --help");
}

static int conclude(const order *self, int code) {
    if (!code && self->skipped) code = CLI_BAD_USAGE;
    if (self->acknowledged) cli_doubt(&self->base);
    if (self->base.json)
        return cli_print_json(json_pack("{sb sI sI}", "acknowledged", !code, "invalidated",
                                        (json_int_t)self->acknowledged, "skipped",
                                        (json_int_t)self->skipped))
                   ? CLI_FAILED
                   : code;
    if (!code) printf("%" PRIu64 " invalidated\n", self->acknowledged);
    if (code && (self->acknowledged || self->skipped))
        cli_fail(0, "not all were invalidated: %" PRIu64 " were, and %" PRIu64 " were skipped",
                 self->acknowledged, self->skipped);
    return code;
}

int cli_invalidate(int argc, char **argv) {
    order self = {.base = CLI_OPERATOR_INIT};
    const cli_option options[] = {
        {"key", "KEY", cli_word, &self.words[TANDEM_TARGET_KEY], "and all values built from it"},
        {"tag", "TAG", cli_word, &self.words[TANDEM_TARGET_TAG], "all values that have it"},
        {"namespace", "NAME", cli_word, &self.words[TANDEM_TARGET_NAMESPACE], "all values in it"},
        CLI_WITHIN_OPTIONS(self.base),
        CLI_OPERATOR_OPTIONS(self.base),
    };
    int code = 0;
    for (int i = CLI_PARSE(invalidate_usage, options, argc, argv); i < argc && !code; i++)
        if (cli_word(argv[i], &self.words[TANDEM_TARGET_KEY]))
            code = cli_fail(CLI_FAILED, "out of memory");
    if (!code) code = cli_operator_open(&self.base);
    if (!code) code = conclude(&self, invalidate(&self));
    for (size_t kind = 0; kind < KINDS; kind++) free(self.words[kind].items);
    return cli_operator_close(&self.base, code);
}

static int clear(const cli_operator *self) {
    tandem_status status = tandem_admin_connect(self->admin);
    if (status == TANDEM_OK) status = tandem_clear(self->view);
    int code = cli_exit_code(status);
    if (!code) cli_doubt(self);
    if (self->json)
        return cli_print_json(json_pack("{sb}", "acknowledged", !code)) ? CLI_FAILED : code;
    if (!code) puts(self->within.count ? "the namespace is cleared" : "the cache is cleared");
    return code;
}

int cli_clear(int argc, char **argv) {
    cli_operator self = CLI_OPERATOR_INIT;
    const cli_option options[] = {CLI_WITHIN_OPTIONS(self), CLI_NAMESPACE_OPTION(self),
                                  CLI_OPERATOR_OPTIONS(self)};
    int code = CLI_PARSE(clear_usage, options, argc, argv) < argc
                   ? cli_fail(CLI_BAD_USAGE, "it takes no names; for one namespace give --within")
                   : cli_operator_open(&self);
    return cli_operator_close(&self, code ? code : clear(&self));
}
