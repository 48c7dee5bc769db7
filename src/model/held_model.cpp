#include "model/held_model.h"

#include <fstream>

#include "base/atomic_file.h"
#include "base/error.h"
#include "config/reader.h"
#include "config/writer.h"
#include "model/private_names.h"

namespace ag {

std::shared_ptr<const HeldModel> hold_trained(Model model) {
  // It still knows its datasets' files, as the model in a run's folder does.
  const DataConfig& trained = model.config->data;
  Config config = without_file_names(model.config);
  DataConfig& data = config.data;
  std::tie(data.input, data.target, data.mask) = std::tie(trained.input, trained.target, trained.mask);
  data.validation_target = trained.validation_target;
  model.config = ResolvedConfig(std::move(config));
  return std::make_shared<const HeldModel>(HeldModel{.model = std::move(model)});
}

std::shared_ptr<const HeldModel> hold_file(const std::filesystem::path& path) {
  const storage::FileStamp stamp(path);
  HeldModel held{.model = open_model(path, {})};
  held.model.load_parameters();
  held.file.resize(std::max<int64_t>(stamp.size(), 0));
  const bool is_read =
      !std::ifstream(path, std::ios::binary).read(held.file.data(), std::ssize(held.file)).fail();
  stamp.require_unchanged();
  if (!is_read) refuse("cannot read {}", path.string());
  return std::make_shared<const HeldModel>(std::move(held));
}

void save_held(const HeldModel& held, const std::filesystem::path& path) {
  require_ordinary(path);
  if (storage::FileStamp(path).size() > 0 && !input_error_of([&] { open_model(path, {}); }).empty())
    refuse("{} would be replaced, but it is not a model; move it, or choose another name", path.string());
  make_output_folder(std::filesystem::absolute(path).parent_path());
  if (held.file.empty()) return save_model(held.model, path);
  write_text(path, held.file);
}

Model open_given_model(const anisogrid::Model& given, std::span<const std::string> overrides) {
  if (!given.held) return open_model(given.path, overrides);
  Model model = given.held->model;
  model.config = ResolvedConfig(parse_config(format_config(model.config, "."), model_name(given) + ":config",
                                             overrides, ConfigUse::apply));
  require_known_channels(model);
  return model;
}

std::string model_name(const anisogrid::Model& given) {
  return given.path.empty() ? "<model in memory>" : given.path.string();
}

}  // namespace ag
