// Hugging Face's cache has a folder for each model. In it, `blobs` has each file under the tag that
// the server gave it, `snapshots/COMMIT` links to those under their names, `refs/BRANCH` names a
// commit, and `.no_exist/COMMIT` marks the files that were asked for in vain. A blob is downloaded
// under the lock that Hugging Face's own client takes, and is linked only when it is whole.
#include "text/pretrained/hub.h"

#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <algorithm>
#include <fstream>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "formats/files/claims.h"
#include "formats/files/mapping.h"
#include "formats/locations/download.h"

namespace squall {

namespace fs = std::filesystem;

namespace {

constexpr long kNotFound = 404;

/// The first of the variables that is set.
std::string variable(std::initializer_list<const char*> names, const std::string& otherwise = {}) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return otherwise;
}

bool is_on(std::initializer_list<const char*> names) {
  const std::string value = lower_case(variable(names));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

fs::path path_variable(std::initializer_list<const char*> names, const fs::path& otherwise) {
  const std::string path = variable(names, otherwise);
  return fs::absolute(path.starts_with("~/") ? variable({"HOME"}) + path.substr(1) : path);
}

fs::path home_folder() {
  return path_variable({"HF_HOME"}, path_variable({"XDG_CACHE_HOME"}, "~/.cache") / "huggingface");
}

std::string first_word_of(const fs::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

std::string token() {
  if (is_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return {};
  const std::string stored =
      first_word_of(path_variable({"HF_TOKEN_PATH"}, home_folder() / "token"));
  return std::string(trim(variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}, stored)));
}

std::string endpoint() {
  std::string address = variable({"HF_ENDPOINT"}, "https://huggingface.co");
  while (address.ends_with('/')) address.pop_back();
  return address;
}

std::string shown_endpoint() { return public_address(endpoint(), "HF_ENDPOINT"); }

/// Whether it can be part of an address and of a path as it is.
bool is_plain(std::string_view word) {
  const auto is_allowed = [](uint8_t c) {
    return std::isalnum(c) || c == '-' || c == '_' || c == '.';
  };
  return !word.empty() && !word.starts_with('.') && std::ranges::all_of(word, is_allowed);
}

bool is_hash(std::string_view word, size_t digits) {
  return word.size() == digits && word.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool is_commit(std::string_view word) { return is_hash(word, 40); }

std::string address_of(const std::string& name, const std::string& revision,
                       const std::string& file) {
  return fmt::format("{}/{}/resolve/{}/{}", endpoint(), name, replace_all(revision, "/", "%2F"),
                     file);
}

/// Follows the hub's own redirections, as for a model that was renamed. One to where a large file
/// is stored describes that file itself.
HeadAnswer ask_hub(const std::string& url) {
  constexpr int kMostRedirections = 5;
  HeadAnswer answer = ask_about(url, token());
  for (int count = 0; count < kMostRedirections && answer.next.starts_with(endpoint() + "/") &&
                      !answer.headers.contains("x-linked-etag");
       ++count) {
    answer = ask_about(answer.next, token());
  }
  if (answer.status / 100 > 3) answer.trouble = fmt::format("it answers {}", answer.status);
  return answer;
}

std::string tag_of(HeadAnswer answer) {
  const std::string tag =
      answer.headers[answer.headers.contains("x-linked-etag") ? "x-linked-etag" : "etag"];
  return replace_all(tag.starts_with("W/") ? tag.substr(2) : tag, "\"", "");
}

/// The tag of a large file is its SHA-256.
bool fits_tag(const fs::path& file, const std::string& tag) {
  if (!is_hash(tag, size_t{2} * SHA256_DIGEST_LENGTH)) return true;
  const Mapping mapping = Mapping::of_file(file);
  std::array<uint8_t, SHA256_DIGEST_LENGTH> hash{};
  SHA256(reinterpret_cast<const uint8_t*>(mapping.bytes().data()), mapping.bytes().size(),
         hash.data());
  return fmt::format("{:02x}", fmt::join(hash, "")) == tag;
}

/// A cache that cannot be written to still serves what it has.
void try_to_note(const fs::path& file, const std::string& content) {
  try {
    fs::create_directories(file.parent_path());
    replace_file(file, content);
  } catch (const std::runtime_error& error) {
    log_debug("{}", error.what());
  }
}

}  // namespace

ModelFolder::ModelFolder(ModelName model) : found_(std::move(model)) {
  const std::string& name = found_.name;
  std::error_code unreadable;
  if (fs::is_directory(name, unreadable)) {
    if (!found_.revision.empty())
      reject("the model {} is a folder, so it has no revision to choose", quote(name));
    path_ = fs::canonical(name);
    found_.name = path_;
    return;
  }
  const std::vector<std::string> parts = split(name, "/");
  if (parts.size() > 2 || join(parts, "/") != name || !std::ranges::all_of(parts, is_plain))
    reject("the model {} is neither a folder nor a name on Hugging Face", quote(name));
  asked_revision_ = found_.revision.empty() ? "main" : found_.revision;
  if (!is_plain(replace_all(asked_revision_, "/", "-")) ||
      asked_revision_.find("..") != std::string::npos)
    reject("{} is not the name of a branch, a tag or a commit", quote(asked_revision_));
  cache_ = path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home_folder() / "hub") /
           ("models--" + join(parts, "--"));
  if (is_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"})) why_offline_ = "HF_HUB_OFFLINE is set";
  find_commit();
}

void ModelFolder::find_commit() {
  const fs::path reference = cache_ / "refs" / asked_revision_;
  std::string& commit = found_.revision;
  commit = is_commit(asked_revision_) ? asked_revision_ : first_word_of(reference);
  const bool is_cached =
      is_commit(commit) && fs::exists(cache_ / "snapshots" / commit / "config.json");
  if (why_offline_.empty()) {
    const std::string server = shown_endpoint();
    HeadAnswer answer = ask_hub(address_of(found_.name, asked_revision_, "config.json"));
    const std::string newest = answer.headers["x-repo-commit"];
    if (answer.trouble.empty() && is_commit(newest)) {
      if (std::exchange(commit, newest) != newest) try_to_note(reference, newest);
    } else if (!is_cached &&
               (answer.status == 401 || answer.status == 403 || answer.status == kNotFound)) {
      reject(
          "there is no folder {}, and {} has no model of that name{} ({}). Check the name or, for "
          "a private model, set HF_TOKEN.",
          quote(found_.name), server, asked_revision_ == "main" ? "" : " and revision",
          answer.trouble);
    } else {
      why_offline_ = fmt::format("{} cannot be used: {}", server,
                                 answer.trouble.empty() ? "it names no commit" : answer.trouble);
      if (is_cached) log_info("note: taking {} from the cache, as {}", found_.name, why_offline_);
    }
  }
  if (!why_offline_.empty() && !is_cached) {
    reject("the model {} is not a folder and is not in the cache {}, and {}", quote(found_.name),
           cache_.parent_path().string(), why_offline_);
  }
  path_ = cache_ / "snapshots" / commit;
}

fs::path ModelFolder::absence_mark(const std::string& file) const {
  return cache_ / ".no_exist" / found_.revision / file;
}

bool ModelFolder::fetch(const std::string& file) const {
  constexpr double kMostSecondsForOthers = 3600;
  constexpr int64_t kLargeBytes = 1 << 20;
  if (cache_.empty() || !why_offline_.empty() || fs::exists(absence_mark(file))) return false;
  const std::string url = address_of(found_.name, asked_revision_, file);
  HeadAnswer answer = ask_hub(url);
  if (answer.status == kNotFound) return false;
  const std::string tag = tag_of(answer);
  if (answer.trouble.empty() && !is_plain(tag)) answer.trouble = "it gives the file no tag";
  if (answer.trouble.empty() && answer.headers["x-repo-commit"] != found_.revision)
    answer.trouble = "the model has just changed. Try again";
  if (!answer.trouble.empty()) fail("cannot download {}: {}", public_address(url), answer.trouble);
  const fs::path blob = cache_ / "blobs" / tag, link = path_ / file;
  const Descriptor lock =
      claim_file(cache_.parent_path() / ".locks" / cache_.filename() / (tag + ".lock"),
                 "Hugging Face's cache (HF_HOME): the file", kMostSecondsForOthers);
  if (!fs::exists(blob)) {
    if (!answer.next.empty() || parse_integer(answer.headers["content-length"]) > kLargeBytes)
      log_info("Downloading {} of {}", file, found_.name);
    const fs::path arrived = blob.string() + ".download";
    fs::create_directories(blob.parent_path());
    download(url, arrived, token());
    if (!fits_tag(arrived, tag)) {
      fs::remove(arrived);
      fail("{} arrived cut short or damaged. Try again.", public_address(url));
    }
    fs::rename(arrived, blob);
  }
  if (fs::exists(link)) return true;
  fs::create_directories(link.parent_path());
  fs::remove(link);
  fs::create_symlink(blob.lexically_relative(link.parent_path()), link);
  return true;
}

std::optional<fs::path> ModelFolder::find(const std::string& file) const {
  if (fs::exists(path_ / file) || fetch(file)) return path_ / file;
  if (!cache_.empty() && why_offline_.empty() && !fs::exists(absence_mark(file)))
    try_to_note(absence_mark(file), "");
  return std::nullopt;
}

fs::path ModelFolder::find_any(std::span<const std::string> files) const {
  auto found = std::ranges::find_if(files, [&](auto& file) { return fs::exists(path_ / file); });
  if (found == files.end()) found = std::ranges::find_if(files, [&](auto& f) { return fetch(f); });
  if (found != files.end()) return path_ / *found;
  if (why_offline_.empty())
    reject("the model {} has no {}", quote(found_.name), join(files, " or "));
  reject("the cache has no {} of the model {}, and {}", join(files, " or "), quote(found_.name),
         why_offline_);
}

bool ModelFolder::is_in_doubt(const std::string& file) const {
  return !why_offline_.empty() && !fs::exists(path_ / file) && !fs::exists(absence_mark(file));
}

}  // namespace squall
