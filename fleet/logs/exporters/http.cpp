#include "fleet/logs/exporters/http.hpp"

#include <array>
#include <cerrno>
#include <cstdio>

#include <curl/curl.h>
#include <fmt/format.h>

#include <infill/error.hpp>
#include "base/output/output_rule.hpp"
#include "base/text.hpp"

namespace infill::fleet {
namespace {

using Url = std::unique_ptr<CURLU, void (*)(CURLU*)>;

std::string url_part(const Url& url, CURLUPart part) {
  char* text = nullptr;
  if (curl_url_get(url.get(), part, &text, 0) != CURLUE_OK) return {};
  const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
  return text;
}

}  // namespace

struct HttpClient::Curl {
  std::unique_ptr<CURL, void (*)(CURL*)> easy{curl_easy_init(), curl_easy_cleanup};
  Url base{curl_url(), curl_url_cleanup};
  std::array<char, CURL_ERROR_SIZE> error{};
};

HttpClient::HttpClient(const std::string& url, const std::string& token)
    : curl_(std::make_unique<Curl>()) {
  CURL* const easy = curl_->easy.get();
  const Url& base = curl_->base;
  if (easy == nullptr || !base) throw std::bad_alloc();
  if (curl_url_set(base.get(), CURLUPART_URL, url.c_str(), CURLU_GUESS_SCHEME) != CURLUE_OK ||
      !url_part(base, CURLUPART_SCHEME).starts_with("http"))
    throw InputError("give an address like http://localhost:9090");
  const Url shown(curl_url_dup(base.get()), curl_url_cleanup);
  for (const CURLUPart part :
       {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY, CURLUPART_FRAGMENT})
    curl_url_set(shown.get(), part, nullptr, 0);
  name_ = url_part(shown, CURLUPART_URL);
  if (name_.ends_with('/')) name_.pop_back();

  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, curl_->error.data());
  curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "");
  curl_easy_setopt(easy, CURLOPT_USERAGENT, "infill");
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, 15L);
  // Prometheus gives up on a query after two minutes, so a longer silence is not its work.
  curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, 150L);
  if (token.empty()) return;
  curl_easy_setopt(easy, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  curl_easy_setopt(easy, CURLOPT_XOAUTH2_BEARER, token.c_str());
}

HttpClient::~HttpClient() = default;

HttpClient::Reply HttpClient::get(std::string_view path, const Parameters& parameters,
                                  const std::filesystem::path& file) {
  const Url url(curl_url_dup(curl_->base.get()), curl_url_cleanup);
  std::string whole = url_part(url, CURLUPART_PATH);
  if (whole.ends_with('/')) whole.pop_back();
  curl_url_set(url.get(), CURLUPART_PATH, whole.append(path).c_str(), 0);
  for (const auto& [name, value] : parameters) {
    curl_url_set(url.get(), CURLUPART_QUERY, fmt::format("{}={}", name, value).c_str(),
                 CURLU_APPENDQUERY | CURLU_URLENCODE);
  }
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> body(std::fopen(file.c_str(), "wbe"),
                                                             std::fclose);
  if (!body) cannot_write(file, errno);
  CURL* const easy = curl_->easy.get();
  curl_easy_setopt(easy, CURLOPT_URL, url_part(url, CURLUPART_URL).c_str());
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, body.get());
  const CURLcode result = curl_easy_perform(easy);
  if (result == CURLE_WRITE_ERROR || std::fflush(body.get()) != 0) cannot_write(file, errno);
  if (result != CURLE_OK) {
    throw InputError(fmt::format(
        "there was no whole reply: {}. Check the address, and that the server can be reached",
        printable(curl_->error[0] != 0 ? curl_->error.data() : curl_easy_strerror(result))));
  }
  Reply reply;
  const char* redirect = nullptr;
  curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &reply.status);
  curl_easy_getinfo(easy, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect == nullptr) return reply;
  // The address may repeat the password and the query.
  const Url target(curl_url(), curl_url_cleanup);
  curl_url_set(target.get(), CURLUPART_URL, redirect, 0);
  reply.redirect = fmt::format("{}://{}{}", url_part(target, CURLUPART_SCHEME),
                               url_part(target, CURLUPART_HOST), url_part(target, CURLUPART_PATH));
  return reply;
}

}  // namespace infill::fleet
