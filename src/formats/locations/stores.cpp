#include "formats/locations/stores.h"

#include <arrow/filesystem/gcsfs.h>
#include <arrow/filesystem/s3fs.h>
#include <arrow/util/io_util.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>

#include "base/error.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "formats/locations/download.h"
#include "formats/locations/objects.h"

namespace squall {
namespace {

using FileSystem = std::shared_ptr<arrow::fs::FileSystem>;

constexpr double kSecondsOfRetries = 60;

/// The first of these variables that is set, or empty text.
std::string setting(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return "";
}

std::string s3_endpoint() { return setting({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}); }

/// Tries again whatever the SDK takes for a passing error. The stock strategies count each
/// request's tries alone, so that cleaning up after a dead server would wait all over again, and
/// their pauses outgrow the time after which a claim lapses.
class Retries : public arrow::fs::S3RetryStrategy {
 public:
  bool ShouldRetry(const AWSErrorDetail& error, int64_t retries) override {
    constexpr int64_t kMostRetries = 60;
    if (!error.should_retry) return false;
    const std::scoped_lock lock(mutex_);
    if (!outage_ || since_failure_.seconds() > kSecondsOfRetries) {
      outage_.emplace();
      has_warned_ = false;
    }
    since_failure_ = {};
    if ((retries >= 3 || outage_->seconds() > 1) && !std::exchange(has_warned_, true))
      log_warning("S3 is failing, and is tried again: {}", trim(error.message));
    if (const auto attempts = parse_integer(setting({"AWS_MAX_ATTEMPTS"})))
      return retries + 1 < *attempts;
    return retries < kMostRetries && outage_->seconds() < kSecondsOfRetries;
  }

  int64_t CalculateDelayBeforeNextRetry(const AWSErrorDetail& /*error*/, int64_t retries) override {
    return int64_t{50} << std::min<int64_t>(retries, 5);
  }

  void note_success() {
    const std::scoped_lock lock(mutex_);
    outage_.reset();
  }

  bool has_given_up() {
    const std::scoped_lock lock(mutex_);
    return outage_ && outage_->seconds() >= kSecondsOfRetries &&
           since_failure_.seconds() <= kSecondsOfRetries;
  }

 private:
  std::mutex mutex_;
  std::optional<Stopwatch> outage_;
  Stopwatch since_failure_;
  bool has_warned_ = false;
};

struct Stores {
  std::shared_ptr<Retries> retries = std::make_shared<Retries>();
  std::mutex mutex;
  /// By scheme and bucket, since each bucket has its own region.
  std::map<std::string, FileSystem> open;
};

/// They are never destroyed, because a thread may outlive `main`.
Stores& stores() {
  static auto* const all = new Stores;
  return *all;
}

/// Arrow takes the scheme apart from the address.
void set_endpoint(const std::string& url, auto& options) {
  const size_t end = url.find("://");
  if (end != std::string::npos) options.scheme = url.substr(0, end);
  options.endpoint_override = url.substr(end == std::string::npos ? 0 : end + 3);
  if (options.endpoint_override.ends_with('/')) options.endpoint_override.pop_back();
}

arrow::Result<FileSystem> open_s3(const std::string& bucket) {
  ARROW_RETURN_NOT_OK(arrow::fs::EnsureS3Initialized());
  arrow::fs::S3Options options = arrow::fs::S3Options::Defaults();
  options.region = setting({"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (const std::string endpoint = s3_endpoint(); !endpoint.empty()) {
    set_endpoint(endpoint, options);
    if (options.region.empty()) options.region = "us-east-1";
  } else if (options.region.empty()) {
    options.region = arrow::fs::ResolveS3BucketRegion(bucket).ValueOr("");
  }
  options.connect_timeout = 5;
  options.request_timeout = 30;
  options.retry_strategy = stores().retries;
  // A small object then takes one request, and not three.
  options.allow_delayed_open = true;
  options.tls_ca_file_path = setting({"AWS_CA_BUNDLE", "SSL_CERT_FILE", "SQUALL_CERTIFICATES"});
  auto store = arrow::fs::S3FileSystem::Make(options);
  // This must run before the statics that Arrow has made so far are destroyed.
  std::atexit([] { [[maybe_unused]] const auto status = arrow::fs::EnsureS3Finalized(); });
  return store;
}

arrow::Result<FileSystem> open_gcs() {
  // Arrow has no option for Google's client, whose OpenSSL looks only where Debian keeps them.
  if (const std::string certificates = setting({"SQUALL_CERTIFICATES"}); !certificates.empty())
    setenv("SSL_CERT_FILE", certificates.c_str(), /*replace=*/0);
  const std::string emulator = setting({"STORAGE_EMULATOR_HOST"});
  auto options =
      emulator.empty() ? arrow::fs::GcsOptions::Defaults() : arrow::fs::GcsOptions::Anonymous();
  if (!emulator.empty()) {
    options.scheme = "http";
    set_endpoint(emulator, options);
  }
  options.retry_limit_seconds = kSecondsOfRetries;
  return arrow::fs::GcsFileSystem::Make(options);
}

bool mentions(const arrow::Status& status, std::initializer_list<const char*> words) {
  return std::ranges::any_of(
      words, [&](const char* word) { return status.message().find(word) != std::string::npos; });
}

}  // namespace

Stored locate(const std::string& uri) {
  const std::string path = uri.substr(5), bucket = path.substr(0, path.find('/'));
  const std::scoped_lock lock(stores().mutex);
  FileSystem& store = stores().open[uri.substr(0, 5) + bucket];
  if (!store)
    store = check_request(uri.starts_with("s3") ? open_s3(bucket) : open_gcs(), "open", uri);
  return {*store, path};
}

bool is_store_down() { return stores().retries->has_given_up(); }

void check_request(const arrow::Status& status, std::string_view verb, const std::string& uri) {
  if (status.ok()) return stores().retries->note_success();
  const std::string endpoint = uri.starts_with("s3") ? s3_endpoint() : "";
  const std::string start = fmt::format("cannot {} {}{}", verb, uri,
                                        endpoint.empty() ? "" : " at " + public_address(endpoint));
  // What comes before this only repeats the object's name.
  const size_t cause = status.message().find("AWS Error");
  const std::string reason = replace_all(
      trim(std::string_view(status.message()).substr(cause == std::string::npos ? 0 : cause)), "\n",
      " ");
  if (mentions(status, {"ACCESS_DENIED", "INVALID_ACCESS_KEY_ID", "SIGNATURE_DOES_NOT_MATCH",
                        "ExpiredToken", "PERMISSION_DENIED", "UNAUTHENTICATED"})) {
    reject("{}: access is denied. Check the credentials and their rights. {}", start, reason);
  }
  if (mentions(status, {"NO_SUCH_BUCKET"})) reject("{}: there is no such bucket", start);
  if (arrow::internal::ErrnoFromStatus(status) == ENOENT || mentions(status, {"NO_SUCH_KEY"}))
    reject("{}: it does not exist", start);
  fail("{}: {}", start, reason);
}

}  // namespace squall
