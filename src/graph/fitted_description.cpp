#include "graph/fitted_description.h"

#include "formats/files/json.h"

namespace squall {

void copy_fitted_description(const std::filesystem::path& from_folder,
                             const std::filesystem::path& to_folder) {
  const std::filesystem::path file = from_folder / kFittedDescriptionFile;
  if (!std::filesystem::exists(file)) return;
  write_json_file(to_folder / kFittedDescriptionFile, read_json_file(file, "the description"));
}

}  // namespace squall
