// Three ways to divide a word into the pieces of a vocabulary.
//
// WordPiece (Wu et al., 2016) takes the longest piece that fits, again and again. Byte-pair
// encoding (Sennrich et al., 2016) starts from single characters, and joins neighbours in the order
// of a list. Unigram (Kudo, 2018) finds the division whose pieces are likeliest together.
#include <map>
#include <memory>
#include <optional>
#include <queue>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"
#include "text/tokens/steps.h"
#include "text/tokens/unicode.h"

namespace squall {
namespace {

using Tokens = std::vector<TokenId>;

class Pieces {
 public:
  Pieces() = default;
  explicit Pieces(const Json& ids_by_text) {
    for (const auto& [text, id] : ids_by_text.get_ref<const Json::object_t&>())
      add(text, to_token_id(id));
  }

  void add(const std::string& text, TokenId id) {
    ids_[text] = id;
    size_ = std::max<int64_t>(size_, id + 1);
    longest_ = std::max(longest_, text.size());
  }

  std::optional<TokenId> find(std::string_view text) const {
    const auto found = ids_.find(text);
    return found == ids_.end() ? std::nullopt : std::optional(found->second);
  }

  TokenId at(std::string_view text) const {
    if (const auto id = find(text)) return *id;
    reject("its vocabulary lacks {}", quote(text));
  }

  int64_t size() const { return size_; }
  size_t longest() const { return longest_; }

  void describe(std::string& facts) const {
    std::vector<std::pair<TokenId, std::string_view>> all;
    for (const auto& [text, id] : ids_) all.emplace_back(id, text);
    std::ranges::sort(all);
    for (const auto& [id, text] : all) facts += fmt::format("{} {}\n", id, text);
  }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  std::unordered_map<std::string, TokenId, Hash, std::equal_to<>> ids_;
  int64_t size_ = 0;
  size_t longest_ = 0;
};

class WordPiece {
 public:
  WordPiece(const Json& entry, std::string& facts)
      : pieces(entry.at("vocab")),
        unknown_(pieces.at(entry.at("unk_token").get<std::string>())),
        prefix_(entry.at("continuing_subword_prefix")),
        longest_word_(entry.at("max_input_chars_per_word")) {
    facts += fmt::format("{} {} {}", unknown_, prefix_, longest_word_);
  }

  void split(std::string_view word, Tokens& tokens) const {
    const size_t before = tokens.size();
    int64_t characters = 0;
    unicode::for_each(word, [&](unicode::Character /*one*/) { ++characters; });
    while (!word.empty() && characters <= longest_word_) {
      const size_t prefix = tokens.size() > before ? prefix_.size() : 0;
      std::string piece = prefix_.substr(0, prefix).append(word.substr(0, pieces.longest()));
      while (piece.size() > prefix && !pieces.find(piece)) piece.pop_back();
      if (piece.size() == prefix) break;
      tokens.push_back(pieces.at(piece));
      word.remove_prefix(piece.size() - prefix);
    }
    if (word.empty()) return;
    tokens.resize(before);
    tokens.push_back(unknown_);
  }

  Pieces pieces;

 private:
  TokenId unknown_;
  std::string prefix_;
  int64_t longest_word_;
};

class BytePairs {
 public:
  BytePairs(const Json& entry, std::string& facts) : pieces(entry.at("vocab")) {
    for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix", "dropout",
                            "byte_fallback", "ignore_merges", "fuse_unk"}) {
      const Json unset = {nullptr, "", false, 0};
      if (std::count(unset.begin(), unset.end(), entry.value(key, Json())) == 0)
        reject_step("BPE option", key);
    }
    if (const Json name = entry.value("unk_token", Json()); !name.is_null())
      unknown_ = pieces.find(name.get<std::string>());
    for (int rank = 0; const Json& merge : entry.at("merges")) {
      const std::string line = merge.is_array() ? "" : merge.get<std::string>();
      const size_t space = line.find(' ');
      const std::string left = merge.is_array() ? merge.at(0).get<std::string>()
                                                : line.substr(0, space),
                        right = merge.is_array() ? merge.at(1).get<std::string>()
                                                 : line.substr(space + 1);
      merges_[{pieces.at(left), pieces.at(right)}] = {rank++, pieces.at(left + right)};
      facts.append(left).append(" ").append(right).append("\n");
    }
  }

  void split(std::string_view word, Tokens& tokens) const {
    std::vector<Symbol> symbols;
    unicode::for_each(word, [&](unicode::Character one) {
      const auto known = pieces.find(one.bytes), id = known ? known : unknown_;
      if (id) symbols.push_back({*id, std::ssize(symbols) - 1, std::ssize(symbols) + 1});
    });
    const auto merge_at = [&](int64_t place) {
      const bool has_pair = place >= 0 && symbols[place].next < std::ssize(symbols);
      return has_pair ? merges_.find({symbols[place].id, symbols[symbols[place].next].id})
                      : merges_.end();
    };
    using Candidate = std::pair<int, int64_t>;
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> queue;
    const auto offer = [&](int64_t place) {
      if (const auto merge = merge_at(place); merge != merges_.end())
        queue.emplace(merge->second.rank, place);
    };
    for (int64_t place = 0; place < std::ssize(symbols); ++place) offer(place);
    while (!queue.empty()) {
      const auto [rank, place] = queue.top();
      queue.pop();
      const auto merge = merge_at(place);
      if (merge == merges_.end() || merge->second.rank != rank) continue;
      Symbol &left = symbols[place], &right = symbols[left.next];
      left = {merge->second.id, left.previous, right.next};
      right.id = kJoined;
      if (left.next < std::ssize(symbols)) symbols[left.next].previous = place;
      offer(left.previous);
      offer(place);
    }
    for (const Symbol& symbol : symbols) {
      if (symbol.id != kJoined) tokens.push_back(symbol.id);
    }
  }

  Pieces pieces;

 private:
  static constexpr TokenId kJoined = -1;

  struct Symbol {
    TokenId id;
    int64_t previous, next;
  };

  struct Merge {
    int rank;
    TokenId id;
  };

  std::optional<TokenId> unknown_;
  std::map<std::pair<TokenId, TokenId>, Merge> merges_;
};

class Unigram {
 public:
  Unigram(const Json& entry, std::string& facts) : unknown_(to_token_id(entry.at("unk_id"))) {
    constexpr double kUnknownPenalty = 10;
    if (entry.value("byte_fallback", false)) reject_step("Unigram option", "byte_fallback");
    for (const Json& piece : entry.at("vocab")) {
      pieces.add(piece.at(0), to_token_id(scores_.size()));
      // Files that were saved again differ in the last digits.
      facts += fmt::format("{} ", static_cast<float>(scores_.emplace_back(piece.at(1))));
    }
    if (unknown_ >= pieces.size()) reject("its vocabulary lacks its unk_id");
    unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
  }

  void split(std::string_view word, Tokens& tokens) const {
    // By the end of a start of the word: the last piece of its best division.
    std::vector<Ending> best(word.size() + 1);
    const auto offer = [&](size_t start, size_t length, TokenId id, double score) {
      Ending& ending = best[start + length];
      score += best[start].score;
      if (ending.length == 0 || score > ending.score) ending = {score, length, id};
    };
    unicode::for_each(word, [&](unicode::Character one) {
      const size_t start = one.bytes.data() - word.data();
      const size_t most = std::min(pieces.longest(), word.size() - start);
      for (size_t length = one.bytes.size(); length <= most; ++length) {
        if (const auto id = pieces.find(word.substr(start, length)))
          offer(start, length, *id, scores_[*id]);
      }
      if (!pieces.find(one.bytes)) offer(start, one.bytes.size(), unknown_, unknown_score_);
    });
    Tokens backwards;
    for (size_t end = word.size(); end > 0; end -= best[end].length) {
      const TokenId id = best[end].id;
      if (id != unknown_ || backwards.empty() || backwards.back() != id) backwards.push_back(id);
    }
    tokens.insert(tokens.end(), backwards.rbegin(), backwards.rend());
  }

  Pieces pieces;

 private:
  struct Ending {
    double score = 0;
    size_t length = 0;
    TokenId id = 0;
  };

  TokenId unknown_;
  std::vector<double> scores_;
  double unknown_score_ = 0;
};

template <typename Method>
Subwords make(const Json& entry, std::string& facts) {
  const auto method = std::make_shared<const Method>(entry, facts);
  method->pieces.describe(facts);
  return {std::bind_front(&Method::split, method), method->pieces.size()};
}

/// Early files do not name the method.
std::string method_of(const Json& entry) {
  if (entry.contains("type")) return entry.at("type");
  if (entry.contains("merges")) return "BPE";
  return entry.contains("unk_id") ? "Unigram" : "WordPiece";
}

}  // namespace

Subwords make_subwords(const Json& entry, std::string& facts) {
  const std::string kind = method_of(entry);
  facts += kind;
  if (kind == "WordPiece") return make<WordPiece>(entry, facts);
  if (kind == "BPE") return make<BytePairs>(entry, facts);
  if (kind != "Unigram") reject_step("model", kind);
  return make<Unigram>(entry, facts);
}

}  // namespace squall
