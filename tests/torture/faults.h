/* What goes wrong. To add a fault, write its functions and give it a row in one of the tables. */
#ifndef TANDEM_TESTS_TORTURE_FAULTS_H
#define TANDEM_TESTS_TORTURE_FAULTS_H

#include "torture/rig.h"

/* One use of a fault. */
typedef struct strike {
    rig *run;
    const struct fault *kind;
    uint64_t random;
    unsigned worker;     /* the victim, if it has one */
    int slot;            /* a server fault's */
    test_server *server; /* the slot's primary, as the fault began */
    test_server *heir;   /* where the slot is going */
} strike;

typedef struct fault {
    const char *name;
    void (*inject)(strike *blow);
    void (*heal)(strike *blow); /* may be NULL */
    deployment least;           /* the simplest that has it */
    uint16_t flags;             /* for its event */
    bool starts_an_instance;
    proxy_target target;
    proxy_mode mode;
    trap_state prey;
    const char *policy;
} fault;

/* A client fault strikes one worker or its network, and may come during a server fault. */
extern const fault client_faults[], server_faults[];
extern const size_t client_fault_count, server_fault_count;

/* The slot of the bus, of a hot key or of a hot tag. */
int draw_slot(const rig *run, uint64_t *random);

#endif
