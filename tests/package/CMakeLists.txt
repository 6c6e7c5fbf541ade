# Tests of Tandem as its users get it: installed, or fetched into their own build.

# Once is enough. And a sanitized library links only into sanitized programs.
if(NOT CMAKE_BUILD_TYPE STREQUAL "Release" OR CMAKE_C_FLAGS MATCHES "-fsanitize=")
    return()
endif()

set(environment
    "CC=${CMAKE_C_COMPILER}" "CMAKE=${CMAKE_COMMAND}" "CMAKE_GENERATOR=${CMAKE_GENERATOR}"
    "NM=${CMAKE_NM}" "READELF=${CMAKE_READELF}"
    "TANDEM_SOURCE_DIR=${PROJECT_SOURCE_DIR}" "TANDEM_BINARY_DIR=${PROJECT_BINARY_DIR}"
    "TANDEM_LIBDIR=${CMAKE_INSTALL_LIBDIR}" "TANDEM_INCLUDEDIR=${CMAKE_INSTALL_INCLUDEDIR}"
    "TANDEM_VERSION=${PROJECT_VERSION}")

# Each case is a function of the script.
function(add_package_tests script)
    foreach(case IN LISTS ARGN)
        add_test(NAME package.${case} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${case})
        set_tests_properties(package.${case} PROPERTIES ENVIRONMENT "${environment}")
    endforeach()
endfunction()

add_package_tests(consume.sh
    pkg_config_links_shared
    pkg_config_links_static
    find_package_links_both
    find_package_needs_dependencies_only_for_static
    fetch_content_links_both
    header_is_strict_c
    header_is_strict_cxx)
if(TARGET tandem_cli)
    add_package_tests(consume.sh the_installed_command_runs feeds_link_both_ways)
    add_package_tests(symbols.sh feeds_export_exactly_their_api core_links_no_database_client)
endif()
add_package_tests(symbols.sh
    shared_library_exports_exactly_the_api
    static_library_defines_only_tandem_names
    library_never_prints_exits_or_handles_signals)

# It builds the library again, so it starts first and does not hold up the end of the run.
set_tests_properties(package.fetch_content_links_both PROPERTIES COST 100)
