#include "data/stirred_tracer.h"

#include <algorithm>

#include "base/random.h"
#include "data/formats.h"
#include "storage/memory_container.h"

namespace ag {
namespace {

// Cells are 1 m wide, a step is 1 s, and the fastest flow is 1 m/s.
class StirredTracer {
 public:
  using Plane = std::vector<float>;

  StirredTracer(int rows, int columns, Random& random)
      : rows_(rows),
        columns_(columns),
        diffusivity_(static_cast<float>(0.02 * std::pow(15, random.uniform()))) {
    // Differences of a stream function at the cells' corners have no divergence.
    const Plane stream = draw_waves(2, random);
    const std::array<Plane, 2> next{shifted(stream, 0, 1), shifted(stream, 1, 1)};
    float fastest = std::numeric_limits<float>::min();
    for (size_t i = 0; i < stream.size(); ++i) {
      inflow_[0].push_back(stream[i] - next[1][i]);
      inflow_[1].push_back(next[0][i] - stream[i]);
      fastest = std::max(fastest, std::hypot(inflow_[0][i], inflow_[1][i]));
    }
    for (Plane& along : inflow_) {
      for (float& speed : along) speed /= fastest;
    }
    tracer_ = draw_waves(3, random);
    for (float& value : tracer_) value = 0.5F + 0.5F * std::tanh(value);
  }

  const float& diffusivity() const { return diffusivity_; }
  const Plane& tracer() const { return tracer_; }

  // At the cells' centres, along y for axis 0 and along x for 1.
  Plane velocity(int axis) const { return mean_of(inflow_.at(axis), shifted(inflow_.at(axis), axis, 1)); }

  // Heun's method. Its steps are short enough that the tracer stays within its first range.
  void step() {
    for (int i = 0; i < kSubsteps; ++i) tracer_ = mean_of(tracer_, advanced(advanced(tracer_)));
  }

 private:
  static constexpr int kSubsteps = 4;

  static Plane mean_of(Plane a, const Plane& b) {
    for (size_t i = 0; i < a.size(); ++i) a[i] = (a[i] + b[i]) / 2;
    return a;
  }

  // Each cell gets the value of the one that is `by` further along the axis.
  Plane shifted(const Plane& values, int axis, int by) const {
    const int64_t line = axis == 0 ? std::ssize(values) : columns_;
    const int64_t offset = (line + int64_t{by} * (axis == 0 ? columns_ : 1)) % line;
    Plane moved(values.size());
    for (int64_t start = 0; start < std::ssize(values); start += line) {
      const auto first = values.begin() + start;
      std::rotate_copy(first, first + offset, first + line, moved.begin() + start);
    }
    return moved;
  }

  // Waves that fit the grid up to `most` times along each axis.
  Plane draw_waves(int most, Random& random) const {
    constexpr double kTurn = 2 * std::numbers::pi;
    Plane sum(static_cast<size_t>(rows_) * columns_);
    for (int along_y = 0; along_y <= most; ++along_y) {
      for (int along_x = along_y == 0 ? 1 : -most; along_x <= most; ++along_x) {
        const double height = random.normal() / std::hypot(along_y, along_x);
        const double phase = random.uniform(0, kTurn);
        auto value = sum.begin();
        for (int y = 0; y < rows_; ++y) {
          for (int x = 0; x < columns_; ++x)
            *value++ += static_cast<float>(
                height * std::sin(kTurn * y * along_y / rows_ + kTurn * x * along_x / columns_ + phase));
        }
      }
    }
    return sum;
  }

  // One Euler step of finite volumes. What crosses a face comes from upwind, with van Leer's limited slope.
  Plane advanced(const Plane& now) const {
    Plane later = now;
    for (int axis = 0; axis < 2; ++axis) {
      const Plane before = shifted(now, axis, -1);
      Plane half_slope = shifted(now, axis, 1);
      for (size_t i = 0; i < now.size(); ++i) {
        const float up = half_slope[i] - now[i];
        const float down = now[i] - before[i];
        half_slope[i] = up * down > 0 ? up * down / (up + down) : 0;
      }
      Plane flux = shifted(half_slope, axis, -1);
      for (size_t i = 0; i < now.size(); ++i) {
        const float speed = inflow_.at(axis)[i];
        flux[i] = speed * (speed > 0 ? before[i] + flux[i] : now[i] - half_slope[i]) -
                  diffusivity_ * (now[i] - before[i]);
      }
      const Plane outflux = shifted(flux, axis, 1);
      for (size_t i = 0; i < now.size(); ++i) later[i] += (flux[i] - outflux[i]) / kSubsteps;
    }
    return later;
  }

  int rows_;
  int columns_;
  float diffusivity_;
  std::array<Plane, 2> inflow_;  // through each cell's lower face, along y and x
  Plane tracer_;
};

// A coordinate that counts seconds from 0.
class SecondsScale final : public storage::ArraySource {
 public:
  explicit SecondsScale(int count) : values_(count) {
    std::iota(values_.begin(), values_.end(), 0.0);
    storage::MemoryContainer memory("");
    memory.add("time", {.first = values_.data(), .type = {storage::Number::float64}, .shape = {count}});
    array_ = memory.open("time", "");
  }

  const std::string& place() const override { return array_->place(); }
  const storage::Shape& shape() const override { return array_->shape(); }
  std::optional<storage::NumberType> number_type() const override { return array_->number_type(); }
  std::string describe_storage() const override { return array_->describe_storage(); }
  std::string text_attribute(const std::string& name) const override { return name == "units" ? "s" : ""; }

  std::unique_ptr<const storage::BlockSource> open_blocks(storage::BlockCache& cache) const override {
    return array_->open_blocks(cache);
  }

 private:
  std::vector<double> values_;
  std::shared_ptr<const storage::ArraySource> array_;
};

}  // namespace

void write_stirred_tracer(const std::filesystem::path& file, int steps, int rows, int columns,
                          uint64_t seed) {
  Random random{seed};
  StirredTracer flow(rows, columns, random);
  const std::unique_ptr<storage::ArraySink> output = create_sink(
      file,
      {.lengths = {{'t', steps}, {'y', rows}, {'x', columns}},
       .coordinates = {
           {'t',
            {.scale = std::make_shared<SecondsScale>(steps), .scale_name = "time", .has_positions = true}}}});
  const storage::Compression plain{.level = 0};
  const auto encoded = [&](const StirredTracer::Plane& plane) {
    return storage::encode_chunk(plain, sizeof(float), std::as_bytes(std::span(plane)));
  };
  output->add_chunked("tracer", {{steps, rows, columns}, {1, rows, columns}, storage::Number::float32, plain},
                      {.axes = "tyx", .units = {"kg m-3"}});
  for (int step = 0; step < steps; ++step) {
    if (step > 0) flow.step();
    output->write_chunk(0, {step, 0, 0}, encoded(flow.tracer()));
  }
  for (int axis = 0; axis < 2; ++axis) {
    output->add_chunked(axis == 0 ? "v" : "u",
                        {{rows, columns}, {rows, columns}, storage::Number::float32, plain},
                        {.axes = "yx", .units = {"m s-1"}});
    output->write_chunk(1 + axis, {0, 0}, encoded(flow.velocity(axis)));
  }
  output->add_whole("diffusivity", {}, storage::Number::float32, &flow.diffusivity());
  output->commit();
}

}  // namespace ag
