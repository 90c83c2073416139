#include "kernels/check/samples.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include <nlohmann/json.hpp>

#include "base/embedded_file.hpp"
#include "kernels/launch/device_code.hpp"

namespace infill {
std::span<const EmbeddedFile> builtin_references();  // infill_embed_files generates it.
}  // namespace infill

namespace infill::kernels {
namespace {

constexpr std::size_t sample_count = 256;

// Returns the index of a sample in an output of `size` values. Even spacing would always hit the
// same thread of a block, so each sample is shifted within its interval.
std::size_t place_of(std::size_t sample, std::size_t samples, std::size_t size) {
  if (sample + 1 == samples) return size - 1;
  const std::size_t step = size / samples;
  return (sample * size / samples) + (scramble(static_cast<std::uint32_t>(sample)) % step);
}

// Returns FNV-1a over whole words, which also notices values that have swapped places.
std::uint64_t checksum_of(std::span<const std::uint32_t> words) {
  std::uint64_t sum = 0xCBF29CE484222325;
  for (const std::uint32_t word : words) sum = (sum ^ word) * 0x100000001B3;
  return sum;
}

double float_in(std::uint32_t word) { return std::bit_cast<float>(word); }

}  // namespace

std::size_t Samples::count_wrong(std::span<const std::uint32_t> actual) const {
  const double allowed = tolerance * largest;
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::uint32_t word = actual[place_of(i, words.size(), size)];
    const bool is_close = tolerance > 0 && std::abs(float_in(word) - float_in(words[i])) <= allowed;
    if (word != words[i] && !is_close) ++wrong;
  }
  if (tolerance == 0) return std::max<std::size_t>(wrong, checksum_of(actual) == checksum ? 0 : 1);
  const auto in_range = std::ranges::count_if(
      actual, [&](std::uint32_t word) { return std::abs(float_in(word)) <= largest + allowed; });
  return std::max(wrong, size - static_cast<std::size_t>(in_range));
}

Samples take_samples(const Answer& answer) {
  Samples samples{.size = answer.words.size(), .tolerance = answer.tolerance};
  const std::size_t count = std::min(sample_count, samples.size);
  for (std::size_t i = 0; i < count; ++i)
    samples.words.push_back(answer.words[place_of(i, count, samples.size)]);
  if (answer.tolerance == 0) {
    samples.checksum = checksum_of(answer.words);
    return samples;
  }
  for (const std::uint32_t word : answer.words)
    samples.largest = std::max(samples.largest, std::abs(float_in(word)));
  return samples;
}

std::string serialize_samples(const Samples& samples) {
  const nlohmann::ordered_json json = {{"size", samples.size},
                                       {"checksum", samples.checksum},
                                       {"tolerance", samples.tolerance},
                                       {"largest", samples.largest},
                                       {"words", samples.words}};
  return json.dump() + '\n';
}

std::optional<Samples> builtin_samples(std::string_view name) {
  const auto file = std::ranges::find(builtin_references(), name, &EmbeddedFile::name);
  if (file == builtin_references().end()) return std::nullopt;
  const auto json = nlohmann::json::parse(file->text);
  return Samples{json.at("size"), json.at("words").get<Words>(), json.at("checksum"),
                 json.at("tolerance"), json.at("largest")};
}

}  // namespace infill::kernels
