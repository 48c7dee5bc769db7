// Files that are read or written from start to end, and may be compressed as a whole.
#pragma once

#include <filesystem>
#include <memory>

#include "storage/codec.h"

namespace ag::storage {

// A deflate stream has no wrapper, and is only read.
enum class Encoding { raw, gzip, zlib, deflate };

// Every failure is an InputError that names the file and the cause.
class InputStream {
 public:
  virtual ~InputStream() = default;

  // Fills `bytes` with the next ones, or refuses.
  virtual void read(std::span<std::byte> bytes) = 0;

  // Called after the last value has been read, to verify any checksum.
  virtual void finish() {}

  void skip(int64_t count);
};

// The decoded bytes of a file, whose encoded ones start at `offset`. Several gzip members make one stream.
std::unique_ptr<InputStream> open_stream(const std::filesystem::path& path, Encoding encoding,
                                         int64_t offset = 0);

// Whether the file starts as gzip does.
bool is_gzip(const std::filesystem::path& path);

// Writes a new file. Its compressed part is one stream, since some readers stop after the first.
class OutputStream {
 public:
  // The bytes go to `file`, and messages name `shown`.
  OutputStream(const std::filesystem::path& file, const std::filesystem::path& shown);
  ~OutputStream();

  // Compresses all that follows, at a level from 0, the quickest, to 9.
  void start_compression(Encoding encoding, int level);

  void write(Bytes bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }

  // Ends the compressed part, if there is one. Returns the size of the file so far.
  int64_t end_compression();

  // Replaces bytes outside the compressed part, such as a size that a header left room for.
  void overwrite(int64_t offset, Bytes bytes);

  void close();

 private:
  struct State;

  void deflate(Bytes bytes, bool is_last);
  void put(Bytes bytes);

  std::unique_ptr<State> state_;
};

}  // namespace ag::storage
