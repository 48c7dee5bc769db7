// ISA-L does the work, since libdeflate takes only whole buffers and zlib is several times slower.
#include "storage/byte_stream.h"

#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "base/error.h"
#include "storage/open_file.h"

namespace ag::storage {
namespace {

constexpr size_t kStreamBuffer = 256 << 10;
constexpr size_t kLongestCall = 1 << 30;  // ISA-L counts in 32 bits
constexpr std::array kGzipStart{std::byte{0x1F}, std::byte{0x8B}};

// ISA-L takes no pointer to const.
uint8_t* as_isal_bytes(const std::byte* bytes) {
  return reinterpret_cast<uint8_t*>(const_cast<std::byte*>(bytes));  // NOLINT
}

bool has_gzip_at(const OpenFile& file, int64_t offset) {
  std::array<std::byte, 2> start{};
  return file.read_some(offset, start) == start.size() && start == kGzipStart;
}

class RawStream final : public InputStream {
 public:
  RawStream(const std::filesystem::path& path, int64_t offset) : file_(path), offset_(offset) {}

  void read(std::span<std::byte> bytes) override {
    file_.read(offset_, bytes);
    offset_ += std::ssize(bytes);
  }

 private:
  OpenFile file_;
  int64_t offset_;
};

class InflatedStream final : public InputStream {
 public:
  InflatedStream(const std::filesystem::path& path, Encoding encoding, int64_t offset)
      : file_(path), encoding_(encoding), offset_(offset) {
    start_member();
  }

  void read(std::span<std::byte> bytes) override {
    for (size_t done = 0; done < bytes.size();) {
      if (has_ended()) {
        refuse("{}: its compressed data holds only {} bytes, which is less than its header promises",
               file_.path().string(), total_);
      }
      done += inflate(bytes.subspan(done, std::min(bytes.size() - done, kLongestCall)));
    }
  }

  void finish() override {
    std::array<std::byte, 1 << 14> rest{};
    while (state_.block_state != ISAL_BLOCK_FINISH) inflate(rest);
  }

 private:
  void start_member() {
    isal_inflate_init(&state_);
    state_.crc_flag = encoding_ == Encoding::gzip   ? ISAL_GZIP
                      : encoding_ == Encoding::zlib ? ISAL_ZLIB
                                                    : ISAL_DEFLATE;
    // ISA-L cannot take a gzip header in pieces, so the first piece must be long enough for a file's name.
    refill(16 << 10);
  }

  void refill(size_t bytes) {
    input_.resize(bytes);
    state_.avail_in = file_.read_some(offset_, input_);
    state_.next_in = as_isal_bytes(input_.data());
    offset_ += state_.avail_in;
  }

  // Goes on to the next gzip member, if there is one.
  bool has_ended() {
    if (state_.block_state != ISAL_BLOCK_FINISH) return false;
    const int64_t next = offset_ - state_.avail_in - state_.read_in_length / 8;
    if (encoding_ != Encoding::gzip || !has_gzip_at(file_, next)) return true;
    offset_ = next;
    start_member();
    return false;
  }

  size_t inflate(std::span<std::byte> bytes) {
    if (state_.avail_in == 0) refill(kStreamBuffer);
    const bool is_drained = state_.avail_in == 0;
    state_.next_out = as_isal_bytes(bytes.data());
    state_.avail_out = bytes.size();
    if (const int outcome = isal_inflate(&state_); outcome != ISAL_DECOMP_OK) {
      refuse("{}: its compressed data is damaged{}", file_.path().string(),
             outcome == ISAL_INCORRECT_CHECKSUM ? ", since its checksum is wrong" : "");
    }
    const size_t count = bytes.size() - state_.avail_out;
    if (is_drained && count == 0 && state_.block_state != ISAL_BLOCK_FINISH)
      refuse("{}: it is truncated, and ends within its compressed data", file_.path().string());
    total_ += count;
    return count;
  }

  OpenFile file_;
  Encoding encoding_;
  int64_t offset_;  // of the first byte that has not been fetched
  size_t total_ = 0;
  std::vector<std::byte> input_;
  inflate_state state_{};
};

}  // namespace

void InputStream::skip(int64_t count) {
  std::vector<std::byte> ignored(std::clamp<int64_t>(count, 0, kStreamBuffer));
  for (; count > 0; count -= std::ssize(ignored))
    read(std::span(ignored).first(std::min<size_t>(count, ignored.size())));
}

std::unique_ptr<InputStream> open_stream(const std::filesystem::path& path, Encoding encoding,
                                         int64_t offset) {
  if (encoding == Encoding::raw) return std::make_unique<RawStream>(path, offset);
  return std::make_unique<InflatedStream>(path, encoding, offset);
}

bool is_gzip(const std::filesystem::path& path) { return has_gzip_at(OpenFile(path), 0); }

struct OutputStream::State {
  void check() const {
    if (!file) throw std::system_error(errno, std::generic_category(), "cannot write " + shown.string());
  }

  std::filesystem::path shown;
  std::ofstream file;
  std::unique_ptr<isal_zstream> deflater;
  std::vector<uint8_t> tables;
  std::vector<std::byte> output;
};

OutputStream::OutputStream(const std::filesystem::path& file, const std::filesystem::path& shown)
    : state_(new State{shown, std::ofstream(file, std::ios::binary)}) {
  state_->check();
}

OutputStream::~OutputStream() = default;

void OutputStream::start_compression(Encoding encoding, int level) {
  if (encoding == Encoding::raw) return;
  state_->deflater = std::make_unique<isal_zstream>();
  isal_zstream& deflater = *state_->deflater;
  isal_deflate_init(&deflater);
  deflater.gzip_flag = encoding == Encoding::gzip ? IGZIP_GZIP : IGZIP_ZLIB;
  deflater.level = std::min((level + 2) / 3, ISAL_DEF_MAX_LEVEL);
  state_->tables.resize(ISAL_DEF_LVL3_DEFAULT);
  deflater.level_buf = state_->tables.data();
  deflater.level_buf_size = state_->tables.size();
  state_->output.resize(kStreamBuffer);
}

void OutputStream::write(Bytes bytes) {
  if (!state_->deflater) return put(bytes);
  for (size_t first = 0; first < bytes.size(); first += kLongestCall)
    deflate(bytes.subspan(first, std::min(kLongestCall, bytes.size() - first)), false);
}

void OutputStream::deflate(Bytes bytes, bool is_last) {
  isal_zstream& deflater = *state_->deflater;
  deflater.next_in = as_isal_bytes(bytes.data());
  deflater.avail_in = bytes.size();
  deflater.end_of_stream = is_last ? 1 : 0;
  while (is_last ? deflater.internal_state.state != ZSTATE_END : deflater.avail_in > 0) {
    deflater.next_out = as_isal_bytes(state_->output.data());
    deflater.avail_out = state_->output.size();
    if (isal_deflate(&deflater) != COMP_OK)
      throw std::runtime_error("cannot compress " + state_->shown.string());
    put(Bytes(state_->output).first(state_->output.size() - deflater.avail_out));
  }
}

void OutputStream::put(Bytes bytes) {
  state_->file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  state_->check();
}

int64_t OutputStream::end_compression() {
  if (state_->deflater) deflate(Bytes(state_->output).first(0), true);
  state_->deflater.reset();
  return state_->file.tellp();
}

void OutputStream::overwrite(int64_t offset, Bytes bytes) {
  state_->file.seekp(offset);
  put(bytes);
  state_->file.seekp(0, std::ios::end);
}

void OutputStream::close() {
  end_compression();
  state_->file.close();
  state_->check();
}

}  // namespace ag::storage
