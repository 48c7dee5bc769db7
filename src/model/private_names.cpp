#include "model/private_names.h"

#include "base/error.h"
#include "config/reader.h"
#include "config/writer.h"
#include "data/case_files.h"
#include "data/formats.h"
#include "data/usual_names.h"

namespace ag {
namespace {

constexpr std::string_view kWithheldFile = "{file}";
constexpr std::string_view kWithheldBeside = "{file beside}";  // for a pattern with {stem}

bool has_stem(const std::string& pattern) { return pattern.find(kStemPlace) != std::string::npos; }

// The text around {case} or {stem} is the same for every case, but all of them may be one patient's.
bool has_only_generic_words(const std::filesystem::path& pattern) {
  std::string text =
      (format_by_extension(pattern) ? pattern.parent_path() / stem_of(pattern) : pattern).string();
  for (const std::string_view place : {kCasePlace, kSplitPlace, kStemPlace}) {
    for (size_t at = text.find(place); at != std::string::npos; at = text.find(place))
      text.replace(at, place.size(), "/");
  }
  return is_generic_text(text);
}

bool reveals_nothing(const std::filesystem::path& pattern) {
  if ((has_case(pattern.string()) || has_stem(pattern.string())) && !has_only_generic_words(pattern))
    return false;
  for (const std::filesystem::path& part : pattern) {
    std::string name = part.string();
    if (has_case(name) || has_stem(name)) return true;
    if (name.ends_with(kSplitPlace)) name.resize(name.size() - kSplitPlace.size());
    if (name != ".." && !is_generic_folder(name)) break;
  }
  return pattern.empty();
}

std::string without_file_name(const std::string& spec) {
  if (reveals_nothing(file_pattern_of(spec))) return spec;
  const size_t colon = spec.find(":/");
  if (colon != std::string::npos) return std::string(kWithheldFile) + spec.substr(colon);
  // A sole input that is a bare "{file}" stands for the file that is given, which this is not.
  return std::string(has_stem(spec) ? kWithheldBeside : kWithheldFile);
}

bool lacks_file(const std::string& spec) {
  return spec.starts_with(kWithheldFile) || spec == kWithheldBeside;
}

bool lacks_files(const DataConfig& data) {
  return std::ranges::any_of(data.input, lacks_file) || std::ranges::any_of(data.target, lacks_file) ||
         std::ranges::any_of(data.validation_target, lacks_file) || lacks_file(data.mask);
}

// The folder's resolved config, if it is the one that `stored` was made from.
std::optional<Config> config_of_run(const Config& stored, const std::filesystem::path& folder) {
  for (const char* name : {"config.resolved.toml", "config.toml"}) {
    Config run;
    const std::string problem =
        input_error_of([&] { run = read_request(folder / name, {}, ConfigUse::train).config; });
    run.clean_up = stored.clean_up;  // which the run may have chosen
    if (problem.empty() && format_config(without_file_names(run), ".") == format_config(stored, "."))
      return run;
  }
  return {};
}

}  // namespace

Config without_file_names(Config config) {
  DataConfig& data = config.data;
  data.train.clear();
  config.train.start_from.reset();
  if (!data.validation.empty()) {
    data.validation.clear();
    // A config may not have these without validation.
    config.train.validate_every.reset();
    config.train.patience.reset();
  }
  for (std::vector<std::string>* specs : {&data.input, &data.target, &data.validation_target})
    std::ranges::transform(*specs, specs->begin(), without_file_name);
  data.mask = without_file_name(data.mask);
  return config;
}

void recall_file_names(Config& config, const Config& stored, const std::filesystem::path& model) {
  if (!lacks_files(config.data)) return;
  const std::optional<Config> found = config_of_run(stored, model.parent_path());
  if (!found) {
    // A sole input needs no pattern: it is each file that is given.
    if (config.data.input.size() == 1 && config.data.input.front() == kWithheldFile)
      config.data.input.front() = kCasePlace;
    return;
  }
  const Config& run = *found;
  if (config.data.input == stored.data.input) config.data.input = run.data.input;
  if (config.data.target == stored.data.target) config.data.target = run.data.target;
  if (config.data.validation_target == stored.data.validation_target)
    config.data.validation_target = run.data.validation_target;
  if (config.data.mask == stored.data.mask) config.data.mask = run.data.mask;
}

void require_file_names(const DataConfig& data, bool with_target) {
  const auto require = [](std::string_view key, const std::string& spec) {
    if (!lacks_file(spec)) return;
    refuse(
        "the model's {0} has \"{1}\", since a model holds no file names; name the file with `overrides` "
        "{0}=FILE{2}, or "
        "keep the model beside its run's config.toml",
        key, spec, spec.substr(spec.find('}') + 1));
  };
  for (const std::string& spec : data.input) require("data.input", spec);
  require("data.mask", data.mask);
  if (!with_target) return;
  for (const std::string& spec : data.validation_target) require("data.validation_target", spec);
  if (!data.validation_target.empty()) return;
  for (const std::string& spec : data.target) require("data.target", spec);
}

}  // namespace ag
