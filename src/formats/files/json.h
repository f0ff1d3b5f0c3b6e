#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace squall {

using Json = nlohmann::ordered_json;

/// Reads a JSON file, which may have comments. `role` says what the file is for, in error messages.
Json read_json_file(const std::filesystem::path& file, std::string_view role);

/// Parses text as `read_json_file` would. `source` is the start of any error message.
Json parse_json(std::string_view text, const std::string& source);

/// Replaces the file atomically.
void write_json_file(const std::filesystem::path& file, const Json& json);

/// What the JSON library says, without its error code.
std::string json_message(const Json::exception& error);

/// Rejects a document whose "format" is not `format` or whose "version" is past `newest`.
void check_format(const Json& json, std::string_view format, int newest,
                  const std::filesystem::path& file);

}  // namespace squall
