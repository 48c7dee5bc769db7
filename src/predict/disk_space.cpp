#include "predict/disk_space.h"

#include "base/error.h"
#include "base/text.h"

namespace ag {
namespace {

namespace fs = std::filesystem;

class Disk {
 public:
  Disk(const Model& model, const PredictRequest& request, const Ranks& ranks)
      : folder_(fs::absolute(request.folder)), compresses_(request.format.compression.level > 0) {
    std::error_code ignored;
    while (!fs::exists(folder_, ignored) && folder_.has_relative_path()) folder_ = folder_.parent_path();
    // All ranks must fail the same files.
    free_ = static_cast<double>(ranks.all_gather(fs::space(folder_, ignored).available).front());
    for (const OutputDataset& dataset : output_datasets(model, request.format)) {
      const auto bytes = static_cast<double>(dataset.voxel_bytes());
      voxel_bytes_ += bytes;
      least_voxel_bytes_ += !compresses_ ? bytes : dataset.is_labels ? bytes / 1000 : bytes / 10;
    }
  }

  // `freed` is the size of the outputs that are replaced on the way.
  bool surely_holds(double voxels, double freed) const { return voxels * voxel_bytes_ <= free_ + freed; }
  bool may_hold(double voxels, double freed) const { return voxels * least_voxel_bytes_ <= free_ + freed; }

  std::string shortage(double voxels) const {
    return fmt::format("{}{}, and {} has {} free", describe_bytes(static_cast<size_t>(voxels * voxel_bytes_)),
                       compresses_ ? " before compression" : "", folder_.string(),
                       describe_bytes(static_cast<size_t>(free_)));
  }

 private:
  fs::path folder_;
  bool compresses_;
  double free_ = 0;
  double voxel_bytes_ = 0;
  double least_voxel_bytes_ = 0;  // if they compress very well
};

}  // namespace

void check_disk_space(PredictedFiles& batch, const Model& model, const PredictRequest& request,
                      const Context& context) {
  constexpr const char* kAdvice = "make room, or write less with `labels_only` or `dtype`";
  const Disk disk(model, request, context.ranks);
  double freed = 0;
  for (size_t i = 0; batch.files.size() > 1 && i < batch.files.size(); ++i) {
    std::error_code error;
    const uintmax_t size = fs::file_size(batch.outputs[i], error);
    if (batch.files[i].is_pending() && !error) freed += static_cast<double>(size);
  }
  freed = context.ranks.all_gather(freed).front();
  const auto may_fit = [&](const BatchFile& file) {
    return file.is_pending() && disk.may_hold(file.pending_voxels(), freed);
  };
  const bool any_may_fit = std::ranges::any_of(batch.files, may_fit);
  double voxels = 0;
  for (BatchFile& file : batch.files) {
    if (any_may_fit && file.is_pending() && !may_fit(file))
      file.fail(fmt::format("its output takes {}; {}", disk.shortage(file.pending_voxels()), kAdvice),
                context.log);
    voxels += file.pending_voxels();
  }
  if (!disk.may_hold(voxels, freed)) refuse("the outputs take {}; {}", disk.shortage(voxels), kAdvice);
  if (!disk.surely_holds(voxels, freed))
    context.log.note("warning: the outputs take " + disk.shortage(voxels));
}

}  // namespace ag
