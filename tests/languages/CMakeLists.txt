# A Python writer, a Node reader and a C reader on one Redis.
add_executable(languages_reader reader.c)
target_link_libraries(languages_reader PRIVATE tandem)
target_compile_features(languages_reader PRIVATE c_std_17)

if(TARGET tandem_node AND TARGET tandem_python)
    add_test(NAME languages COMMAND ${PROJECT_SOURCE_DIR}/scripts/with-redis ${Python_EXECUTABLE}
             ${CMAKE_CURRENT_SOURCE_DIR}/writer.py $<TARGET_FILE:languages_reader>)
    set_tests_properties(languages PROPERTIES ENVIRONMENT
        "TANDEMCACHE_ADDON=$<TARGET_FILE:tandem_node>;PYTHONPATH=${PROJECT_BINARY_DIR}/bindings/python")
endif()
