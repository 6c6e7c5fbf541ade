# tandem/admin.h, on the fixture of tests/api. One program, run on each kind of deployment.
tandem_add_test(admin_test admin_test.c doctor_cases.c explain_cases.c watch_cases.c)
target_link_libraries(admin_test PRIVATE tandem_deploy_fixture)
add_test(NAME admin_cluster_test COMMAND admin_test "*" cluster)
add_test(NAME admin_sentinel_test COMMAND admin_test "*" sentinel)
