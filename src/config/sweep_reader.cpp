#include "config/sweep_reader.h"

#include <set>

#include "base/random.h"
#include "config/decoder.h"
#include "config/defaults.h"
#include "config/rules.h"
#include "config/writer.h"

namespace ag {
namespace {

template <class T>
constexpr bool holds_integers() {
  if constexpr (requires { typename T::value_type; }) {
    return holds_integers<typename T::value_type>();
  } else {
    return std::is_same_v<T, int> || std::is_same_v<T, int64_t>;
  }
}

std::string on_one_line(const toml::node& node) {
  if (node.is_string()) return toml_string(bytes_of_toml_string(node.ref<std::string>()));
  if (node.is_floating_point()) return toml_float(node.ref<double>());
  std::vector<std::string> items;
  if (const toml::array* list = node.as_array()) {
    for (const toml::node& item : *list) items.push_back(on_one_line(item));
    return fmt::format("[{}]", fmt::join(items, ", "));
  }
  if (const toml::table* table = node.as_table()) {
    for (const auto& [name, item] : *table)
      items.push_back(fmt::format("{} = {}", name.str(), on_one_line(item)));
    return fmt::format("{{ {} }}", fmt::join(items, ", "));
  }
  return node.is_integer() ? std::to_string(node.ref<int64_t>()) : fmt::format("{}", node.value_or(false));
}

// One swept key.
struct Dimension {
  // Appends a value from the range. Four digits are as good, and easier to read and to type.
  void draw(Random& random, toml::array& drawn) const {
    const double end = is_integer ? high + 1 : high;
    const double value =
        is_logarithmic ? std::exp(random.uniform(std::log(low), std::log(end))) : random.uniform(low, end);
    if (is_integer) return drawn.push_back(static_cast<int64_t>(std::clamp(std::floor(value), low, high)));
    const int digits = 4 + static_cast<int>(std::log10(std::max(std::abs(value) / (high - low), 1.0)));
    drawn.push_back(
        std::clamp(std::strtod(fmt::format("{:.{}g}", value, digits).c_str(), nullptr), low, high));
  }

  std::string key;
  Document::Entry entry;
  bool is_integer = false;
  const toml::array* choices = nullptr;  // else it is a range
  double low = 0;
  double high = 0;
  bool is_logarithmic = false;
};

// Returns the values to check: the choices, or the ends of the range.
const toml::array& read_dimension(Dimension& dimension, const Document& document, bool is_random) {
  const std::string key = "sweep." + dimension.key;
  const toml::node& node = *dimension.entry.value;
  dimension.choices = node.as_array();
  if (dimension.choices && !dimension.choices->empty()) return *dimension.choices;
  const toml::table* range = node.as_table();
  dimension.is_logarithmic = range && range->contains("log_uniform");
  const toml::array* ends =
      range && range->size() == 1
          ? range->get_as<toml::array>(dimension.is_logarithmic ? "log_uniform" : "uniform")
          : nullptr;
  if (!ends || ends->size() != 2 || !(*ends)[0].is_number() || !(*ends)[1].is_number()) {
    document.blame(
        key, "must be a list of values to try, { uniform = [low, high] } or { log_uniform = [low, high] }");
  }
  if (!is_random) document.blame(key, "is a range, which needs sweep.samples, the number of random draws");
  dimension.low = (*ends)[0].value_or(0.0);
  dimension.high = (*ends)[1].value_or(0.0);
  if (!(dimension.low < dimension.high))
    document.blame(key, "must have its low end first, under its high end");
  if (dimension.is_logarithmic && dimension.low <= 0) document.blame(key, "must be over 0 to be log_uniform");
  return *ends;
}

// --set fixes a key that the file sweeps.
bool is_pinned(const Document& document, const std::string& key, const Document::Entry& swept) {
  const Document::Entry* plain = document.find(key);
  return plain && plain->overridden && !swept.overridden;
}

std::vector<Dimension> read_dimensions(const Document& document, bool is_random) {
  std::vector<Dimension> dimensions;
  Config scratch;
  for_each_key(scratch, [&]<class T>(const std::string& key, T& value, const Bounds& bounds) {
    const Document::Entry* entry = document.find("sweep." + key);
    if (!entry || is_pinned(document, key, *entry)) return;
    dimensions.push_back({key, *entry, holds_integers<T>()});
    for (const toml::node& node : read_dimension(dimensions.back(), document, is_random)) {
      Decoder(document, "sweep." + key, bounds).read(node, value);
    }
  });
  return dimensions;
}

SweepConfig read_own_keys(const Document& document) {
  SweepConfig sweep;
  for_each_sweep_key(sweep, DecodeGiven{document});
  if (const Document::Entry* seeds = document.find("sweep.seeds")) {
    if (!seeds->value->is_array() || sweep.seeds.empty()) {
      document.blame("sweep.seeds", "must be a list of seeds, such as [0, 1, 2]");
    }
    if (std::set(sweep.seeds.begin(), sweep.seeds.end()).size() != sweep.seeds.size()) {
      document.blame("sweep.seeds", "lists a seed twice");
    }
    if (document.find("sweep.train.seed")) document.blame("sweep.train.seed", "cannot go with sweep.seeds");
    if (is_pinned(document, "train.seed", *seeds)) sweep.seeds.clear();
  }
  if (document.find("sweep.sample_seed") && !sweep.samples) {
    document.blame("sweep.sample_seed", "has no effect without sweep.samples");
  }
  return sweep;
}

// The rules let these values through, since resolved configs hold them, but they make no other run.
void even_out(Config& config) {
  if (config.train.patch == kWholeVolume) config.train.foreground = 0;
  if (config.model.channels.empty()) config.model.activation = Activation::relu;
}

Config without_idle_keys(Document& document, std::map<std::string, std::string>& dropped) {
  Config config = decode_config(document);
  while (true) {
    try {
      apply_rules(config, document, ConfigUse::train);
      even_out(config);
      return config;
    } catch (const NoEffect& idle) {
      // Only one of this list's entries is idle, and the others stay.
      if (idle.key == "train.augment") {
        std::erase(config.train.augment, Augment::shift);
        dropped.emplace("\"shift\" in train.augment", "in a gcn");
        continue;
      }
      if (!document.erase(idle.key)) throw;
      dropped.emplace(idle.key, idle.reason);
      config = decode_config(document);
    }
  }
}

// Each key has a stream of its own, so that more samples or another key leave the earlier draws as they were.
Random stream_for(const SweepConfig& sweep, int sample, const std::string& key) {
  return Random{static_cast<uint64_t>(sweep.sample_seed), digest_of_text(key), static_cast<uint64_t>(sample)};
}

Combination combine(Document document, const SweepConfig& sweep, std::span<const Dimension> dimensions,
                    int index) {
  Combination combination{.values = std::vector<std::string>(dimensions.size())};
  std::vector<std::string> keys(dimensions.size());
  toml::array drawn;
  for (size_t i = dimensions.size(), rest = index; i-- > 0;) {
    const Dimension& dimension = dimensions[i];
    Random random = stream_for(sweep, index, dimension.key);
    Document::Entry entry = dimension.entry;
    if (const toml::array* choices = dimension.choices) {
      entry.value = choices->get(sweep.samples ? random.below(choices->size()) : rest % choices->size());
      rest /= choices->size();
    } else {
      dimension.draw(random, drawn);
      entry.value = &drawn.back();
    }
    keys[i] = dimension.key;
    combination.values[i] = on_one_line(*entry.value);
    document.set(dimension.key, entry);
  }
  if (sweep.folds) {
    for (const char* key : {"data.validation", "data.validation_fraction"}) {
      if (document.erase(key)) combination.dropped.emplace(key, "with sweep.folds");
    }
    drawn.push_back(1.0 / *sweep.folds);
    document.set("data.validation_fraction", {.value = &drawn.back()});
  }
  try {
    combination.config = without_idle_keys(document, combination.dropped);
    combination.given = document.keys();
  } catch (const InputError& error) {
    if (dimensions.empty()) throw;
    refuse("{}\n  in the runs with {}", error.what(), describe_values(keys, combination.values));
  }
  for (size_t i = 0; i < keys.size(); ++i) {
    if (combination.dropped.contains(keys[i])) combination.values[i].clear();
  }
  return combination;
}

}  // namespace

SweepSpace read_sweep(const std::filesystem::path& file, std::span<const std::string> overrides) {
  const Document document(read_config_text(file), file, overrides);
  if (!document.has_sweep()) {
    refuse(
        R"({}: there is nothing under [sweep]; list values to try there, as in model.weights = ["shared", "axis"])",
        file.string());
  }
  const SweepConfig sweep = read_own_keys(document);
  const std::vector<Dimension> dimensions = read_dimensions(document, sweep.samples.has_value());
  SweepSpace space{.sweep = sweep};
  double combinations = sweep.samples.value_or(1);
  for (const Dimension& dimension : dimensions) {
    space.keys.push_back(dimension.key);
    if (!sweep.samples) combinations *= static_cast<double>(dimension.choices->size());
  }
  const double repeats =
      static_cast<double>(std::max<size_t>(sweep.seeds.size(), 1)) * sweep.folds.value_or(1);
  if (combinations * repeats > kMostSweepRuns) {
    refuse(
        "{}: [sweep] makes {:.12g} runs, and the limit is {}; try fewer values, or draw a few at random with "
        "sweep.samples",
        file.string(), combinations * repeats, kMostSweepRuns);
  }
  for (const auto& [key, entry] : document.entries()) {
    space.given.push_back(fmt::format("{} = {}", key, on_one_line(*entry.value)));
  }
  space.combinations = static_cast<int>(combinations);
  space.combination = [=](int index) { return combine(document, sweep, dimensions, index); };
  return space;
}

uint64_t digest_of_text(std::string_view text) {
  uint64_t digest = 0;
  for (const char letter : text) digest = math::derive_key(digest, static_cast<uint8_t>(letter));
  return digest;
}

std::string describe_values(std::span<const std::string> keys, std::span<const std::string> values) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!values[i].empty()) parts.push_back(fmt::format("{} = {}", keys[i], values[i]));
  }
  return parts.empty() ? "the config's own values" : fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace ag
