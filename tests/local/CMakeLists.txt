# L1 by itself, on a clock that the tests move.
add_library(tandem_local_fixture STATIC l1.c)
target_link_libraries(tandem_local_fixture PUBLIC tandem_test_support tandem_internal
                      PkgConfig::cmocka)

file(GLOB sources CONFIGURE_DEPENDS *_test.c)
foreach(source IN LISTS sources)
    get_filename_component(topic ${source} NAME_WE)
    tandem_add_test(local_${topic} ${source})
    target_link_libraries(local_${topic} PRIVATE tandem_local_fixture)
endforeach()

target_link_options(local_memory_test PRIVATE
    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=free)
