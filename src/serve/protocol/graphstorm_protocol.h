// The protocol of GraphStorm's real-time endpoint, gs-realtime-v0.1.
#pragma once

#include "config/answer_config.h"
#include "serve/protocol/query.h"

namespace squall {

/// The feature under which a node's learnable row travels.
inline constexpr const char* kSentRowFeature = "gs_learnable_embedding";

/// Whatever the bytes, it returns or throws an InputError.
Query parse_invocation(std::string_view body, const ServeConfig& limits);

/// The last 16 hex digits of the body's SHA-256.
std::string request_uid(std::string_view body);

int graphstorm_code(Fault fault);

/// The five fields of every response. The `text` is the message if the `code` is 200, and else the
/// error.
Reply graphstorm_response(int code, const std::string& uid, const std::string& text,
                          Reply data = Reply::object());

}  // namespace squall
