#include "construct/splits.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/encoding.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "construct/labels.h"
#include "tables/reader.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

/// Takes a batch of ids, one list for each column, and a way to name a row of it in an error.
using RejectRow = std::function<void(int64_t row, const std::string& problem)>;
using TakeIds = std::function<void(const std::vector<RawIds>&, const RejectRow&)>;

void read_json_lines(const fs::path& file, size_t id_count, const TakeIds& take) {
  std::vector<RawIds> ids(id_count, RawIds{.is_text = true});
  std::vector<int64_t> line_numbers;
  int64_t number = 0;
  for (const std::string& line : split(read_text_file(file, "the split file"), "\n")) {
    ++number;
    if (line.empty()) continue;
    Json item = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!item.is_array()) item = Json::array({item});
    const auto is_id = [](const Json& id) { return id.is_string() || id.is_number(); };
    if (item.size() != id_count || !std::ranges::all_of(item, is_id)) {
      reject("{}, line {}: expected {}, not {}", file.string(), number,
             id_count == 1 ? R"(one id such as 12 or "a")" : "[source, destination]", quote(line));
    }
    for (size_t i = 0; i < id_count; ++i) {
      ids[i].texts.push_back(item[i].is_string() ? item[i].get<std::string>() : item[i].dump());
    }
    line_numbers.push_back(number);
  }
  take(ids, [&](int64_t row, const std::string& problem) {
    reject("{}, line {}: {}", file.string(), line_numbers[row], problem);
  });
}

void read_listed(const CustomSplit& custom, int split, size_t id_count, const TakeIds& take) {
  for (const fs::path& path : custom.files[split]) {
    const std::string extension = lower_case(path.extension().string());
    if (extension.starts_with(".json")) {
      read_json_lines(path, id_count, take);
      continue;
    }
    const TableFile file{path, extension == ".csv" ? TableFormat::kCsv : TableFormat::kParquet};
    read_table({&file, 1}, custom.columns, [&](std::span<const Cells> cells) {
      std::vector<RawIds> ids;
      for (const Cells& column : cells) ids.push_back(read_ids(column));
      take(ids,
           [&](int64_t row, const std::string& problem) { cells[0].reject_row(row, problem); });
    });
  }
}

class SplitSet {
 public:
  SplitSet(const LabelSpec& spec, int64_t count) {
    for (const std::string& name : spec.split_names) {
      splits_.push_back({name, std::vector<bool>(count)});
    }
  }

  void put(int split, int64_t row) {
    for (int earlier = 0; earlier < split; ++earlier) {
      if (splits_[earlier].members[row]) {
        ++overlaps_;
        return;
      }
    }
    splits_[split].members[row] = true;
  }

  std::vector<SplitData> finish(const std::string& type) {
    if (overlaps_ > 0) {
      log_warning("{} items of {} are listed in two splits; each stays in the earlier one",
                  overlaps_, quote(type));
    }
    return std::move(splits_);
  }

 private:
  std::vector<SplitData> splits_;
  int64_t overlaps_ = 0;
};

}  // namespace

std::vector<SplitData> random_splits(const LabelSpec& spec, int64_t count, const ColumnData* labels,
                                     Key key) {
  if (spec.shares == std::array<double, 3>{}) return {};
  Buffer<int64_t> rows;
  for (int64_t row = 0; row < count; ++row) {
    if (labels == nullptr || has_label(*labels, row)) rows.push_back(row);
  }
  const Permutation shuffle(key, std::ssize(rows));
  SplitSet splits(spec, count);
  int64_t next = 0;
  for (int split = 0; split < 3; ++split) {
    // The small term keeps 0.29 of 100 from rounding down to 28.
    const double size = std::floor(static_cast<double>(rows.size()) * spec.shares[split] + 1e-9);
    const int64_t end = std::min<int64_t>(std::ssize(rows), next + static_cast<int64_t>(size));
    for (; next < end; ++next) splits.put(split, rows[shuffle(next)]);
  }
  return splits.finish("");
}

std::vector<SplitData> listed_node_splits(const LabelSpec& spec, const CustomSplit& custom,
                                          const NodeTable& nodes) {
  SplitSet splits(spec, nodes.ids.size());
  for (int split = 0; split < 3; ++split) {
    read_listed(custom, split, 1, [&](const std::vector<RawIds>& ids, const RejectRow& reject_row) {
      const Buffer<int64_t> rows = nodes.ids.find(ids[0]);
      for (int64_t i = 0; i < std::ssize(rows); ++i) {
        if (rows[i] == IdMap::kAbsent) {
          reject_row(
              i, fmt::format("there is no {} node {}", quote(nodes.name), quote(ids[0].spell(i))));
        }
        splits.put(split, rows[i]);
      }
    });
  }
  return splits.finish(nodes.name);
}

std::vector<SplitData> listed_edge_splits(const LabelSpec& spec, const CustomSplit& custom,
                                          const EdgeTable& edges, std::span<const NodeTable> nodes,
                                          bool skip_unknown) {
  Buffer<int64_t> order(edges.size());
  std::iota(order.begin(), order.end(), 0);
  const auto ends = [&](int64_t edge) { return std::pair(edges.sources[edge], edges.dests[edge]); };
  std::ranges::sort(order, {}, ends);

  SplitSet splits(spec, edges.size());
  for (int split = 0; split < 3; ++split) {
    read_listed(custom, split, 2, [&](const std::vector<RawIds>& ids, const RejectRow& reject_row) {
      const Buffer<int64_t> sources = nodes[edges.source_type].ids.find(ids[0]);
      const Buffer<int64_t> dests = nodes[edges.dest_type].ids.find(ids[1]);
      for (int64_t i = 0; i < std::ssize(sources); ++i) {
        const auto found =
            std::ranges::equal_range(order, std::pair(sources[i], dests[i]), {}, ends);
        if (found.empty() && !skip_unknown) {
          reject_row(i, fmt::format("there is no {} edge from {} to {}", quote(edges.name),
                                    quote(ids[0].spell(i)), quote(ids[1].spell(i))));
        }
        for (const int64_t edge : found) splits.put(split, edge);
      }
    });
  }
  return splits.finish(edges.name);
}

}  // namespace squall
