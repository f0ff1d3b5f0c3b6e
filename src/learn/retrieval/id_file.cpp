#include "learn/retrieval/id_file.h"

#include <numeric>

#include "base/text.h"
#include "formats/files/earlier_files.h"
#include "formats/files/files.h"
#include "formats/tables/reader.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

constexpr GlobalId kNoNode{-1};

std::vector<TableFile> files_at(const fs::path& path, const std::string& option) {
  if (!fs::is_directory(path)) {
    require_file(path, option);
    return {{path, format_by_extension(path).value_or(TableFormat::kLines)}};
  }
  std::vector<TableFile> files;
  for (const std::string& name : names_in(path)) {
    if (name.starts_with('.') || name.starts_with('_') || name == "result_info.json") continue;
    if (const auto format = format_by_extension(name); format && !fs::is_directory(path / name)) {
      files.push_back({path / name, *format});
    } else {
      reject("{}: the folder {} holds {}, which is not a table", option, path.string(),
             quote(name));
    }
  }
  if (files.empty()) reject("{}: the folder {} holds no tables", option, path.string());
  return files;
}

bool has_columns(const TableFile& file, const Words& columns) {
  try {
    check_table(file, columns);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

/// Two columns of other names could be either way round, so those are not guessed at.
std::vector<Words> usual_columns(const Schema& schema, const std::vector<int>& types) {
  const std::string &source = schema.node_types[types.front()].input_name,
                    &dest = schema.node_types[types.back()].input_name;
  std::vector<Words> all = {
      {"src_nid", "dst_nid"}, {"src", "dst"}, {"src_id", "dst_id"}, {"source", "target"}};
  if (types.size() == 1 || source != dest)
    all.insert(all.end(), {{source, dest}, {source + "_id", dest + "_id"}});
  if (types.size() == 1) all.insert(all.end(), {{"nid"}, {"id"}});
  for (Words& columns : all) columns.resize(types.size());
  return all;
}

Message message_of(const RawIds& ids) {
  Message message;
  message.put(std::array{ids.texts.size()});
  message.put(ids.integers);
  for (int64_t i = 0; i < ids.texts.size(); ++i) message.put(ids.texts[i]);
  return message;
}

RawIds ids_in(Message& message) {
  const int64_t texts = message.take<int64_t>().front();
  const std::span<int64_t> integers = message.take<int64_t>();
  RawIds ids{texts > 0, {integers.begin(), integers.end()}};
  for (int64_t i = 0; i < texts; ++i) {
    const std::span<char> text = message.take<char>();
    ids.texts.push_back({text.begin(), text.end()});
  }
  return ids;
}

}  // namespace

struct IdFile::Unknown {
  int64_t count = 0, rows = 0;
  std::string first;
};

IdFile::IdFile(const LoadedModel& model, const fs::path& path, std::string option,
               std::vector<int> types)
    : model_(model), option_(std::move(option)), types_(std::move(types)) {
  if (model.leads()) open(path);
  for (const int type : types_) {
    if (!indices_.contains(type)) indices_.emplace(type, owned_raw_ids(model.graph, type));
  }
  check();
}

void IdFile::open(const fs::path& path) {
  files_ = files_at(path, option_);
  const TableFile& first = files_.front();
  const Words& named = model_.config.answer.id_columns;
  if (first.format == TableFormat::kLines) {
    if (types_.size() > 1 || !named.empty())
      reject(
          "{}: {} must be a table with named columns, whose name ends in .csv, .tsv, .parquet, "
          ".json or .h5",
          option_, path.string());
    columns_ = {""};
  } else if (!named.empty()) {
    columns_ = named.size() < types_.size() ? split(named.front(), ",") : named;
    if (columns_.size() != types_.size())
      reject("id_columns must name {} for {}", types_.size() == 1 ? "one column" : "two columns",
             option_);
  } else {
    const std::vector<Words> usual = usual_columns(model_.graph.schema(), types_);
    const auto found = std::ranges::find_if(usual, std::bind_front(has_columns, first));
    columns_ = found != usual.end() ? *found : table_header(first);
    if (found == usual.end() && (types_.size() > 1 || columns_.size() != 1)) {
      reject("{}: {} has no column {}. Name {} in id_columns. Its header is {}.", option_,
             first.path.string(), join(usual.front(), " and "),
             types_.size() == 1 ? "that of the ids" : "those of the sources and the destinations",
             quote(join(columns_, ",")));
    }
    if (found == usual.end() && first.format == TableFormat::kCsv)
      doubtful_header_.texts.push_back(columns_.front());
  }
  for (TableFile& file : files_) file.text_columns = columns_;
  files_ = with_findings(std::move(files_));
}

void IdFile::check() const {
  const NamedNodes header = find(types_.front(), doubtful_header_);
  if (!header.nodes.empty() &&
      (header.nodes.front() != kNoNode || parse_real(doubtful_header_.texts[0]))) {
    reject(
        "{}: the first line of {} is an id, and a CSV file starts with a header. Add the line "
        "src_nid, or name the file .txt.",
        option_, files_.front().path.string());
  }
  Unknown unknown;
  read([](const std::vector<NamedNodes>& /*batch*/) {}, unknown);
  if (unknown.count > 0) {
    reject(
        "{}: {} of the {} ids name no node of the graph. The first is {}. Remove them, or "
        "construct a graph that has them.",
        option_, unknown.count, unknown.rows * std::ssize(types_), unknown.first);
  }
  if (model_.leads() && unknown.rows == 0)
    reject("{}: {} has no rows", option_, files_.front().path.string());
  model_.group.barrier("ids checked");
}

/// Collective. Only rank 0's ids count.
NamedNodes IdFile::find(int type, const RawIds& ids) const {
  struct Match {
    int64_t place;
    GlobalId node;
    OriginalId original;
  };
  Group& group = model_.group;
  std::vector<Message> asked = group.exchange(
      "raw ids", std::vector(group.size(), model_.leads() ? message_of(ids) : Message()));
  const RawIds wanted = ids_in(asked.front());
  std::vector<Match> matches;
  for (int64_t place = 0; place < wanted.size(); ++place) {
    if (const auto index = indices_.at(type).find(wanted, place)) {
      const GlobalId node = model_.graph.owned_node(type, *index);
      matches.push_back({place, node, model_.graph.original_id(type, node)});
    }
  }
  std::vector<Message> answers(group.size());
  answers.front().put(matches);
  answers = group.exchange("found ids", std::move(answers));
  NamedNodes named{Buffer<GlobalId>(ids.size(), kNoNode),
                   Buffer<OriginalId>(ids.size(), OriginalId{})};
  for (size_t rank = 0; model_.leads() && rank < answers.size(); ++rank) {
    for (const auto [place, node, original] : answers[rank].take<Match>()) {
      named.nodes[place] = node;
      named.originals[place] = original;
    }
  }
  return named;
}

void IdFile::read(const std::function<void(const std::vector<NamedNodes>&)>& visit,
                  Unknown& unknown) const {
  const auto take = [&](const TableBatch* batch) {
    std::vector<NamedNodes> found;
    for (size_t column = 0; column < types_.size(); ++column) {
      const RawIds ids = batch != nullptr ? batch->cells[column].ids() : RawIds();
      const NamedNodes& named = found.emplace_back(find(types_[column], ids));
      for (int64_t row = 0; row < ids.size(); ++row) {
        if (named.nodes[row] != kNoNode || unknown.count++ > 0) continue;
        unknown.first = fmt::format("the {} {}, at {}",
                                    model_.graph.schema().node_types[types_[column]].input_name,
                                    quote(ids.spell(row)), batch->cells[column].place(row));
      }
    }
    unknown.rows += std::ssize(found.front().nodes);
    visit(found);
  };
  if (!model_.leads()) {
    while (model_.group.any("more ids", false)) take(nullptr);
    return;
  }
  read_table(files_, columns_, [&](const TableBatch& batch) {
    model_.group.any("more ids", true);
    take(&batch);
  });
  model_.group.any("more ids", false);
}

void IdFile::read(const std::function<void(const std::vector<NamedNodes>&)>& visit) const {
  Unknown unknown;
  const auto checked = [&](const std::vector<NamedNodes>& batch) {
    if (unknown.count > 0) reject("{}: the file changed while it was read", option_);
    visit(batch);
  };
  read(checked, unknown);
}

}  // namespace squall
