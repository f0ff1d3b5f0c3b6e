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

/// A column of vectors, in row-major order. Parquet stores each vector as a list, and CSV joins its
/// values with semicolons.
struct Vectors {
  std::span<const float> values;
  int64_t width = 1;
};

/// A column of numbers of any type. Rows of more than one number are written as `Vectors` are.
struct TypedValues {
  Array array;
  /// A flag for each row that is to be left empty. The list itself may be empty if none is.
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
  /// Whether text in CSV goes through `escape_formula`.
  enum class Formulas : uint8_t { kKept, kEscaped };

  TableWriter(const std::filesystem::path& path, TableFormat format,
              Formulas formulas = Formulas::kKept);
  ~TableWriter();

  void write(const std::vector<OutputColumn>& batch);
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace squall
