#include "base/json.h"

#include "base/encoding.h"
#include "base/error.h"
#include "base/files.h"

namespace squall {

Json read_json_file(const std::filesystem::path& file, std::string_view role) {
  constexpr int kDeepestNesting = 64;
  const auto limit_depth = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > kDeepestNesting) {
      reject("{} {} nests deeper than {} levels", role, file.string(), kDeepestNesting);
    }
    return true;
  };
  try {
    return Json::parse(read_text_file(file, role), limit_depth, /*allow_exceptions=*/true,
                       /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    reject("{} {} is not valid JSON: {}", role, file.string(), json_message(error));
  }
}

void write_json_file(const std::filesystem::path& file, const Json& json) {
  replace_file(file, json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

std::string json_message(const Json::exception& error) {
  const std::string_view text = error.what();
  return std::string(text.substr(text.find(' ') + 1));
}

void check_format(const Json& json, std::string_view format, int newest,
                  const std::filesystem::path& file) {
  if (!json.is_object() || json.value("format", Json()) != format) {
    reject(R"({} is not in Squall's format: it lacks "format": "{}")", file.string(), format);
  }
  const Json version = json.value("version", Json());
  if (!version.is_number_integer() || version < 1 || version > newest) {
    reject("{} has format version {}, and this Squall reads versions up to {}. Upgrade Squall.",
           file.string(), version.dump(), newest);
  }
}

}  // namespace squall
