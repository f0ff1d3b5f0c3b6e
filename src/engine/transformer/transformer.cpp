// Texts are sorted by length and taken in pieces of a fixed number of tokens, so the memory at work
// does not grow with their number. Dropout is keyed by text and position. So a piece that is
// encoded again has the same states, and keeping states decides only the speed (Gao et al., 2021).
#include "engine/transformer/transformer.h"

#include <ATen/core/Tensor.h>

#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/log.h"
#include "engine/transformer/packed_pass.h"
#include "engine/transformer/plain_pass.h"

namespace squall {
namespace {

constexpr int64_t kTokensOnCpu = 1024, kTokensOnDevice = 8192;

/// The numbers of some texts.
using Members = std::vector<LocalId>;

bool is_on_cpu(const Transformer& transformer) {
  return transformer.weight("embeddings.LayerNorm.bias").is_cpu();
}

std::vector<Members> divide(const TokenLists& texts, int64_t most_tokens) {
  Members order(texts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](LocalId text) { return texts.length(text); });
  std::vector<Members> pieces;
  for (const LocalId text : order) {
    if (pieces.empty() ||
        (std::ssize(pieces.back()) + 1) * texts.length(pieces.back().front()) > most_tokens) {
      pieces.emplace_back();
    }
    pieces.back().push_back(text);
  }
  return pieces;
}

Piece piece_of(const Transformer& transformer, const TokenLists& texts, const Members& members,
               std::optional<Key> dropout) {
  Piece piece{transformer.model, transformer.readout, {}, dropout};
  for (const LocalId text : members) piece.texts.push_back(texts[text], texts.ids[text]);
  return piece;
}

TextVectors run(const Transformer& transformer, const Piece& piece, Keeps keeps) {
  const auto tensor = [&](const std::string& name, const std::vector<int64_t>& /*shape*/) {
    return transformer.weight(name);
  };
  const bool on_cpu = is_on_cpu(transformer);
  if (!on_cpu || !transformer.fused) {
    return run_plainly(piece, make_weights(piece.model, tensor),
                       !on_cpu && transformer.precision == Precision::kHalf, keeps);
  }
  const auto view = [&](const std::string& name, const std::vector<int64_t>& shape) {
    const at::Tensor weight = tensor(name, shape);
    return WeightView{weight.data_ptr<float>(),
                      weight.grad().defined() ? weight.grad().data_ptr<float>() : nullptr};
  };
  return run_packed(piece, make_weights(piece.model, view), keeps);
}

void copy_rows(const Matrix& from, const Members& members, const Matrix& to) {
  for (int64_t i = 0; i < from.rows; ++i) std::copy_n(from.row(i), from.width, to.row(members[i]));
}

/// What one layer keeps for one token of a text of this length.
int64_t token_bytes(const Architecture& model, int64_t length, bool is_packed) {
  const int64_t floats = is_packed
                             ? 8 * model.width + model.inner_width
                             : 12 * model.width + 2 * model.inner_width + 3 * model.heads * length;
  return floats * int64_t{sizeof(float)};
}

}  // namespace

Matrix Transformer::encode(const TokenLists& texts,
                           const std::function<void(int64_t)>& advance) const {
  Matrix vectors = Matrix::allocate(texts.size(), model.width);
  for (const Members& members : divide(texts, is_on_cpu(*this) ? kTokensOnCpu : kTokensOnDevice)) {
    const Piece piece = piece_of(*this, texts, members, std::nullopt);
    copy_rows(run(*this, piece, Keeps::kNothing).vectors, members, vectors);
    if (advance) advance(std::ssize(piece.texts.tokens));
  }
  return vectors;
}

TextVectors Transformer::encode_for_training(const TokenLists& texts, Key dropout,
                                             int64_t& room_bytes) const {
  struct Pending {
    Members members;
    Piece piece;
    std::function<void(const RowView&)> backward;
  };
  const auto pending = std::make_shared<std::vector<Pending>>();
  const bool on_cpu = is_on_cpu(*this);
  const Matrix vectors = Matrix::allocate(texts.size(), model.width);
  for (const Members& members : divide(texts, on_cpu ? kTokensOnCpu : kTokensOnDevice)) {
    Piece piece = piece_of(*this, texts, members, dropout);
    const int64_t bytes = std::ssize(piece.texts.tokens) * model.layers *
                          token_bytes(model, piece.texts.length(0), on_cpu && fused);
    const bool keeps = bytes <= room_bytes;
    room_bytes -= keeps ? bytes : 0;
    TextVectors some = run(*this, piece, keeps ? Keeps::kStates : Keeps::kNothing);
    copy_rows(some.vectors, members, vectors);
    pending->push_back({members, std::move(piece), std::move(some.backward)});
  }
  return {
      vectors, [transformer = *this, pending](const RowView& gradients) {
        for (auto& [members, piece, kept] : *pending) {
          RowView own{{}, gradients.width};
          gradients.select(members, own.rows);
          (kept ? std::exchange(kept, {}) : run(transformer, piece, Keeps::kStates).backward)(own);
        }
      }};
}

void Transformer::check_against(const Matrix& expected) const {
  const Matrix actual = encode(probe_texts(model));
  double error = 0, size = 1e-10;
  for (size_t i = 0; i < expected.values().size(); ++i) {
    error += std::pow(actual.data[i] - expected.data[i], 2);
    size += std::pow(expected.data[i], 2);
  }
  error = std::sqrt(error / size);
  const bool is_rough = precision == Precision::kHalf;
  if (error < (is_rough ? 0.1 : 2e-3))
    return log_info("The device's language model agrees with the CPU's: they differ by {:.0e}",
                    error);
  fail("the device's language model does not agree with the CPU's: they differ by {:.0e}. Use {}.",
       error, is_rough ? "fp32 for compute_precision" : "--device cpu");
}

TokenLists probe_texts(const Architecture& model) {
  TokenLists texts;
  for (const int64_t length : {2, 7, 20}) {
    std::vector<int32_t> tokens;
    for (int64_t i = 0; i < std::min(length, model.most_tokens()); ++i)
      tokens.push_back(static_cast<int32_t>(Key(length).below(model.vocabulary, i)));
    texts.push_back(tokens);
  }
  return texts;
}

int64_t working_bytes(const Architecture& model, Keeps keeps) {
  return kTokensOnCpu * token_bytes(model, 0, true) *
         (keeps == Keeps::kStates ? model.layers + 2 : 2);
}

}  // namespace squall
