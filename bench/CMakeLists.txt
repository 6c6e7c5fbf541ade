# Links the shared library, as most services do, so each call pays for crossing into it.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(tandem-bench ${sources})
target_compile_features(tandem-bench PRIVATE c_std_17)
target_compile_definitions(tandem-bench PRIVATE _GNU_SOURCE)
target_include_directories(tandem-bench SYSTEM PRIVATE ${TANDEM_UTHASH_DIR})
target_link_libraries(tandem-bench PRIVATE tandem::tandem PkgConfig::tandem_linked Threads::Threads m)

add_subdirectory(peers)
add_subdirectory(wide)
