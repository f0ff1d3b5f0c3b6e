// Downloads a file so that an interrupted download can go on. The bytes go to a ".part" file, and a
// note beside it records the public address and the server's version of the file. A later request
// asks for the rest only if that version still holds, and otherwise starts again. The file gets its
// real name only when it is whole. The download gives up after several tries in a row that get no
// further.
#include "formats/locations/download.h"

#include <curl/curl.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <memory>
#include <optional>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/signals.h"
#include "base/text.h"
#include "formats/files/files.h"
#include "formats/files/json.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

constexpr long kPatienceSeconds = 60;
constexpr long kTimedOut = 408, kTooManyRequests = 429;
constexpr int kMostFruitlessTries = 5;

int64_t size_or_zero(const fs::path& file) {
  return fs::exists(file) ? static_cast<int64_t>(fs::file_size(file)) : 0;
}

/// libcurl reads none of the variables that OpenSSL and the curl program take. A later one wins.
/// The first is set by the wheel, whose libcurl has no certificates of its own.
void trust_named_certificates(CURL* curl) {
  for (const auto& [name, option] :
       {std::pair("SQUALL_CERTIFICATES", CURLOPT_CAINFO), std::pair("SSL_CERT_DIR", CURLOPT_CAPATH),
        std::pair("SSL_CERT_FILE", CURLOPT_CAINFO), std::pair("CURL_CA_BUNDLE", CURLOPT_CAINFO)}) {
    const char* path = std::getenv(name);
    if (path != nullptr && *path != '\0') curl_easy_setopt(curl, option, path);
  }
}

using Curl = std::unique_ptr<CURL, void (*)(CURL*)>;

int should_stop(void* /*unused*/, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  try {
    stop_if_signalled();
    return 0;
  } catch (const Interrupted&) {
    return 1;
  }
}

Curl start_request(const std::string& url, const std::string& token) {
  Curl owner(curl_easy_init(), curl_easy_cleanup);
  if (!owner) fail("cannot start a download");
  CURL* curl = owner.get();
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, should_stop);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  trust_named_certificates(curl);
  if (token.empty()) return owner;
  curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token.c_str());
  return owner;
}

void pause_for(std::chrono::seconds time) {
  const auto end = std::chrono::steady_clock::now() + time;
  while (std::chrono::steady_clock::now() < end) {
    stop_if_signalled();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

/// One HTTP request for the bytes that the file `partial` still lacks. The file `note` records the
/// URL and the version from which the earlier bytes came.
class Request {
 public:
  Request(const std::string& url, const std::string& token, fs::path partial, fs::path note)
      : address_(public_address(url)),
        partial_(std::move(partial)),
        note_(std::move(note)),
        curl_(start_request(url, token)) {
    CURL* curl = curl_.get();
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kPatienceSeconds);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, kPatienceSeconds);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reason_.data());
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Request::receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, this);
    const Json noted = fs::exists(note_) ? read_json_file(note_, "the file") : Json::object();
    const std::string version =
        noted.value("url", "") == address_ ? noted.value("version", "") : "";
    have_ = version.empty() ? 0 : size_or_zero(partial_);
    if (have_ == 0) return;
    headers_.reset(curl_slist_append(nullptr, ("If-Range: " + version).c_str()));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers_.get());
    curl_easy_setopt(curl, CURLOPT_RANGE, fmt::format("{}-", have_).c_str());
  }

  /// Makes the request, and returns whether the file is now whole.
  bool run() {
    const CURLcode code = curl_easy_perform(curl_.get());
    stop_if_signalled();
    if (error_) std::rethrow_exception(error_);
    if (code == CURLE_OK && !file_) begin();
    if (status() == 416) {
      if (header("Content-Range") == fmt::format("bytes */{}", have_)) return true;
      discard();
    } else if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
      reject("cannot download {}: {}. Set SSL_CERT_FILE to a file of the certificates to trust.",
             address_, reason());
    } else if ((status() / 100 == 4 && status() != kTimedOut && status() != kTooManyRequests) ||
               code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_URL_MALFORMAT) {
      reject("cannot download {}: {}", address_, reason());
    }
    return code == CURLE_OK;
  }

  std::string reason() const { return reason_.data(); }

  /// How long the server asks to be left alone, within reason.
  std::chrono::seconds wanted_pause() const {
    curl_off_t seconds = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RETRY_AFTER, &seconds);
    return std::chrono::seconds(std::clamp<curl_off_t>(seconds, 0, kPatienceSeconds));
  }

 private:
  void discard() const {
    fs::remove(partial_);
    fs::remove(note_);
  }

  static size_t receive(char* bytes, size_t /*one*/, size_t count, void* self) {
    Request& request = *static_cast<Request*>(self);
    try {
      request.store({bytes, count});
      return count;
    } catch (...) {
      request.error_ = std::current_exception();
      return CURL_WRITEFUNC_ERROR;
    }
  }

  long status() const {
    long code = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  std::string header(const char* name) const {
    curl_header* found = nullptr;
    return curl_easy_header(curl_.get(), name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK
               ? found->value
               : "";
  }

  void begin() {
    const bool resumes = status() == 206;
    if (resumes && !header("Content-Range").starts_with(fmt::format("bytes {}-", have_))) {
      discard();
      fail("{} sent another part of the file than was asked for", address_);
    }
    if (resumes) log_info("Going on from {}", format_bytes(have_));
    if (!resumes) have_ = 0;
    file_ = std::make_unique<OutputFile>(partial_, resumes);
    const std::string tag = header("ETag");
    if (!resumes) {
      write_json_file(note_, {{"url", address_},
                              {"version", tag.starts_with('"') ? tag : header("Last-Modified")}});
    }
    curl_off_t length = -1;
    curl_easy_getinfo(curl_.get(), CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    if (length <= 0) return;
    require_free_space(partial_.parent_path(), length, "the download", "choose another folder");
    progress_.emplace("Downloading", have_, have_ + length, isatty(STDERR_FILENO) != 0);
  }

  void store(std::string_view bytes) {
    if (!file_) begin();
    file_->write(bytes);
    have_ += std::ssize(bytes);
    if (progress_) progress_->update(have_, format_bytes(have_));
  }

  std::string address_;
  fs::path partial_, note_;
  std::array<char, CURL_ERROR_SIZE> reason_{};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  Curl curl_;
  int64_t have_ = 0;
  std::unique_ptr<OutputFile> file_;
  std::optional<Progress> progress_;
  std::exception_ptr error_;
};

}  // namespace

std::string public_address(const std::string& url, std::string_view role) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parts(curl_url(), curl_url_cleanup);
  std::string address;
  if (curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), CURLU_GUESS_SCHEME) == CURLUE_OK) {
    for (const CURLUPart part : {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_OPTIONS,
                                 CURLUPART_QUERY, CURLUPART_FRAGMENT}) {
      curl_url_set(parts.get(), part, nullptr, 0);
    }
    char* text = nullptr;
    if (curl_url_get(parts.get(), CURLUPART_URL, &text, 0) == CURLUE_OK) address = text;
    curl_free(text);
  }
  if (!address.starts_with("http://") && !address.starts_with("https://")) {
    reject(
        "{} is not an http or https address. In a password, write '@', '/', '?' and '#' as %40, "
        "%2F, %3F and %23.",
        role);
  }
  // A password with a bare '/' in it may have been taken for a port and a path.
  const size_t at = address.rfind('@');
  return at == std::string::npos ? address : "..." + address.substr(at);
}

HeadAnswer ask_about(const std::string& url, const std::string& token) {
  constexpr long kSeconds = 20;
  const Curl curl = start_request(url, token);
  curl_easy_setopt(curl.get(), CURLOPT_NOBODY, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_TIMEOUT, kSeconds);
  const CURLcode code = curl_easy_perform(curl.get());
  stop_if_signalled();
  HeadAnswer answer;
  if (code != CURLE_OK) return {.trouble = curl_easy_strerror(code)};
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &answer.status);
  curl_header* header = nullptr;
  while ((header = curl_easy_nextheader(curl.get(), CURLH_HEADER, -1, header)) != nullptr)
    answer.headers[lower_case(header->name)] = header->value;
  char* next = nullptr;
  curl_easy_getinfo(curl.get(), CURLINFO_REDIRECT_URL, &next);
  if (next != nullptr) answer.next = next;
  return answer;
}

void download(const std::string& url, const fs::path& file, const std::string& token) {
  const fs::path partial = file.string() + ".part", note = file.string() + ".part.json";
  int64_t most = size_or_zero(partial);
  if (most > 0 && !fs::exists(note)) {
    reject("{} is another program's download, so it is left alone. Finish it or remove it.",
           partial.string());
  }
  for (int fruitless = 0;;) {
    Request request(url, token, partial, note);
    if (request.run()) break;
    fruitless = size_or_zero(partial) > most ? 0 : fruitless + 1;
    most = std::max(most, size_or_zero(partial));
    if (fruitless == kMostFruitlessTries) {
      fail("cannot download {}: {}. The same command will go on from where this one stopped.",
           public_address(url), request.reason());
    }
    log_warning("the download broke off: {}", request.reason());
    pause_for(std::max(std::chrono::seconds(fruitless), request.wanted_pause()));
  }
  flush_to_disk(partial);
  fs::rename(partial, file);
  fs::remove(note);
}

}  // namespace squall
