#include "construct/read/node_ids.h"

#include <cmath>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "construct/columns/missing_values.h"
#include "construct/columns/spelling.h"
#include "construct/read/scan.h"
#include "formats/tables/number_text.h"

namespace squall {
namespace {

bool has_title(std::string_view id, std::initializer_list<std::string_view> titles) {
  const std::string title = without_case(id);
  const std::string_view start = std::string_view(title).substr(0, title.find_first_of(":("));
  return std::ranges::find(titles, trim(start)) != titles.end();
}

bool names_totals(std::string_view id) {
  // The margins of pandas' pivot tables.
  if (id == "All") return true;
  return has_title(id, {"total", "totals", "grand total", "subtotal", "sum", "average", "summe",
                        "gesamt", "totale", "gesamtergebnis", "total général", "total general",
                        "total geral", "totaal", "итого", "合计", "合計"});
}

/// These may follow a row of totals, and by themselves may well be names.
bool names_statistic(std::string_view id) {
  return has_title(id, {"avg", "mean", "median", "count", "min", "max", "minimum", "maximum", "std",
                        "mittelwert", "durchschnitt", "anzahl", "moyenne", "promedio", "media"});
}

NodeNumber find_one(const IdMap& map, std::string_view id) {
  RawIds one{.is_text = true};
  one.texts.push_back(id);
  return map.find(one).front();
}

bool is_listed(const IdMap& map, std::string_view id) {
  const NodeNumber node = find_one(map, id);
  return node != kNoNode && map.ids().spell(node) == id;
}

/// Leaves out each 7.0 that stands beside a 7. That is refused among fractions, where 250 and 250.0
/// may be two codes, and so is a 1,234 or a 7.000 beside the number that it may be.
IdMap without_twins(Workspace& workspace, const std::string& type, const IdMap& map) {
  IdList kept(workspace);
  std::string example;
  int64_t twins = 0;
  bool is_doubtful = false;
  for (int64_t i = 0; i < map.size(); ++i) {
    const std::string_view id = map.ids().text(i);
    const int64_t before = twins;
    const auto note = [&](std::optional<double> number) {
      if (!number || !std::isfinite(*number)) return;
      const std::string plain = fmt::format("{:.0f}", *number);
      if (*number != std::floor(*number) || twins > before || !is_listed(map, plain)) return;
      if (twins++ == 0) example = fmt::format("{} and {}", quote(id), quote(plain));
    };
    if (id.find_first_of(".,+") != std::string_view::npos && !id.starts_with('+')) {
      const auto [with_point, with_comma] = readings_of(id);
      note(with_point);
      note(with_comma);
      is_doubtful |= (with_point || with_comma) && !whole_number(id);
    }
    if (twins == before) kept.push_back(id);
  }
  if (twins == 0 || !is_doubtful) return {workspace, std::move(kept)};
  reject(
      "the edges mention {} ids of {} in two spellings, such as {}. Spell them alike or, if they "
      "are different nodes, list them in a table of nodes.",
      twins, quote(type), example);
}

/// Collects the ids of a type from the ends of its edges.
class Mentions {
 public:
  explicit Mentions(Workspace& workspace) : ids_(workspace) {}

  void add(const Cells& cells, const MissingValues& missing, TotalsWatch& totals) {
    SparseIds read = read_sparse_ids(cells);
    if (read.ids.is_text || missing.are_declared()) {
      read = without(read, [&](std::string_view id) { return is_missing(id, cells, missing); });
    }
    totals.see(cells, read, ids_);
    if (cells.origin().untyped) read.ids = as_integers(std::move(read.ids));
    ids_.add_by_meaning(read.ids);
  }

  IdMap finish(Workspace& workspace, const std::string& type) {
    if (!ids_.are_whole_numbers() || ids_.size() == 0) {
      RawIds words{.is_text = true};
      for (const std::string& word : doubtful_) words.texts.push_back(word);
      if (words.size() > 0) ids_.add(words);
    }
    if (const auto integers = ids_.without_points()) return integers->sorted();
    if (has_numerals()) ids_ = without_twins(workspace, type, ids_);
    return ids_.sorted();
  }

 private:
  /// Whether some id is a number that is not spelled plainly.
  bool has_numerals() const {
    for (int64_t i = 0; ids_.ids().is_text() && i < ids_.size(); ++i) {
      const std::string_view id = ids_.ids().text(i);
      if (id.find_first_of(".,+") == std::string_view::npos) continue;
      if (id.find_first_not_of("0123456789.,+-eE") == std::string_view::npos) return true;
    }
    return false;
  }

  bool is_missing(std::string_view id, const Cells& cells, const MissingValues& missing) {
    if (missing.are_declared()) return missing.declares(id);
    if (!means_empty(id)) return false;
    if (!cells.origin().untyped && !is_null_marker(id) && id != "None") doubtful_.emplace(id);
    return true;
  }

  IdMap ids_;
  /// Words such as NA from files that have nulls of their own. They are ids, except among numbers.
  std::set<std::string> doubtful_;
};

std::set<std::string> types_with_tables(const GraphSpec& spec) {
  std::set<std::string> types;
  for (const TableSpec& table : spec.nodes) types.insert(table.type[0]);
  return types;
}

std::set<std::string> linked_types(const GraphSpec& spec) {
  std::set<std::string> types;
  for (const TableSpec& table : spec.edges) types.insert({table.type[0], table.type[2]});
  return types;
}

std::string stem_of(const std::string& type) {
  std::string stem = without_case(type);
  std::erase_if(stem, [](char c) { return c == '_' || c == '-' || c == ' '; });
  if (stem.size() > 2 && stem.ends_with('s')) stem.pop_back();
  return stem;
}

/// Tries a sample of the ids.
bool holds_most_of(const IdMap& map, const IdList& ids) {
  constexpr int64_t kSample = 1000;
  RawIds sample;
  for (int64_t i = 0; i < ids.size(); i += ids.size() / kSample + 1) ids.copy_to(sample, i);
  return 2 * std::ranges::count(map.find(sample), kNoNode) < sample.size();
}

}  // namespace

SparseIds without(const SparseIds& read, const std::function<bool(std::string_view)>& is_missing) {
  const RawIds& ids = read.ids;
  SparseIds kept{{ids.is_text}};
  auto gap = read.empty_rows.begin();
  for (int64_t row = 0, i = 0; i < ids.size() || gap != read.empty_rows.end(); ++row) {
    if (gap != read.empty_rows.end() && *gap == row) {
      kept.empty_rows.push_back(*gap++);
      continue;
    }
    if (ids.is_text ? is_missing(ids.texts[i]) : is_missing(ids.spell(i))) {
      kept.empty_rows.push_back(row);
    } else {
      ids.is_text ? kept.ids.texts.push_back(ids.texts[i])
                  : kept.ids.integers.push_back(ids.integers[i]);
    }
    ++i;
  }
  return kept;
}

void TotalsWatch::see(const Cells& cells, const SparseIds& read, const IdMap& known) {
  if (cells.origin().first_row == 0) {
    end_file();
    seen_ = {.numbers = known.size(), .is_mixed = known.ids().is_text()};
  }
  const RawIds& ids = read.ids;
  if (ids.size() == 0 || !cells.origin().untyped) return;
  see_among_numbers(cells, read, known);
  int64_t first = ids.size();
  while (ids.is_text && first > 0 &&
         (names_totals(ids.texts[first - 1]) || names_statistic(ids.texts[first - 1]))) {
    --first;
  }
  if (first > 0) seen_.last_title.clear();
  std::set<std::string_view> titles;
  for (int64_t i = first; i < ids.size() && seen_.last_title.empty(); ++i) {
    const std::string_view id = ids.texts[i];
    if (!names_totals(id) || !titles.insert(id).second) continue;
    // An id that has come before is a node's, such as that of the firm Total.
    bool is_new = find_one(known, id) == kNoNode;
    for (int64_t before = 0; is_new && before < first; ++before) is_new = ids.texts[before] != id;
    if (is_new) seen_.last_title = cells.place(read.row_of(i)) + ": " + quote(id);
  }
}

void TotalsWatch::see_among_numbers(const Cells& cells, const SparseIds& read, const IdMap& known) {
  constexpr int64_t kMostWords = 5;
  const RawIds& ids = read.ids;
  if (!ids.is_text) {
    seen_.numbers += ids.size();
    seen_.last_word.clear();
  }
  for (int64_t i = 0; ids.is_text && i < ids.size() && !seen_.is_mixed; ++i) {
    const std::string_view id = ids.texts[i];
    seen_.last_word.clear();
    if (whole_number(id)) {
      ++seen_.numbers;
      continue;
    }
    const auto suspect = [&] { return cells.place(read.row_of(i)) + ": " + quote(id); };
    if (names_totals(id)) {
      if (seen_.title_among_numbers.empty()) seen_.title_among_numbers = suspect();
      continue;
    }
    // A footer in any language shows as one word under a column of numbers.
    const bool is_word = !means_empty(id) && std::isdigit(static_cast<unsigned char>(id[0])) == 0 &&
                         !parse_real(id) && find_one(known, id) == kNoNode;
    if (++seen_.words == 1 && is_word) seen_.last_word = suspect();
    seen_.is_mixed = seen_.words > kMostWords;
  }
}

void TotalsWatch::end_file() {
  constexpr int64_t kFewestNumbers = 10;
  const bool has_numbers = !seen_.is_mixed && seen_.numbers >= kFewestNumbers;
  for (const std::string& suspect : {seen_.last_title, has_numbers ? seen_.title_among_numbers : "",
                                     has_numbers ? seen_.last_word : ""}) {
    if (suspect.empty()) continue;
    reject(
        "{} looks like a row of totals or a footer. Remove it or, if it is a node, list the column "
        "under format.text_columns.",
        suspect);
  }
}

std::vector<std::string> node_types_of(const GraphSpec& spec) {
  std::set<std::string> types = types_with_tables(spec);
  types.merge(linked_types(spec));
  return {types.begin(), types.end()};
}

IdMap mentioned_ids(Workspace& workspace, const std::string& type,
                    const std::vector<TableSpec>& edges) {
  Mentions mentions(workspace);
  for (const TableSpec& table : edges) {
    const MissingValues missing(table.missing_values);
    std::array<TotalsWatch, 2> totals;
    std::vector<Stage> stages;
    for (size_t end = 0; end < table.id_columns.size(); ++end) {
      if (table.type[2 * end] != type) continue;
      stages.push_back({{table.id_columns[end]},
                        [&, end](auto cells) { mentions.add(cells[0], missing, totals.at(end)); }});
    }
    scan(workspace, table.files, stages, 0);
    for (TotalsWatch& watch : totals) watch.end_file();
  }
  return mentions.finish(workspace, type);
}

void check_type_spellings(const GraphSpec& spec) {
  const std::set<std::string> with_tables = types_with_tables(spec);
  std::map<std::string, std::string> by_stem;
  for (const std::string& type : with_tables) by_stem.emplace(stem_of(type), type);
  for (const std::string& type : linked_types(spec)) {
    if (with_tables.contains(type)) continue;
    const auto [other, is_new] = by_stem.emplace(stem_of(type), type);
    if (is_new) continue;
    reject(
        "the description has both the node types {0} and {1}. Spell them alike if they are one "
        "type, or else give {1} a table of nodes.",
        quote(other->second), quote(type));
  }
}

void check_unlinked_types(const GraphSpec& spec, const std::map<std::string, const IdMap*>& ids) {
  constexpr size_t kShortestCompared = 4;
  const std::set<std::string> with_tables = types_with_tables(spec), linked = linked_types(spec);
  for (const std::string& type : with_tables) {
    if (linked.contains(type)) continue;
    for (const std::string& other : linked) {
      const IdList& mentioned = ids.at(other)->ids();
      // Small integers are the ids of many types, so they alone prove nothing.
      const bool may_be_same = mentioned.is_text() || (type.size() >= kShortestCompared &&
                                                       nearest_name(type, {&other, 1}));
      if (with_tables.contains(other) || !may_be_same || !holds_most_of(*ids.at(type), mentioned)) {
        continue;
      }
      reject(
          "no relation has the node type {0}, but its table holds the ids of {1}, which has none. "
          "Spell them alike if they are one type, or else give {1} a table of nodes.",
          quote(type), quote(other));
    }
    log_info("note: no relation has the node type {}, so its nodes have no neighbours",
             quote(type));
  }
}

}  // namespace squall
