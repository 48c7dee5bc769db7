// Decodes with the build of libjpeg whose header has been included. Include it once in a file.

#include <gdcmjpeg/jerror.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "storage/scans/codecs/decoders.h"

namespace ag::storage::scans::dicom {
namespace {

struct Damaged {};

// After these warnings, libjpeg would go on with pixels that it makes up.
inline void on_message(j_common_ptr state, int /*level*/) {
  constexpr std::array kDamage{JWRN_BOGUS_PROGRESSION, JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE, JWRN_MUST_RESYNC};
  if (std::ranges::count(kDamage, state->err->msg_code) > 0) throw Damaged();
}

inline jpeg_source_mgr source_of(std::span<const std::byte> bytes) {
  return {.next_input_byte = reinterpret_cast<const JOCTET*>(bytes.data()),
          .bytes_in_buffer = bytes.size(),
          .init_source = [](j_decompress_ptr) {},
          .fill_input_buffer = [](j_decompress_ptr) -> boolean { throw Damaged(); },
          .skip_input_data =
              [](j_decompress_ptr state, long count) {
                if (static_cast<size_t>(count) > state->src->bytes_in_buffer) throw Damaged();
                state->src->next_input_byte += count;
                state->src->bytes_in_buffer -= count;
              },
          .resync_to_restart = jpeg_resync_to_restart,
          .term_source = [](j_decompress_ptr) {}};
}

inline bool decode_jpeg(const Picture& picture) try {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct state{.err = jpeg_std_error(&errors)};
  errors.error_exit = [](j_common_ptr) { throw Damaged(); };
  errors.emit_message = on_message;
  jpeg_create_decompress(&state);
  const std::unique_ptr<jpeg_decompress_struct, decltype(&jpeg_destroy_decompress)> owner(
      &state, jpeg_destroy_decompress);
  jpeg_source_mgr source = source_of(picture.frame.bytes);
  state.src = &source;
  jpeg_read_header(&state, TRUE);
  if (state.data_precision > BITS_IN_JSAMPLE ||
      !picture.is(state.image_height, state.image_width, state.num_components, state.data_precision)) {
    return false;
  }
  // The DICOM header says what the colours are.
  state.jpeg_color_space = state.out_color_space = JCS_UNKNOWN;
  jpeg_start_decompress(&state);
  std::vector<JSAMPLE> row(size_t{state.image_width} * state.num_components);
  for (size_t y = 0; y < state.image_height; ++y) {
    JSAMPROW rows = row.data();
    if (jpeg_read_scanlines(&state, &rows, 1) != 1) return false;
    picture.set(y * row.size(), 1, row.data(), row.size());
  }
  return true;
} catch (const Damaged&) {
  return false;
}

}  // namespace
}  // namespace ag::storage::scans::dicom
