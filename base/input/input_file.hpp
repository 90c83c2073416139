#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include <infill/units.hpp>

struct gzFile_s;

namespace infill {

/// A moving window on a file, plain or gzipped, so that memory does not grow with its size.
/// Reads once and forwards, so pipes work. Errors are `InputError`s that do not name the file.
class InputFile {
 public:
  static constexpr std::size_t max_window = 256 * MiB;
  static constexpr Bytes max_size = 256 * GiB;
  /// Traces shrink by 10 to 30 times. Checked once `max_window` has come out.
  static constexpr Bytes max_expansion = 500;

  /// Opens the file, loads its start and passes over a UTF-8 byte order mark. `progress` gets the
  /// part that has been read, where the size is known.
  explicit InputFile(const std::filesystem::path& path, std::function<void(double)> progress = {});

  /// Whether the content is a regular file's own bytes, which another reader can open by its path.
  [[nodiscard]] bool is_plain_file() const noexcept;

  /// Changes a byte of the window, and not of the file.
  void patch(std::size_t at, char byte) noexcept { buffer_[begin_ + at] = byte; }

  /// The bytes that are loaded and not yet consumed. A NUL and padding follow them.
  [[nodiscard]] std::string_view window() const noexcept {
    return {buffer_.data() + begin_, end_ - begin_};
  }

  void consume(std::size_t bytes) noexcept { begin_ += bytes; }

  /// Extends the window, at least doubling it. False at the end of the file.
  bool load_more();

  /// Loads all that is left, for a file that is small enough to parse in one piece.
  [[nodiscard]] std::string_view whole() {
    while (load_more()) {
    }
    return window();
  }

  /// Where the window starts, in the content as decompressed.
  [[nodiscard]] std::int64_t offset() const noexcept {
    return discarded_ + static_cast<std::int64_t>(begin_);
  }

 private:
  struct Closer {
    void operator()(gzFile_s* file) const noexcept;
  };

  void check_size() const;

  std::unique_ptr<gzFile_s, Closer> file_;
  std::function<void(double)> progress_;
  Bytes size_ = 0;  // 0 for a pipe.
  std::vector<char> buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::int64_t discarded_ = 0;
};

}  // namespace infill
