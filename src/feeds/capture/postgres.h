/* Change capture from PostgreSQL's logical replication: see docs/change-capture.md. */
#ifndef TANDEM_FEEDS_CAPTURE_POSTGRES_H
#define TANDEM_FEEDS_CAPTURE_POSTGRES_H

#include <tandem/feeds/capture.h>

tandem_status tandem_capture_postgres(tandem_worker *worker, const tandem_capture_config *config);
tandem_status tandem_capture_postgres_drop(const tandem_capture_config *config);

#endif
