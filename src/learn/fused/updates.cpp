#include "learn/fused/updates.h"

namespace squall::fused {

Region update_dense(Program& program, const DenseState& state, const UpdateRule& rule, Region step,
                    int ranks) {
  if (!state.values) return {};
  const Regularisation penalty = rule.regularisation;
  const auto alpha = static_cast<float>(penalty.alpha);
  const int64_t size = state.values.bytes / int64_t{sizeof(float)};
  Region added, factor;
  if (penalty.alpha > 0 || penalty.max_norm) {
    const int64_t parts = std::clamp<int64_t>(state.trained / 64, 1, 1 << 14);
    const Region sums = program.allocate<double>(2 * parts);
    added = program.allocate<float>(1);
    factor = program.allocate<float>(1);
    program.add(blocks_for_threads(parts), [=](Access& access) {
      return simt::MeasureParts{access.read<float>(state.values),
                                access.read<float>(state.gradients),
                                state.trained,
                                alpha,
                                static_cast<float>(penalty.power),
                                access.write<double>(sums)};
    });
    program.add(1, [=](Access& access) {
      return simt::JoinMeasures{access.read<double>(sums),
                                penalty.alpha,
                                penalty.power,
                                penalty.max_norm.value_or(INFINITY),
                                access.write<float>(added),
                                access.write<float>(factor)};
    });
  }
  program.add(blocks_for_threads(size), [=](Access& access) {
    return simt::UpdateDense{
        {access.write<float>(state.values), access.write<float>(state.moments.part<float>(0, size)),
         access.write<float>(state.moments.part<float>(size, size))},
        access.write<float>(state.gradients),
        state.trained,
        access.read<AdamStep>(step),
        access.read<float>(factor),
        alpha,
        static_cast<float>(rule.weight_decay),
        1 / static_cast<float>(ranks)};
  });
  return added;
}

void update_rows(Program& program, const ResidentRows& rows, const UsedRows& used, double rate) {
  const Region state = program.outside(rows.state), updates = program.outside(rows.updates);
  const List places = used.places;
  const Value gradients = used.gradients;
  const Region own = program.allocate<AdamStep>(places.count.bound);
  program.add(blocks_for_threads(places.count.bound),
              [=, steps = adam_steps(rate)](Access& access) {
                return simt::CountUpdates{access.read(places.items), access.count(places.count),
                                          access.list(steps), access.write(updates),
                                          access.write<AdamStep>(own)};
              });
  const int64_t size = rows.state.numel() / 3;
  program.add(blocks_for_threads(places.count.bound * gradients.width), [=](Access& access) {
    const auto level = [&](int64_t i) {
      return access.write<float>(state.part<float>(i * size, size));
    };
    return simt::UpdateRows{{level(0), level(1), level(2)}, access.read(places.items),
                            access.count(places.count),     gradients.width,
                            gradients.strided(access),      access.read<AdamStep>(own)};
  });
}

}  // namespace squall::fused
