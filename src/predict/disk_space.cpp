#include "predict/disk_space.h"

#include "base/error.h"
#include "base/text.h"

namespace ag {
namespace {

namespace fs = std::filesystem;

struct OutputBytes {
  double plain = 0;
  double least = 0;  // if they compress very well
};

OutputBytes output_bytes(const BatchFile& file, const Model& model, const OutputFormat& format) {
  OutputBytes all;
  for (const OutputDataset& dataset : output_datasets(model, format)) {
    const double bytes = file.pending_voxels() * static_cast<double>(dataset.voxel_bytes());
    all.plain += bytes;
    all.least += format.compression.level == 0 ? bytes : dataset.is_labels ? bytes / 1000 : bytes / 10;
  }
  return all;
}

class Disk {
 public:
  Disk(const PredictRequest& request, const Ranks& ranks)
      : folder_(fs::absolute(request.folder)), compresses_(request.output.compression.level > 0) {
    std::error_code ignored;
    while (!fs::exists(folder_, ignored) && folder_.has_relative_path()) folder_ = folder_.parent_path();
    // All ranks must fail the same files.
    free_ = static_cast<double>(ranks.all_gather(fs::space(folder_, ignored).available).front());
  }

  // `freed` is the size of the outputs that are replaced on the way.
  bool surely_holds(const OutputBytes& bytes, double freed) const { return bytes.plain <= free_ + freed; }
  bool may_hold(const OutputBytes& bytes, double freed) const { return bytes.least <= free_ + freed; }

  std::string shortage(const OutputBytes& bytes) const {
    return fmt::format("{}{}, and {} has {} free", describe_bytes(static_cast<size_t>(bytes.plain)),
                       compresses_ ? " before compression" : "", folder_.string(),
                       describe_bytes(static_cast<size_t>(free_)));
  }

 private:
  fs::path folder_;
  bool compresses_;
  double free_ = 0;
};

}  // namespace

void check_disk_space(PredictedFiles& batch, const Model& model, const PredictRequest& request,
                      const Context& context) {
  constexpr const char* kAdvice = "make room, or write less with `labels_only` or `dtype`";
  const Disk disk(request, context.ranks);
  double freed = 0;
  for (size_t i = 0; batch.files.size() > 1 && i < batch.files.size(); ++i) {
    std::error_code error;
    const uintmax_t size = fs::file_size(batch.outputs[i], error);
    if (batch.files[i].is_pending() && !error) freed += static_cast<double>(size);
  }
  freed = context.ranks.all_gather(freed).front();
  const auto bytes_of = [&](size_t i) { return output_bytes(batch.files[i], model, batch.formats[i]); };
  const auto may_fit = [&](size_t i) {
    return batch.files[i].is_pending() && disk.may_hold(bytes_of(i), freed);
  };
  bool any_may_fit = false;
  for (size_t i = 0; i < batch.files.size(); ++i) any_may_fit |= may_fit(i);
  OutputBytes all;
  for (size_t i = 0; i < batch.files.size(); ++i) {
    if (any_may_fit && batch.files[i].is_pending() && !may_fit(i))
      batch.files[i].fail(fmt::format("its output takes {}; {}", disk.shortage(bytes_of(i)), kAdvice),
                          context.log);
    all.plain += bytes_of(i).plain;
    all.least += bytes_of(i).least;
  }
  if (!disk.may_hold(all, freed)) refuse("the outputs take {}; {}", disk.shortage(all), kAdvice);
  if (!disk.surely_holds(all, freed)) context.log.note("warning: the outputs take " + disk.shortage(all));
}

}  // namespace ag
