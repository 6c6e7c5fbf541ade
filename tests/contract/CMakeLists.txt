# These take their commands and vectors from docs/wire.md, so that the page cannot drift.
add_library(tandem_contract_page STATIC page.c)
target_link_libraries(tandem_contract_page PUBLIC tandem_test_support)
target_compile_definitions(tandem_contract_page PRIVATE PAGE="${PROJECT_SOURCE_DIR}/docs/wire.md")

foreach(topic commands versions)
    tandem_add_test(contract_${topic}_test ${topic}_test.c)
    target_link_libraries(contract_${topic}_test PRIVATE tandem_contract_page tandem_deploy_fixture)
endforeach()
add_test(NAME contract_cluster_commands_test COMMAND contract_commands_test --cluster)

tandem_add_test(contract_vectors_test vectors_test.c)
target_link_libraries(contract_vectors_test PRIVATE tandem_contract_page tandem_internal)
