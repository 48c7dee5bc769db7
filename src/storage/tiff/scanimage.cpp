#include "storage/tiff/scanimage.h"

#include <cmath>

#include "base/error.h"
#include "base/text.h"

namespace ag::storage::tiff {
namespace {

// The frames of one volume, in the order in which they are saved.
struct Sweep {
  int64_t frames() const { return slices * repeats + flyback; }

  int64_t slices = 1;
  int64_t repeats = 1;  // of each slice, before the focus moves on
  int64_t flyback = 0;  // which are taken while it returns, and show no plane
};

// Since its version of 2016 they are in the Software tag. Before, they were in the description.
class ScanImageSettings {
 public:
  explicit ScanImageSettings(const File& file) : file_(file) {}

  int64_t channels() const {
    if (const auto saved = count("numberOfChannelsSave")) return *saved;
    return std::max({length_of("channelSave"), length_of("channelsSave"), int64_t{1}});
  }

  // Nothing if the settings do not say.
  std::optional<Sweep> sweep(int64_t frames) const {
    if (text("hStackManager.enable") == "false") return Sweep();
    if (const auto slices = count("hStackManager.actualNumSlices")) return sweep_since_2019(*slices);
    if (const auto slices = count("hStackManager.numSlices")) return sweep_since_2015(*slices);
    const auto slices = count("stackNumSlices") ? count("stackNumSlices") : count("numberOfZSlices");
    if (!slices) return {};
    if (*slices > 1 && *slices != frames)
      fail(fmt::format("its {} are not one for each of its {} slices", count_of(frames, "frame"), *slices));
    return Sweep{*slices};
  }

  // A long recording is cut into files after any frame.
  void require_whole(const Sweep& sweep, int64_t frames) const {
    if (sweep.frames() == 1) return;
    const int64_t first = averaged() == 1 ? count("frameNumberAcquisition").value_or(1) : 1;
    if ((first - 1) % sweep.frames() != 0)
      fail(fmt::format("it starts at frame {}, within a volume of {} frames", first, sweep.frames()));
    const int64_t rest = frames % sweep.frames();
    if (rest != 0 && rest < sweep.slices * sweep.repeats)
      fail(fmt::format("it has {}, and each volume takes {}", count_of(frames, "frame"), sweep.frames()));
  }

 private:
  [[noreturn]] void fail(std::string_view fault) const {
    refuse("{}: ScanImage saved it, but {}; save its whole volumes as a hyperstack or an OME-TIFF",
           file_.path().string(), fault);
  }

  // Of the setting whose name ends so. Empty if there is none.
  std::string_view text(std::string_view name) const {
    for (const std::string_view all :
         {std::string_view(file_.software), std::string_view(file_.description())}) {
      for (size_t at = all.find(name); at != std::string_view::npos; at = all.find(name, at + 1)) {
        const size_t end = at + name.size();
        const std::string_view rest = trimmed(all.substr(end, all.find_first_of("\r\n", end) - end));
        if (rest.starts_with('=') && (at == 0 || std::isalnum(static_cast<unsigned char>(all[at - 1])) == 0))
          return trimmed(rest.substr(1));
      }
    }
    return {};
  }

  // Nothing unless it is a positive whole number, which "Inf" and "[]" are not.
  std::optional<int64_t> count(std::string_view name) const {
    const double number = number_in(std::string(text(name))).value_or(0);
    if (number < 1 || number > INT32_MAX || number != std::trunc(number)) return {};
    return static_cast<int64_t>(number);
  }

  // Of a list such as "[1;2]".
  int64_t length_of(std::string_view name) const {
    constexpr std::string_view kBetween = "[]; ,";
    const std::string_view list = text(name);
    int64_t length = 0;
    for (size_t at = list.find_first_not_of(kBetween); at != std::string_view::npos;
         at = list.find_first_not_of(kBetween, list.find_first_of(kBetween, at))) {
      ++length;
    }
    return length;
  }

  bool is_fast() const { return text("hFastZ.enable") == "true" || text("hFastZ.enable") == "1"; }
  int64_t averaged() const { return count("hScan2D.logAverageFactor").value_or(1); }

  // From the frames that are scanned, before any are averaged.
  Sweep saved(int64_t slices, int64_t repeats, int64_t flyback) const {
    if (repeats < 1 || repeats % averaged() != 0 || flyback < 0 || (flyback > 0 && averaged() > 1))
      fail("its settings do not say which of its frames belong to which slice");
    return {slices, repeats / averaged(), flyback};
  }

  Sweep sweep_since_2015(int64_t stated) const {
    const int64_t slices =
        count("hStackManager.slicesPerAcq")
            .value_or(is_fast() ? std::max(stated, length_of("hStackManager.zs")) : stated);
    if (!is_fast())
      return slices == 1 ? Sweep() : saved(slices, count("hStackManager.framesPerSlice").value_or(0), 0);
    const int64_t frames = count("hFastZ.numFramesPerVolume")
                               .value_or(slices + count("hFastZ.numDiscardFlybackFrames").value_or(0));
    return frames == 1 ? Sweep() : saved(slices, 1, frames - slices);
  }

  Sweep sweep_since_2019(int64_t slices) const {
    const std::string_view mode = text("hStackManager.stackMode");
    if (!mode.empty() && mode != "'slow'" && mode != "'fast'")
      fail(fmt::format("the order of its frames in the stackMode {:.20} is not known", mode));
    const bool moves_fast = mode.empty() ? is_fast() : mode == "'fast'";
    const int64_t shown = count("hStackManager.numFramesPerVolume").value_or(slices);
    const int64_t flyback = count("hStackManager.numFramesPerVolumeWithFlyback").value_or(shown) - shown;
    if (slices == 1 && flyback == 0) return {};
    if (moves_fast) return saved(slices, shown % slices == 0 ? shown / slices : 0, flyback);
    return saved(slices, count("hStackManager.framesPerSlice").value_or(0), flyback);
  }

  const File& file_;
};

}  // namespace

bool is_scanimage(const File& file) {
  return file.software.starts_with("SI.") || file.description().starts_with("state.") ||
         file.description().find("scanimage.SI") != std::string::npos;
}

void lay_out_scanimage(const File& file, Series& series) {
  const ScanImageSettings settings(file);
  const int64_t pages = std::ssize(series.planes);
  const int64_t channels = settings.channels();
  if (pages % channels != 0) {
    refuse("{}: ScanImage saved {} channels of each frame, but the file has {}", file.path().string(),
           channels, count_of(pages, "page"));
  }
  const int64_t frames = pages / channels;
  const Sweep sweep = settings.sweep(frames).value_or(Sweep{frames});
  settings.require_whole(sweep, frames);
  const int64_t times = (frames + sweep.flyback) / sweep.frames() * sweep.repeats;
  std::vector<Plane> planes;
  for (int64_t t = 0; t < times; ++t) {
    for (int64_t z = 0; z < sweep.slices; ++z) {
      const int64_t frame = t / sweep.repeats * sweep.frames() + z * sweep.repeats + t % sweep.repeats;
      const auto first = series.planes.begin() + frame * channels;
      planes.insert(planes.end(), first, first + channels);
    }
  }
  series.source = "its ScanImage settings";
  series.planes = std::move(planes);
  series.lay_out({{'t', times}, {'z', sweep.slices}, {'c', channels}});
}

}  // namespace ag::storage::tiff
