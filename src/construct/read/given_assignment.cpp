#include "construct/read/given_assignment.h"

#include <cmath>

#include "base/text.h"
#include "construct/read/id_map.h"
#include "formats/tables/reader.h"
#include "graph/manifest.h"
#include "graph/type_file_name.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

constexpr PartIndex kUnassigned = UINT16_MAX;

std::vector<PartIndex> read_parts(const Cells& cells, int64_t num_parts) {
  std::vector<PartIndex> parts;
  for (const double part : cells.numbers({}, 1).values) {
    if (part != std::floor(part) || part < 0 || part >= double(num_parts)) {
      cells.reject_row(std::ssize(parts),
                       fmt::format("{} is not a partition from 0 to {}", part, num_parts - 1));
    }
    parts.push_back(static_cast<PartIndex>(part));
  }
  return parts;
}

void read_lines(const fs::path& path, int64_t num_parts, std::span<PartIndex> parts) {
  require_file(path, "--assignment");
  const TableFile file{path, TableFormat::kLines};
  size_t lines = 0;
  read_table({&file, 1}, std::array{std::string()}, [&](const TableBatch& batch) {
    for (const PartIndex part : read_parts(batch.cells.front(), num_parts)) {
      if (lines++ < parts.size()) parts[lines - 1] = part;
    }
  });
  if (lines != parts.size()) {
    reject("{} has {} lines, and needs one for each of {} nodes", path.string(), lines,
           parts.size());
  }
}

std::vector<std::string> assignment_columns(size_t type_count) {
  std::vector<std::string> columns = {"id", "part"};
  if (type_count > 1) columns.emplace_back("node_type");
  return columns;
}

void read_rows(Workspace& workspace, const TableFile& file, int64_t num_parts, WholeGraph& graph,
               Parts& parts) {
  const std::vector<int64_t> starts = graph.type_starts();
  std::vector<std::string> types;
  std::vector<IdMap> ids;
  for (NodeTable& nodes : graph.nodes) {
    types.push_back(nodes.input_name);
    ids.emplace_back(workspace, std::move(nodes.ids));
  }
  std::ranges::fill(parts, kUnassigned);
  read_table({&file, 1}, assignment_columns(types.size()), [&](const TableBatch& batch) {
    const RawIds listed = read_ids(batch.cells[0]);
    const std::vector<PartIndex> given = read_parts(batch.cells[1], num_parts);
    const Texts names = types.size() > 1 ? batch.cells[2].texts() : Texts();
    std::vector<Buffer<NodeNumber>> found(types.size());
    for (int64_t row = 0; row < listed.size(); ++row) {
      const size_t type =
          types.size() > 1 ? std::ranges::find(types, names[row]) - types.begin() : 0;
      if (type == types.size()) {
        batch.cells[2].reject_row(row,
                                  fmt::format("there is no node type {}. {}", quote(names[row]),
                                              offer_names(names[row], types)));
      }
      if (found[type].empty()) found[type] = ids[type].find(listed);
      const NodeNumber node = found[type][row];
      if (node == kNoNode || std::exchange(parts[starts[type] + node], given[row]) != kUnassigned) {
        batch.cells[0].reject_row(row, fmt::format("{} is no {} node, or has come before",
                                                   quote(listed.spell(row)), quote(types[type])));
      }
    }
  });
  for (size_t type = 0; type < types.size(); ++type) {
    graph.nodes[type].ids = ids[type].take_ids();
    for (int64_t node = starts[type]; node < starts[type + 1]; ++node) {
      if (parts[node] != kUnassigned) continue;
      reject("{} leaves out the {} node {}", file.path.string(), quote(types[type]),
             quote(graph.nodes[type].ids.spell(node - starts[type])));
    }
  }
}

}  // namespace

void check_assignment(const fs::path& path, std::span<const std::string> types) {
  if (path.empty()) return;
  if (!fs::is_directory(path)) {
    require_file(path, "--assignment");
    const auto format = format_by_extension(path);
    if (format) check_table({path, *format}, assignment_columns(types.size()));
  } else if (types.size() != 1 || !fs::exists(path / "_N.txt")) {
    for (const std::string& type : types) {
      require_file(path / (type_file_name(type) + ".txt"), "--assignment");
    }
  }
}

Assignment read_assignment(Workspace& workspace, const fs::path& path,
                           std::optional<int64_t> num_parts, WholeGraph& graph) {
  const std::vector<int64_t> starts = graph.type_starts();
  const int64_t most = num_parts.value_or(kMostParts);
  Parts parts(workspace, starts.back());
  if (fs::is_directory(path)) {
    for (size_t type = 0; type < graph.nodes.size(); ++type) {
      const fs::path renamed = path / (type_file_name(graph.nodes[type].name) + ".txt");
      read_lines(fs::exists(renamed)
                     ? renamed
                     : path / (type_file_name(graph.nodes[type].input_name) + ".txt"),
                 most, {parts.begin() + starts[type], parts.begin() + starts[type + 1]});
    }
  } else if (const auto format = format_by_extension(path)) {
    read_rows(workspace, {path, *format}, most, graph, parts);
  } else {
    read_lines(path, most, {parts.begin(), parts.end()});
  }
  const int used = parts.size() == 0 ? 1 : std::ranges::max(parts) + 1;
  return {std::move(parts), static_cast<int>(num_parts.value_or(used)), "given"};
}

}  // namespace squall
