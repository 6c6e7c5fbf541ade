# The files in monitoring/, against real metrics. A sanitizer would add nothing.
if(NOT TARGET tandem_feeds OR CMAKE_C_FLAGS MATCHES "-fsanitize=")
    return()
endif()

add_executable(monitoring_page page.c)
target_link_libraries(monitoring_page PRIVATE tandem_feeds tandem_test_support)

foreach(case alerts_fire_when_they_should promtool_accepts_real_metrics
        dashboard_queries_are_valid all_that_is_named_exists)
    add_test(NAME monitoring_${case}
             COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${case} $<TARGET_FILE:monitoring_page>)
    set_tests_properties(monitoring_${case} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
