# Defines the target `bundle`, which builds dist/. That folder runs from any path on a host that has
# only the NVIDIA driver, CUPTI and a glibc as new as the one that it was built with.

if(NOT INFILL_HAS_CUDA OR NOT INFILL_TESTS OR INFILL_SANITIZE)
  add_custom_target(bundle
    COMMAND ${CMAKE_COMMAND} -E echo "The bundle needs a CUDA 13 toolkit, the tests, and no sanitizer."
    COMMAND ${CMAKE_COMMAND} -E false)
  return()
endif()

set(bundled infill infill-card-benchmark infill-probe infill-gpu-tests infill-thrust-memory
  infill-two-tenants infill_inject infill_shared infill_thrust)
install(TARGETS ${bundled} RUNTIME_DEPENDENCY_SET libraries
  RUNTIME DESTINATION bin COMPONENT bundle EXCLUDE_FROM_ALL
  LIBRARY DESTINATION lib COMPONENT bundle EXCLUDE_FROM_ALL)
install(TARGETS infill_proxy infill_nvml_proxy
  LIBRARY DESTINATION lib/infill COMPONENT bundle EXCLUDE_FROM_ALL)
# Every library that the programs need is copied except glibc's, which must match the host's loader.
install(RUNTIME_DEPENDENCY_SET libraries DESTINATION lib COMPONENT bundle EXCLUDE_FROM_ALL
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread)\\.so")
install(PROGRAMS scripts/check-gpu DESTINATION . COMPONENT bundle EXCLUDE_FROM_ALL)
install(FILES LICENSE examples/pytorch/three_models.py kernels/probes/torch_check.py
  kernels/probes/run_check.py kernels/probes/torch_probe.py DESTINATION share COMPONENT bundle EXCLUDE_FROM_ALL)
install(DIRECTORY bench/check_gpu DESTINATION share COMPONENT bundle EXCLUDE_FROM_ALL
  PATTERN __pycache__ EXCLUDE)
# check-gpu runs the baselines at the settings to which these predictions tuned them.
install(FILES bench/results/predicted/traces-protect.json
  bench/results/predicted/traces-reclaim-small.json
  DESTINATION share/predicted COMPONENT bundle EXCLUDE_FROM_ALL)
# The commit is read when the bundle is made, which can be long after CMake was configured.
install(CODE "set(source [[${PROJECT_SOURCE_DIR}]])" COMPONENT bundle EXCLUDE_FROM_ALL)
install(CODE [[
  execute_process(COMMAND git -C "${source}" describe --always --dirty --abbrev=12 --exclude=*
    OUTPUT_VARIABLE commit ERROR_QUIET)
  if(NOT commit)
    set(commit "unknown\n")
  endif()
  file(WRITE "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/share/commit.txt" "${commit}")
]] COMPONENT bundle EXCLUDE_FROM_ALL)
install(DIRECTORY python/infill DESTINATION python COMPONENT bundle EXCLUDE_FROM_ALL
  PATTERN __pycache__ EXCLUDE)

set(dist ${PROJECT_SOURCE_DIR}/dist)
add_custom_target(bundle
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${dist}
  COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --component bundle --prefix ${dist} --strip
  COMMAND du -sh ${dist}
  VERBATIM)
add_dependencies(bundle ${bundled})
