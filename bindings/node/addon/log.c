/* Carries log lines from the library's threads to JavaScript's. */
#include "addon.h"

#include <stdio.h>
#include <sys/eventfd.h>
#include <utlist.h>

/* While the event loop is stuck, later lines are dropped. */
enum { MOST_LINES = 1024 };

typedef struct log_line {
    struct log_line *prev, *next;
    tandem_log_level level;
    char text[];
} log_line;

void instance_log(void *context, tandem_log_level level, const char *message) {
    instance *self = context;
    if (self->addon->is_exiting) {
        /* This is where invalidations that are lost at exit get reported. */
        if (level == TANDEM_LOG_ERROR) (void)fprintf(stderr, "tandemcache: %s\n", message);
        return;
    }
    size_t size = strlen(message) + 1;
    pthread_mutex_lock(&self->lock);
    log_line *line = self->line_count < MOST_LINES ? malloc(sizeof *line + size) : NULL;
    if (line) {
        line->level = level;
        memcpy(line->text, message, size);
        DL_APPEND(self->lines, line);
        self->line_count++;
        eventfd_write(self->log_fd, 1);
    }
    pthread_mutex_unlock(&self->lock);
}

static log_line *take_line(instance *self) {
    pthread_mutex_lock(&self->lock);
    log_line *line = self->lines;
    if (line) {
        DL_DELETE(self->lines, line);
        self->line_count--;
    } else {
        eventfd_read(self->log_fd, &(eventfd_t){0});
    }
    pthread_mutex_unlock(&self->lock);
    return line;
}

void instance_drop_lines(instance *self) {
    for (log_line *line; (line = self->lines); free(line)) self->lines = line->next;
}

napi_value js_next_line(frame *f) {
    instance *self = resource_find(f->addon, to_id(f, f->args[0]), instance_kind);
    log_line *line = self ? take_line(self) : NULL;
    if (!line) return NULL;
    f->addon->reply->event = line->level;
    napi_value text = from_text(f, line->text);
    free(line);
    return text;
}

napi_value js_exiting(frame *f) {
    f->addon->is_exiting = true;
    return NULL;
}
