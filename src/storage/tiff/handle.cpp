#include "storage/tiff/handle.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>

namespace ag::storage::tiff {
namespace {

// Keeps the library from calling its global handler too, which prints.
constexpr int kHandled = 1;

std::string message_of(const char* format, va_list arguments) {
  std::array<char, 256> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  return text.data();
}

}  // namespace

Handle::Handle(const std::filesystem::path& path, const char* mode) {
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                 TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_warning, this);
  file_ = TIFFOpenExt(path.c_str(), mode, options.get());
}

Handle::~Handle() {
  if (file_) TIFFClose(file_);
}

int Handle::on_error(TIFF* /*file*/, void* self, const char* /*module*/, const char* format,
                     va_list arguments) {
  std::string& error = static_cast<Handle*>(self)->error_;
  if (error.empty()) error = message_of(format, arguments);
  return kHandled;
}

// Most warnings are of private tags. But the JPEG and fax codecs only warn when they make up values.
int Handle::on_warning(TIFF* /*file*/, void* self, const char* /*module*/, const char* format,
                       va_list arguments) {
  constexpr std::array kSignsOfDamage{"Corrupt JPEG", "Premature", "Line length mismatch", "Bad code"};
  Handle& handle = *static_cast<Handle*>(self);
  const std::string message = message_of(format, arguments);
  const auto has = [&](const char* words) { return message.find(words) != std::string::npos; };
  handle.has_lost_tag_ |= has("IO error");
  if (handle.error_.empty() && std::ranges::any_of(kSignsOfDamage, has)) handle.error_ = message;
  return kHandled;
}

}  // namespace ag::storage::tiff
