#include "test/support/test_cupti.hpp"

#include "base/process/shared_library.hpp"
#include "profiler/cupti/api.hpp"

namespace infill::test {
namespace {

const ScopedVariable chosen_cupti("INFILL_CUPTI", TEST_CUPTI_PATH);

}  // namespace

bool cupti_is_on() { return find_function<bool (*)()>(cupti().library, "test_cupti_is_on")(); }

int polls_recorded() { return find_function<int (*)()>(cupti().library, "test_cupti_polls")(); }

}  // namespace infill::test
