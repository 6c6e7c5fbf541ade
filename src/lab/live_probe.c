/* Times invalidations while the workers run. See live_board.h. */
#include "lab/live_board.h"

#include <sys/prctl.h>

/* The pause grows with the run, so that the probes cover all of it. */
enum { FEWEST_PROBES = 20, SHORTEST_PAUSE_NS = 5000000, PAUSES_PER_AGE = 100, POLL_NS = 10000 };

/* Unlike any name of the traffic. */
static tandem_bytes probe_key(char text[32], size_t round) {
    snprintf(text, 32, "probe:%zu", round);
    return tandem_str(text);
}

static tandem_status load_probe(tandem_load *load, void *context) {
    (void)context;
    return tandem_load_set_value(load, tandem_str("probe"));
}

/* Gives 0 if it outlasts max_staleness_ms twice over: the prober has not reached Redis. */
static int64_t await_loss(const tandem_board *board, tandem_cache *cache, tandem_bytes key,
                          tandem_buffer *value) {
    int64_t deadline_ns = tandem_live_now_ns() + board->config.max_staleness_ms * 2000000;
    for (;;) {
        bool is_there = tandem_peek(cache, key, NULL, value) == TANDEM_OK;
        int64_t now_ns = tandem_live_now_ns();
        if (!is_there || now_ns > deadline_ns) return is_there ? 0 : now_ns;
        tandem_live_sleep_until(now_ns + POLL_NS);
    }
}

void tandem_live_watch(tandem_board *board, uint32_t index, tandem_cache *cache) {
    prctl(PR_SET_TIMERSLACK, 1); /* or each poll would be 50 microseconds late */
    tandem_post *post = &board->posts[index];
    tandem_buffer value = {0};
    char text[32];
    for (size_t round = 0; pthread_barrier_wait(&board->round), !board->is_over; round++) {
        tandem_bytes key = probe_key(text, round);
        tandem_live_check(post, tandem_get_or_load(cache, key, NULL, load_probe, NULL, &value));
        bool is_kept = tandem_peek(cache, key, NULL, &value) == TANDEM_OK;
        pthread_barrier_wait(&board->round);
        if (is_kept) post->probes_ns[round] = await_loss(board, cache, key, &value);
    }
    tandem_buffer_free(&value);
}

void tandem_live_probe(tandem_board *board, tandem_cache *cache) {
    tandem_post *post = &board->posts[board->workers];
    char text[32];
    pthread_barrier_wait(&board->start);
    int64_t began_ns = tandem_live_now_ns();
    for (size_t round = 0; round < TANDEM_MOST_PROBES && (board->working || round < FEWEST_PROBES);
         round++) {
        pthread_barrier_wait(&board->round);
        pthread_barrier_wait(&board->round);
        int64_t sent_ns = post->probes_ns[round] = tandem_live_now_ns();
        tandem_live_check(post, tandem_invalidate(cache, probe_key(text, round)));
        tandem_live_sleep_until(sent_ns + SHORTEST_PAUSE_NS +
                                (sent_ns - began_ns) / PAUSES_PER_AGE);
    }
    board->is_over = true;
    pthread_barrier_wait(&board->round);
}
