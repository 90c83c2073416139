target_sources(host_tests PRIVATE
  baselines_test.cpp
  fairness_test.cpp gate_test.cpp
  lane_sizes_test.cpp
  learning_test.cpp
  mixes_test.cpp
  policy_test.cpp
  rooms_test.cpp
  structures_test.cpp)
