#pragma once

#include <filesystem>
#include <string>

namespace squall {

/// Fetches an http or https address into `file`, which appears only once it is whole. What has
/// arrived is kept beside it, so a broken download goes on from there, in this call or a later one,
/// unless the server's file has changed.
void download(const std::string& url, const std::filesystem::path& file);

}  // namespace squall
