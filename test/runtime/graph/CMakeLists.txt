target_sources(runtime_tests PRIVATE graph_test.cpp)
