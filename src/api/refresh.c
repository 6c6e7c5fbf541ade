/* Refreshes that outlive the calls which asked for them. */
#include "api/read.h"

typedef struct refresh {
    tandem_job job;
    tandem_kept_ask kept;
    tandem_supplier supplier;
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
    if (wanted && supplier->one)
        tandem_refresh_one(kept->cache, &kept->ask, planned->keys[0], supplier);
    else if (wanted)
        tandem_refresh_many(kept->cache, &kept->ask, planned->keys, planned->count, supplier);
    if (supplier->release) supplier->release(supplier->context);
    destroy(planned);
}

void tandem_refresh_later(tandem_cache *cache, const tandem_ask *ask, const tandem_bytes *keys,
                          size_t count, const tandem_supplier *supplier) {
    TANDEM_UNCANCELLABLE;
    refresh *planned = malloc(sizeof *planned);
    if (!planned) return;
    *planned = (refresh){.job.run = run,
                         .supplier = *supplier,
                         .keys = tandem_copy_strings(keys, count),
                         .count = count};
    if (!planned->keys || !tandem_ask_keep(&planned->kept, cache, ask)) {
        destroy(planned);
        return;
    }
    planned->supplier.context = supplier->retain(supplier->context);
    tandem_runtime_delegate(&cache->core->runtime, &planned->job);
}
