#include "reader.h"

/* Each `next_` is an index into the journal's changes. */
typedef struct reader_state {
    demo_client *client;
    const demo_journal *journal;
    unsigned next_fresh, next_settled, next_watched;
    int64_t next_poll_ns;
} reader_state;

static bool has_settled(const demo_journal *journal, unsigned change) {
    return change < journal->changes_acknowledged &&
           now_ns() >= journal->changes[change].acknowledged_ns + max_staleness_ns();
}

/* For P4. The readers take turns: a fresh read could mend a stale L1 before P3's probe saw it. */
static void probe_acknowledged(reader_state *reader) {
    for (; reader->next_fresh < reader->journal->changes_acknowledged;
         reader->next_fresh += READERS) {
        uint32_t product = reader->journal->changes[reader->next_fresh].product;
        if (product != WATCHED_PRODUCT) client_probe(reader->client, product, true);
    }
}

/* For P3. */
static void probe_settled(reader_state *reader) {
    for (; has_settled(reader->journal, reader->next_settled); reader->next_settled++) {
        uint32_t product = reader->journal->changes[reader->next_settled].product;
        if (product != WATCHED_PRODUCT) client_probe(reader->client, product, false);
    }
}

/* Times an invalidation from outside: polls the watched product until its price, which only ever
 * rises, is the new one. A poll that still fails once the change has settled breaks P3. */
static void watch(reader_state *reader) {
    const demo_journal *journal = reader->journal;
    for (; reader->next_watched < journal->changes_begun; reader->next_watched++) {
        const demo_change *change = &journal->changes[reader->next_watched];
        if (change->product != WATCHED_PRODUCT) continue;

        int64_t poll_ns = now_ns();
        if (poll_ns < reader->next_poll_ns) return;
        reader->next_poll_ns = poll_ns + NAP_NS;
        bool last_poll = has_settled(journal, reader->next_watched);
        process_log *log = reader->client->log;
        if (client_probe_watched(reader->client) >= change->amount)
            log->delays_ns[log->delay_count++] = poll_ns - change->began_ns;
        else if (!last_poll)
            return;
    }
}

static bool has_probes_left(const reader_state *reader) {
    if (!reader->journal->writer_done) return true;
    unsigned changes = reader->journal->changes_begun;
    return reader->next_fresh < changes || reader->next_settled < changes ||
           reader->next_watched < changes;
}

void reader_run(demo_client *client) {
    const demo_traffic *traffic = &client->run->traffic;
    reader_state reader = {client, client->run->journal, .next_fresh = client->index};

    /* Requests are dealt out in turn, as a load balancer would. */
    for (size_t next = client->index;;) {
        watch(&reader);
        probe_acknowledged(&reader);
        probe_settled(&reader);

        bool has_traffic = next < traffic->request_count && !client_is_past_cutoff(client);
        if (has_traffic && client_is_due(client, next, traffic->request_count)) {
            client_send(client, traffic->requests[next]);
            next += READERS;
        } else if (has_traffic || has_probes_left(&reader)) {
            nap(NAP_NS);
        } else {
            return;
        }
    }
}
