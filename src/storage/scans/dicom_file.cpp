#include "storage/scans/dicom_file.h"

#include <utility>

#include "storage/byte_stream.h"
#include "storage/open_file.h"
#include "storage/scans/binary_header.h"
#include "storage/scans/text_header.h"

namespace ag::storage::scans::dicom {
namespace {

constexpr size_t kPreambleSize = 132;
constexpr uint32_t kUndefinedLength = 0xFFFF'FFFF;
constexpr uint32_t kItem = 0xFFFE'E000;
constexpr uint32_t kItemEnd = 0xFFFE'E00D;
constexpr uint32_t kSequenceEnd = 0xFFFE'E0DD;
constexpr uint32_t kSharedGroups = 0x5200'9229;
constexpr uint32_t kPerFrameGroups = 0x5200'9230;
constexpr uint32_t kPixelData = 0x7FE0'0010;
constexpr std::array kFloatPixelData{0x7FE0'0008U, 0x7FE0'0009U};

// Their elements count as those of the data set that holds them.
constexpr std::array kOpenedSequences{
    0x0018'9114U,  // MR echo
    0x0018'9117U,  // MR diffusion
    0x0018'9118U,  // cardiac synchronisation
    0x0020'9111U,  // frame content
    0x0020'9113U,  // plane position
    0x0020'9116U,  // plane orientation
    0x0028'3000U,  // modality LUT
    0x0028'9110U,  // pixel measures
    0x0028'9145U,  // pixel value transformation
    0x0054'0022U,  // detector information, where nuclear medicine keeps the position
};

// How an element's value is stored, which a file need not say.
struct Kept {
  bool is_kept = true;
  std::optional<Number> number;  // nothing for text
};

Kept how_kept(Tag tag) {
  using enum Tag;
  // clang-format off
  switch (tag) {
    case samples_per_pixel: case planar_configuration: case rows: case columns: case bits_allocated:
    case bits_stored: case high_bit: case pixel_representation: case modality_lut: case number_of_slices:
      return {true, Number::uint16};
    case temporal_position_index:
      return {true, Number::uint32};
    case effective_echo_time: case diffusion_b_value: case cardiac_trigger_delay:
      return {true, Number::float64};
    case media_sop_class: case transfer_syntax: case image_type: case sop_instance: case modality:
    case slice_thickness: case echo_time: case echo_number: case spacing_between_slices: case trigger_time:
    case frame_time: case imager_pixel_spacing: case series_instance: case series_number:
    case acquisition_number: case instance_number: case image_position: case image_orientation:
    case temporal_position: case photometric_interpretation: case number_of_frames: case pixel_spacing:
    case rescale_intercept: case rescale_slope: case frame_reference_time: case grid_frame_offsets:
    case dose_grid_scaling:
      return {};
  }
  // clang-format on
  return {false};
}

bool is_representation(std::string_view two) {
  return std::ranges::all_of(two, [](char letter) { return letter >= 'A' && letter <= 'Z'; });
}

// Reads a file from start to end. It skips through a plain one without reading.
class Cursor {
 public:
  explicit Cursor(const FileStamp& stamp) : file_(stamp.path()), size_(stamp.size()) {}

  int64_t position() const { return position_; }
  bool is_at_end() const { return !inflated_ && position_ == size_; }

  void start_inflating() {
    inflated_ = open_stream(file_.path(), Encoding::deflate, std::exchange(position_, 0));
    window_.clear();
    window_start_ = 0;
  }

  // The result lasts until the next call.
  std::string_view peek(size_t count) {
    constexpr size_t kWindow = 8 << 10;
    require(static_cast<int64_t>(count));
    const size_t used = position_ - window_start_;
    if (used + count <= window_.size()) return std::string_view(window_).substr(used, count);
    if (inflated_) inflated_->skip(static_cast<int64_t>(used - std::min(used, window_.size())));
    window_.erase(0, used);
    window_start_ = position_;
    const size_t held = window_.size();
    window_.resize(inflated_ ? count : std::min<size_t>(std::max(count, kWindow), size_ - position_));
    const std::span<std::byte> rest = std::as_writable_bytes(std::span(window_)).subspan(held);
    inflated_ ? inflated_->read(rest) : file_.read(position_ + static_cast<int64_t>(held), rest);
    return std::string_view(window_).substr(0, count);
  }

  void skip(int64_t count) {
    require(count);
    position_ += count;
  }

 private:
  void require(int64_t count) const {
    if (inflated_ || count <= size_ - position_) return;
    refuse("{}: it is truncated: an element runs to byte {}, and the file has {}", file_.path().string(),
           position_ + count, size_);
  }

  OpenFile file_;
  int64_t size_;
  std::unique_ptr<InputStream> inflated_;
  int64_t position_ = 0;
  std::string window_;
  int64_t window_start_ = 0;
};

class Parser {
 public:
  explicit Parser(const std::filesystem::path& path)
      : file_{.stamp = FileStamp(path)}, cursor_(file_.stamp) {}

  File parse() && {
    if (start_of(file_.stamp.path(), kPreambleSize).ends_with("DICM")) cursor_.skip(kPreambleSize);
    while (!cursor_.is_at_end() && cursor_.peek(2) == std::string_view("\2\0", 2))
      read_value(next(), &file_.elements, 0);
    choose_syntax();
    while (!cursor_.is_at_end() && file_.pixels.empty()) {
      const Head head = next();
      file_.has_float_pixels = std::ranges::count(kFloatPixelData, head.tag) > 0;
      head.tag == kPixelData || file_.has_float_pixels ? find_pixels(head)
                                                       : read_value(head, &file_.elements, 0);
    }
    return std::move(file_);
  }

 private:
  struct Head {
    uint32_t tag;
    uint32_t length;
    bool is_unknown = false;  // its writer did not know what it is, and kept it in the implicit form
  };

  void choose_syntax() {
    const std::string& uid = file_.text(Tag::transfer_syntax);
    file_.data_set = cursor_.position();
    if (uid == "1.2.840.10008.1.2.1.99") {
      file_.syntax = File::Syntax::deflated;
      cursor_.start_inflating();
    }
    is_big_endian_ =
        uid == "1.2.840.10008.1.2.2" || (uid.empty() && !cursor_.is_at_end() && cursor_.peek(1)[0] == 0);
    if (is_big_endian_) file_.syntax = File::Syntax::big_endian;
    // Files often name the wrong one of the two forms.
    is_explicit_ = !cursor_.is_at_end() && is_representation(cursor_.peek(6).substr(4));
  }

  uint32_t next_number(size_t size) {
    uint32_t number = 0;
    const std::string_view bytes = cursor_.peek(size);
    for (size_t i = 0; i < size; ++i)
      number = number << 8U | static_cast<uint8_t>(bytes[is_big_endian_ ? i : size - 1 - i]);
    cursor_.skip(static_cast<int64_t>(size));
    return number;
  }

  Head next() {
    const uint32_t group = next_number(2);
    const uint32_t tag = group << 16U | next_number(2);
    const std::string representation(cursor_.peek(2));
    if (!is_explicit_ || group == kItem >> 16U || !is_representation(representation))
      return {tag, next_number(4)};
    const bool is_long = std::string_view("OB OD OF OL OV OW SQ SV UC UN UR UT UV").find(representation) !=
                         std::string_view::npos;
    cursor_.skip(is_long ? 4 : 2);
    return {tag, next_number(is_long ? 4 : 2), representation == "UN"};
  }

  // Skips it if `into` is null.
  void read_value(const Head& head, Elements* into, int depth) {
    constexpr uint32_t kLongestKept = 1 << 20;
    const bool is_groups = depth == 0 && (head.tag == kSharedGroups || head.tag == kPerFrameGroups);
    if (into && (is_groups || std::ranges::count(kOpenedSequences, head.tag) > 0))
      return read_items(head, into, depth);
    if (head.length == kUndefinedLength) return read_items(head, nullptr, depth);
    const auto tag = static_cast<Tag>(head.tag);
    if (const Kept kept = how_kept(tag); into && kept.is_kept && head.length > 0) {
      if (head.length > kLongestKept) fail();
      const std::string value =
          as_text(cursor_.peek(head.length), kept.number, is_big_endian_ && !head.is_unknown);
      if (!value.empty()) into->emplace(tag, value);
    }
    cursor_.skip(head.length);
  }

  // Of a binary element, only the first number.
  static std::string as_text(std::string_view value, std::optional<Number> number, bool swapped) {
    if (!number) return std::string(trimmed(value));
    if (value.size() < size_of(*number)) return {};
    const std::span<const std::byte> bytes = std::as_bytes(std::span(value));
    return fmt::to_string(BinaryHeader{{bytes.begin(), bytes.end()}, swapped}.get({0, *number}));
  }

  // Calls `body` for each element or item up to the end of what `head` starts.
  void for_each_within(const Head& head, uint32_t delimiter, const std::function<void(const Head&)>& body) {
    const int64_t end = head.length == kUndefinedLength ? INT64_MAX : cursor_.position() + head.length;
    while (cursor_.position() < end) {
      const Head inner = next();
      if (inner.tag == delimiter) return;
      body(inner);
    }
    if (cursor_.position() > end) fail();
  }

  void read_items(const Head& head, Elements* into, int depth) {
    constexpr int kDeepest = 64;
    if (depth > kDeepest) fail();
    const std::pair outer(is_explicit_, is_big_endian_);
    if (head.is_unknown) is_explicit_ = is_big_endian_ = false;
    if (into && head.tag == kSharedGroups) into = &file_.shared;
    for_each_within(head, kSequenceEnd, [&](const Head& item) {
      if (item.tag != kItem) fail();
      if (!into && item.length != kUndefinedLength) return cursor_.skip(item.length);
      Elements* own = into && head.tag == kPerFrameGroups ? &file_.per_frame.emplace_back() : into;
      for_each_within(item, kItemEnd, [&](const Head& element) { read_value(element, own, depth + 1); });
    });
    std::tie(is_explicit_, is_big_endian_) = outer;
  }

  void find_pixels(const Head& head) {
    const auto take = [&](const Head& piece) {
      file_.pixels.push_back({cursor_.position(), piece.length});
      cursor_.skip(piece.length);
    };
    if (head.length != kUndefinedLength) return take(head);
    if (file_.syntax != File::Syntax::plain) fail();
    file_.syntax = File::Syntax::encapsulated;
    for_each_within(head, kSequenceEnd, [&](const Head& item) { item.tag == kItem ? take(item) : fail(); });
    if (file_.pixels.size() < 2) fail();
    file_.pixels.erase(file_.pixels.begin());  // the table of offsets
  }

  [[noreturn]] void fail() const {
    refuse("{}: its DICOM elements are damaged before byte {}", file_.stamp.path().string(),
           cursor_.position());
  }

  File file_;
  Cursor cursor_;
  bool is_explicit_ = true;
  bool is_big_endian_ = false;
};

}  // namespace

const std::string& File::text(Tag tag, size_t frame) const {
  static const std::string absent;
  for (const Elements* set : {frame < per_frame.size() ? &per_frame[frame] : &shared, &shared, &elements}) {
    if (const auto found = set->find(tag); found != set->end()) return found->second;
  }
  return absent;
}

std::vector<double> File::numbers(Tag tag, size_t frame, size_t count) const {
  std::vector<double> numbers;
  for (const std::string& word : split(text(tag, frame), "\\"))
    numbers.push_back(number_in(word).value_or(NAN));
  if (!std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); }) ||
      (count > 0 && !numbers.empty() && numbers.size() != count)) {
    const auto code = static_cast<uint32_t>(tag);
    refuse("{}: its element ({:04X},{:04X}) does not hold the numbers that it should", stamp.path().string(),
           code >> 16U, code & 0xFFFFU);
  }
  return numbers;
}

double File::number_or(Tag tag, double absent, size_t frame) const {
  const std::vector<double> all = numbers(tag, frame, 0);
  return all.empty() ? absent : all.front();
}

bool is_dicom(const std::filesystem::path& path) {
  const std::string start = start_of(path, kPreambleSize);
  if (start.size() < kPreambleSize) return false;
  if (start.ends_with("DICM")) return true;
  // Without a preamble, a file starts with one of the first elements of group 2 or 8, which are short.
  const bool is_big = start[0] == 0;
  const auto [group, element] = is_big ? std::pair(start[1], start[3]) : std::pair(start[0], start[2]);
  constexpr std::array<char, 6> kFirstElements{0x00, 0x01, 0x05, 0x08, 0x12, 0x16};
  const bool is_short = !is_big && start[4] != 0 && start.substr(5, 3) == std::string(3, 0);
  return (group == 2 || group == 8) && start[is_big ? 0 : 1] == 0 && start[is_big ? 2 : 3] == 0 &&
         std::ranges::count(kFirstElements, element) > 0 &&
         (is_short || is_representation(start.substr(4, 2)));
}

File read_file(const std::filesystem::path& path) { return Parser(path).parse(); }

}  // namespace ag::storage::scans::dicom
