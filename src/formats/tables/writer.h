#pragma once

#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "formats/arrays/array.h"
#include "formats/tables/cells.h"
#include "formats/tables/table_file.h"

namespace squall {

/// Row-major. Parquet stores each row as a list; CSV joins it with semicolons.
struct Vectors {
  std::span<const float> values;
  int64_t width = 1;
};

/// Numbers of any type: one to a row, or else written as `Vectors` are.
struct TypedValues {
  Array array;
  /// Rows that are to be left empty, if any.
  std::vector<bool> empty;
};

struct OutputColumn {
  using Values =
      std::variant<std::span<const int64_t>, const Texts*, Vectors, TypedValues, const IdLists*>;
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
