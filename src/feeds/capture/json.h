/* Change capture from Debezium's or Canal's JSON events. */
#ifndef TANDEM_FEEDS_CAPTURE_JSON_H
#define TANDEM_FEEDS_CAPTURE_JSON_H

#include <tandem/feeds/capture.h>

/* tandem_capture_run() for a config that has `from`. */
tandem_status tandem_capture_json(tandem_worker *worker, const tandem_capture_config *config);

#endif
