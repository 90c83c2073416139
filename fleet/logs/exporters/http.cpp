#include "fleet/logs/exporters/http.hpp"

#include <array>
#include <cerrno>
#include <cstdio>

#include <fmt/format.h>

#include <infill/error.hpp>
#include "base/output/output_rule.hpp"
#include "base/text.hpp"
#include "fleet/logs/exporters/libcurl.hpp"

namespace infill::fleet {
namespace {

const Libcurl& curl() { return Libcurl::get(); }

using Url = std::unique_ptr<CURLU, void (*)(CURLU*)>;

std::string url_part(const Url& url, CURLUPart part) {
  char* text = nullptr;
  if (curl().url_get(url.get(), part, &text, 0) != CURLUE_OK) return {};
  const std::unique_ptr<char, void (*)(void*)> owner(text, curl().free);
  return text;
}

// Returns an address without the parts that may hold a secret, so that messages can show it.
std::string without_secrets(const Url& url) {
  const Url shown(curl().url_dup(url.get()), curl().url_cleanup);
  for (const CURLUPart part :
       {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY, CURLUPART_FRAGMENT})
    curl().url_set(shown.get(), part, nullptr, 0);
  return url_part(shown, CURLUPART_URL);
}

}  // namespace

struct HttpClient::Handles {
  std::unique_ptr<CURL, void (*)(CURL*)> easy{curl().easy_init(), curl().easy_cleanup};
  Url base{curl().url(), curl().url_cleanup};
  std::array<char, CURL_ERROR_SIZE> error{};
};

HttpClient::HttpClient(const std::string& url, const std::string& token)
    : handles_(std::make_unique<Handles>()) {
  CURL* const easy = handles_->easy.get();
  const Url& base = handles_->base;
  if (easy == nullptr || !base) throw std::bad_alloc();
  if (curl().url_set(base.get(), CURLUPART_URL, url.c_str(), CURLU_GUESS_SCHEME) != CURLUE_OK ||
      !url_part(base, CURLUPART_SCHEME).starts_with("http"))
    throw InputError("give an address like http://localhost:9090");
  name_ = without_secrets(base);
  if (name_.ends_with('/')) name_.pop_back();

  curl().easy_setopt(easy, CURLOPT_ERRORBUFFER, handles_->error.data());
  curl().easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "");
  curl().easy_setopt(easy, CURLOPT_USERAGENT, "infill");
  curl().easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl().easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, 15L);
  // Prometheus gives up on a query after two minutes, so a longer silence is not its work.
  curl().easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl().easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, 150L);
  if (token.empty()) return;
  curl().easy_setopt(easy, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  curl().easy_setopt(easy, CURLOPT_XOAUTH2_BEARER, token.c_str());
}

HttpClient::~HttpClient() = default;

HttpClient::Reply HttpClient::get(std::string_view path, const Parameters& parameters,
                                  const std::filesystem::path& file) {
  const Url url(curl().url_dup(handles_->base.get()), curl().url_cleanup);
  std::string whole = url_part(url, CURLUPART_PATH);
  if (whole.ends_with('/')) whole.pop_back();
  curl().url_set(url.get(), CURLUPART_PATH, whole.append(path).c_str(), 0);
  for (const auto& [name, value] : parameters) {
    curl().url_set(url.get(), CURLUPART_QUERY, fmt::format("{}={}", name, value).c_str(),
                   CURLU_APPENDQUERY | CURLU_URLENCODE);
  }
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> body(std::fopen(file.c_str(), "wbe"),
                                                             std::fclose);
  if (!body) cannot_write(file, errno);
  CURL* const easy = handles_->easy.get();
  curl().easy_setopt(easy, CURLOPT_URL, url_part(url, CURLUPART_URL).c_str());
  curl().easy_setopt(easy, CURLOPT_WRITEDATA, body.get());
  const CURLcode result = curl().easy_perform(easy);
  if (result == CURLE_WRITE_ERROR || std::fflush(body.get()) != 0) cannot_write(file, errno);
  if (result != CURLE_OK) {
    throw InputError(fmt::format(
        "there was no whole reply: {}. Check the address, and that the server can be reached",
        printable(handles_->error[0] != 0 ? handles_->error.data()
                                          : curl().easy_strerror(result))));
  }
  Reply reply;
  const char* redirect = nullptr;
  curl().easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &reply.status);
  curl().easy_getinfo(easy, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect == nullptr) return reply;
  const Url target(curl().url(), curl().url_cleanup);
  curl().url_set(target.get(), CURLUPART_URL, redirect, 0);
  reply.redirect = without_secrets(target);
  return reply;
}

}  // namespace infill::fleet
