#include "learn/fused/update_check.h"

#include "engine/device/transfer.h"
#include "engine/kernels/adam.h"
#include "engine/program/routine.h"
#include "learn/fused/updates.h"

namespace squall::fused {
namespace {

constexpr int64_t kRows = 40, kWidth = 50, kStep = 7;
constexpr double kRate = 0.1;
constexpr std::array<int64_t, 3> kPlaces = {39, 0, 17};

/// Values, two moments and gradients, all of them above zero.
at::Tensor made_up_state() {
  const Matrix all = Matrix::allocate(4 * kRows, kWidth);
  for (uint64_t draw = 0; float& value : all.values()) value = float(0.1 + Key(1).uniform(draw++));
  return as_tensor(all).view({4, kRows, kWidth});
}

AdamArrays arrays_of(const at::Tensor& state) {
  return {as_matrix(state[0]).values(), as_matrix(state[1]).values(), as_matrix(state[2]).values()};
}

}  // namespace

double find_update_error(const Device& device) {
  const UpdateRule rule{{.alpha = 0.3, .max_norm = 20}, 0.2, kRate};
  const at::Tensor dense = made_up_state(), rows = made_up_state();
  std::vector<int32_t> updates(kRows, kStep);
  const c10::Device place = torch_device(&device);
  const at::Tensor dense_there = dense.to(place), row_gradients = rows[3].to(place);
  const ResidentRows rows_there{rows.slice(0, 0, 3).to(place), send_to<int32_t>(place, updates)};
  Routine routine(device, /*learns=*/false, [&](Tape& tape, Feeds& feeds) {
    constexpr int64_t kSize = kRows * kWidth;
    const Region all = tape.program.outside(dense_there);
    update_dense(tape.program,
                 {all.part<float>(0, kSize), all.part<float>(3 * kSize, kSize),
                  all.part<float>(kSize, 2 * kSize), kSize},
                 rule, feeds.value([] { return adam_step(kStep, kRate); }), 1);
    const List places = feeds.list([] { return kPlaces; });
    update_rows(tape.program, rows_there,
                {places, Value::of(tape.program.outside(row_gradients), places.count, kWidth)},
                kRate);
  });
  routine.run();

  const std::span<float> gradients = as_matrix(dense[3]).values();
  regularise(rule.regularisation, arrays_of(dense).values, gradients);
  adam_dense(arrays_of(dense), gradients, kStep, kRate, rule.weight_decay);
  std::ranges::fill(gradients, 0.0F);
  adam_rows(arrays_of(rows), updates, kPlaces, RowView::of(as_matrix(rows[3])), kRate);
  const at::Tensor errors = dense_there.cpu().sub(dense).abs().max().maximum(
      rows_there.state.cpu().sub(rows.slice(0, 0, 3)).abs().max());
  return errors.item<double>() / kRate;
}

}  // namespace squall::fused
