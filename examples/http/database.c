#include "database.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static tandem_status read_row(tandem_load *load) {
    tandem_bytes id = tandem_load_key(load);
    char path[MAX_ID_SIZE + sizeof ".row"], row[MAX_ROW_SIZE];
    snprintf(path, sizeof path, "%.*s.row", (int)id.size, (const char *)id.data);
    FILE *file = fopen(path, "rb");
    if (!file)
        return errno == ENOENT ? TANDEM_NOT_FOUND : tandem_load_fail(load, "cannot open the row");
    size_t size = fread(row, 1, sizeof row, file);
    bool failed = ferror(file);
    fclose(file);
    if (failed) return tandem_load_fail(load, "cannot read the row");
    return tandem_load_set_value(load, (tandem_bytes){row, size});
}

static void on_answer(evutil_socket_t unused, short what, void *load) {
    (void)unused, (void)what;
    tandem_load_finish(load, read_row(load));
}

void database_read(struct event_base *base, tandem_load *load) {
    const struct timeval latency = {.tv_usec = 10000};
    if (event_base_once(base, -1, EV_TIMEOUT, on_answer, load, &latency) != 0)
        tandem_load_finish(load, tandem_load_fail(load, "cannot send the query"));
}

/* The renaming is the commit: a reader sees the old row or the new one. */
bool database_write(const char *id, tandem_bytes row) {
    char path[MAX_ID_SIZE + sizeof ".row"], draft[] = "draft.XXXXXX";
    snprintf(path, sizeof path, "%s.row", id);
    int file = mkstemp(draft);
    if (file < 0) return false;
    bool written = write(file, row.data, row.size) == (ssize_t)row.size;
    if (close(file) == 0 && written && rename(draft, path) == 0) return true;
    unlink(draft);
    return false;
}
