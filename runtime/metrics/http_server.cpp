#include "runtime/metrics/http_server.hpp"

#include <netdb.h>

#include <fmt/format.h>
#include <microhttpd.h>

#include "base/text.hpp"

namespace infill {
namespace {

// A connection that sends nothing for this long is closed.
constexpr unsigned idle_connection_seconds = 10;

HttpReply reply_to(std::string_view method, std::string_view path,
                   const HttpServer::Pages& pages) noexcept {
  try {
    return method == "GET" || method == "HEAD" ? pages(path) : HttpReply{HttpReply::not_found};
  } catch (...) {
    return {MHD_HTTP_INTERNAL_SERVER_ERROR};
  }
}

// libmicrohttpd calls this once a request's headers have arrived. A reply at that point makes it
// close the connection afterwards, without reading any body.
MHD_Result answer_http_request(void* pages, MHD_Connection* connection, const char* path,
                               const char* method, const char* /*version*/, const char* /*body*/,
                               std::size_t* /*body_size*/, void** /*request_state*/) noexcept {
  HttpReply reply = reply_to(method, path, *static_cast<const HttpServer::Pages*>(pages));
  MHD_Response* const response =
      MHD_create_response_from_buffer(reply.text.size(), reply.text.data(), MHD_RESPMEM_MUST_COPY);
  if (response == nullptr) return MHD_NO;
  MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, reply.content_type);
  const MHD_Result result = MHD_queue_response(connection, reply.status, response);
  MHD_destroy_response(response);
  return result;
}

// Starts a server on the first of the endpoint's addresses that is free, or else returns null.
MHD_Daemon* start_http_server(const Endpoint& endpoint, HttpServer::Pages& pages) {
  if (endpoint.address.empty() || endpoint.port < 0 || endpoint.port > 65535) return nullptr;
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* addresses = nullptr;
  const std::string port = std::to_string(endpoint.port);
  if (::getaddrinfo(endpoint.address.c_str(), port.c_str(), &hints, &addresses) != 0) {
    return nullptr;
  }
  MHD_Daemon* server = nullptr;
  for (const addrinfo* at = addresses; at != nullptr && server == nullptr; at = at->ai_next) {
    unsigned flags = MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_ITC;
    if (at->ai_family == AF_INET6) flags |= MHD_USE_DUAL_STACK;
    server =
        MHD_start_daemon(flags, static_cast<std::uint16_t>(endpoint.port), nullptr, nullptr,
                         answer_http_request, &pages, MHD_OPTION_SOCK_ADDR, at->ai_addr,
                         MHD_OPTION_CONNECTION_TIMEOUT, idle_connection_seconds, MHD_OPTION_END);
  }
  ::freeaddrinfo(addresses);
  return server;
}

}  // namespace

HttpServer::HttpServer(Pages pages, const Endpoint& endpoint)
    : pages_(std::move(pages)), server_(start_http_server(endpoint, pages_)) {
  if (server_ == nullptr) {
    throw InputError(fmt::format(
        "metrics cannot be served at \"{}\", port {}. Choose an address of this machine and a free "
        "port, or 0 for any",
        printable(endpoint.address), endpoint.port));
  }
  port_ = MHD_get_daemon_info(server_, MHD_DAEMON_INFO_BIND_PORT)->port;
}

HttpServer::~HttpServer() { MHD_stop_daemon(server_); }

}  // namespace infill
