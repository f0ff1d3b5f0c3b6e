// A batch's inputs on a device are the rows that reside there, picked by their places, and the
// others, which are staged in pinned memory. The host's mapped features still answer other ranks.
#include <ATen/ops/empty.h>

#include "base/log.h"
#include "base/text.h"
#include "engine/batches/input_store.h"
#include "engine/device/ops.h"
#include "engine/device/transfer.h"

namespace squall {
namespace {

class DeviceInputs final : public InputStore {
 public:
  DeviceInputs(const InputStore& host, const Device& device, Residency residency)
      : InputStore(host), device_(torch_device(&device)), left_bytes_(residency.bytes) {
    const Schema& schema = graph_.schema();
    for (int type = 0; type < schema.num_node_types(); ++type) {
      const Matrix table = rows_.of(type);
      learnable_.push_back(
          reside({residency.with_moments ? 3 : 1, table.rows, table.width}, at::kFloat));
    }
    for (int type = 0; type < schema.num_node_types(); ++type) {
      features_.push_back(
          reside({graph_.host_count(type), feature_width(schema.node_types[type], columns_[type])},
                 residency.features == Precision::kHalf ? at::kHalf : at::kFloat));
      if (features_.back().defined()) upload_features(type);
    }
    DeviceInputs::upload();
    log_info("The first GPU holds {}% of its {} of features and learnable rows",
             100 * (residency.bytes - left_bytes_) / std::max<int64_t>(1, wanted_bytes_),
             format_bytes(wanted_bytes_));
  }

  std::vector<Rows> features(Group& group, const NodeSet& nodes,
                             std::span<const Bags> bags) const override {
    NodeSet others(nodes.size());
    std::vector<Buffer<int64_t>> places(nodes.size());
    for (int type = 0; type < std::ssize(nodes); ++type) {
      if (!features_[type].defined()) {
        others[type] = nodes[type];
        continue;
      }
      for (const GlobalId node : nodes[type]) {
        const bool resides = graph_.is_local(type, node);
        places[type].push_back(resides ? value(node) - graph_.host_start(type)
                                       : ~std::ssize(others[type]));
        if (!resides) others[type].push_back(node);
      }
      for (int64_t bag = 0; !bags.empty() && bag < bags[type].size(); ++bag)
        places[type].push_back(~(std::ssize(others[type]) + bag));
    }
    std::vector<Rows> all;
    for (const RowView& staged : cache_.fetch(graph_, group, columns_, others, bags)) {
      auto rows = std::make_shared<DeviceRows>(copies_.send(staged, places[all.size()]));
      rows->resident = features_[all.size()];
      all.push_back({{}, std::move(rows)});
    }
    return all;
  }

  std::vector<Rows> pull(Group& group, const Route& route) const override {
    const int self = group.rank();
    // What this rank gives itself is only addresses, and those of resident rows are not used.
    std::vector<Rows> all =
        as_rows(pull_rows(group, route, [&](int rank, int type, size_t first, size_t count) {
          const auto nodes = std::span(route.asked[rank][type]).subspan(first, count);
          if (rank == self || !learnable_[type].defined()) return rows_.read(type, nodes);
          return on_host(pick(type, rows_.places_of(type, nodes), {}));
        }));
    for (int type = 0; type < std::ssize(all); ++type) {
      if (!learnable_[type].defined()) continue;
      const Buffer<int64_t> own = rows_.places_of(type, route.asked[self][type]);
      ensure(own.size() == route.places[self][type].size(), "a rank makes no bags for itself");
      Buffer<int64_t> places(route.counts[type]);
      RowView staged{{}, all[type].host.width};
      for (int rank = 0; rank < group.size(); ++rank) {
        for (size_t i = 0; const LocalId place : route.places[rank][type]) {
          places[place] = rank == self ? own[i++] : ~staged.size();
          if (rank != self) staged.rows.push_back(all[type].host.rows[place]);
        }
      }
      all[type] = pick(type, places, staged);
    }
    return all;
  }

  void update(RowOptimiser& optimiser, int type, std::span<const GlobalId> nodes, Rows gradients,
              double rate) override {
    const at::Tensor& state = learnable_[type];
    if (!state.defined())
      return InputStore::update(optimiser, type, nodes, std::move(gradients), rate);
    const Buffer<int64_t> places = rows_.places_of(type, nodes);
    Buffer<AdamStep> steps;
    for (const int64_t place : places)
      steps.push_back(adam_step(++optimiser.steps[type][place], rate));
    device_ops::adam_rows({state[0], state[1], state[2]}, places, steps,
                          gather_on(device_, gradients));
  }

  void upload() override { upload_table(rows_, 0); }
  void download() override { download_table(0, rows_); }

  void upload_moments(const RowOptimiser& optimiser) override {
    upload_table(optimiser.first, 1);
    upload_table(optimiser.second, 2);
  }

  void download_moments(const RowOptimiser& optimiser) override {
    download_table(1, optimiser.first);
    download_table(2, optimiser.second);
  }

 private:
  /// Undefined if it is empty or does not fit.
  at::Tensor reside(at::IntArrayRef shape, at::ScalarType type) {
    const auto bytes = c10::multiply_integers(shape) * static_cast<int64_t>(at::elementSize(type));
    wanted_bytes_ += bytes;
    if (bytes == 0 || bytes > left_bytes_) return {};
    left_bytes_ -= bytes;
    return at::empty(shape, at::TensorOptions(device_).dtype(type));
  }

  void upload_features(int type) const {
    const at::Tensor& all = features_[type];
    const int64_t run_rows = 1 + int64_t{Group::kChunkBytes} / 4 / all.size(1);
    for (int64_t first = 0; first < all.size(0); first += run_rows) {
      const at::Tensor run = all.slice(0, first, first + run_rows);
      Buffer<GlobalId> nodes;
      for (int64_t i = 0; i < run.size(0); ++i)
        nodes.push_back(GlobalId{graph_.host_start(type) + first + i});
      run.copy_(stage(device_, read_features(graph_, type, columns_[type], nodes)));
      if (all.scalar_type() == at::kHalf && run.isinf().any().item<bool>()) {
        reject(
            "feature_precision is fp16, but {} has features beyond ±65504. Scale them, or use "
            "fp32.",
            quote(graph_.schema().node_types[type].name));
      }
    }
  }

  Rows pick(int type, std::span<const int64_t> places, const RowView& staged) const {
    return {{},
            std::make_shared<DeviceRows>(stage(device_, staged), learnable_[type][0],
                                         send_to(device_, places))};
  }

  /// `level` is the table's place in each type's stack.
  void upload_table(const OwnedRows& table, int level) const {
    for (int type = 0; type < std::ssize(learnable_); ++type) {
      if (learnable_[type].defined())
        squall::upload(table.of(type).values(), learnable_[type][level]);
    }
  }

  void download_table(int level, const OwnedRows& table) const {
    for (int type = 0; type < std::ssize(learnable_); ++type) {
      if (learnable_[type].defined())
        squall::download(learnable_[type][level], table.of(type).values());
    }
  }

  c10::Device device_;
  CopyStream copies_{device_};
  int64_t left_bytes_, wanted_bytes_ = 0;
  /// By type. The learnable ones are a stack of the values and, in training, their two moments.
  Tensors features_, learnable_;
};

}  // namespace

std::unique_ptr<InputStore> move_inputs(const InputStore& host, const Device& device,
                                        Residency residency) {
  return std::make_unique<DeviceInputs>(host, device, residency);
}

}  // namespace squall
