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

int cli_dispatch(const char *program, const cli_command *commands, size_t count, int argc,
                 char **argv) {
    if (argc < 2) return print_usage(stderr, program, commands, count);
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
    if (!strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help"))
        return print_usage(stdout, program, commands, count);
    return cli_fail(CLI_BAD_USAGE, "unknown command '%s'; see %s --help", name, program);
}
