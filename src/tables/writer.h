#pragma once

#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/raw_ids.h"
#include "tables/table_file.h"

namespace squall {

/// Row-major. Parquet stores each row as a list; CSV joins it with semicolons.
struct Vectors {
  std::span<const float> values;
  int64_t width = 1;
};

struct OutputColumn {
  using Values = std::variant<std::span<const int64_t>, const Texts*, Vectors>;
  std::string name;
  Values values;
};

OutputColumn id_column(std::string name, const RawIds& ids);

/// Writes one file, a batch at a time. There is at least one batch, and all have the same columns.
class TableWriter {
 public:
  TableWriter(const std::filesystem::path& path, TableFormat format);
  ~TableWriter();

  void write(const std::vector<OutputColumn>& batch);
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace squall
