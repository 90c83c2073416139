#include "fleet/usage/history.hpp"

#include <numeric>

namespace infill::fleet {

std::vector<std::optional<State>> add_to_history(std::vector<ByState>& history, Span period,
                                                 const GpuHistory& gpu) {
  constexpr std::size_t parts = 240;
  // Positions are in parts since the start of the period.
  const double scale = parts / static_cast<double>(period.length());
  std::vector<ByState> own(parts);
  for (const GpuHistory::Piece& piece : gpu.pieces) {
    const double start = static_cast<double>(piece.span.start - period.start) * scale;
    const double end = static_cast<double>(piece.span.end - period.start) * scale;
    for (auto part = static_cast<std::size_t>(std::max(0.0, start));
         part < parts && static_cast<double>(part) < end; ++part) {
      const auto left = static_cast<double>(part);
      own[part][state_of(piece.doing)] +=
          piece.share * (std::min(end, left + 1) - std::max(start, left));
    }
  }
  history.resize(parts);
  std::vector<std::optional<State>> strip(parts);
  for (std::size_t part = 0; part < parts; ++part) {
    const auto& values = own[part].values;
    for (std::size_t i = 0; i < state_count; ++i) history[part].values.at(i) += values.at(i);
    if (std::reduce(values.begin(), values.end()) >= 0.5)
      strip[part] = static_cast<State>(std::ranges::max_element(values) - values.begin());
  }
  return strip;
}

}  // namespace infill::fleet
