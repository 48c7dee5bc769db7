// A model that the library's caller keeps in memory. It behaves as its file would.
#pragma once

#include "model/model_file.h"

namespace ag {

struct HeldModel {
  Model model;       // with its parameters
  std::string file;  // the bytes that it was loaded from, if it was, so that saving keeps its format
};

std::shared_ptr<const HeldModel> hold_trained(Model model);
std::shared_ptr<const HeldModel> hold_file(const std::filesystem::path& path);

// Replaces a model that is there, and refuses to replace anything else.
void save_held(const HeldModel& held, const std::filesystem::path& path);

// As open_model(), whether the caller holds the model or only names its file.
Model open_given_model(const anisogrid::Model& given, std::span<const std::string> overrides);

// For messages: its path, if it has one.
std::string model_name(const anisogrid::Model& given);

}  // namespace ag
