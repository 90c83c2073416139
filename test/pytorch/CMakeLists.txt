add_test(NAME Gpu.PyTorchModels
  COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/kernels/probes/torch_check.py)
set_tests_properties(Gpu.PyTorchModels PROPERTIES LABELS gpu SKIP_RETURN_CODE 3
  ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
