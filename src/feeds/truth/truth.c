#include "feeds/truth/truth.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { USUAL_TIMEOUT_MS = 30000 };

tandem_status tandem_truth_create(size_t size, int64_t timeout_ms, tandem_truth **truth) {
    if (!truth) return tandem_fail(TANDEM_INVALID, "truth is NULL");
    *truth = NULL;
    if (timeout_ms < 0 || timeout_ms > TANDEM_MAX_TIME_MS)
        return tandem_fail(TANDEM_INVALID, "timeout_ms must be from 0 to ten years");
    *truth = calloc(1, size);
    if (!*truth) return tandem_no_memory();
    (*truth)->timeout_ms = timeout_ms ? (uint64_t)timeout_ms : USUAL_TIMEOUT_MS;
    (*truth)->stop_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if ((*truth)->stop_event >= 0) return TANDEM_OK;
    tandem_status status = tandem_fail_system(TANDEM_SYSTEM, errno, "eventfd");
    free(*truth);
    *truth = NULL;
    return status;
}

void tandem_truth_stop(tandem_truth *truth) {
    if (truth) eventfd_write(truth->stop_event, 1);
}

void tandem_truth_close(tandem_truth *truth) {
    if (!truth) return;
    if (truth->release) truth->release(truth);
    tandem_builder_free(&truth->value);
    close(truth->stop_event);
    free(truth);
}

tandem_status tandem_truth_read(void *truth, const tandem_cached *cached, tandem_bytes *value) {
    tandem_truth *self = truth;
    if (!self || !cached || !value) return tandem_fail(TANDEM_INVALID, "an argument is NULL");
    tandem_builder_reset(&self->value);
    tandem_status status = self->read(self, cached);
    *value = tandem_builder_bytes(&self->value);
    return self->value.failed ? tandem_no_memory() : status;
}
