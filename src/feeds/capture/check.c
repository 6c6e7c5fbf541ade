#include "feeds/capture/check.h"

#include "feeds/core/worker.h"

static void log_problem(void *worker, const tandem_rules_problem *problem) {
    if (problem->level == TANDEM_LOG_INFO) return;
    tandem_worker_log(worker, problem->level, "%s:%zu: %s", problem->path, problem->line,
                      problem->message);
}

tandem_status tandem_capture_check_rules(tandem_worker *worker,
                                         const tandem_capture_config *config) {
    return tandem_rules_check(config->rules, config->db_url, log_problem, worker);
}
