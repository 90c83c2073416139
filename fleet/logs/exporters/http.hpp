#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace infill::fleet {

/// Downloads from one HTTP or HTTPS server, with libcurl. Redirects are not followed, so that the
/// token goes to no other server.
class HttpClient {
 public:
  using Parameters = std::vector<std::pair<std::string_view, std::string>>;
  struct Reply {
    long status = 0;
    std::string redirect{};
  };

  /// `token` is sent as a bearer token, unless it is empty.
  /// @throws InputError if `url` is no HTTP or HTTPS address.
  HttpClient(const std::string& url, const std::string& token);
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  /// Returns the address without any user or password, so that messages can show it.
  [[nodiscard]] const std::string& name() const noexcept { return name_; }

  /// Asks for `path` below the address, and writes the reply's body to `file`.
  /// @throws InputError if no whole reply came.
  Reply get(std::string_view path, const Parameters& parameters, const std::filesystem::path& file);

 private:
  struct Handles;

  std::unique_ptr<Handles> handles_;
  std::string name_;
};

}  // namespace infill::fleet
