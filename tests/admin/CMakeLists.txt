# tandem/admin.h, on the fixture of tests/api. One program, run on each kind of deployment.
tandem_add_test(admin_test admin_test.c doctor_cases.c explain_cases.c watch_cases.c
                purge_cases.c audit_cases.c)
target_link_libraries(admin_test PRIVATE tandem_deploy_fixture)
# A tandem_admin has no threads, so these two would show TSan nothing new.
if(NOT CMAKE_C_FLAGS MATCHES "-fsanitize=thread")
    add_test(NAME admin_cluster_test COMMAND admin_test "*" cluster)
    add_test(NAME admin_sentinel_test COMMAND admin_test "*" sentinel)
endif()
