#include <charls/charls.h>
#include <openjpeg.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "storage/scans/codecs/decoders.h"

namespace ag::storage::scans::dicom {
namespace {

bool decode_jpeg_ls(const Picture& picture) try {
  charls::jpegls_decoder decoder;
  decoder.source(picture.frame.bytes.data(), picture.frame.bytes.size()).read_header();
  const charls::frame_info found = decoder.frame_info();
  if (!picture.is(found.height, found.width, found.component_count, found.bits_per_sample)) return false;
  const size_t planes =
      decoder.interleave_mode() == charls::interleave_mode::none ? found.component_count : 1;
  const auto decode_as = [&]<class Sample>(Sample /*kind*/) {
    std::vector<Sample> samples(size_t{found.height} * found.width * found.component_count);
    decoder.decode(samples.data(), samples.size() * sizeof(Sample));
    const size_t count = samples.size() / planes;
    for (size_t plane = 0; plane < planes; ++plane)
      picture.set(plane, planes, &samples[plane * count], count);
  };
  found.bits_per_sample > 8 ? decode_as(uint16_t{}) : decode_as(uint8_t{});
  return true;
} catch (const charls::jpegls_error&) {
  return false;
}

template <auto kDestroy, class T>
auto owned(T* object) {
  return std::unique_ptr<T, decltype(kDestroy)>(object, kDestroy);
}

// OpenJPEG reads memory only through callbacks.
struct MemoryStream {
  static OPJ_SIZE_T read(void* out, OPJ_SIZE_T wanted, void* self) {
    auto& [bytes, at] = *static_cast<MemoryStream*>(self);
    if (at >= bytes.size()) return static_cast<OPJ_SIZE_T>(-1);
    const size_t count = std::min(wanted, bytes.size() - at);
    std::memcpy(out, &bytes[at], count);
    at += count;
    return count;
  }
  static OPJ_OFF_T skip(OPJ_OFF_T count, void* self) {
    static_cast<MemoryStream*>(self)->at += count;
    return count;
  }
  static OPJ_BOOL seek(OPJ_OFF_T to, void* self) {
    static_cast<MemoryStream*>(self)->at = to;
    return OPJ_TRUE;
  }

  std::span<const std::byte> bytes;
  size_t at = 0;
};

bool decode_jpeg_2000(const Picture& picture) {
  MemoryStream memory{picture.frame.bytes};
  const auto stream = owned<opj_stream_destroy>(opj_stream_create(memory.bytes.size(), OPJ_TRUE));
  // Against the standard, some writers wrap the codestream as a JP2 file.
  const bool is_wrapped = memory.bytes.front() == std::byte{0};
  const auto codec =
      owned<opj_destroy_codec>(opj_create_decompress(is_wrapped ? OPJ_CODEC_JP2 : OPJ_CODEC_J2K));
  if (!stream || !codec) throw std::bad_alloc();
  opj_stream_set_user_data(stream.get(), &memory, nullptr);
  opj_stream_set_user_data_length(stream.get(), memory.bytes.size());
  opj_stream_set_read_function(stream.get(), MemoryStream::read);
  opj_stream_set_skip_function(stream.get(), MemoryStream::skip);
  opj_stream_set_seek_function(stream.get(), MemoryStream::seek);
  opj_dparameters_t settings{};
  opj_set_default_decoder_parameters(&settings);
  opj_image_t* found = nullptr;
  const bool has_header =
      opj_setup_decoder(codec.get(), &settings) && opj_read_header(stream.get(), codec.get(), &found);
  const auto image = owned<opj_image_destroy>(found);
  const auto is_as_stated = [&] {
    return std::ranges::all_of(std::span(image->comps, image->numcomps), [&](const opj_image_comp_t& plane) {
      return picture.is(plane.h, plane.w, image->numcomps, plane.prec);
    });
  };
  // A wrapper's palette changes the planes as they are decoded.
  if (!has_header || !is_as_stated() || !opj_decode(codec.get(), stream.get(), found) || !is_as_stated())
    return false;
  for (size_t c = 0; c < image->numcomps; ++c) {
    if (!image->comps[c].data) return false;
    picture.set(c, image->numcomps, image->comps[c].data, size_t{image->comps[c].h} * image->comps[c].w);
  }
  return true;
}

}  // namespace

extern "C" bool anisogrid_decode_frame(const EncodedFrame& frame, std::span<std::byte> values) {
  const Picture picture{frame, values};
  if (frame.codec == Codec::jpeg_2000) return decode_jpeg_2000(picture);
  if (frame.codec == Codec::jpeg_ls) return decode_jpeg_ls(picture);
  return decode_jpeg_8(picture) || decode_jpeg_12(picture) || decode_jpeg_16(picture);
}

}  // namespace ag::storage::scans::dicom
