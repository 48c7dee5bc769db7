#include <doctest/doctest.h>
#include <unistd.h>

#include "base/error.h"
#include "storage/dense_blocks.h"
#include "storage/image_sink.h"

namespace ag::test {
namespace {

struct StreamFolder {
  StreamFolder() { std::filesystem::create_directories(path); }
  ~StreamFolder() { std::filesystem::remove_all(path); }

  std::filesystem::path path = std::filesystem::temp_directory_path() / fmt::format("streams-{}", getpid());
};

std::vector<std::byte> bytes_in(const std::filesystem::path& file) {
  std::vector<std::byte> bytes(std::filesystem::file_size(file));
  storage::OpenFile(file).read(0, bytes);
  return bytes;
}

std::vector<uint16_t> counted_values(int64_t count) {
  std::vector<uint16_t> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = static_cast<uint16_t>(i * i / 97 % 2003);
  return values;
}

void write_gzip(const std::filesystem::path& file, storage::Bytes bytes, size_t member_bytes) {
  storage::OutputStream out(file, file);
  for (size_t first = 0; first < bytes.size(); first += member_bytes) {
    out.start_compression(storage::Encoding::gzip, 1);
    out.write(bytes.subspan(first, std::min(member_bytes, bytes.size() - first)));
    out.end_compression();
  }
  out.close();
}

class OrderedSink final : public storage::ImageSink {
 public:
  OrderedSink(const std::filesystem::path& path, size_t memory, std::string order)
      : ImageSink(path, {.memory = memory}), order_(std::move(order)) {}

 private:
  void write_file() override {
    storage::OutputStream out(file().partial(), file().path());
    stream(order_, storage::Number::int32, [&](storage::Bytes bytes) { out.write(bytes); });
    out.close();
  }

  std::string order_;
};

TEST_CASE("streams agree with libdeflate in both directions") {
  const StreamFolder folder;
  const std::filesystem::path file = folder.path / "stream";
  const std::vector<uint16_t> values = counted_values(600'000);
  const storage::Bytes bytes = std::as_bytes(std::span(values));
  std::vector<std::byte> back(bytes.size());
  for (const int level : {0, 1, 6, 9}) {
    storage::OutputStream out(file, file);
    out.start_compression(storage::Encoding::zlib, level);
    out.write(bytes.first(7));
    out.write(bytes.subspan(7));
    out.close();
    std::ranges::fill(back, std::byte{});
    CHECK(storage::decode_chunk(std::array{storage::Filter::gzip}, 1, bytes_in(file), back));
    CHECK(std::ranges::equal(back, bytes));
  }
  write_bytes(file, storage::encode_chunk({.level = 6}, 1, bytes));
  const auto stream = storage::open_stream(file, storage::Encoding::zlib);
  stream->skip(300'001);
  back.resize(bytes.size() - 300'001);
  stream->read(back);
  stream->finish();
  CHECK(std::ranges::equal(back, bytes.subspan(300'001)));
}

TEST_CASE("gzip members make one stream, and damage to any is refused") {
  const StreamFolder folder;
  const std::filesystem::path file = folder.path / "stream.gz";
  const std::vector<uint16_t> values = counted_values(20'000);
  const storage::Bytes bytes = std::as_bytes(std::span(values));
  const auto read_all = [&] {
    std::vector<std::byte> back(bytes.size());
    const auto stream = storage::open_stream(file, storage::Encoding::gzip);
    stream->read(back);
    stream->finish();
    CHECK(std::ranges::equal(back, bytes));
  };
  for (const size_t member_bytes : {101, 9'999, 1 << 20}) {
    write_gzip(file, bytes, member_bytes);
    CHECK(input_error_of(read_all).empty());
    std::vector<std::byte> whole = bytes_in(file);
    for (const size_t kept : {size_t{0}, size_t{5}, whole.size() / 2, whole.size() - 9, whole.size() - 1}) {
      write_bytes(file, storage::Bytes(whole).first(kept));
      CHECK_FALSE(input_error_of(read_all).empty());
    }
    whole[whole.size() - 6] ^= std::byte{1};
    write_bytes(file, whole);
    CHECK(input_error_of(read_all).find("checksum") != std::string::npos);
  }
}

TEST_CASE("a stream is decoded once, whatever the cache holds") {
  const StreamFolder folder;
  const std::filesystem::path file = folder.path / "stream.gz";
  const storage::Shape shape{5, 300, 250};
  const std::vector<uint16_t> values = counted_values(storage::value_count(shape));
  write_gzip(file, std::as_bytes(std::span(values)), 1 << 30);
  int decoded = 0;
  const auto read_backwards = [&](storage::BlockCache& cache, int times) {
    const auto blocks = storage::stream_blocks(
        {"stream", {storage::FileStamp(file)}, {storage::Number::uint16}, shape},
        [&] { return ++decoded, storage::open_stream(file, storage::Encoding::gzip); }, cache);
    const storage::BlockRange range({{0, 1, 2}, {5, 299, 240}}, blocks->block());
    for (int64_t i = times * range.size(); i-- > 0;) {
      const storage::Region part = range.part(range.origin(i % range.size()));
      const storage::StridedValues found = blocks->values_of(part);
      std::vector<uint16_t> got(storage::value_count(part.count));
      storage::gather(found.first.get(), found.strides, part.count, 2,
                      reinterpret_cast<std::byte*>(got.data()));
      const int64_t first = (part.start[0] * 300 + part.start[1]) * 250 + 2;
      CHECK(got.front() == values[first]);
      CHECK(got.back() == values[first + (part.count[1] - 1) * 250 + 239]);
    }
  };
  for (const size_t capacity : {0, 1 << 24}) {
    storage::BlockCache batch(capacity);
    batch.read_files_once();
    decoded = 0;
    read_backwards(batch, 2);
    CHECK(decoded == 1);

    storage::BlockCache training(capacity);
    decoded = 0;
    for (int opening = 0; opening < 3; ++opening) read_backwards(training, 1);
    CHECK(decoded == 1);

    // One that the cache keeps dropping ends up in a scratch file.
    for (int opening = 0; opening < 6; ++opening) {
      training.set_capacity(0);
      training.set_capacity(capacity);
      read_backwards(training, 1);
    }
    CHECK(decoded == (capacity == 0 ? 1 : 4));
  }
}

TEST_CASE("an image's chunks come in any order, and leave in any order of axes") {
  const StreamFolder folder;
  const std::filesystem::path file = folder.path / "image";
  const storage::Shape shape{3, 5, 7, 11};
  const storage::Shape chunk{1, 2, 4, 3};
  const auto value_at = [](int64_t c, int64_t z, int64_t y, int64_t x) {
    return ((c * 5 + z) * 7 + y) * 11 + x;
  };
  for (const size_t memory : {0, 1 << 20}) {
    OrderedSink sink(file, memory, "tzyxc");
    sink.add_chunked("", {shape, chunk, storage::Number::int16}, {.axes = "czyx"});
    const storage::BlockRange chunks({{0, 0, 0, 0}, shape}, chunk);
    for (int64_t i = 0; i < chunks.size(); ++i) {
      const storage::Shape at = chunks.origin(i * 7 % chunks.size());
      std::array<int16_t, 24> values{};
      for (int v = 0; v < 24; ++v)
        values[v] = static_cast<int16_t>(value_at(at[0], at[1] + v / 12, at[2] + v / 3 % 4, at[3] + v % 3));
      sink.write_chunk(0, at, std::as_bytes(std::span(values)));
    }
    sink.commit();
    std::vector<int32_t> expected(size_t{3} * 5 * 7 * 11);
    for (int v = 0; v < std::ssize(expected); ++v)
      expected[v] = static_cast<int32_t>(value_at(v % 3, 0, 0, v / 3));
    CHECK(std::ranges::equal(bytes_in(file), std::as_bytes(std::span(expected))));
    CHECK(std::distance(std::filesystem::directory_iterator(folder.path), {}) == 1);
  }
}

TEST_CASE("a folder is replaced whole, or not at all") {
  const StreamFolder folder;
  const std::filesystem::path store = folder.path / "store";
  const auto write = [&](const char* name, bool commits) {
    AtomicFolder output(store);
    write_bytes(AtomicFolder::existing_partial(store) / name, {});
    if (commits) output.commit();
  };
  write("first", true);
  write("abandoned", false);
  CHECK(std::filesystem::exists(store / "first"));
  write("second", true);
  CHECK(std::filesystem::exists(store / "second"));
  CHECK(std::distance(std::filesystem::recursive_directory_iterator(folder.path), {}) == 2);
}

TEST_CASE("an orientation does not depend on the order of storage, even at 45 degrees") {
  const double half = std::sqrt(0.5);
  const storage::Affine tilted{.steps = {{{half, half, 0}, {-2 * half, 2 * half, 0}, {0, 0, -3}}}};
  const std::string code = storage::orientation_code(tilted);
  CHECK(code[2] == 'I');
  const std::string_view sides = "RLAPSI";
  std::array order{0, 1, 2};
  do {
    for (unsigned flips = 0; flips < 8; ++flips) {
      storage::Affine stored;
      std::string expected;
      for (unsigned i = 0; i < 3; ++i) {
        const unsigned flip = flips >> i & 1U;
        for (int axis = 0; axis < 3; ++axis)
          stored.steps[i][axis] = tilted.steps[order[i]][axis] * (flip != 0 ? -1 - 1e-7 * axis : 1);
        expected += sides[sides.find(code[order[i]]) ^ flip];
      }
      CHECK(storage::orientation_code(stored) == expected);
    }
  } while (std::ranges::next_permutation(order).found);
}

}  // namespace
}  // namespace ag::test
