add_library(tandem_torture STATIC
    actor.c async_calls.c filter_calls.c keys.c loader.c operations.c plain.c reads.c writes.c
    evidence.c history.c index.c judge.c limits.c one_load.c safeguards.c staleness.c)
target_link_libraries(tandem_torture PUBLIC tandem_test_support tandem)

add_executable(torture_worker worker.c detour.c)
target_link_libraries(torture_worker PRIVATE tandem_torture)

add_executable(torture
    main.c client_faults.c options.c repeats.c report.c rig.c schedule.c server_faults.c)
target_link_libraries(torture PRIVATE tandem_torture tandem_test_topology)
target_compile_definitions(torture PRIVATE WORKER_PROGRAM="$<TARGET_FILE:torture_worker>")
add_dependencies(torture torture_worker)

tandem_add_test(torture_judge judge_test.c)
target_link_libraries(torture_judge PRIVATE tandem_torture)

# Faults last about as long as max_staleness, so a small one fits more of them in a few seconds.
set(short_run --seed 1 --rate 2000 --threads 4 --staleness-ms 100)
add_test(NAME torture_standalone COMMAND torture ${short_run} --topology standalone --seconds 6)
add_test(NAME torture_sentinel
         COMMAND torture ${short_run} --topology sentinel --seconds 1 --fault hidden)
# Each heartbeat walks the map of the slots, which under a sanitizer is too slow to do so often.
add_test(NAME torture_cluster
         COMMAND torture ${short_run} --topology cluster --seconds 2 --staleness-ms 500)

add_test(NAME torture_catches_a_plain_cache
         COMMAND torture ${short_run} --plain --fault none --operations 3000)
set_tests_properties(torture_catches_a_plain_cache PROPERTIES
                     PASS_REGULAR_EXPRESSION "P1 broken.*P5 broken")
