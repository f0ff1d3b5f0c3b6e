// Who may ask. With a token, whoever has it. Without one, the server listens only on this machine,
// and must still keep out the pages that a browser there has open: those name their own site in
// Origin or, if that site's name has been pointed at loopback, in Host.
#pragma once

#include <optional>
#include <string>

#include "config/answer_config.h"

namespace squall {

/// Takes an address or a name, without a port.
bool is_loopback_host(std::string_view host);

class Gate {
 public:
  /// Reads the token. Rejects a weak one, and an address other than loopback without one.
  explicit Gate(const ServeConfig& config);

  /// The values of a request's headers, which are empty if they are absent.
  struct Caller {
    std::string host, origin, authorization;
  };
  struct Denial {
    int status;
    std::string reason;
  };
  /// A page that `is_public` needs no token.
  std::optional<Denial> check(const Caller& caller, bool is_public) const;

  bool has_token() const { return !token_.empty(); }

 private:
  std::string token_;
  bool checks_host_;
};

}  // namespace squall
