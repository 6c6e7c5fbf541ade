/* The supervisor: for each topology, runs the workers through the faults and judges what they did.
 * docs/testing.md says how to use it. */
#include "torture/evidence.h"
#include "torture/report.h"

#include <inttypes.h>

static bool promises_hold(const torture_options *options) {
    printf("== %s, seed %" PRIu64 "\n", deployment_names[options->topology], options->seed);
    rig run;
    rig_start(&run, options);
    schedule plan = run_schedule(&run);
    rig_stop(&run);

    verdict found = judge(run.past);
    print_violations(&found);
    print_report(run.shared, &plan, &found);
    uint64_t violations = violation_count(&found);
    printf("%" PRIu64 " violations on %s, seed %" PRIu64 "\n", violations,
           deployment_names[options->topology], options->seed);
    bool held = !violations && found.reads;
    index_free(&found.index);
    rig_free(&run);
    return held;
}

int main(int argc, char **argv) {
    const torture_options options = parse_options(argc, argv);
    bool held = true;
    for (deployment kind = 0; kind < DEPLOYMENT_COUNT; kind++) {
        torture_options each = options;
        each.topology = kind;
        if (options.topology == kind || options.topology == DEPLOYMENT_COUNT)
            held &= promises_hold(&each);
    }
    return !held;
}
