enable_language(CXX)

tandem_add_test(cpp_header_test header_test.cpp)
target_link_libraries(cpp_header_test PRIVATE tandem)
set_target_properties(cpp_header_test PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
# The presets give their warnings and sanitizers for C. Optimizing would treble the compile time.
separate_arguments(flags UNIX_COMMAND "${CMAKE_C_FLAGS} -pedantic -O0")
target_compile_options(cpp_header_test PRIVATE ${flags})
target_link_options(cpp_header_test PRIVATE ${flags})
