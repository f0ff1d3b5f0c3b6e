// A claim keeps a second job out of a folder or a file. It is a lock that the kernel drops when its
// holder ends, however that happens, so there is never a stale one to clear away.
#pragma once

#include "formats/files/files.h"

namespace squall {

/// Makes the folder if need be, and claims it for as long as the result lives. If another process
/// still holds it after `seconds`, it is rejected under the name of its `role`.
Descriptor claim_folder(const std::filesystem::path& folder, std::string_view role, double seconds);

/// The same for a file, whose content stays as it is.
Descriptor claim_file(const std::filesystem::path& file, std::string_view role, double seconds);

/// The same for a file that its holder removes at the end. The result is empty if there is none.
Descriptor claim_existing_file(const std::filesystem::path& file, std::string_view role,
                               double seconds);

/// Whether the open file still has that name. A lock on one that has lost it keeps nobody out.
bool is_in_place(const Descriptor& descriptor, const std::filesystem::path& file);

}  // namespace squall
