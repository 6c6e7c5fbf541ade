function(add_node_test name)
    add_test(NAME node.${name} COMMAND ${ARGN} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(node.${name} PROPERTIES
                         ENVIRONMENT "TANDEMCACHE_ADDON=$<TARGET_FILE:tandem_node>")
endfunction()

file(GLOB files CONFIGURE_DEPENDS *.test.mjs)
foreach(file IN LISTS files)
    get_filename_component(topic ${file} NAME_WE)
    add_node_test(${topic} node --expose-gc ${file})
endforeach()

add_node_test(keyv_suite ../node_modules/.bin/vitest run --no-cache --pool=threads keyv.spec)
add_node_test(install bash install.sh)
# It builds the library again, so it starts first and does not hold up the end of the run.
set_tests_properties(node.install PROPERTIES COST 100 TIMEOUT 900)
