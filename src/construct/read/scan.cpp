#include "construct/read/scan.h"

#include <algorithm>

#include "formats/tables/reader.h"

namespace squall {

void scan(Workspace& workspace, std::span<const TableFile> files, std::span<const Stage> stages,
          double weight) {
  std::vector<std::string> columns;
  for (const Stage& stage : stages) {
    for (const std::string& column : stage.columns) {
      if (std::ranges::find(columns, column) == columns.end()) columns.push_back(column);
    }
  }
  if (columns.empty()) return;
  read_table(files, columns, [&](const TableBatch& batch) {
    for (const Stage& stage : stages) {
      std::vector<Cells> own;
      own.reserve(stage.columns.size());
      for (const std::string& column : stage.columns) {
        own.push_back(batch.cells[std::ranges::find(columns, column) - columns.begin()]);
      }
      stage.take(own);
    }
    workspace.advance(weight * batch.file_bytes);
  });
}

}  // namespace squall
