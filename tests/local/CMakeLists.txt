# L1 by itself, on a clock that the tests move.
add_library(tandem_local_fixture STATIC l1.c)
target_link_libraries(tandem_local_fixture PUBLIC tandem_test_support tandem_internal
                      PkgConfig::cmocka)

tandem_add_folder_tests(local tandem_local_fixture)

target_link_options(local_memory_test PRIVATE
    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=free)
