#include "base/output/output_rule.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <array>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include "base/errors.hpp"

namespace infill {
namespace {

namespace fs = std::filesystem;

struct KindSignature {
  std::string_view name;
  std::string_view beginning;  // White space is left out, so that reindented JSON still matches.
};

// The entries are in the order of `OutputKind`.
constexpr auto kind_signatures = std::to_array<KindSignature>({
    {"a recording from `infill record`", R"({"infill_recording":)"},
    {"a saved profile", R"({"infill_profile":)"},
    {"a device file", R"({"infill_device":)"},
    {"a timeline from infill", R"({"format":1,"displayTimeUnit":"ns","traceEvents":)"},
    {"an HTML report from infill",
     R"(<!doctypehtml><htmllang="en"><head><metacharset="utf-8">)"
     R"(<metaname="viewport"content="width=device-width,initial-scale=1">)"
     R"(<metahttp-equiv="Content-Security-Policy"content="default-src'none';style-src'unsafe-inline'">)"
     R"(<title>infill)"},
    {"a table of requests from --csv", "source,policy,seed,tenant,arrival_us,"},
    {"a table of owners from --csv", "owner,wasted_gpu_hours,wasted_cost,"},
    {"a readable file", ""},
});

const KindSignature& signature_of(OutputKind kind) {
  return kind_signatures.at(static_cast<std::size_t>(kind));
}

// The mode bits count too, because the system lets root write to anything.
bool is_read_only(const fs::path& path, fs::file_status status) {
  using enum fs::perms;
  return (status.permissions() & (owner_write | group_write | others_write)) == none ||
         ::access(path.c_str(), W_OK) != 0;
}

[[noreturn]] void refuse_output(const fs::path& path, std::string_view why) {
  throw InputError(fmt::format("{}: {}", path.string(), why));
}

}  // namespace

void OutputRule::check(const fs::path& path, OutputKind kind) const {
  const Destination destination = destination_of(path);
  if (destination.descriptor) {
    const int flags = ::fcntl(*destination.descriptor, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY) cannot_write(path, EBADF);
  }
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (fs::is_directory(status) || !path.has_filename()) cannot_write(path, EISDIR);
  if (fs::is_block_file(status)) refuse_output(path, "it is a disk. Choose a file");
  if (!fs::is_regular_file(status)) return;

  for (const fs::path& input : inputs) {
    if (fs::equivalent(input, path, ignored))
      refuse_output(path, "it is also an input, and would be lost. Choose another name");
  }
  if (destination.is_stream) return;
  if (is_read_only(path, status))
    refuse_output(path, "it is read-only. Choose another name, or make it writable");
  if (force == Force::on || fs::is_empty(path, ignored) || is_output_of_kind(path, kind)) return;
  refuse_output(path, fmt::format("it exists and is not {}, so it would be lost. Choose another "
                                  "name, or {}",
                                  signature_of(kind).name,
                                  force == Force::off ? "give --force" : "remove the file"));
}

bool is_output_of_kind(const fs::path& path, OutputKind kind) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return false;
  std::string beginning(1024, '\0');
  gzFile file = gzopen(path.c_str(), "rbe");  // zlib reads plain files too.
  if (file == nullptr) return false;
  beginning.resize(gzfread(beginning.data(), 1, beginning.size(), file));
  gzclose(file);
  std::erase_if(beginning, [](unsigned char letter) { return std::isspace(letter) != 0; });
  return beginning.starts_with(signature_of(kind).beginning);
}

Destination destination_of(const fs::path& path) {
  constexpr int most_links = 40;  // This is Linux's own limit.
  std::error_code ignored;
  const bool is_stream = fs::is_other(path, ignored);
  fs::path file = fs::absolute(path, ignored);
  // Links are followed one at a time, to stop at the descriptor and not at the file behind it.
  for (int links = 0; links < most_links; ++links) {
    if (fs::equivalent(file.parent_path(), "/proc/self/fd", ignored)) {
      const std::string name = file.filename();
      int descriptor = -1;
      std::from_chars(name.data(), name.data() + name.size(), descriptor);
      return {file, descriptor, true};
    }
    if (!fs::is_symlink(file, ignored)) return {is_stream ? path : file, std::nullopt, is_stream};
    file = file.parent_path() / fs::read_symlink(file);
  }
  cannot_write(path, ELOOP);
}

void cannot_write(const fs::path& path, int error) {
  refuse_output(path, fmt::format("cannot be written: {}. Choose a file in a writable folder",
                                  system_message(error)));
}

}  // namespace infill
