#include "storage/scans/data_files.h"

#include <bzlib.h>

#include <charconv>
#include <cstring>

#include "storage/dense_blocks.h"
#include "storage/open_file.h"

namespace ag::storage::scans {
namespace {

using Coding = DataFiles::Coding;

// Numbers that are written out in decimal.
class TextStream final : public InputStream {
 public:
  TextStream(const std::filesystem::path& path, int64_t offset, Number number)
      : path_(path), file_(path, std::ios::binary), number_(number) {
    file_.seekg(offset);
  }

  void read(std::span<std::byte> bytes) override {
    with_type(number_, [&]<class T>(T /*kind*/) {
      if constexpr (!std::is_same_v<T, Half>) {
        for (size_t i = 0; i < bytes.size(); i += sizeof(T)) {
          const T value = next<T>();
          std::memcpy(&bytes[i], &value, sizeof value);
        }
      }
    });
  }

 private:
  template <class T>
  T next() {
    constexpr int kLongestNumber = 400;
    std::string word;
    while (word.empty() || word == ",") {
      file_.width(kLongestNumber);
      if (!(file_ >> word)) refuse("{}: it is truncated, and has too few numbers", path_.string());
    }
    const char* last = word.data() + word.size() - (word.ends_with(',') ? 1 : 0);
    T value{};
    const auto [end, error] = std::from_chars(word.data() + (word.starts_with('+') ? 1 : 0), last, value);
    if (error != std::errc() || end != last)
      refuse("{}: one of its values is no {}", path_.string(), describe(NumberType{number_}));
    return value;
  }

  std::filesystem::path path_;
  std::ifstream file_;
  Number number_;
};

class Bzip2Stream final : public InputStream {
 public:
  Bzip2Stream(const std::filesystem::path& path, int64_t offset) : file_(path), offset_(offset) {
    if (BZ2_bzDecompressInit(&state_, 0, 0) != BZ_OK) throw std::bad_alloc();
  }
  Bzip2Stream(const Bzip2Stream&) = delete;
  Bzip2Stream& operator=(const Bzip2Stream&) = delete;
  ~Bzip2Stream() override { BZ2_bzDecompressEnd(&state_); }

  void read(std::span<std::byte> bytes) override {
    while (!bytes.empty()) {
      if (has_ended_)
        refuse("{}: its compressed data holds less than its header promises", file_.path().string());
      bytes = bytes.subspan(decode(bytes.first(std::min<size_t>(bytes.size(), INT_MAX))));
    }
  }

  void finish() override {
    for (std::array<std::byte, 1 << 14> rest{}; !has_ended_;) decode(rest);
  }

 private:
  size_t decode(std::span<std::byte> bytes) {
    if (state_.avail_in == 0) {
      offset_ += state_.avail_in = file_.read_some(offset_, std::as_writable_bytes(std::span(input_)));
      state_.next_in = input_.data();
    }
    const bool is_drained = state_.avail_in == 0;
    state_.next_out = reinterpret_cast<char*>(bytes.data());
    state_.avail_out = bytes.size();
    const int outcome = BZ2_bzDecompress(&state_);
    has_ended_ = outcome == BZ_STREAM_END;
    if (outcome < 0) refuse("{}: its compressed data is damaged", file_.path().string());
    if (is_drained && !has_ended_ && state_.avail_out == bytes.size())
      refuse("{}: it is truncated, and ends within its compressed data", file_.path().string());
    return bytes.size() - state_.avail_out;
  }

  OpenFile file_;
  int64_t offset_;
  std::array<char, 1 << 16> input_{};
  bz_stream state_{};
  bool has_ended_ = false;
};

// Where the encoded bytes start in a file whose share of the values takes `bytes`.
int64_t start_in(const std::filesystem::path& path, const DataFiles& files, int64_t bytes) {
  // A file that is too short is then refused as any other is.
  if (files.is_at_end) return std::max(FileStamp(path).size() - bytes, files.offset);
  if (files.lines == 0) return files.offset;
  LineReader lines(path, files.offset);
  for (int64_t i = 0; i < files.lines && lines.next();) ++i;
  return lines.offset();
}

// The shares of all the files, one after another.
class JoinedStream final : public InputStream {
 public:
  JoinedStream(DataFiles files, int64_t share, Number number)
      : files_(std::move(files)), share_(share), number_(number) {}

  void read(std::span<std::byte> bytes) override {
    while (!bytes.empty()) {
      if (left_ == 0) open_next();
      const size_t count = std::min<size_t>(bytes.size(), left_);
      part_->read(bytes.first(count));
      bytes = bytes.subspan(count);
      left_ -= static_cast<int64_t>(count);
    }
  }

  void finish() override {
    if (part_) part_->finish();
  }

 private:
  void open_next() {
    JoinedStream::finish();
    const std::filesystem::path& path = files_.paths.at(next_++);
    const int64_t start = start_in(path, files_, share_);
    left_ = share_;
    switch (files_.coding) {
      case Coding::raw: part_ = open_stream(path, Encoding::raw, start + files_.decoded_bytes); return;
      case Coding::text:
        part_ = std::make_unique<TextStream>(path, start + files_.decoded_bytes, number_);
        return;
      case Coding::gzip: part_ = open_stream(path, Encoding::gzip, start); break;
      case Coding::zlib: part_ = open_stream(path, Encoding::zlib, start); break;
      case Coding::bzip2: part_ = std::make_unique<Bzip2Stream>(path, start); break;
    }
    part_->skip(files_.decoded_bytes);
  }

  DataFiles files_;
  int64_t share_;
  Number number_;
  size_t next_ = 0;
  int64_t left_ = 0;
  std::unique_ptr<InputStream> part_;
};

// `share` is the bytes of the values that the header expects in each file.
void require_fitting_sizes(const DataFiles& files, const Scan& scan, int64_t share) {
  constexpr int64_t kDiskBlock = 512;  // old programs pad a file to a whole one
  constexpr int64_t kBestDeflateRatio = 1032;
  const bool is_deflated = files.coding == Coding::gzip || files.coding == Coding::zlib;
  // A header that skips nothing describes all of its data file. Such headers are often typed by hand.
  const bool holds_only_values = files.coding == Coding::raw && files.offset == 0 && files.lines == 0 &&
                                 files.decoded_bytes == 0 && !files.is_at_end;
  if (!is_deflated && !holds_only_values) return;
  for (const std::filesystem::path& path : files.paths) {
    const int64_t size = FileStamp(path).size();
    // Decoding would notice this too, but only after memory or disk had been set aside for the values.
    if (is_deflated && share / kBestDeflateRatio > size) {
      scan.fail("it is truncated, or its header is damaged: {} compressed bytes cannot hold {} of {}", size,
                describe(scan.shape), describe(scan.type));
    }
    if (holds_only_values && size - share >= kDiskBlock) {
      scan.fail(
          "its header describes {} bytes of {}, which has {}; check its sizes, its type of number and the "
          "bytes to skip",
          share, path.filename().string(), size);
    }
  }
}

std::unique_ptr<const BlockSource> blocks_in(const DataFiles& files, const Scan& scan, BlockCache& cache) {
  const DenseArray array{scan.path.string(), scan.stamps, scan.type, scan.shape};
  const std::filesystem::path& first = files.paths.front();
  const int64_t count = std::ssize(files.paths);
  if (value_count(scan.shape) / scan.shape.back() % count != 0)
    scan.fail("it is {}, which its {} data files cannot share equally", describe(scan.shape), count);
  const int64_t share = value_count(scan.shape) / count * static_cast<int64_t>(scan.type.bytes());
  require_fitting_sizes(files, scan, share);
  if (count == 1 && files.coding == Coding::raw)
    return file_blocks(array, first, start_in(first, files, share) + files.decoded_bytes, cache);
  return stream_blocks(
      array,
      [files, share, number = scan.type.number] {
        return std::make_unique<JoinedStream>(files, share, number);
      },
      cache);
}

// `words` are the pattern, the first and the last number, and the step.
std::vector<std::string> numbered_names(const Scan& scan, const std::vector<std::string>& words) {
  constexpr double kLargest = 1e6;
  const std::string& pattern = words.front();
  const size_t start = pattern.find('%');
  const size_t end = pattern.find_first_not_of("0123456789", start + 1);
  std::array<double, 3> range{NAN, NAN, 1};
  for (size_t i = 1; i < std::min<size_t>(words.size(), 4); ++i)
    range[i - 1] = number_in(words[i]).value_or(NAN);
  const auto is_whole = [](double number) {
    return number == std::floor(number) && std::abs(number) <= kLargest;
  };
  if (start == std::string::npos || end == std::string::npos || end - start > 3 ||
      (pattern[end] != 'd' && pattern[end] != 'i') || !std::ranges::all_of(range, is_whole) ||
      range[2] == 0) {
    scan.fail("its data files' pattern is not of the form \"slice%03d.raw FIRST LAST STEP\"");
  }
  const auto width = static_cast<size_t>(number_in(pattern.substr(start + 1, end - start - 1)).value_or(0));
  std::vector<std::string> names;
  for (int i = 0; i <= (range[1] - range[0]) / range[2]; ++i) {
    std::string digits = std::to_string(static_cast<int>(range[0] + i * range[2]));
    digits.insert(0, width - std::min(width, digits.size()), pattern[start + 1] == '0' ? '0' : ' ');
    names.push_back(std::string(pattern).replace(start, end + 1 - start, digits));
  }
  return names;
}

}  // namespace

void set_data_files(Scan& scan, DataFiles files) {
  if (files.paths.empty()) scan.fail("its header lists no data file");
  if (files.is_at_end && files.coding != Coding::raw)
    scan.fail("its header counts back from the end of the file, which works only for raw values");
  for (const std::filesystem::path& path : files.paths) {
    if (path == scan.path) continue;
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path, ignored))
      scan.fail("its data file {} is missing", path.string());
    scan.stamps.emplace_back(path);
  }
  if (files.coding == Coding::text) scan.type.swapped = false;
  scan.storage += std::array{"", ", gzip", ", zlib", ", bzip2", ", as text"}[static_cast<int>(files.coding)];
  scan.open_blocks = [files = std::move(files)](const Scan& whole, BlockCache& cache) {
    return blocks_in(files, whole, cache);
  };
}

std::vector<std::filesystem::path> data_paths(const Scan& scan, const std::string& name, LineReader& rest) {
  const std::filesystem::path folder = scan.path.parent_path();
  const std::vector<std::string> words = split(name);
  std::vector<std::string> names;
  std::error_code ignored;
  if (!words.empty() && words.front() == "LIST") {
    while (const std::optional<std::string> line = rest.next()) {
      if (!trimmed(*line).empty()) names.emplace_back(trimmed(*line));
    }
  } else if (name.find('%') != std::string::npos && !std::filesystem::exists(folder / name, ignored)) {
    names = numbered_names(scan, words);
  } else if (!name.empty()) {
    names = {name};
  }
  std::vector<std::filesystem::path> paths(names.size());
  std::ranges::transform(names, paths.begin(), [&](const std::string& each) { return folder / each; });
  return paths;
}

std::vector<std::byte> header_bytes(const std::filesystem::path& path, size_t count) {
  std::vector<std::byte> bytes(count);
  open_stream(path, is_gzip(path) ? Encoding::gzip : Encoding::raw)->read(bytes);
  return bytes;
}

}  // namespace ag::storage::scans
