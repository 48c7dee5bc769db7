#include "predict/member_values.h"

#include "base/error.h"

namespace ag {
namespace {

// Left alone, such values would soon be missing ones, and drop out of every score.
void require_bounded(std::span<const double> values, const Model& model, int channel, const Volume& volume) {
  const Scaling& usual = model.normalization.predicted();
  const double most = usual.scale.empty() ? 1e30 : 1e12;
  if (std::ranges::any_of(values,
                          [&](double value) { return std::abs(usual.apply(channel, value)) > most; })) {
    refuse("{}: the rollout from there diverges at its step {}; lower `rollout`, or train with train.unroll",
           volume.name, volume.rollout.step + 1);
  }
}

}  // namespace

size_t MemberValues::voxel_bytes(const Model& model) {
  return (2 * sizeof(double) + sizeof(float)) * model.outputs + sizeof(double) * (1 + pitch_of(model.inputs));
}

void MemberValues::add(const Model& model, const Volume& volume, TileResult& outputs) {
  const Coding coding = model.coding();
  const int64_t voxels = voxel_count(outputs.box.extent);
  // The network's own input is rounded and clipped, and may be on another grid.
  if (coding.has_bases()) volume.read(outputs.box, Parts::input, outputs.block, Precision::full);
  means_.resize(outputs.planes.size());
  squares_.resize(with_spread_ ? means_.size() : 0);
  const double share = 1.0 / ++members_;
  std::vector<double> values(voxels);
  for (int c = 0; c < model.outputs; ++c) {
    const int base = coding.base_of(c);
    for (int64_t v = 0; v < voxels; ++v) {
      values[v] = coding.decode(c, outputs.value(c, v),
                                base == InputChannel::kNone ? 0 : outputs.block.input.value(v, base));
    }
    if (const RolloutStep& rollout = volume.rollout; rollout.states) {
      require_bounded(values, model, c, volume);
      if (!rollout.is_last) rollout.states->write(rollout.member, rollout.step, c, outputs.box, values);
    }
    for (int64_t v = 0, i = c * voxels; v < voxels; ++v, ++i) {
      const double change = values[v] - means_[i];
      means_[i] += change * share;
      if (with_spread_) squares_[i] += change * (values[v] - means_[i]);
    }
  }
}

void MemberValues::finish(TileResult& result) const {
  const size_t voxels = voxel_count(result.box.extent);
  result.spread.resize(squares_.size());
  for (int c = 0; c * voxels < means_.size(); ++c) {
    for (size_t i = c * voxels; i < (c + 1) * voxels; ++i) {
      result.planes[i] = static_cast<float>(result.units.apply(c, means_[i]));
      if (with_spread_)
        result.spread[i] = static_cast<float>(std::sqrt(squares_[i] / members_) / result.units.scale_of(c));
    }
  }
}

}  // namespace ag
