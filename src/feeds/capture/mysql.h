/* Change capture from the binary log of MySQL or MariaDB. docs/binlog.md gives the reasoning. */
#ifndef TANDEM_FEEDS_CAPTURE_MYSQL_H
#define TANDEM_FEEDS_CAPTURE_MYSQL_H

#include <tandem/feeds/capture.h>

tandem_status tandem_capture_mysql(tandem_worker *worker, const tandem_capture_config *config);

/* Removes the saved position. The server keeps nothing. */
tandem_status tandem_capture_mysql_drop(const tandem_capture_config *config);

#endif
