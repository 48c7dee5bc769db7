#include "export/input_channels.h"

#include <fmt/format.h>

#include <map>

#include "config/names.h"

namespace ag {
namespace {

// For each channel, its place among those that the datasets would stack up to without a history.
std::vector<size_t> quantities_of(std::span<const DescribedInput> fields) {
  std::map<int, std::vector<int>> by_lag;
  std::map<int, size_t> numbers;  // by one channel of each quantity
  std::vector<size_t> quantities;
  int first_lag = 0;
  for (int c = 0; c < std::ssize(fields); ++c) {
    const auto [lag, present, output] = fields[c].in_time;
    int known_by = present == InputChannel::kNone ? c : present;
    // In a history that lacks the present, every lag still has the quantities in the same order.
    if (lag > 0 && present == InputChannel::kNone) {
      if (first_lag == 0) first_lag = lag;
      const size_t place = by_lag[lag].size();
      by_lag[lag].push_back(c);
      if (place < by_lag[first_lag].size()) known_by = by_lag[first_lag][place];
    }
    quantities.push_back(numbers.try_emplace(known_by, numbers.size()).first->second);
  }
  return quantities;
}

// A model does not record how many channels each of its datasets had.
std::string name_of_quantity(const std::vector<std::string>& datasets, size_t quantity, size_t count) {
  if (datasets.size() == count) return datasets[quantity];
  return datasets.size() == 1 ? fmt::format("{}[{}]", datasets.front(), quantity)
                              : fmt::format("field {}", quantity);
}

}  // namespace

std::vector<DescribedInput> describe_inputs(const Model& model, const DataConfig& data) {
  using Kind = DescribedInput::Kind;
  std::vector<DescribedInput> inputs(std::max<int64_t>(
      model.inputs - static_cast<int64_t>(data.uniform_channels()), std::ssize(model.lagged_channels)));
  for (size_t c = 0; c < model.lagged_channels.size(); ++c) inputs[c].in_time = model.lagged_channels[c];
  const std::vector<size_t> quantities = quantities_of(inputs);
  const size_t count = quantities.empty() ? 0 : std::ranges::max(quantities) + 1;
  for (size_t c = 0; c < inputs.size(); ++c)
    inputs[c].name = name_of_quantity(data.input, quantities[c], count);
  for (const std::string& name : data.scalars) inputs.push_back({Kind::scalar, name});
  for (const Clock clock : data.clock.value_or(std::vector<Clock>())) {
    for (const char* hand : {"sin", "cos"})
      inputs.push_back({Kind::clock, fmt::format("{}({})", hand, name_of(clock))});
  }
  inputs.resize(model.inputs);  // an override may have listed too many scalars
  for (size_t c = 0; c < std::min(inputs.size(), data.channel_names.size()); ++c)
    inputs[c].name = data.channel_names[c];
  return inputs;
}

}  // namespace ag
