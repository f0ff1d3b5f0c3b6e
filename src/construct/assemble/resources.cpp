#include "construct/assemble/resources.h"

#include <sys/stat.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/uris.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

/// `kProgramBytes` of the memory limit are kept from the workspace, for the libraries' own data,
/// the table batches being read and small buffers. A limit below `kLeastKeptBytes` gets a warning.
constexpr int64_t kProgramBytes = 96 << 20, kLeastKeptBytes = 128 << 20;

bool on_one_disk(const fs::path& a, const fs::path& b) {
  struct stat first{}, second{};
  return stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev;
}

}  // namespace

Workspace open_workspace(const ResourceOptions& options, const fs::path& output) {
  const int64_t limit = options.memory_limit.value_or(usable_memory_bytes() / 2);
  if (limit < kLeastKeptBytes) {
    log_warning("the memory limit is {}, and the program itself may take up to {}",
                format_bytes(limit), format_bytes(kLeastKeptBytes));
  }
  if (!options.scratch_path.empty())
    require_writable_folder(options.scratch_path, "--scratch-path");
  if (!options.scratch_path.empty()) fs::create_directories(options.scratch_path);
  return {existing_ancestor(!options.scratch_path.empty() ? options.scratch_path
                            : is_uri(output)              ? fs::temp_directory_path()
                                                          : output),
          std::max(limit - kProgramBytes, limit / 4)};
}

void GraphSize::add_relation(double input_count, double count) {
  input_edges += input_count;
  edges += count;
  largest_relation = std::max(largest_relation, count);
}

GraphSize size_of_graph(const WholeGraph& graph) {
  GraphSize size{static_cast<double>(graph.type_starts().back())};
  const auto add_columns = [&](const ItemTable& items, int64_t count) {
    for (const ColumnData& column : items.columns)
      size.column_bytes += double(count * column.row_bytes() + column.info.lists.items * 4);
  };
  for (const NodeTable& nodes : graph.nodes) add_columns(nodes, nodes.ids.size());
  for (const EdgeTable& edges : graph.edges) {
    size.add_relation(double(edges.input_count()), double(edges.size()));
    add_columns(edges, edges.size());
  }
  return size;
}

GraphSize size_of_graph(const Manifest& manifest) {
  GraphSize size;
  const auto add_columns = [&](const ItemType& type) {
    for (const ColumnInfo& column : type.columns) {
      size.column_bytes += double(type.count()) * double(column.width * size_of(column.dtype)) +
                           double(column.lists.items * 4);
    }
  };
  for (const NodeType& type : manifest.schema.node_types) {
    size.nodes += double(type.count());
    add_columns(type);
  }
  for (const Relation& relation : manifest.schema.relations) {
    size.add_relation(double(relation.input_count), double(relation.count()));
    add_columns(relation);
  }
  return size;
}

void require_disk_space(const Workspace& workspace, const fs::path& output, const GraphSize& size,
                        Staged staged) {
  const double graph = size.column_bytes + 24 * size.nodes + 8 * size.edges;
  const double streams = staged == Staged::kYes ? 0 : size.column_bytes + 8 * size.input_edges;
  // The partitioner's files are gone by the time that the edges are sorted for writing, so only the
  // larger of the two needs is counted.
  const double dividing = 24 * size.input_edges + 28 * size.nodes;
  const double sorting = 12 * size.largest_relation;
  // What goes to a bucket is first written among the scratch files.
  const fs::path folder = is_uri(output) ? workspace.folder() : existing_ancestor(output);
  if (on_one_disk(folder, workspace.folder())) {
    require_free_space(folder, int64_t(streams + std::max(dividing, sorting + graph)),
                       "the output and scratch files", "name another disk with --scratch-path");
    return;
  }
  require_free_space(folder, int64_t(graph), "the output", "choose another output folder");
  require_free_space(workspace.folder(), int64_t(streams + std::max(dividing, sorting)),
                     "scratch files", "name another --scratch-path");
}

}  // namespace squall
