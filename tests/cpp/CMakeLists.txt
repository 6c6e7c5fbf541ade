enable_language(CXX)

tandem_add_test(cpp_header_test header_test.cpp)
target_link_libraries(cpp_header_test PRIVATE tandem)
set_target_properties(cpp_header_test PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
# The presets give their warnings and sanitizers for C. Optimizing would treble the compile time.
separate_arguments(flags UNIX_COMMAND "${CMAKE_C_FLAGS} -pedantic -O0")
target_compile_options(cpp_header_test PRIVATE ${flags})
target_link_options(cpp_header_test PRIVATE ${flags})

if(CMAKE_BUILD_TYPE STREQUAL "Release")
    add_test(NAME cpp_installed COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/installed.sh)
    set_property(TEST cpp_installed PROPERTY ENVIRONMENT
        "CXX=${CMAKE_CXX_COMPILER}" "CMAKE=${CMAKE_COMMAND}"
        "TANDEM_SOURCE_DIR=${PROJECT_SOURCE_DIR}" "TANDEM_BINARY_DIR=${PROJECT_BINARY_DIR}"
        "TANDEM_LIBDIR=${CMAKE_INSTALL_LIBDIR}" "TANDEM_INCLUDEDIR=${CMAKE_INSTALL_INCLUDEDIR}")
endif()
