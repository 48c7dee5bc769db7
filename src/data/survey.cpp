#include "data/survey.h"

#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/parallel.h"
#include "data/labels.h"
#include "data/scaling_thresholds.h"
#include "data/volume.h"
#include "kernels/math/crop.h"
#include "kernels/math/random.h"

namespace ag {
namespace {

uint32_t column_factor(uint64_t key, int channel, int x) { return math::derive_key(key + channel, x) | 1U; }
uint64_t row_factor(uint64_t key, int z, int y) { return math::derive_key(math::derive_key(key, z), y) | 1U; }

// A sum of each value's code times factors for its row and for its place in that, so the sums of any pieces
// add up to the same. Checkpoints store these, so they must never change.
template <class T, class Code>
uint64_t digest_of(const std::vector<T>& values, int channels, const Box& box, uint64_t key,
                   const Code& code) {
  if (values.empty()) return 0;
  const int64_t pitch = std::ssize(values) / voxel_count(box.extent);
  std::vector<uint32_t> factors(box.extent[2] * pitch);
  for (int64_t x = 0; x < box.extent[2]; ++x) {
    for (int c = 0; c < channels; ++c)
      factors[x * pitch + c] = column_factor(key, c, box.origin[2] + static_cast<int>(x));
  }
  uint64_t digest = 0;
  const T* row = values.data();
  for (int z = box.origin[0]; z < box.origin[0] + box.extent[0]; ++z) {
    for (int y = box.origin[1]; y < box.origin[1] + box.extent[1]; ++y, row += factors.size()) {
      uint64_t sum = 0;
      for (size_t i = 0; i < factors.size(); ++i) sum += uint64_t{factors[i]} * code(row[i]);
      digest += sum * row_factor(key, z, y);
    }
  }
  return digest;
}

// What digest_of() would give for the rest of a piece, if each value there had the code 1.
uint64_t digest_around(const Box& part, const Box& piece, int channels, uint64_t key) {
  if (part.extent == piece.extent) return 0;
  const auto of_ones = [&](const Box& box) {
    uint64_t columns = 0;
    for (int x = box.origin[2]; x < box.origin[2] + box.extent[2]; ++x) {
      for (int c = 0; c < channels; ++c) columns += column_factor(key, c, x);
    }
    uint64_t rows = 0;
    for (int z = box.origin[0]; z < box.origin[0] + box.extent[0]; ++z) {
      for (int y = box.origin[1]; y < box.origin[1] + box.extent[1]; ++y) rows += row_factor(key, z, y);
    }
    return rows * columns;
  };
  return of_ones(piece) - of_ones(part);
}

uint64_t input_digest_of(const Box& piece, const Box& box, const Block& block) {
  constexpr uint64_t kMaskKey = uint64_t{1} << 32U;
  return digest_of(block.input.values, block.input.count, box, 0,
                   [](float value) { return std::bit_cast<uint32_t>(value); }) +
         digest_of(block.mask, 1, box, kMaskKey, [](uint8_t exists) { return exists != 0 ? 0U : 1U; }) +
         digest_around(box, piece, 1, kMaskKey);
}

uint64_t target_digest_of(const Box& piece, const Box& box, const Block& block) {
  const uint64_t outside_mask = UINT32_MAX * digest_around(box, piece, block.target.count, 0);
  return outside_mask + digest_of(block.target.values, block.target.count, box, 0, [&](float value) {
           if (std::isnan(value)) return UINT32_MAX;
           return block.labels.empty() ? std::bit_cast<uint32_t>(value)
                                       : static_cast<uint32_t>(block.labels[static_cast<int>(value)]);
         });
}

uint64_t rounding_digest_of(const Box& box, const Channels& channels) {
  constexpr uint64_t kRoundingKey = uint64_t{2} << 32U;
  return digest_of(channels.unrounded, channels.count, box, kRoundingKey, [](double value) {
    const auto dropped = std::bit_cast<uint64_t>(value - static_cast<float>(value));
    return std::isnan(value) ? 0U : static_cast<uint32_t>(dropped ^ dropped >> 32U);
  });
}

double peak_of(const Channels& input) {
  return input.visit([&](const auto& values) {
    double peak = 0;
    for (size_t first = 0; first < values.size(); first += input.pitch) {
      double squares = 0;
      for (const double value : std::span(values).subspan(first, input.count)) squares += value * value;
      peak = std::max(peak, squares);
    }
    return peak;
  });
}

// Surveys pieces of a volume. It starts from the samples of what has been surveyed before.
class Surveyor {
 public:
  Surveyor(const Volume& volume, const SurveyPlan& plan, const Survey& earlier, int64_t stride)
      : volume_(volume), plan_(plan), earlier_(earlier), stride_(stride) {}

  // The block is a box of the piece, outside which no voxel exists.
  Survey survey(const Box& piece, const Box& box, const Block& block) const {
    const Extent origin = within(box, piece).origin;
    Survey found{.input = moments_of(block, block.input, origin, piece.extent),
                 .peak = plan_.with_peak ? peak_of(block.input) : 0,
                 .missing = block.missing,
                 .existing = moved(bounding_box(block.mask, box.extent), box.origin),
                 .input_digest = plan_.with_input_digest ? input_digest_of(piece, box, block) : 0,
                 .input_rounding = rounding_digest_of(box, block.input),
                 .counted_voxels = earlier_.counted_voxels.branch()};
    found.input_digest += found.input_rounding;
    if (plan_.with_distributions)
      found.sample =
          ValueSample(volume_.extent, axes_against(volume_.directions, plan_.direction), stride_, box, block);
    if (!plan_.with_target) return found;
    if (plan_.head == Head::linear) found.target = moments_of(block, block.target, origin, piece.extent);
    if (plan_.head == Head::linear && plan_.with_distributions) {
      found.input_extremes = extremes_of(block, block.input, found.input, box.origin);
      found.target_extremes = extremes_of(block, block.target, found.target, box.origin);
    }
    found.flag_values = block.flag_values;
    found.persistence = block.persistence;
    found.stored_target = block.stored_target;
    found.target_rounding = rounding_digest_of(box, block.target);
    found.target_digest = target_digest_of(piece, box, block) + found.target_rounding;
    count_targets(box, block, found);
    return found;
  }

 private:
  int64_t end_of_run(const Block& block, int64_t first, int64_t end) const {
    int64_t v = first + 1;
    if (block.target.count > 1) return v;
    const float* values = block.target.values.data();
    if (std::isnan(values[first])) {
      while (v < end && std::isnan(values[v])) ++v;
    } else if (plan_.head == Head::linear) {
      while (v < end && !std::isnan(values[v])) ++v;
    } else {
      while (v < end && values[v] == values[first]) ++v;
    }
    return v;
  }

  void count_targets(const Box& box, const Block& block, Survey& found) const {
    std::vector<int64_t> labels = block.labels;
    for (int c = 0; plan_.head == Head::sigmoid && c < block.target.count; ++c) labels.push_back(c);
    std::vector<int64_t> counts(labels.size());
    std::vector<VoxelSample> samples;
    for (const int64_t label : labels) {
      const auto known = earlier_.labelled_voxels.find(label);
      samples.push_back(known == earlier_.labelled_voxels.end() ? VoxelSample(plan_.sampled_voxels)
                                                                : known->second.branch());
    }
    for (int64_t row = 0, v = 0; row < int64_t{box.extent[0]} * box.extent[1]; ++row) {
      int64_t index = math::flat_index(volume_.extent, box.origin[0] + static_cast<int>(row / box.extent[1]),
                                       box.origin[1] + static_cast<int>(row % box.extent[1]), box.origin[2]);
      for (const int64_t end = v + box.extent[2]; v < end;) {
        // Voxels come in runs that have the same labels, or that are all counted or all not.
        const int64_t first = v;
        const bool is_counted = block.is_counted(first);
        v = end_of_run(block, first, end);
        const int64_t first_index = std::exchange(index, index + v - first);
        if (!is_counted) continue;
        found.counted += v - first;
        const auto offer_to = [&](auto&... takers) {
          for (int64_t i = first_index, last = index; i < last && plan_.sampled_voxels > 0; ++i) {
            const uint64_t hash = math::derive_key(plan_.seed, i);
            (takers.offer(hash, i), ...);
          }
        };
        const float* target = block.target.at(first);
        if (plan_.head == Head::softmax && plan_.samples_labels) {
          offer_to(found.counted_voxels, samples[static_cast<size_t>(*target)]);
        } else {
          offer_to(found.counted_voxels);
        }
        if (plan_.head == Head::softmax) counts[static_cast<size_t>(*target)] += v - first;
        for (int c = 0; plan_.head == Head::sigmoid && c < block.target.count; ++c) {
          if (target[c] != 1) continue;
          counts[c] += v - first;
          if (plan_.samples_labels) offer_to(samples[c]);
        }
      }
    }
    for (size_t i = 0; i < labels.size(); ++i) {
      if (counts[i] == 0) continue;
      found.label_counts[labels[i]] = static_cast<double>(counts[i]);
      if (plan_.samples_labels) found.labelled_voxels.emplace(labels[i], std::move(samples[i]));
    }
  }

  const Volume& volume_;
  const SurveyPlan& plan_;
  const Survey& earlier_;
  int64_t stride_;
};

void merge(Survey& total, const Survey& part, const std::string& target_place) {
  add_each(total.input, part.input);
  total.peak = std::max(total.peak, part.peak);
  total.missing += part.missing;
  total.existing = hull(total.existing, part.existing);
  total.input_digest += part.input_digest;
  total.input_rounding += part.input_rounding;
  total.counted += part.counted;
  add_each(total.target, part.target);
  add_each(total.stored_target, part.stored_target);
  for (const auto& [label, count] : part.label_counts) total.label_counts[label] += count;
  require_few_labels(total.label_counts.size(), target_place);
  total.flag_values.resize(std::max(total.flag_values.size(), part.flag_values.size()));
  for (size_t c = 0; c < part.flag_values.size(); ++c) {
    note_flag_value(total.flag_values, c, part.flag_values[c], target_place);
  }
  add_each(total.persistence, part.persistence);
  total.target_digest += part.target_digest;
  total.target_rounding += part.target_rounding;
  total.counted_voxels += part.counted_voxels;
  for (const auto& [label, sample] : part.labelled_voxels) total.labelled_voxels[label] += sample;
  total.sample += part.sample;
  add_each(total.input_extremes, part.input_extremes);
  add_each(total.target_extremes, part.target_extremes);
}

Survey one_pass(const Volume& volume, const SurveyPlan& plan, int64_t stride) {
  // Groups are surveyed side by side in waves, and merged in order. Each starts from the samples of the waves
  // before, which turn most of its voxels away, so waves start small.
  const int rank = plan.ranks.rank();
  const int ranks = plan.ranks.size();
  const int64_t longest_wave = ranks == 1 && host_threads() == 1 ? 1 : int64_t{128} * ranks;
  const Pieces pieces(volume);
  Survey total{.counted_voxels = VoxelSample(plan.sampled_voxels)};
  for (int64_t first = 0, wave = 0; first < pieces.groups(); first += wave) {
    wave = std::min(std::max(first, int64_t{16} * ranks), longest_wave);
    std::vector<std::pair<Survey, std::string>> parts(std::min(wave, pieces.groups() - first));
    const Surveyor surveyor(volume, plan, total, stride);
    parallel_for(std::ssize(parts), [&](int64_t i) {
      if (i % ranks != rank) return;
      parts[i].second = input_error_of([&] {
        pieces.read_existing(first + i, plan.with_target ? Parts::persistence : Parts::input,
                             [&](const Box& piece, const Box& part, const Block& block) {
                               merge(parts[i].first, surveyor.survey(piece, part, block),
                                     volume.target_place);
                               if (plan.watch) plan.watch(piece, part, block);
                             });
      });
    });
    plan.ranks.complete(parts);
    for (const auto& [part, error] : parts) {
      if (!error.empty()) throw InputError(error);
      merge(total, part, volume.target_place);
    }
  }
  if (plan.with_target) total.unlabelled = total.input.front().count - static_cast<double>(total.counted);
  return total;
}

// Returns whether the sample was enough.
bool find_distributions(Survey& survey, const SurveyPlan& plan) {
  const ValueSample sample = std::exchange(survey.sample, {});
  const bool has_labels = plan.with_target && plan.head != Head::linear;
  const std::vector<double> labels = has_labels ? sample.target(0).values : std::vector<double>();
  survey.input_distributions.resize(survey.input.size());
  parallel_for(std::ssize(survey.input), [&](int64_t c) {
    survey.input_distributions[c] =
        distribution_of(sample.input(static_cast<int>(c)), survey.input[c], labels);
  });
  bool is_enough = true;
  for (size_t c = 0; c < survey.input.size(); ++c)
    is_enough &= !is_undersampled(survey.input_distributions[c], survey.input[c]);
  for (int c = 0; c < std::ssize(survey.target); ++c)
    survey.target_distributions.push_back(distribution_of(sample.target(c), survey.target[c], {}));
  return is_enough;
}

}  // namespace

VoxelSample& VoxelSample::operator+=(const VoxelSample& other) {
  size_ = std::max(size_, other.size_);
  for (const auto& [hash, voxel] : other.kept_) offer(hash, voxel);
  return *this;
}

VoxelSample VoxelSample::branch() const {
  VoxelSample empty(size_);
  empty.threshold_ = threshold_;
  return empty;
}

void VoxelSample::trim() {
  // Hashes are uniform, so this threshold nearly always leaves enough, and it takes no selection to find.
  const uint64_t guess = threshold_ / 16 * 9;
  const auto is_below = [&](const std::pair<uint64_t, int64_t>& entry) { return entry.first < guess; };
  if (const auto below = static_cast<size_t>(std::ranges::count_if(kept_, is_below));
      below >= size_ && below < 2 * size_) {
    size_t count = 0;
    for (const auto& entry : kept_) {
      const bool stays = is_below(entry);
      kept_[count] = entry;
      count += stays ? 1 : 0;
    }
    threshold_ = guess;
    return kept_.resize(count);
  }
  std::ranges::nth_element(kept_, kept_.begin() + static_cast<ptrdiff_t>(size_));
  threshold_ = kept_[size_].first;
  kept_.resize(size_);
}

std::vector<int64_t> VoxelSample::voxels() const {
  if (kept_.empty()) return {};
  // A bucket sort, which takes linear time since hashes are uniform.
  const uint64_t width = std::ranges::max(kept_).first / (kept_.size() + 1) + 1;
  std::vector<size_t> ends(kept_.size() + 2);
  for (const auto& [hash, voxel] : kept_) ++ends[hash / width + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<std::pair<uint64_t, int64_t>> sorted(kept_.size());
  for (const auto& entry : kept_) sorted[ends[entry.first / width]++] = entry;
  for (size_t first = 0; const size_t end : ends)
    std::ranges::sort(std::span(sorted).first(end).subspan(std::exchange(first, end)));
  std::vector<int64_t> indices(std::min(size_, sorted.size()));
  for (size_t i = 0; i < indices.size(); ++i) indices[i] = sorted[i].second;
  return indices;
}

std::vector<double> Survey::persistence_errors() const {
  std::vector<double> errors;
  errors.reserve(persistence.size());
  for (const Persistence& cost : persistence) {
    errors.push_back(cost.counted > 0 ? cost.error / cost.compared * cost.counted : 0);
  }
  return errors;
}

Survey survey_of(const Volume& volume, const SurveyPlan& plan) {
  if (volume.held && volume.open) {
    Volume in_file = volume;
    in_file.held.reset();
    return survey_of(in_file, plan);
  }
  if (!plan.with_distributions) return one_pass(volume, plan, 0);
  const int64_t most = most_sampled(volume.open()->input_channels());
  const int64_t usual =
      std::min(std::clamp(volume.voxels() / kVoxelsPerSampled, kLeastUsualSample, kMostUsualSample), most);
  const int64_t stride = ceil_div(volume.voxels(), usual);
  const int64_t dense_stride = ceil_div(volume.voxels(), std::min(kDenserSample * usual, most));
  Survey survey = one_pass(volume, plan, stride);
  if (find_distributions(survey, plan) || dense_stride == stride) return survey;
  // Nearly all of the volume is padding, or outside the mask.
  SurveyPlan unwatched = plan;
  unwatched.watch = {};
  survey = one_pass(volume, unwatched, dense_stride);
  find_distributions(survey, plan);
  return survey;
}

}  // namespace ag
