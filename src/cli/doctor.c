/* `tandem doctor`. */
#include "cli/operator.h"

static const char usage[] =
    "Usage: tandem doctor [OPTION...]\n"
    "Checks the topology and the instances, and on each primary the version, rights, eviction\n"
    "policy, memory and buffer limits. Then it sets and invalidates a key of its own there. Says\n"
    "what to change. Log in as the services do, so that it checks their rights.\n\n"
    "Example: tandem doctor --url redis://127.0.0.1:6379 --name shop\n"
    "Exit codes: 0 nothing is broken, though there may be advice; 1 something is; 2 bad usage.\n\n";

static const char *const verdicts[] = {[TANDEM_VERDICT_FINE] = "ok",
                                       [TANDEM_VERDICT_UNCHECKED] = "unchecked",
                                       [TANDEM_VERDICT_ADVICE] = "advice",
                                       [TANDEM_VERDICT_BROKEN] = "broken"};

typedef struct notes {
    json_t *list; /* NULL once memory has run out */
    char server[TANDEM_MESSAGE_SIZE];
} notes;

static void print_diagnosis(void *context, const tandem_diagnosis *diagnosis) {
    notes *taken = context;
    if (strcmp(taken->server, diagnosis->server) != 0) {
        (void)snprintf(taken->server, sizeof taken->server, "%s", diagnosis->server);
        putchar('\n');
        cli_print_text(diagnosis->server);
        if (*diagnosis->server) putchar('\n');
    }
    printf("%-10s %-11s ", verdicts[diagnosis->verdict], diagnosis->check);
    cli_print_text(diagnosis->finding);
    if (*diagnosis->remedy) printf("\n%23s%s", "", diagnosis->remedy);
    putchar('\n');
}

static void note_diagnosis(void *context, const tandem_diagnosis *diagnosis) {
    notes *taken = context;
    json_t *item =
        json_pack("{ss so ss so ss?}", "check", diagnosis->check, "server",
                  *diagnosis->server ? cli_json_text(diagnosis->server) : json_null(), "verdict",
                  verdicts[diagnosis->verdict], "finding", cli_json_text(diagnosis->finding),
                  "remedy", *diagnosis->remedy ? diagnosis->remedy : NULL);
    if (json_array_append_new(taken->list, item) == 0) return;
    json_decref(taken->list);
    taken->list = NULL;
}

static int examine(const cli_operator *self) {
    notes taken = {.list = self->json ? json_array() : NULL};
    tandem_doctor_verdict worst =
        tandem_admin_doctor(self->admin, self->json ? note_diagnosis : print_diagnosis, &taken);
    int code = worst == TANDEM_VERDICT_BROKEN ? CLI_FAILED : 0;
    if (!self->json)
        printf("\n%s is broken%s.\n", code ? "Something" : "Nothing",
               worst == TANDEM_VERDICT_ADVICE ? ", but see the advice" : "");
    else if (cli_print_json(json_pack("{sb so}", "ok", !code, "checks", taken.list)))
        code = CLI_FAILED;
    return code;
}

int cli_doctor(int argc, char **argv) {
    cli_operator self = CLI_OPERATOR_INIT;
    const cli_option options[] = {CLI_OPERATOR_OPTIONS(self)};
    int code = CLI_PARSE(usage, options, argc, argv) < argc
                   ? cli_fail(CLI_BAD_USAGE, "it takes only options; see tandem doctor --help")
                   : cli_operator_open(&self);
    return cli_operator_close(&self, code ? code : examine(&self));
}
