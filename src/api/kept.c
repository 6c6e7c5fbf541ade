/* Holds a call's options beyond the call. See cache.h. */
#include "api/cache.h"
#include "engine/sieve.h"

tandem_bytes *tandem_copy_strings(const tandem_bytes *strings, size_t count) {
    size_t size = count * sizeof *strings + 1;
    for (size_t i = 0; i < count; i++) size += strings[i].size;
    tandem_bytes *copies = malloc(size);
    if (!copies) return NULL;
    char *text = (char *)(copies + count);
    for (size_t i = 0; i < count; text += strings[i++].size) {
        if (strings[i].size) memcpy(text, strings[i].data, strings[i].size);
        copies[i] = (tandem_bytes){text, strings[i].size};
    }
    return copies;
}

bool tandem_ask_keep(tandem_kept_ask *kept, tandem_cache *cache, const tandem_ask *ask) {
    *kept = (tandem_kept_ask){.ask = *ask};
    kept->ask.tags = ask->tag_count ? tandem_copy_strings(ask->tags, ask->tag_count) : NULL;
    if (ask->tag_count && !kept->ask.tags) return false;
    if (ask->sieve) tandem_sieve_retain(ask->sieve);
    cache->references++;
    kept->cache = cache;
    return true;
}

void tandem_ask_release(tandem_kept_ask *kept) {
    if (!kept->cache) return;
    if (kept->ask.sieve) tandem_sieve_release(kept->ask.sieve);
    free((void *)kept->ask.tags);
    tandem_cache_release(kept->cache);
    kept->cache = NULL;
}
