# Black-box tests: the shared library, its public header and real servers. One program per topic.
add_library(tandem_api_fixture STATIC fixture.c checks.c cluster.c)
target_link_libraries(tandem_api_fixture PUBLIC tandem_test_topology tandem PkgConfig::cmocka)

file(GLOB sources CONFIGURE_DEPENDS *_test.c)
foreach(source IN LISTS sources)
    get_filename_component(topic ${source} NAME_WE)
    tandem_add_test(api_${topic} ${source})
    target_link_libraries(api_${topic} PRIVATE tandem_api_fixture)
endforeach()
