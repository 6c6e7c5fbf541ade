# The linker sends each allocation of the static library, and of these tests, through failing.c.
add_library(tandem_allocation_fixture OBJECT failing.c trial.c)
target_link_options(tandem_allocation_fixture INTERFACE
    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,--wrap=aligned_alloc
    LINKER:--wrap=strdup,--wrap=strndup,--wrap=pthread_create)
target_link_libraries(tandem_allocation_fixture PUBLIC tandem_internal tandem_test_support
                      PkgConfig::cmocka)

# Before 1.0 hiredis takes no allocator, so its archive is linked in the same way.
if(tandem_linked_hiredis_VERSION VERSION_LESS 1)
    find_library(TANDEM_HIREDIS_ARCHIVE libhiredis.a HINTS ${tandem_linked_hiredis_LIBDIR} REQUIRED)
    set(hiredis_archive -Wl,--whole-archive ${TANDEM_HIREDIS_ARCHIVE} -Wl,--no-whole-archive)
endif()

foreach(topic reads writes handles)
    tandem_add_test(allocation_${topic}_test ${topic}_test.c)
    target_link_libraries(allocation_${topic}_test PRIVATE tandem_allocation_fixture
                          ${hiredis_archive})
endforeach()
