#include "base/log.h"

#include <mutex>

namespace ag {

std::string spell_settings(std::string_view text, const std::map<std::string, std::string>& names) {
  std::string spelt;
  size_t copied = 0;
  for (size_t open = text.find('`'); open != std::string_view::npos;) {
    const size_t close = text.find('`', open + 1);
    if (close == std::string_view::npos) break;
    const auto name = names.find(std::string(text.substr(open + 1, close - open - 1)));
    if (name == names.end()) {
      open = close;
      continue;
    }
    spelt.append(text.substr(copied, open - copied)).append(name->second);
    copied = close + 1;
    open = text.find('`', copied);
  }
  return spelt.append(text.substr(copied));
}

struct Log::Sink {
  explicit Sink(anisogrid::Context given) : caller(std::move(given)) {}

  anisogrid::Context caller;
  std::mutex mutex;  // held while one of the caller's functions runs
};

Log::Log(const anisogrid::Context& caller, bool is_muted)
    : sink_(std::make_shared<Sink>(caller)), is_muted_(is_muted) {}

void Log::note(std::string_view line) const {
  if (!sink_ || is_muted_ || !sink_->caller.log) return;
  const std::scoped_lock lock(sink_->mutex);
  sink_->caller.log(spell(line));
}

Log Log::unmuted() const {
  Log log = *this;
  log.is_muted_ = false;
  return log;
}

std::string Log::spell(std::string_view text) const {
  return sink_ ? spell_settings(text, sink_->caller.setting_names) : std::string(text);
}

ProgressReporter::~ProgressReporter() {
  if (!log_.sink_ || log_.is_muted_ || !log_.sink_->caller.on_progress_end) return;
  const std::scoped_lock lock(log_.sink_->mutex);
  log_.sink_->caller.on_progress_end();
}

void ProgressReporter::report(double done, std::string status, double voxels) const {
  if (!log_.sink_ || log_.is_muted_ || !log_.sink_->caller.on_progress) return;
  const std::scoped_lock lock(log_.sink_->mutex);
  log_.sink_->caller.on_progress({done, std::move(status), voxels, clock_.seconds()});
}

}  // namespace ag
