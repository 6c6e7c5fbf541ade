# Like tandem_test_support, it links neither cmocka nor libtandem.
add_library(tandem_test_topology STATIC cluster.c mock.c sentinel.c topology.c)
target_link_libraries(tandem_test_topology PUBLIC tandem_test_support)
