/* Refreshes that outlive the calls which asked for them. */
#include "api/read.h"

typedef struct refresh {
    tandem_job job;
    tandem_kept_ask kept;
    tandem_supplier supplier;
    void (*release)(void *context);
    tandem_bytes *keys;
    size_t count;
} refresh;

void *tandem_retain_static(void *context) { return context; }

static void destroy(refresh *planned) {
    tandem_ask_release(&planned->kept);
    free(planned->keys);
    free(planned);
}

static void run(tandem_job *job, bool wanted) {
    refresh *planned = TANDEM_OWNER(job, refresh, job);
    const tandem_kept_ask *kept = &planned->kept;
    const tandem_supplier *supplier = &planned->supplier;
    wanted = wanted && tandem_thread_get();
    if (wanted && supplier->one)
        tandem_refresh_one(kept->cache, &kept->ask, planned->keys[0], supplier);
    else if (wanted)
        tandem_refresh_many(kept->cache, &kept->ask, planned->keys, planned->count, supplier);
    if (planned->release) planned->release(supplier->context);
    destroy(planned);
}

void tandem_refresh_later(tandem_cache *cache, const tandem_ask *ask, const tandem_bytes *keys,
                          size_t count, const tandem_supplier *supplier) {
    TANDEM_UNCANCELLABLE;
    refresh *planned = malloc(sizeof *planned);
    if (!planned) return;
    *planned = (refresh){.job.run = run,
                         .supplier = {.one = supplier->one, .many = supplier->many},
                         .release = supplier->options->release,
                         .keys = tandem_copy_strings(keys, count),
                         .count = count};
    if (!planned->keys || !tandem_ask_keep(&planned->kept, cache, ask)) {
        destroy(planned);
        return;
    }
    planned->supplier.context = supplier->options->retain(supplier->context);
    tandem_runtime_delegate(&cache->core->runtime, &planned->job);
}
