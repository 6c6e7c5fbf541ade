/* Stages races in the simulation's world. Here nothing takes time: each function returns once all
 * that can happen has, and only pass() moves the clock. The oracle fails any test in which a
 * promise is broken. Set TANDEM_TRACE to see each step. */
#ifndef TANDEM_TESTS_STAGE_H
#define TANDEM_TESTS_STAGE_H

#include "base/unit.h"
#include "simulation/oracle.h"

#define A (world.instances[0])
#define B (world.instances[1])
#define C (world.instances[2]) /* for looking at Redis, and filling it */

enum { STALENESS_MS = 1000, BEAT_MS = STALENESS_MS / 4 };

/* ---- Tests ---- */

int stage_one_primary(void **state);
int stage_cluster(void **state);
int stage_end(void **state);

#define ON_ONE_PRIMARY(test) {#test, test, stage_one_primary, stage_end, NULL}
#define ON_CLUSTER(test) {#test " (Cluster)", test, stage_cluster, stage_end, NULL}
#define ON_BOTH(test) ON_ONE_PRIMARY(test), ON_CLUSTER(test)
#define TEST(name) static void name(__attribute__((unused)) void **state)

/* Plays a scene in a new world for each of a set of names. */
void for_each(unsigned names, void (*scene)(sim_name name));

/* ---- Calls. The arguments after the instance are the fields of a sim_ask. ---- */

#define ASK(...) ((sim_ask){__VA_ARGS__})

/* Has all that can be invalidated over it. */
#define LISTED .name = KEY_LISTED, .tags = WITH(TAG_T)
#define OVER_LISTED (WITH(KEY_LISTED) | WITH(TAG_T) | WITH(NAMESPACE) | WITH(EVERYTHING))

sim_call *begin(sim_instance *instance, sim_verb verb, sim_ask ask);
#define READ(instance, ...) begin(instance, CALL_READ, ASK(__VA_ARGS__))
#define SET(instance, ...) begin(instance, CALL_SET, ASK(__VA_ARGS__))
#define BEGIN_INVALIDATING(instance, what) begin(instance, CALL_INVALIDATE, ASK(.name = (what)))

/* A read whose loader has read the database, and goes on until finish() or finish_with(). */
sim_call *begin_loading(sim_instance *instance, sim_ask ask);
#define LOAD(instance, ...) begin_loading(instance, ASK(__VA_ARGS__))
void finish_with(sim_call *call, tandem_status status);
void finish(sim_call *call);

/* Commits, and has the invalidation acknowledged. */
void invalidate(sim_instance *instance, sim_name name);

/* Commits, and has the invalidation fail without reaching Redis. */
void queue_invalidation(sim_instance *instance, sim_name name);

void assert_returned(const sim_call *call, tandem_status status);

/* Whether a read has returned a value that is dead to no commit so far. */
bool is_current(const sim_call *read);

/* Whether Redis would give the key to a reader that declares no tags. */
bool redis_supplies(sim_name key);
bool l1_answers(sim_instance *instance, sim_name key);

/* ---- The network ---- */

typedef struct trap {
    const sim_instance *from;
    const char *pattern;
    const sim_server *server; /* set it to catch only what is for that one */
    bool returning, sprung;
    sim_packet *packet;
} trap;

/* Each holds the instance's next command whose label fits a shell pattern, or the reply to it. */
trap *hold(const sim_instance *from, const char *pattern);
trap *hold_reply(const sim_instance *from, const char *pattern);

/* Each needs the trap to have caught something. After the first two it is still held. */
void time_out(trap *held);
void send_again(trap *held);
void release(trap *held);

/* Announcements and pongs wait until resume(). */
void stall(sim_instance *instance);
void resume(sim_instance *instance);

/* The session ends, and there is no other until resubscribe(). */
void unsubscribe(sim_instance *instance);
void resubscribe(sim_instance *instance);

/* Such as primary_of("t:t"). */
sim_server *primary_of(const char *name);

void pass(uint64_t duration_ms);

/* ---- Between two statements ---- */

/* Plays a scene again and again. Between its let_in() and shut_out(), `intruder` runs once: each
 * time at a later point where the engine takes or releases a lock. That is where it holds none, or
 * only `harmless`. The intruder must not assert. */
void at_every_gap(void (*scene)(void));
void let_in(void (*intruder)(void), const pthread_mutex_t *harmless);
void shut_out(void);

#endif
