# tandem_embed_scripts(OUTPUT FILES...) writes a C file with a `tandem_script` for each Lua file:
# its text, without the lines of comment, and the SHA-1 that Redis knows it by.
function(tandem_embed_scripts output)
    set(code "#include \"wire/scripts.h\"\n")
    foreach(path IN LISTS ARGN)
        get_filename_component(name ${path} NAME_WE)
        file(READ ${path} source)
        string(REGEX REPLACE " *--[^\n]*\n" "" source "${source}")
        string(SHA1 sha1 "${source}")
        string(REGEX REPLACE "([\\\"])" "\\\\\\1" source "${source}")
        string(REPLACE "\n" "\\n" source "${source}")
        string(APPEND code
               "const tandem_script tandem_script_${name} = {\"${source}\", \"${sha1}\"};\n")
    endforeach()
    file(GENERATE OUTPUT ${output} CONTENT "${code}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
endfunction()
