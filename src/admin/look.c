#include "admin/look.h"

#include "engine/commands.h"

static tandem_status fetch_all(tandem_admin *admin, tandem_look *look, size_t count,
                               tandem_batch *batch) {
    tandem_start start = tandem_engine_start(admin->engine, tandem_now_ms());
    start.queue_busy = false; /* what Redis holds is wanted, whatever has failed here */
    tandem_fetch_begin(&look->fetch, admin->engine, look->keys, count, &start, batch);
    tandem_status status = tandem_admin_run(admin, NULL, batch);
    for (size_t i = 0; i < count; i++)
        look->asks[i].schema =
            tandem_record_schema(tandem_reply_bytes(tandem_answer_at(batch, i).value));
    while (status == TANDEM_OK && !tandem_fetch_advance(&look->fetch, batch, tandem_now_ms()))
        status = tandem_admin_run(admin, NULL, batch);
    for (size_t i = 0; i < count && status == TANDEM_OK; i++)
        if (look->keys[i].finding == TANDEM_FOUND_UNKNOWN)
            status = tandem_admin_failure(admin, &look->fetch.records);
    return status;
}

/* A record lists its own namespaces, so the reader need not declare them. */
tandem_status tandem_admin_look(tandem_admin *admin, const tandem_bytes *names, size_t count,
                                tandem_look *look) {
    *look = (tandem_look){0};
    tandem_status status = tandem_admin_connect(admin);
    /* A Cluster whose channel is down may still have these keys. */
    if (!count || (status != TANDEM_OK && !admin->client->slots)) return status;
    look->keys = calloc(count, sizeof *look->keys);
    look->asks = calloc(count, sizeof *look->asks);
    if (!look->keys || !look->asks) return tandem_no_memory();
    for (size_t i = 0; i < count; i++) {
        look->asks[i] =
            (tandem_ask){.scope = &admin->cache->scope, .stale_ttl_ms = TANDEM_MAX_TIME_MS};
        look->keys[i] = (tandem_sought){.ask = &look->asks[i],
                                        .name = names[i],
                                        .hash = tandem_name_hash(admin->engine, names[i])};
    }
    tandem_batch batch = tandem_admin_batch(admin);
    status = fetch_all(admin, look, count, &batch);
    tandem_batch_free(&batch);
    return status;
}

void tandem_look_free(tandem_look *look) {
    tandem_fetch_free(&look->fetch);
    free(look->keys);
    free(look->asks);
    *look = (tandem_look){0};
}
