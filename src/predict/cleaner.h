// Applies predict.clean_up, or finds objects, between the predictor and a command's task. Either depends on
// the whole volume, so the labels of its tiles are held back until the last one has come. The task then gets
// each tile twice: at once with only its planes, if it needs those, and at the end with only its labels or
// objects, on the file's home rank.
#pragma once

#include "predict/batch_task.h"
#include "predict/held_labels.h"

namespace ag {

class Cleaner {
 public:
  // `needs` are the command's own. An ensemble drops only as much as the mildest of its models does.
  Cleaner(std::span<const Model> models, const TileNeeds& needs, std::span<const BatchFile> files,
          size_t memory);

  bool is_on() const { return rule_.drops_any() || finds_objects(); }

  // Those of the command and the clean-up together.
  TileNeeds needs() const;

  // This must outlive the tasks.
  FileTaskMaker before(FileTaskMaker make_task, const Workers& workers) const;

  // For one volume, if it is on.
  std::unique_ptr<HeldLabels> hold(const Volume& volume, const Partition& tiles) const;

 private:
  class CleanedFile;
  class CleanedVolume;

  bool finds_objects() const { return model_.config->data.finds_objects(); }

  const Model& model_;
  ComponentRule rule_;
  TileNeeds needs_;
  size_t reserved_bytes_ = 0;
};

}  // namespace ag
