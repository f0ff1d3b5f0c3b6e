#include "formats/files/json.h"

#include <set>

#include "base/error.h"
#include "base/text.h"
#include "formats/files/encoding.h"
#include "formats/files/files.h"

namespace squall {
namespace {

/// Builds a document from the parser's events. The library's own builder is not used because it
/// silently keeps the last of two equal keys, has no limit on depth, and takes quadratic time for
/// an object that keeps the order of its keys.
class DocumentBuilder final : public nlohmann::json_sax<Json> {
 public:
  DocumentBuilder(Json& document, const std::string& source)
      : document_(document), source_(source) {}

  bool null() override { return put(nullptr); }
  bool boolean(bool value) override { return put(value); }
  bool number_integer(int64_t value) override { return put(value); }
  bool number_unsigned(uint64_t value) override { return put(value); }
  bool number_float(double value, const std::string& /*text*/) override { return put(value); }
  bool string(std::string& value) override { return put(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return open(Json::object()); }
  bool start_array(size_t /*size*/) override { return open(Json::array()); }
  bool end_object() override { return end_array(); }

  bool end_array() override {
    open_.pop_back();
    return true;
  }

  bool key(std::string& name) override {
    if (!open_.back().keys.insert(name).second) {
      reject("{} has the key {} twice in one object; keep one", source_, quote(name));
    }
    open_.back().value->get_ref<Json::object_t&>().emplace_back(std::move(name), nullptr);
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    reject("{} is not valid JSON: {}", source_, json_message(error));
  }

 private:
  struct Container {
    Json* value;
    std::set<std::string> keys;
  };

  Json& next_place() {
    if (open_.empty()) return document_;
    Json& parent = *open_.back().value;
    return parent.is_array() ? parent.emplace_back() : parent.back();
  }

  bool put(Json value) {
    next_place() = std::move(value);
    return true;
  }

  bool open(Json container) {
    constexpr size_t kDeepestNesting = 64;
    if (open_.size() == kDeepestNesting) {
      reject("{} nests deeper than {} levels", source_, kDeepestNesting);
    }
    open_.push_back({&(next_place() = std::move(container))});
    return true;
  }

  Json& document_;
  const std::string& source_;
  std::vector<Container> open_;
};

}  // namespace

Json read_json_file(const std::filesystem::path& file, std::string_view role) {
  return parse_json(read_text_file(file, role), fmt::format("{} {}", role, file.string()));
}

Json parse_json(std::string_view text, const std::string& source) {
  Json document;
  DocumentBuilder builder(document, source);
  Json::sax_parse(text, &builder, Json::input_format_t::json, /*strict=*/true,
                  /*ignore_comments=*/true);
  return document;
}

void write_json_file(const std::filesystem::path& file, const Json& json) {
  replace_file(file, json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

std::string json_message(const Json::exception& error) {
  const std::string_view text = error.what();
  constexpr size_t kLongestShown = 400;
  return std::string(text.substr(text.find(' ') + 1, kLongestShown));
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
