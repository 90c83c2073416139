#pragma once

#include <string_view>
#include <vector>

#include "report/page.hpp"

namespace infill {

/// Prints the page to standard output, without its charts and warnings.
void print_page(const Page& page);

/// Prints the rows in aligned columns. `align` has an 'l' (left) or an 'r' (right) for each column,
/// and its last letter repeats.
void print_table(const std::vector<Row>& rows, std::string_view align);

}  // namespace infill
