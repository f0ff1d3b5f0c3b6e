// bin/squall of the wheel. libtorch has no stable C++ interface, so the wheel holds a build of
// Squall for each of a few minor releases of PyTorch, in lib/torch-X.Y. This finds the user's
// PyTorch, loads it, and runs the build that belongs to it. It needs no Python and no search path,
// so it also starts under ssh and in a container that merely has the files.
//
// SQUALL_TORCH is the folder of the torch package, by default the one beside the squall package.
// `squall __library` prints the path of the libsquall.so that belongs to it, for Python and CMake.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <regex>
#include <set>
#include <string>

namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

constexpr std::string_view kBuildPrefix = "torch-";

/// Empty if there is no PyTorch.
std::string read_version(const fs::path& torch) {
  std::ifstream file(torch / "version.py");
  const std::regex assignment(R"(__version__ = ['"](.*)['"])");
  std::smatch match;
  for (std::string line; std::getline(file, line);) {
    if (std::regex_match(line, match, assignment)) return match[1];
  }
  return "";
}

/// The X.Y of a release. Empty for a nightly or a vendor's snapshot, whose interface may differ.
std::string minor_release(const std::string& version) {
  std::smatch match;
  std::regex_match(version, match, std::regex(R"((\d+\.\d+)\.\d+(\.post\d+)?(\+.*)?)"));
  return match[1];
}

/// Advises the `installed` release if that is one of ours, and otherwise the oldest, which asks
/// least of Python and of the GPU's driver.
[[noreturn]] void refuse(const fs::path& builds, const std::string& found,
                         const std::string& installed = "") {
  std::set<std::string> releases;
  for (const fs::directory_entry& entry : fs::directory_iterator(builds)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(kBuildPrefix)) releases.insert(name.substr(kBuildPrefix.size()));
  }
  std::string all;
  for (const std::string& release : releases) all += (all.empty() ? "" : " or ") + release;
  throw std::runtime_error("this Squall needs PyTorch " + all + ", but " + found +
                           ", so install one, as with: pip install --force-reinstall \"torch==" +
                           (installed.empty() ? *releases.begin() : installed) + ".*\"");
}

int start(int argc, char** argv) {
  const fs::path package = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  const fs::path builds = package / "lib";
  const char* given = std::getenv("SQUALL_TORCH");
  const fs::path torch =
      given != nullptr && *given != '\0' ? given : package.parent_path() / "torch";

  const std::string version = read_version(torch);
  if (version.empty()) refuse(builds, "there is none in " + torch.string());
  const std::string found = torch.string() + " is " + version;
  const std::string release = minor_release(version);
  const fs::path build = builds / (std::string(kBuildPrefix) + release);
  if (!fs::exists(build)) refuse(builds, found);
  if (argc == 2 && argv[1] == "__library"s) return std::puts((build / "libsquall.so").c_str()) < 0;

  // A library looks for what it needs from the path that it was loaded by. That must be the link
  // where uv has linked each file to its cache, and the file itself in conda's package.
  const fs::path library = torch / "lib" / "libtorch_cpu.so";
  if (dlopen(library.c_str(), RTLD_LAZY) == nullptr &&
      dlopen(fs::weakly_canonical(library).c_str(), RTLD_LAZY) == nullptr)
    refuse(builds, found + " and cannot be loaded (" + dlerror() + ")", release);
  void* program = dlopen((build / "libsquall_program.so").c_str(), RTLD_NOW);
  if (program == nullptr) {
    const std::string reason = dlerror();
    if (reason.find("undefined symbol") == std::string::npos) throw std::runtime_error(reason);
    refuse(builds, found + " and was not built like the official one", release);
  }
  setenv("SQUALL_CERTIFICATES", (package / "share" / "cacert.pem").c_str(), /*replace=*/1);
  return reinterpret_cast<int (*)(int, char**)>(dlsym(program, "squall_main"))(argc, argv);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return start(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 2;
  }
}
