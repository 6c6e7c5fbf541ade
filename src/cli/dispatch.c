/* Choosing among subcommands. */
#include "cli/cli.h"

#include <stdio.h>

static int print_usage(FILE *out, const char *program, const cli_command *commands, size_t count) {
    fprintf(out, "Usage: %s COMMAND [OPTION...]\n\n", program);
    for (size_t i = 0; i < count; i++)
        fprintf(out, "  %-12s%s\n", commands[i].name, commands[i].summary);
    fprintf(out, "\nSee %s COMMAND --help, and tandem --version.\n", program);
    return out == stdout ? 0 : CLI_BAD_USAGE;
}

/* Turns `--url U get K` into `get --url U K`, and `help get` into `get --help`. */
static void bring_command_forward(int argc, char **argv) {
    if (!strcmp(argv[1], "help")) argv[1] = "--help";
    int at = 1;
    while (at < argc && argv[at][0] == '-') {
        bool is_whole =
            strchr(argv[at], '=') || !strcmp(argv[at], "--json") || !strcmp(argv[at], "--help");
        at += is_whole ? 1 : 2;
    }
    if (at >= argc) return;
    char *command = argv[at];
    for (; at > 1; at--) argv[at] = argv[at - 1];
    argv[1] = command;
}

int cli_dispatch(const char *program, const cli_command *commands, size_t count, int argc,
                 char **argv) {
    if (argc < 2) return print_usage(stderr, program, commands, count);
    bring_command_forward(argc, argv);
    const char *name = argv[1];
    for (size_t i = 0; i < count; i++) {
        if (strcmp(commands[i].name, name) != 0) continue;
        /* Messages say "see tandem ARGV0 --help". */
        char whole[64];
        snprintf(whole, sizeof whole, "%s %s", program, name);
        argv[1] = whole + strlen("tandem ");
        int code = commands[i].run(argc - 1, argv + 1);
        argv[1] = (char *)name;
        return code;
    }
    if (!strcmp(name, "--help") || !strcmp(name, "-h"))
        return print_usage(stdout, program, commands, count);
    return cli_fail(CLI_BAD_USAGE, "unknown command %s; see %s --help", cli_quote(name).text,
                    program);
}
