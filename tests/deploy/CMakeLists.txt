# Black-box tests of each way to reach Redis, on the fixture of tests/api.
set(certificates ${CMAKE_CURRENT_BINARY_DIR}/certificates)
add_custom_command(OUTPUT ${certificates}/client.pem
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/certificates.sh ${certificates}
    DEPENDS certificates.sh)

add_library(tandem_deploy_fixture STATIC acl.c deployment.c ${certificates}/client.pem)
target_link_libraries(tandem_deploy_fixture PUBLIC tandem_api_fixture tandem_test_topology)
target_compile_definitions(tandem_deploy_fixture PUBLIC CERTIFICATES="${certificates}/"
                           PRIVATE MANUAL="${PROJECT_SOURCE_DIR}/docs/deployment.md")

foreach(topic address cluster failover login sentinel tls)
    tandem_add_test(deploy_${topic}_test ${topic}_test.c)
    target_link_libraries(deploy_${topic}_test PRIVATE tandem_deploy_fixture)
endforeach()
add_test(NAME deploy_cluster_failover_test COMMAND deploy_failover_test --cluster)
