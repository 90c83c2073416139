#include "kernels/check/data.hpp"

#include <algorithm>
#include <map>

#include "kernels/launch/device_code.hpp"

namespace infill::kernels {

std::uint32_t noise(std::size_t index) {
  return scramble(scramble(static_cast<std::uint32_t>(index + 1)));
}

std::function<Words()> random_words(std::int64_t count) {
  return [=] {
    Words words(static_cast<std::size_t>(count));
    for (std::size_t i = 0; i < words.size(); ++i) words[i] = noise(i);
    return words;
  };
}

std::function<Floats()> uniform(std::int64_t count, std::int64_t period, float low, float high) {
  return [=, repeat = static_cast<std::size_t>(period)] {
    Floats values(static_cast<std::size_t>(count));
    for (std::size_t i = 0; i < std::min(values.size(), repeat); ++i)
      values[i] = low + ((high - low) * static_cast<float>(noise(repeat + i) >> 8U) * 0x1p-24F);
    for (std::size_t i = repeat; i < values.size(); ++i) values[i] = values[i - repeat];
    return values;
  };
}

Floats map_runs(std::span<const float> in, std::size_t width,
                const std::function<std::vector<double>(std::vector<double>)>& compute) {
  std::map<Floats, std::vector<double>> results;
  Floats out;
  for (std::size_t first = 0; first < in.size(); first += width) {
    const std::span<const float> run = in.subspan(first, width);
    const auto [result, is_new] = results.try_emplace({run.begin(), run.end()});
    if (is_new) result->second = compute({run.begin(), run.end()});
    for (const double value : result->second) out.push_back(static_cast<float>(value));
  }
  return out;
}

std::vector<double> combine(std::span<const float> matrix, const std::vector<double>& factors) {
  std::vector<double> sum(factors.size());
  for (std::size_t run = 0; run < sum.size(); ++run) {
    for (std::size_t i = 0; i < sum.size(); ++i)
      sum[i] += factors[run] * matrix[(run * sum.size()) + i];
  }
  return sum;
}

}  // namespace infill::kernels
