# The shape of the tree, which is the same for every preset.
if(CMAKE_C_FLAGS MATCHES "-fsanitize=")
    return()
endif()

find_package(Python 3.9 COMPONENTS Interpreter REQUIRED)
add_test(NAME layout COMMAND Python::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/check.py)
