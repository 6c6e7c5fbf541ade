# The tandem command, as its users run it. Each *_test.sh is one test; see common.sh.
if(NOT TARGET tandem_cli)
    return()
endif()

file(GLOB scripts CONFIGURE_DEPENDS *_test.sh)
foreach(script IN LISTS scripts)
    get_filename_component(topic ${script} NAME_WE)
    add_test(NAME cli_${topic} COMMAND bash ${script} $<TARGET_FILE:tandem_cli>)
    set_tests_properties(cli_${topic} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
