#include "check.h"

#include "history.h"

/* Finds the last state, of those that the read could have seen, in which its value was right. */
static bool last_state_with_value(const demo_history *history, const demo_read *read,
                                  uint32_t *state) {
    *state = read->newest_state;
    for (;;) {
        history_answer right = history_ask(history, read->request, *state);
        if (right.digest == read->digest) return true;
        if (right.since == 0) return false;
        *state = right.since - 1;
    }
}

/* `killer` is the change that made the value wrong, or NULL if none had begun. */
static void judge(demo_verdict *verdict, const demo_read *read, bool by_writer, bool real,
                  const demo_change *killer) {
    bool dead_here = killer && read->began_ns > killer->returned_ns;
    int64_t dead_for_ns = killer ? read->began_ns - killer->acknowledged_ns : 0;
    const struct {
        bool applies, fails;
    } rules[PROMISE_COUNT] = {
        [OWN_WRITES] = {by_writer, dead_here},
        [BOUNDED_STALENESS] = {true, dead_for_ns >= max_staleness_ns()},
        [FRESH_ON_DEMAND] = {read->request.fresh, dead_for_ns > 0},
        [REAL_VALUES] = {true, !real},
    };

    bool bad = false;
    for (int promise = 0; promise < PROMISE_COUNT; promise++) {
        if (!rules[promise].applies) continue;
        verdict->checked[promise]++;
        verdict->broken[promise] += rules[promise].fails;
        bad = bad || rules[promise].fails;
    }
    verdict->bad_reads += bad;
    verdict->stale_in_bound += !bad && dead_for_ns > 0;
}

demo_verdict check_reads(const demo_journal *journal, const char *db_path) {
    demo_verdict verdict = {0};
    demo_history *history = history_load(db_path, journal->changes_begun);
    for (unsigned process = 0; process < PROCESSES; process++) {
        const process_log *log = &journal->logs[process];
        for (const demo_read *read = log->reads; read < log->reads + log->read_count; read++) {
            uint32_t state;
            bool real = last_state_with_value(history, read, &state);
            bool killed = real && state < read->newest_state;
            judge(&verdict, read, process == WRITER, real,
                  killed ? &journal->changes[state] : NULL);
        }
    }
    history_destroy(history);
    return verdict;
}
