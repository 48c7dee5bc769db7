// The anisogrid library: trains models, and applies them to files or arrays. docs/library.md has examples.
//
// A call talks to the outside only through the Context that it is given. It prints nothing and handles no
// signal, and several calls may run at once on different threads.
#pragma once

#include <array>
#include <atomic>
#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// The implementation's own types. Only the command line, which is built with the library, looks inside them.
namespace ag {
class PlanCache;
class Profiler;
struct HeldModel;
struct TrainSummary;
struct PredictedFiles;
struct EvaluatedFiles;
}  // namespace ag

namespace anisogrid {

// A fault in what the caller gave: a request, a config, data or a model.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Thrown by a call that has stopped because its StopToken asked it to.
struct Interrupted : std::exception {
  explicit Interrupted(int given_code) : code(given_code) {}
  const char* what() const noexcept override { return "stopped on request"; }

  int code;  // as given to StopToken::request_stop
};

// Asks calls to stop at their next step or tile. Unlike std::stop_source, a signal handler may use it.
class StopToken {
 public:
  // `code` must be positive. It comes back in Interrupted, and may be a signal's number.
  void request_stop(int code = 1) noexcept { code_ = code; }

  // 0 until a stop is requested.
  int code() const noexcept { return code_; }

 private:
  std::atomic<int> code_ = 0;
};

// Connects processes that share one call, as MPI does. Each process is a rank. All ranks make the same calls
// in the same order, from the thread that called the library.
//
// A rank whose library call has thrown makes no more of these calls. The caller must then end the other
// ranks, or have their next call here throw.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  // Replaces each value by its sum over all ranks.
  virtual void sum(std::span<float> values) = 0;

  // Returns the bytes of every rank, in the order of the ranks.
  virtual std::vector<std::string> all_gather(const std::string& bytes) = 0;

  // On rank 0, calls `take` with the bytes of each rank in turn. `take` does not throw.
  virtual void gather(const std::string& bytes, const std::function<void(std::string_view)>& take) = 0;
};

struct Progress {
  double done = 0;     // from 0 to 1
  std::string status;  // such as "step 20/600  loss 0.41"
  double voxels = 0;   // computed so far
  double seconds = 0;  // since the first of those voxels was begun
};

// Returns task(0), task(1) and so on up to `count`, from somewhere that a crash does no harm, such as a child
// process. A task that crashes or never ends has no result. The library runs any tasks left off the end.
using Isolation = std::function<std::vector<std::optional<std::string>>(
    size_t count, const std::function<std::string(size_t)>& task)>;

// How a call reports, is stopped and finds other processes. Every member is optional.
//
// The functions must not throw. `log` may be called from any of the call's threads, but no two of the
// functions run at the same time.
struct Context {
  std::function<void(std::string_view line)> log;

  std::function<void(const Progress&)> on_progress;
  std::function<void()> on_progress_end;  // also after a failure or a stop

  const StopToken* stop = nullptr;

  // Called with true when the call starts to write its outputs. From then on it watches `stop`, and stopping
  // it that way keeps work that ending the process would lose. Called with false if that is no longer so.
  std::function<void(bool)> on_unsaved_work;

  Communicator* communicator = nullptr;

  // Messages name a member of a request in backquotes, as in "pass `overwrite`". A program that has its own
  // word for that member lists it here, and messages use that word instead.
  std::map<std::string, std::string> setting_names;

  // `predict` and `evaluate` first open their files through this, since a damaged one can crash HDF5.
  Isolation isolate;

  ag::Profiler* profiler = nullptr;
};

struct DeviceOptions {
  std::string device = "auto";  // or "cpu", "cuda" or "cuda:N"
  int threads = 0;              // 0 for every usable core
  size_t memory = 0;            // the most bytes to use; 0 for 80% of what there is
  std::string simd;             // the CPU's instruction set; empty for the best
};

// Figures have the keys of `anisogrid evaluate --json`. One that is not defined is NaN.
using Figures = std::map<std::string, double>;

struct Scores {
  std::string name;  // of the volume; empty for the scores of several
  Figures figures;
  std::map<int64_t, Figures> parts;  // for each class, label or regressed channel
  std::map<int64_t, std::string> class_names;
  std::map<std::string, Figures> regions;  // those of data.regions, by name
};

// An array in the caller's memory, which is read where it lies. It must not change during a call.
struct ArrayView {
  const void* first = nullptr;  // the value whose indices are all 0
  std::string dtype;            // NumPy's name, such as "bool", "uint8", "int64", "float16" or "complex64"
  std::vector<int64_t> shape;   // (c,) z, y, x, unless data.axes gives another order

  // In bytes, as NumPy gives them: they may be negative, zero or unaligned. Empty for a dense array whose
  // last dimension is the fastest.
  std::vector<int64_t> strides;

  bool swapped = false;               // in the other byte order than this machine's
  std::shared_ptr<const void> owner;  // optional: is held for as long as the values may be read
};

template <class T>
requires std::integral<T> || std::floating_point<T> std::string dtype_of() {
  if (std::same_as<T, bool>) return "bool";
  return (std::floating_point<T>    ? "float"
          : std::signed_integral<T> ? "int"
                                    : "uint") +
         std::to_string(8 * sizeof(T));
}

// Of a dense array.
template <class T>
ArrayView view_of(const T* values, std::vector<int64_t> shape) {
  return {values, dtype_of<T>(), std::move(shape), {}, false, {}};
}

// A volume in memory. It takes the place of a file, whatever the config calls that file's datasets.
struct Sample {
  ArrayView input;
  std::optional<ArrayView> target;               // to train or evaluate
  std::optional<ArrayView> mask;                 // zero where there is no voxel
  std::optional<std::array<double, 3>> spacing;  // of z, y and x, in micrometres
};

// A dense array that now belongs to the caller. Its last dimension is the fastest.
struct ResultArray {
  std::shared_ptr<void> values;
  std::string dtype;
  std::vector<int64_t> shape;
  std::string axes;  // a letter for each dimension: n (samples), t, r (the steps of a rollout), c, z, y or x
};

// A trained model. One from `train` or `load_model` is held in memory, and copies share it. One that is made
// from a path only names its file, which each call then reads.
struct Model {
  Model() = default;

  template <std::convertible_to<std::filesystem::path> Path>
  // NOLINTNEXTLINE(google-explicit-constructor): a path may stand for one
  Model(Path file) : path(std::move(file)) {}

  std::filesystem::path path;  // empty if it has no file
  std::shared_ptr<const ag::HeldModel> held;
};

Model load_model(const std::filesystem::path& path);

// Replaces a model that is there, and refuses to replace any other file.
void save_model(const Model& model, const std::filesystem::path& path);

struct TrainRequest {
  std::filesystem::path config;
  std::optional<std::string> config_text;  // TOML, in place of that file
  std::vector<Sample> train;               // in place of data.train, if there are any
  std::vector<Sample> validation;          // in place of data.validation, if there are any

  // For the model, its checkpoint, metrics and report. Without it, nothing is written.
  std::filesystem::path folder;

  std::vector<std::string> overrides;  // of the config's keys, such as "train.steps=500"
  DeviceOptions device;
  bool overwrite = false;  // replace a run that is in the folder
  bool resume = false;     // go on from the folder's checkpoint, if it has one
};

struct TrainResult {
  Model model;  // its path is empty without a folder, and on ranks other than 0
  int64_t steps = 0;
  double loss = 0;                   // of the last step
  std::optional<Scores> validation;  // of the saved model
  std::shared_ptr<const ag::TrainSummary> details;
};

// If it is stopped, it saves the model and a checkpoint in its folder before it throws Interrupted.
TrainResult train(const TrainRequest& request, const Context& context = {});

// Calls of `predict` and `evaluate` that are given one cache keep their plans, memory and threads in it,
// which makes the next call with the same held models quicker. It keeps at most 1 GB, and any thread may use
// it.
std::shared_ptr<ag::PlanCache> make_plan_cache();

// What `predict` and `evaluate` are both given. Arrays of three are in the order z, y, x.
struct ModelRequest {
  Model model;
  std::vector<Model> ensemble;         // further models to average with
  std::array<bool, 3> flips{};         // the axes whose mirrorings are averaged over
  std::vector<std::string> files;      // or folders or globs
  std::vector<Sample> samples;         // in place of files
  std::vector<std::string> overrides;  // of the keys that say how data is read
  DeviceOptions device;
  std::optional<std::array<int, 3>> tile;  // by default, the quickest size that fits
  std::shared_ptr<ag::PlanCache> cache;    // optional

  // For a forecast: from each start, take this many steps, each fed with the prediction before. 0 for no
  // rollout.
  int rollout = 0;
};

// A fault in one file does not stop the others, so look at each `error`.
struct FileOutcome {
  std::filesystem::path input;   // or a sample's name, such as "<sample 0>"
  std::filesystem::path output;  // of a prediction
  std::string error;             // empty if the file has succeeded
  bool skipped = false;          // because its output was there already

  // Of a prediction without a folder: the datasets that its file would have, "predictions", "labels" and
  // "spread". Only one of several ranks gets them.
  std::map<std::string, ResultArray> arrays;

  std::filesystem::path probabilities;  // if they have a file of their own
  std::filesystem::path spread;         // of an ensemble, likewise
};

struct PredictRequest : ModelRequest {
  std::filesystem::path folder;  // for the outputs of files. Without it, they are returned in memory
  bool labels_only = false;
  std::optional<std::string> dtype;  // "float64", "float32", "float16", or "uint8" for probabilities
  std::string compression = "gzip";  // or "zstd" or "none", with an optional level as in "gzip:6"
  bool overwrite = false;
  bool skip_existing = false;  // leave outputs that this model has made from the same input

  // A format's name or extension, such as "hdf5" or "nii.gz". By default each output is in its input's
  // format.
  std::string format;

  // A file of one image holds only the labels. This writes the probabilities to a second one.
  bool probabilities = false;

  // Optional: a CSV file for the volume, centroid and bounding box of each class, or of each object.
  std::filesystem::path measure;
};

struct PredictResult {
  std::vector<FileOutcome> files;
  std::shared_ptr<const ag::PredictedFiles> details;
};

PredictResult predict(const PredictRequest& request, const Context& context = {});

struct EvaluateRequest : ModelRequest {
  std::filesystem::path table;   // optional: a CSV file for the figures of each volume
  std::filesystem::path report;  // optional: an HTML page that shows them
  bool overwrite = false;
};

// The scores are those of the files that have succeeded. Only rank 0 gets them.
struct EvaluateResult {
  // Worked out on request, since the scores of many volumes and classes take much memory. Throws
  // std::out_of_range unless `index` is below `volumes`.
  Scores volume(size_t index) const;

  std::vector<FileOutcome> files;
  Scores overall;
  size_t volumes = 0;
  std::shared_ptr<const ag::EvaluatedFiles> details;
  std::map<int64_t, Scores> rollout;  // by lead, in time steps. The other scores are of its first step
};

EvaluateResult evaluate(const EvaluateRequest& request, const Context& context = {});

struct ExportRequest {
  Model model;
  std::filesystem::path output;        // whose name ends in .onnx
  std::vector<std::string> overrides;  // such as "model.boundary=open"
  bool normalize = true;               // else the graph takes inputs that are normalised already
  bool overwrite = false;
};

void export_onnx(const ExportRequest& request, const Context& context = {});

}  // namespace anisogrid
