# Capturing traffic, reading it back, and running it live.
if(NOT TARGET tandem_lab)
    return()
endif()

tandem_add_test(capture main.c format_cases.c monitor_cases.c record_cases.c rig.c trouble_cases.c)
target_link_libraries(capture PRIVATE tandem_lab)
target_compile_definitions(capture PRIVATE VERSION_1="${CMAKE_CURRENT_SOURCE_DIR}/version1.cap")

# Each case is a function of commands.sh.
set(cases bench_counts_what_a_trace_must_give bench_stays_in_its_own_name bench_names_what_is_wrong
    a_real_monitor_is_read)
if(TARGET tandem-demo)
    list(APPEND cases a_simulation_predicts_the_demo)
endif()
foreach(case IN LISTS cases)
    add_test(NAME capture.${case}
             COMMAND ${PROJECT_SOURCE_DIR}/scripts/with-redis
                     bash ${CMAKE_CURRENT_SOURCE_DIR}/commands.sh ${case} ${PROJECT_BINARY_DIR})
endforeach()
