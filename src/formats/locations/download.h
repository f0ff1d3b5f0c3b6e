#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace squall {

/// The address without its user, password and query, which may be secrets. Rejects one that is not
/// an http or https address, without repeating it.
std::string public_address(const std::string& url, std::string_view role = "--url");

/// Fetches an http or https address into `file`, which appears only once it is whole. What has
/// arrived is kept beside it, so a broken download goes on from there, in this call or a later one,
/// unless the server's file has changed. It stops for a signal that has been noted.
/// A `token` is sent to the address's own host, and to no other that it leads to.
void download(const std::string& url, const std::filesystem::path& file,
              const std::string& token = {});

/// What a server says of an address, without the content and without following it elsewhere.
struct HeadAnswer {
  /// Zero if there was no answer, and `trouble` then says why.
  long status = 0;
  std::string trouble;
  /// The names are in lower case.
  std::map<std::string, std::string> headers;
  /// The whole address that it leads to, if any.
  std::string next;
};

HeadAnswer ask_about(const std::string& url, const std::string& token);

}  // namespace squall
