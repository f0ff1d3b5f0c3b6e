// The server's paths, declared once. The routing, the OpenAPI document and its page follow from it.
#pragma once

#include <optional>
#include <span>

#include "config/answer_config.h"
#include "serve/protocol/query.h"

namespace squall {

struct ServedPath {
  std::string_view method, path, summary;
  /// Whether it needs no token.
  bool is_public = false;
  /// It is set if the model answers. Then the body and the response have the schemas of these
  /// names.
  std::optional<Ask> ask;
  std::string_view request, response;
};

std::span<const ServedPath> served_paths();

/// Null if there is no such path.
const ServedPath* find_served_path(std::string_view path);

Json openapi_document(const ServeConfig& limits, bool needs_token);

/// The same for people. It has no scripts, and loads nothing.
std::string openapi_page(const Json& document);

}  // namespace squall
