#include "cluster/hosts/secret.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <thread>

#include "base/error.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "formats/files/files.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

using Bits = std::array<unsigned char, 32>;

constexpr size_t kFewestCharacters = 32;
constexpr const char* kAdvice =
    "give every task the same SQUALL_SECRET, such as the output of 'openssl rand -hex 32'";

std::string spell(const Bits& bits) { return fmt::format("{:02x}", fmt::join(bits, "")); }

fs::path home_folder() {
  if (const char* home = std::getenv("HOME"); home != nullptr && *home != '\0') return home;
  const passwd* user = getpwuid(geteuid());
  return user != nullptr ? user->pw_dir : "/";
}

/// Many tasks may try this at once, and one of them succeeds.
void create_if_missing(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file && errno == EEXIST) return;
  const std::string text = draw_secret() + "\n";
  if (file && write(file.get(), text.data(), text.size()) == std::ssize(text) &&
      fsync(file.get()) == 0) {
    return;
  }
  const std::string reason = system_message();
  if (file) unlink(path.c_str());
  reject("cannot write {}, by which the tasks of a job know one another: {}. Instead, {}.",
         path.string(), reason, kAdvice);
}

std::string read_private_file(const fs::path& path, int flags) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC | flags));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0)
    reject("cannot read {}: {}. Delete it, or {}.", path.string(), system_message(), kAdvice);
  if (status.st_uid != geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    reject("{} is open to other users, who could join your jobs. Delete it, or {}.", path.string(),
           kAdvice);
  }
  std::string text(1024, '\0');
  text.resize(std::max<ssize_t>(read(file.get(), text.data(), text.size()), 0));
  return std::string(trim(text));
}

}  // namespace

std::string draw_secret() {
  Bits bits{};
  if (RAND_bytes(bits.data(), bits.size()) != 1) fail("the system gives no random numbers");
  return spell(bits);
}

std::string derive_secret(std::string_view secret, std::string_view purpose) {
  Bits bits{};
  const unsigned char* made = HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
                                   reinterpret_cast<const unsigned char*>(purpose.data()),
                                   purpose.size(), bits.data(), nullptr);
  ensure(made != nullptr, "OpenSSL has SHA-256");
  return spell(bits);
}

bool is_same_secret(std::string_view one, std::string_view other) {
  return one.size() == other.size() && CRYPTO_memcmp(one.data(), other.data(), one.size()) == 0;
}

std::string users_secret(bool on_one_machine) {
  if (const char* given = std::getenv(kSecretVariable); given != nullptr && *given != '\0') {
    if (std::string_view(given).size() >= kFewestCharacters) return given;
    reject("{} has fewer than {} characters, so it could be guessed. Unset it, or {}.",
           kSecretVariable, kFewestCharacters, kAdvice);
  }
  fs::path path = home_folder() / ".squall_secret";
  int flags = 0;
  if (on_one_machine && access(path.parent_path().c_str(), W_OK) != 0) {
    path = fmt::format("/tmp/.squall_secret_{}", geteuid());
    // Anybody can put a link there, to a private file whose content they know.
    flags = O_NOFOLLOW;
  }
  create_if_missing(path);
  // The task that has just made the file may not have filled it yet.
  for (const Stopwatch stopwatch; stopwatch.seconds() < 10;) {
    if (std::string text = read_private_file(path, flags); text.size() >= kFewestCharacters)
      return text;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  reject("{} has fewer than {} characters. Delete it, and another will be drawn.", path.string(),
         kFewestCharacters);
}

}  // namespace squall
