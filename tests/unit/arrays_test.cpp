// The library's calls on arrays in memory, against the same calls on files that hold the same values.
#include <doctest/doctest.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <random>

#include "anisogrid/anisogrid.h"
#include "base/error.h"
#include "data/formats.h"
#include "storage/hdf5/input_file.h"

namespace ag::test {
namespace {

using anisogrid::view_of;

const anisogrid::DeviceOptions kTwoThreads{.device = "cpu", .threads = 2};

class ScratchFolder {
 public:
  ScratchFolder()
      : path_(std::filesystem::temp_directory_path() / ("anisogrid_arrays_" + std::to_string(getpid()))) {
    std::filesystem::create_directories(path_);
  }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// Two channels of noise, the classes 0, 3 and 7, and a mask with holes.
struct Scan {
  static constexpr int64_t kVoxels = int64_t{9} * 11 * 14;

  explicit Scan(unsigned seed) {
    std::mt19937 random(seed);
    for (int64_t v = 0; v < kVoxels; ++v) {
      for (int c = 0; c < 2; ++c)
        interleaved.push_back(raw[c * kVoxels + v] = static_cast<int16_t>(random() % 1000));
      label.push_back(raw[v] < 400 ? 0 : raw[kVoxels + v] < 500 ? 3 : 7);
      mask.push_back(random() % 10 == 0 ? 0 : 1);
    }
  }

  // The input lies with its channels last, unlike that of the file.
  anisogrid::Sample sample(bool masked) const {
    anisogrid::Sample given{.input = view_of(interleaved.data(), {2, 9, 11, 14}),
                            .target = view_of(label.data(), {9, 11, 14})};
    given.input.strides = {2, int64_t{4} * 11 * 14, int64_t{4} * 14, 4};
    if (masked) given.mask = {.first = mask.data(), .dtype = "bool", .shape = {9, 11, 14}};
    return given;
  }

  std::string write(const std::filesystem::path& path) const {
    const auto sink = create_sink(path, {});
    sink->add_whole("raw", {2, 9, 11, 14}, storage::Number::int16, raw.data());
    sink->add_whole("label", {9, 11, 14}, storage::Number::uint8, label.data());
    sink->add_whole("mask", {9, 11, 14}, storage::Number::uint8, mask.data());
    sink->commit();
    return path;
  }

  std::vector<int16_t> raw = std::vector<int16_t>(2 * kVoxels);
  std::vector<int16_t> interleaved;
  std::vector<uint8_t> label;
  std::vector<uint8_t> mask;
};

std::string tiny_config(const std::string& task, const std::string& architecture = "gcn") {
  return fmt::format(
      "[data]\ntask = '{}'\n[model]\narchitecture = '{}'\nchannels = [4, 8]\n"
      "[train]\nsteps = 6\npatch = [6, 8, 8]\n",
      task, architecture);
}

std::string file_contents(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

// By their bits, since values outside a mask are NaN. The HDF5 library reads the file.
template <class T>
bool equals_dataset(const anisogrid::ResultArray& array, const std::filesystem::path& file,
                    const std::string& name) {
  const storage::hdf5::Dataset dataset = storage::hdf5::InputFile(file).dataset(name);
  std::vector<float> stored(storage::value_count(dataset.shape()));
  dataset.read(std::span(stored));
  const std::vector<T> values(stored.begin(), stored.end());
  return array.shape == dataset.shape() && array.dtype == anisogrid::dtype_of<T>() &&
         std::memcmp(array.values.get(), values.data(), values.size() * sizeof(T)) == 0;
}

}  // namespace

TEST_CASE("arrays give the model, the predictions and the scores that files give") {
  for (const auto& [task, architecture, masked] :
       {std::tuple("classify", "multigrid", true), {"classify", "gcn", false}, {"regress", "gcn", true}}) {
    const ScratchFolder folder;
    const std::array scans{Scan(1), Scan(2), Scan(3)};
    const std::string held_out = scans[2].write(folder / "held_out.h5");
    const anisogrid::TrainResult from_files = anisogrid::train(
        {.config_text = tiny_config(task, architecture),
         .folder = folder / "run",
         .overrides = {fmt::format("data.train=['{}', '{}']", scans[0].write(folder / "a.h5"),
                                   scans[1].write(folder / "b.h5")),
                       "data.validation=" + held_out, masked ? "data.mask=mask" : "data.mask=''"},
         .device = kTwoThreads});
    const anisogrid::TrainResult from_arrays =
        anisogrid::train({.config_text = tiny_config(task, architecture),
                          .train = {scans[0].sample(masked), scans[1].sample(masked)},
                          .validation = {scans[2].sample(masked)},
                          .device = kTwoThreads});
    CHECK(from_arrays.model.path.empty());
    anisogrid::save_model(from_arrays.model, folder / "saved.h5");
    CHECK((file_contents(folder / "saved.h5") == file_contents(from_files.model.path)));

    // Tiles that do not divide the volume.
    const anisogrid::ModelRequest on_file{
        .model = from_files.model.path, .files = {held_out}, .device = kTwoThreads, .tile = {{4, 8, 8}}};
    const auto output = anisogrid::predict({on_file, folder / "out"}).files.at(0).output;
    const char* score = task == std::string("classify") ? "mean_dice" : "rmse";
    for (const anisogrid::Model& model : {from_arrays.model, anisogrid::load_model(folder / "saved.h5")}) {
      anisogrid::ModelRequest on_arrays = on_file;
      on_arrays.model = model;
      const auto of_file = anisogrid::predict({on_arrays}).files.at(0).arrays;
      CHECK(equals_dataset<float>(of_file.at("predictions"), output, "predictions"));

      on_arrays.files.clear();
      on_arrays.samples = {scans[2].sample(masked)};
      const auto arrays = anisogrid::predict({on_arrays}).files.at(0).arrays;
      CHECK(arrays.at("predictions").axes == "czyx");
      CHECK(equals_dataset<float>(arrays.at("predictions"), output, "predictions"));
      if (task == std::string("classify"))
        CHECK(equals_dataset<uint8_t>(arrays.at("labels"), output, "labels"));
      CHECK(anisogrid::evaluate({on_arrays}).overall.figures.at(score) ==
            anisogrid::evaluate({on_file}).overall.figures.at(score));
    }
  }
}

TEST_CASE("a run on arrays can have a folder, and resumes only on the same values") {
  const ScratchFolder folder;
  Scan scan(1);
  anisogrid::TrainRequest request{.config_text = tiny_config("classify"),
                                  .train = {scan.sample(false)},
                                  .validation = {scan.sample(false)},
                                  .folder = folder / "run",
                                  .overrides = {"train.validate_every=2"},
                                  .device = kTwoThreads};
  const std::string whole = file_contents(anisogrid::train(request).model.path);
  CHECK(file_contents(folder / "run/config.toml").find("train = [\"<arrays in memory>\"]") !=
        std::string::npos);

  anisogrid::StopToken stop;
  request.folder = folder / "stopped";
  const auto stop_at_validation = [&](std::string_view line) {
    if (line.starts_with("step ")) stop.request_stop();
  };
  CHECK_THROWS_AS(anisogrid::train(request, {.log = stop_at_validation, .stop = &stop}),
                  anisogrid::Interrupted);
  request.resume = true;
  CHECK((file_contents(anisogrid::train(request).model.path) == whole));
  ++scan.interleaved[5];
  CHECK(input_error_of([&] { anisogrid::train(request); }).find("has changed: <train 0>") !=
        std::string::npos);
}

TEST_CASE("a sample's spacing and mask count, whatever the model calls its datasets") {
  const Scan scan(1);
  const anisogrid::Model model = anisogrid::train({.config_text = tiny_config("classify"),
                                                   .train = {scan.sample(false)},
                                                   .overrides = {"data.input=['t1', 'other.h5:/t2']"},
                                                   .device = kTwoThreads})
                                     .model;
  anisogrid::ModelRequest request{.model = model, .samples = {scan.sample(true)}, .device = kTwoThreads};
  const anisogrid::ResultArray labels = anisogrid::predict({request}).files.at(0).arrays.at("labels");
  CHECK(std::ranges::equal(std::span(static_cast<const uint8_t*>(labels.values.get()), Scan::kVoxels),
                           scan.mask, [](int label, int exists) { return (label == 255) == (exists == 0); }));

  const auto distance = [&](double size) {
    request.samples[0].spacing = {size, size, size};
    return anisogrid::evaluate({request}).overall.parts.at(3).at("hd95");
  };
  CHECK(distance(1) > 0);
  CHECK(distance(3) == doctest::Approx(3 * distance(1)));
}

TEST_CASE("bad samples are refused by name, and saving a model replaces only a model") {
  const ScratchFolder folder;
  const Scan scan(1);
  const anisogrid::TrainRequest good{.config_text = tiny_config("classify"),
                                     .train = {scan.sample(true), scan.sample(true)},
                                     .device = kTwoThreads};
  const auto refuses = [&](const std::string& start, const auto& spoil) {
    anisogrid::TrainRequest request = good;
    spoil(request);
    CHECK(input_error_of([&] { anisogrid::train(request); }).substr(0, start.size()) == start);
  };
  refuses("<train 1>: it has no target", [](auto& bad) { bad.train[1].target.reset(); });
  refuses("<train 0>: it has no mask", [](auto& bad) { bad.train[0].mask.reset(); });
  refuses("<train 1>:/input: its type is \"str\"", [](auto& bad) { bad.train[1].input.dtype = "str"; });
  refuses("<train 0>:/input: it is 2x-9", [](auto& bad) { bad.train[0].input.shape[1] = -9; });
  refuses("<train 0>:/target has", [](auto& bad) { bad.train[0].target->shape[0] = 8; });
  refuses("config:1: unknown key", [](auto& bad) { bad.config_text = "data.tsak = 1"; });
  refuses("`resume` needs a `folder`", [](auto& bad) { bad.resume = true; });

  const anisogrid::Model model = anisogrid::train(good).model;
  const anisogrid::ModelRequest unmasked{.model = model, .samples = {scan.sample(false)}};
  CHECK(input_error_of([&] { anisogrid::predict({unmasked}); }).starts_with("<sample 0>: it has no mask"));
  anisogrid::PredictRequest allowed{unmasked};
  allowed.overrides = {"data.mask=\"\""};
  CHECK(anisogrid::predict(allowed).files.at(0).arrays.size() == 2);

  const std::string data = file_contents(scan.write(folder / "scan.h5"));
  CHECK_THROWS_AS(anisogrid::save_model(model, folder / "scan.h5"), InputError);
  CHECK((file_contents(folder / "scan.h5") == data));
  for (int i = 0; i < 2; ++i) anisogrid::save_model(model, folder / "new/model.h5");
  anisogrid::save_model(anisogrid::load_model(folder / "new/model.h5"), folder / "copy.h5");
  CHECK((file_contents(folder / "copy.h5") == file_contents(folder / "new/model.h5")));
}

}  // namespace ag::test
