// The public interface, and above all that calls in one process keep out of each other's way.
#include <doctest/doctest.h>
#include <unistd.h>

#include <barrier>
#include <csignal>
#include <fstream>
#include <future>

#include "anisogrid/anisogrid.h"
#include "base/error.h"
#include "base/log.h"
#include "data/layered_rock.h"
#include "model/model_file.h"

namespace ag::test {
namespace {

namespace fs = std::filesystem;

// A temporary folder with two small volumes and a config for them.
class Project {
 public:
  Project() : folder_(fs::temp_directory_path() / ("anisogrid_library_" + std::to_string(getpid()))) {
    fs::create_directories(folder_);
    write_layered_rock(folder_ / "train.h5", {12, 14, 10}, 1);
    write_layered_rock(folder_ / "test.h5", {12, 14, 10}, 2);
    std::ofstream(folder_ / "config.toml")
        << "[data]\ntask = 'classify'\ntrain = 'train.h5'\nvalidation = 'test.h5'\n"
           "[model]\narchitecture = 'gcn'\nchannels = [8]\n[train]\nsteps = 30\nvalidate_every = 5\n";
  }
  ~Project() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  anisogrid::TrainRequest run(const std::string& name, std::vector<std::string> overrides = {}) const {
    return {.config = folder_ / "config.toml",
            .folder = folder_ / name,
            .overrides = std::move(overrides),
            .device = {.device = "cpu", .threads = 2}};
  }

  anisogrid::ModelRequest test_of(const anisogrid::Model& model) const {
    return {.model = model, .files = {folder_ / "test.h5"}, .device = {.device = "cpu", .threads = 2}};
  }

 private:
  fs::path folder_;
};

// What a run has logged and learnt.
struct RunRecord {
  std::vector<std::string> lines;
  std::vector<float> weights;
};

bool is_validation(std::string_view line) { return line.starts_with("step "); }

// `at_validation` is called on the run's thread each time that it has been validated.
RunRecord record_run(
    const anisogrid::TrainRequest& request, const std::function<void()>& at_validation = [] {},
    const anisogrid::StopToken* stop = nullptr) {
  RunRecord record;
  const auto log = [&](std::string_view line) {
    record.lines.emplace_back(line);
    if (is_validation(line)) at_validation();
  };
  Model model = open_model(anisogrid::train(request, {.log = log, .stop = stop}).model.path, {});
  model.load_parameters();
  record.weights = model.parameters;
  return record;
}

}  // namespace

TEST_CASE("two models that train at once get the weights and the log that each gets alone") {
  const Project project;
  const std::vector<std::string> other{"train.seed=5", "model.channels=[4,4]"};
  const RunRecord first = record_run(project.run("first"));
  const RunRecord second = record_run(project.run("second", other));
  REQUIRE(first.lines != second.lines);

  // The runs meet at every validation, so they overlap however the threads are scheduled.
  std::barrier meeting(2);
  const auto start = [&](const anisogrid::TrainRequest& request) {
    return std::async(std::launch::async, [&meeting, request] {
      const std::shared_ptr<void> leave(nullptr, [&](void*) { meeting.arrive_and_drop(); });
      return record_run(request, [&] { meeting.arrive_and_wait(); });
    });
  };
  auto running_first = start(project.run("first_again"));
  auto running_second = start(project.run("second_again", other));
  const RunRecord first_again = running_first.get();
  const RunRecord second_again = running_second.get();
  CHECK(first_again.weights == first.weights);
  CHECK(first_again.lines == first.lines);
  CHECK(second_again.weights == second.weights);
  CHECK(second_again.lines == second.lines);
}

TEST_CASE("a stop ends only the run that it is for, which can then resume") {
  const Project project;
  const RunRecord alone = record_run(project.run("alone"));

  // The whole life of the stopped run lies between two steps of the other.
  anisogrid::TrainRequest stopped = project.run("stopped");
  int code = 0;
  const auto run_and_stop = [&] {
    anisogrid::StopToken stop;
    try {
      record_run(
          stopped, [&] { stop.request_stop(7); }, &stop);
    } catch (const anisogrid::Interrupted& interrupted) {
      code = interrupted.code;
    }
  };
  const anisogrid::StopToken never;
  const RunRecord other = record_run(
      project.run("other"),
      [&] {
        if (code == 0) std::async(std::launch::async, run_and_stop).get();
      },
      &never);
  CHECK(code == 7);
  CHECK(other.weights == alone.weights);
  CHECK(other.lines == alone.lines);

  stopped.resume = true;
  const RunRecord resumed = record_run(stopped);
  CHECK(std::ranges::count(resumed.lines, "resuming after step 6") == 1);
  CHECK(resumed.weights == alone.weights);
}

TEST_CASE("evaluations that run at once get the scores that one gets alone") {
  const Project project;
  const anisogrid::TrainResult trained = anisogrid::train(project.run("run"));
  const anisogrid::EvaluateRequest request{project.test_of(trained.model)};
  const anisogrid::EvaluateResult alone = anisogrid::evaluate(request);
  const double dice = alone.overall.figures.at("mean_dice");
  CHECK(dice == doctest::Approx(trained.validation.value().figures.at("mean_dice")));
  CHECK(alone.volume(0).figures.at("mean_dice") == dice);
  CHECK_THROWS_AS(alone.volume(1), std::out_of_range);

  // Many rounds, since a call that forked while another held a lock would hang only now and then.
  std::vector<std::future<bool>> threads(3);
  for (std::future<bool>& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      bool agrees = true;
      for (int i = 0; i < 60; ++i)
        agrees &= anisogrid::evaluate(request).overall.figures.at("mean_dice") == dice;
      return agrees;
    });
  }
  for (std::future<bool>& thread : threads) CHECK(thread.get());
}

TEST_CASE("a call reports its progress, and leaves the process's signals alone") {
  const Project project;
  const auto handler_of = [](int number) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    return action.sa_handler;
  };
  const auto before = std::pair(handler_of(SIGINT), handler_of(SIGTERM));
  std::vector<double> done;
  int ends = 0;
  const anisogrid::Context context{
      .on_progress = [&](const anisogrid::Progress& progress) { done.push_back(progress.done); },
      .on_progress_end = [&] { ++ends; }};
  const anisogrid::TrainResult trained = anisogrid::train(project.run("run"), context);
  REQUIRE(done.size() >= 6);
  CHECK(std::ranges::is_sorted(done));
  CHECK(done.back() == 1);

  const auto files =
      anisogrid::predict({project.test_of(trained.model), project.run("out").folder}, context).files;
  CHECK(fs::exists(files.at(0).output));
  CHECK(ends == 2);
  CHECK((std::pair(handler_of(SIGINT), handler_of(SIGTERM)) == before));
}

TEST_CASE("messages name a request's settings, in the caller's words if it has any") {
  const Project project;
  const anisogrid::TrainRequest request = project.run("run", {"train.steps=1"});
  const anisogrid::TrainResult trained = anisogrid::train(request);
  const std::string taken =
      (request.folder / "checkpoint.h5").string() + " already exists; choose another folder";
  CHECK(input_error_of([&] { anisogrid::train(request); }) ==
        taken + " with `folder`, or pass `resume` or `overwrite`");
  CHECK(input_error_of([&] {
          anisogrid::train(request, {.setting_names = {{"folder", "out="}}});
        }) == taken + " with out=, or pass `resume` or `overwrite`");
  CHECK(spell_settings("a`b.h5: `x`, `y` or `x` `", {{"x", "-x"}}) == "a`b.h5: -x, `y` or -x `");

  CHECK(input_error_of([] { anisogrid::train({}); }) == "`config` needs a path");
  anisogrid::EvaluateRequest bad{project.test_of(trained.model)};
  bad.tile = {4, 0, 4};
  CHECK(input_error_of([&] { anisogrid::evaluate(bad); }).starts_with("`tile`"));
  bad.tile.reset();
  bad.device.threads = -1;
  CHECK(input_error_of([&] { anisogrid::evaluate(bad); }).starts_with("`threads` -1"));
}

}  // namespace ag::test
