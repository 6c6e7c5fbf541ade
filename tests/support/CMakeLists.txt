pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)

# Links neither cmocka nor libtandem, so that any test program can use it with either library.
add_library(tandem_test_support STATIC
    call.c child.c database.c directory.c port.c proxy.c require.c server.c usage.c wait.c)
target_compile_features(tandem_test_support PUBLIC c_std_17)
target_compile_definitions(tandem_test_support PUBLIC _GNU_SOURCE)
target_include_directories(tandem_test_support PUBLIC .. ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(tandem_test_support PUBLIC PkgConfig::hiredis Threads::Threads
                      ${CMAKE_DL_LIBS})
