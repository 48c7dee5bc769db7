#include <fstream>
#include <set>

#include "base/error.h"
#include "config/reader.h"
#include "config/schema.h"
#include "config/sweep_reader.h"
#include "config/writer.h"
#include "support.h"

namespace ag::test {
namespace {

constexpr std::string_view kLeast = "[data]\ntask = \"classify\"\ntrain = \"a.h5\"\n";

Config config_from(const std::string& more, const std::vector<std::string>& overrides = {}) {
  return parse_config(std::string(kLeast) + more, "/project/c.toml", overrides, ConfigUse::train);
}

std::string refusal_of(const std::string& more, const std::vector<std::string>& overrides = {}) {
  try {
    config_from(more, overrides);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

std::filesystem::path in_project(const char* name) {
  return std::filesystem::path(__FILE__).parent_path() / "../.." / name;
}

// Those in backquotes in the first column of the tables under each "## `[section]`".
std::set<std::string> documented_keys() {
  std::ifstream page(in_project("docs/config.md"));
  std::set<std::string> keys;
  std::string section;
  for (std::string line; std::getline(page, line);) {
    if (line.starts_with("## `[")) section = line.substr(5, line.find(']') - 5);
    if (!line.starts_with("| `")) continue;
    for (size_t start = 2; start < line.find('|', 1);) {
      const size_t end = line.find('`', start + 1);
      keys.insert(section + "." + line.substr(start + 1, end - start - 1));
      start = line.find('`', end + 1);
    }
  }
  return keys;
}

}  // namespace

TEST_CASE("the manual and the parser have the same keys") {
  std::set<std::string> documented = documented_keys();
  const auto tick_off = [&](const std::string& key, const auto& /*value*/, const Bounds& /*bounds*/) {
    CHECK_MESSAGE(documented.erase(key) == 1, "docs/config.md lacks ", key);
  };
  const Config config;
  const SweepConfig sweep;
  for_each_key(config, tick_off);
  for_each_sweep_key(sweep, tick_off);
  for (const std::string& key : documented) FAIL_CHECK("the parser lacks ", key);
}

TEST_CASE("the shipped configs parse") {
  for (const auto& file : std::filesystem::recursive_directory_iterator(in_project("configs"))) {
    if (file.is_directory()) continue;
    INFO(file.path().string());
    CHECK_NOTHROW(read_request(file, {}, ConfigUse::train));
  }
  const SweepSpace space = read_sweep(in_project("configs/rock_weights_sweep.toml"), {});
  REQUIRE(space.combinations == 3);
  for (int i = 0; i < 3; ++i) CHECK(space.combination(i).config.model.weights == static_cast<Weights>(i));
}

TEST_CASE("a name of any bytes reads back unchanged") {
  std::vector<std::string> names{"é\u2028\u0085\U0001F600", "\uEFE9",  "\xED\xA0\x80", "\xC0\xAF",
                                 "\xF4\x90\x80\x80",        "\xE2\x82"};
  for (int byte = 1; byte < 256; ++byte) names.push_back({'a', static_cast<char>(byte), 'b'});
  Config config = config_from("");
  config.data.input = names;
  CHECK(parse_config(format_config(config, "/"), "/c.toml", {}, ConfigUse::train).data.input == names);
}

TEST_CASE("paths are relative to the config, and to the working directory in --set") {
  const Config config = config_from("", {"data.validation=v/#1 é.h5"});
  CHECK(config.data.train.at(0).path() == "/project/a.h5");
  CHECK(config.data.validation.at(0).path() == "v/#1 é.h5");
}

TEST_CASE("a config reads the same as people type and save it") {
  const std::string clean =
      format_config(config_from("[train]\nlearning_rate = 1.0\nsteps = 1000\n"), "/project");
  const std::string saved =
      "\xEF\xBB\xBF[data]\r\ntask='classify' # note\r\ntrain = [ 'a.h5', ]\r\n[train]\r\nlearning_rate = "
      "1\r\nsteps = 1e3";
  CHECK(format_config(parse_config(saved, "/project/c.toml", {}, ConfigUse::train), "/project") == clean);
}

TEST_CASE("a written config reads back unchanged") {
  const Config config = config_from(R"(
input = ["a", "{stem}_b.h5:/x \"y\""]
spacing = [2, 0.5, 1e-7]
classes = [4, -1, 9]
background = 9
normalize = "peak"
[model]
architecture = "gcn"
channels = []
boundary = ["open", "periodic", "open"]
dilation = 3
[train]
patch = "whole"
optimizer = "sgd"
momentum = 0.9
max_seconds = 60
)");
  const std::string text = format_config(config, "/project/run");
  const Config again = parse_config(text, "/project/run/config.toml", {}, ConfigUse::train);
  CHECK(format_config(again, "/project/run") == text);
  CHECK(again.data.train.at(0).path().lexically_normal() == "/project/a.h5");
  CHECK(again.data.input == config.data.input);
  CHECK(again.data.spacing == Spacing{2, 0.5, 1e-7});
  CHECK(again.model.channels.empty());
  CHECK(again.model.boundary[1] == Boundary::periodic);
  CHECK(again.train.patch == kWholeVolume);
  CHECK_FALSE(again.train.steps);
}

TEST_CASE("a bad config is refused with its place, key and cause") {
  const std::string gcn = "[model]\narchitecture = \"gcn\"\n";
  const std::vector<std::pair<std::string, std::string>> refusals{
      {"[train]\nlearningrate = 1",
       "c.toml:5: unknown key train.learningrate; the nearest valid key is train.learning_rate"},
      {"[model]\nsteps = 1", "the nearest valid key is train.steps"},
      {"[modle]\nnorm = 'mean'", "the nearest valid key is model.norm"},
      {"[train]\nsteps = \"ten\"", "c.toml:5: train.steps must be a whole number, not \"ten\""},
      {"[train]\nsteps = 1.5", "must be a whole number"},
      {"[train]\nsteps = -1", "must be at least 0"},
      {"[train]\nclip = nan", "must be a finite number"},
      {"[train]\npatch = [1, 2]", "three for z, y and x"},
      {"[train]\nmomentum = 0.9", "train.momentum has no effect unless train.optimizer is \"sgd\""},
      {"[train]\nloss = 'mse'", "train.loss must be"},
      {"[train]\nloss = 'dice'\nclass_weights = 'balanced'", "train.class_weights has no effect"},
      {"[train]\nhuber_delta = 2", "train.huber_delta has no effect"},
      {"[train]\npatience = 2", "train.patience has no effect"},
      {"[train]\naugment = ['rotation']", "the nearest is \"rotate\""},
      {"[model]\ndilation = 2", "model.dilation has no effect"},
      {"[model]\narchitecture = 'multigrid'\nchannels = [4, 4, 4]\ncoarsening = [[2, 2, 2]]",
       "each level but the last"},
      {gcn + "depth = 3", "model.depth has no effect"},
      {"[model]\nweights = 'axes'", "the nearest is \"axis\""},
      {"[model]\ndropout = 1", "must be under 1"},
      {"[model]\nchannels = [8]", "needs model.architecture"},
      {gcn + "channels = [8, 0]", "must be at least 1"},
      {gcn + "channels = [8, 9]\nresidual = true", "model.residual has no effect"},
      {gcn + "channels = []\ndropout = 0.1", "model.dropout has no effect"},
      {gcn + "dilation = [1, 2]", "one for each of the model's 3 layers"},
      {"normalize_target = false", "data.normalize_target has no effect"},
      {"classes = [1, 1]", "lists a label twice"},
      {"axes = 'zzx'", "data.axes must be"},
      {"task = 'regress'", "c.toml:4: not valid TOML"}};
  for (const auto& refusal : refusals) {
    const std::string message = refusal_of(refusal.first);
    CHECK_MESSAGE(message.find(refusal.second) != std::string::npos, message);
  }
  CHECK(refusal_of("", {"train.step=3"}) ==
        "`overrides`: unknown key train.step; the nearest valid key is train.steps");
  CHECK(refusal_of("", {"train.steps"}).find("expected key=value") != std::string::npos);
}

}  // namespace ag::test
