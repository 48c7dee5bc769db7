#include "api/requests.h"

#include <algorithm>
#include <charconv>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace ag {
namespace {

void require_path(std::filesystem::path& path, std::string_view setting) {
  if (path.empty()) refuse("`{}` needs a path", setting);
  path = without_detours(path);
}

void tidy_optional_path(std::filesystem::path& path) {
  if (!path.empty()) path = without_detours(path);
}

void check_device(const DeviceOptions& device) {
  if (device.threads < 0 || device.threads > kMostThreads)
    refuse("`threads` {}: expected 1 to {}, or 0 for every usable core", device.threads, kMostThreads);
}

void check_model_request(ModelRequest& request) {
  if (!request.model.held) require_path(request.model.path, "model");
  if (request.files.empty() == request.samples.empty()) refuse("give either `files` or `samples`");
  if (request.tile && !is_within_limits(*request.tile)) {
    refuse("`tile` {}: expected lengths from 1 to {}, and at most {} voxels", describe(*request.tile),
           kLongestAxis, kMostVoxels);
  }
  if (request.rollout < 0 || request.rollout > kLongestRollout)
    refuse("`rollout` {}: expected 1 to {} steps", request.rollout, kLongestRollout);
  check_device(request.device);
}

storage::Number parse_number(const std::string& text) {
  for (const storage::Number number : {storage::Number::float64, storage::Number::float32,
                                       storage::Number::float16, storage::Number::uint8}) {
    if (text == storage::kNumberNames.at(static_cast<size_t>(number))) return number;
  }
  refuse("`dtype` {}: expected float64, float32, float16 or uint8", text);
}

storage::Compression parse_compression(const std::string& text) {
  if (text == "none") return {.level = 0};
  const std::string name = text.substr(0, text.find(':'));
  storage::Compression compression{.codec = name == "zstd" ? storage::Filter::zstd : storage::Filter::gzip};
  // from_chars leaves the level as it is if there are no digits, or too many.
  if (name != text) compression.level = 0;
  const char* end = text.data() + text.size();
  const bool parsed =
      name == text || std::from_chars(text.data() + name.size() + 1, end, compression.level).ptr == end;
  if ((name != "gzip" && name != "zstd") || !parsed || compression.level < 1 ||
      compression.level > (name == "zstd" ? 19 : 9)) {
    refuse("`compression` {}: expected none, gzip, zstd, gzip:1 to gzip:9, or zstd:1 to zstd:19", text);
  }
  return compression;
}

}  // namespace

anisogrid::TrainRequest checked(anisogrid::TrainRequest request) {
  if (request.config_text && !request.config.empty()) refuse("give either `config` or `config_text`");
  if (!request.config_text) require_path(request.config, "config");
  if (request.resume && request.folder.empty()) refuse("`resume` needs a `folder`");
  tidy_optional_path(request.folder);
  check_device(request.device);
  return request;
}

anisogrid::EvaluateRequest checked(anisogrid::EvaluateRequest request) {
  check_model_request(request);
  tidy_optional_path(request.table);
  tidy_optional_path(request.report);
  return request;
}

PredictRequest checked(anisogrid::PredictRequest request) {
  OutputFormat format{.labels_only = request.labels_only,
                      .compression = parse_compression(request.compression),
                      .probabilities = request.probabilities,
                      .rollout = request.rollout};
  if (request.dtype) format.number = parse_number(*request.dtype);
  check_model_request(request);
  if (!request.samples.empty() && !request.folder.empty())
    refuse("the predictions of `samples` are returned in memory; leave out `folder`");
  tidy_optional_path(request.folder);
  tidy_optional_path(request.measure);
  if (request.labels_only && request.probabilities) refuse("give either `labels_only` or `probabilities`");
  if (request.folder.empty() && !request.format.empty()) refuse("`format` needs a `folder`");
  const OutputKind kind = request.format.empty() ? OutputKind() : output_kind_named(request.format);
  if (request.folder.empty()) format.compression.level = 0;
  return {std::move(request), format, kind};
}

}  // namespace ag
