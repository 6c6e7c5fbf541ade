/* Where to resume, and the file that keeps it. An old position is always safe: it only repeats. */
#ifndef TANDEM_FEEDS_CAPTURE_MYSQL_POSITION_H
#define TANDEM_FEEDS_CAPTURE_MYSQL_POSITION_H

#include "feeds/capture/mysql/event.h"

#include <limits.h>
#include <tandem/feeds/capture.h>

typedef struct binlog_position {
    uint64_t owner;  /* a hash of the capture's name and destination */
    uint64_t server; /* and of the server's identity */
    /* Unless `last_event` is 0, this is the start of the last event that was handled, and that is
     * its hash. With the file's time it tells a log from another that has the same names. */
    binlog_place place;
    uint64_t last_event, file_time_s;
    uint64_t schema; /* the hash of the schema at that point, or 0 if it was not certain */
} binlog_position;

uint64_t tandem_binlog_position_owner(const tandem_capture_config *config);

/* The config's file, or the default, whose directory it then creates if `should_create`. */
tandem_status tandem_binlog_position_path(const tandem_capture_config *config, bool should_create,
                                          char path[PATH_MAX]);

/* TANDEM_NOT_FOUND, with the reason as its message, if there is none or it is damaged. */
tandem_status tandem_binlog_position_load(const char *path, binlog_position *position);

/* Durable and atomic. With NULL it only checks that it could. */
tandem_status tandem_binlog_position_save(const char *path, const binlog_position *position);

/* Removes the config's file, or the default ones for every destination. */
tandem_status tandem_binlog_position_drop(const tandem_capture_config *config);

#endif
