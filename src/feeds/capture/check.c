#include "feeds/capture/check.h"

#include "feeds/rules/check.h"

tandem_status tandem_capture_check_rules(tandem_worker *worker,
                                         const tandem_capture_config *config) {
    return tandem_rules_check_for(worker, config->rules, config->db_url);
}
