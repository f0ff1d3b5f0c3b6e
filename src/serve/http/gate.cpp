#include "serve/http/gate.h"

#include <arpa/inet.h>
#include <openssl/crypto.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "formats/files/encoding.h"

namespace squall {
namespace {

constexpr size_t kShortestToken = 16;

std::string read_token(const ServeConfig& config) {
  const char* variable = std::getenv(kTokenVariable);
  if (config.token_file.empty() && variable == nullptr) return {};
  const bool from_file = !config.token_file.empty();
  const std::string token(
      trim(from_file ? read_text_file(config.token_file, "token_file") : variable));
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  if (token.size() < kShortestToken || !std::ranges::all_of(token, is_visible)) {
    reject(
        "the token in {} must be one word of at least {} ASCII characters. `openssl rand -hex 32` "
        "makes one.",
        from_file ? config.token_file.string() : kTokenVariable, kShortestToken);
  }
  return token;
}

std::string_view without_port(std::string_view host) {
  if (host.starts_with('[')) return host.substr(1, host.find(']') - 1);
  return host.substr(0, host.find(':'));
}

bool carries(std::string_view authorization, std::string_view token) {
  constexpr std::string_view kScheme = "bearer ";
  if (lower_case(authorization.substr(0, kScheme.size())) != kScheme) return false;
  const std::string_view given = trim(authorization.substr(kScheme.size()));
  return given.size() == token.size() &&
         CRYPTO_memcmp(given.data(), token.data(), token.size()) == 0;
}

}  // namespace

bool is_loopback_host(std::string_view host) {
  const std::string name = lower_case(host);
  in_addr four{};
  in6_addr six{};
  if (inet_pton(AF_INET, name.c_str(), &four) == 1)
    return ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET;
  if (inet_pton(AF_INET6, name.c_str(), &six) == 1) return IN6_IS_ADDR_LOOPBACK(&six);
  return name == "localhost";
}

Gate::Gate(const ServeConfig& config)
    : token_(read_token(config)), checks_host_(config.socket.empty()) {
  if (has_token() || !config.socket.empty() || is_loopback_host(config.host)) return;
  reject(
      "host {} is not loopback, so other machines could ask. Give a token, in token_file or the "
      "variable {}.",
      quote(config.host), kTokenVariable);
}

std::optional<Gate::Denial> Gate::check(const Caller& caller, bool is_public) const {
  if (has_token()) {
    if (is_public || carries(caller.authorization, token_)) return std::nullopt;
    return Denial{401, "this server needs its token, in the header 'Authorization: Bearer TOKEN'"};
  }
  if (checks_host_ && !caller.host.empty() && !is_loopback_host(without_port(caller.host))) {
    return Denial{403,
                  fmt::format("the Host is {}, and without a token this server answers only as "
                              "localhost or a loopback address",
                              quote(caller.host))};
  }
  if (caller.origin.empty() || caller.origin == "http://" + caller.host) return std::nullopt;
  return Denial{
      403, fmt::format("the Origin is {}, and this server does not answer the pages of other sites",
                       quote(caller.origin))};
}

}  // namespace squall
