# tandem_load_route() against a real PostgreSQL primary and a replica that lags.
pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq)
add_executable(replica_test lag_test.c postgres.c)
target_link_libraries(replica_test PRIVATE tandem_api_fixture PkgConfig::libpq)

# The sanitizers see the same calls in tests/api. The target stays, for clang-tidy.
if(CMAKE_BUILD_TYPE STREQUAL Release)
    add_test(NAME replica_test COMMAND replica_test)
else()
    set_target_properties(replica_test PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
