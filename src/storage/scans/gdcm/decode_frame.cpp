#include <gdcmImage.h>
#include <gdcmJPEG2000Codec.h>
#include <gdcmJPEGCodec.h>
#include <gdcmJPEGLSCodec.h>
#include <gdcmSequenceOfFragments.h>
#include <gdcmTrace.h>

#include <sstream>

#include "storage/scans/dicom_codec.h"

namespace {

using ag::storage::scans::dicom::EncodedFrame;

// GDCM would otherwise write to the standard error stream.
[[maybe_unused]] const bool kIsQuiet = (gdcm::Trace::WarningOff(), gdcm::Trace::ErrorOff(), true);

// GDCM takes for granted that a codestream holds what the DICOM header says, and may abort if it does not.
template <class Codec>
bool is_as_stated(const gdcm::Image& image, const std::string& bytes) {
  Codec codec;
  codec.SetPixelFormat(image.GetPixelFormat());
  std::istringstream stream(bytes);
  gdcm::TransferSyntax syntax;
  return codec.CanDecode(image.GetTransferSyntax()) && codec.GetHeaderInfo(stream, syntax) &&
         std::equal(image.GetDimensions(), image.GetDimensions() + 2, codec.GetDimensions()) &&
         codec.GetPixelFormat().GetPixelSize() == image.GetPixelFormat().GetPixelSize();
}

bool decode(const EncodedFrame& frame, std::span<std::byte> values) {
  gdcm::Image image;
  image.SetNumberOfDimensions(2);
  image.SetDimension(0, frame.columns);
  image.SetDimension(1, frame.rows);
  image.SetPixelFormat(gdcm::PixelFormat(frame.samples, frame.bits_allocated, frame.bits_stored,
                                         frame.bits_stored - 1, frame.is_signed ? 1 : 0));
  image.SetPhotometricInterpretation(
      gdcm::PhotometricInterpretation::GetPIType(frame.photometric_interpretation));
  image.SetTransferSyntax(gdcm::TransferSyntax::GetTSType(frame.transfer_syntax));
  const std::string bytes(reinterpret_cast<const char*>(frame.bytes.data()), frame.bytes.size());
  if (!is_as_stated<gdcm::JPEGCodec>(image, bytes) && !is_as_stated<gdcm::JPEGLSCodec>(image, bytes) &&
      !is_as_stated<gdcm::JPEG2000Codec>(image, bytes)) {
    return false;
  }
  gdcm::Fragment fragment;
  fragment.SetByteValue(bytes.data(), static_cast<uint32_t>(bytes.size()));
  const gdcm::SmartPointer<gdcm::SequenceOfFragments> fragments = new gdcm::SequenceOfFragments;
  fragments->AddFragment(fragment);
  gdcm::DataElement pixels(gdcm::Tag(0x7FE0, 0x0010));
  pixels.SetValue(*fragments);
  image.SetDataElement(pixels);
  // It may write a byte more, to make the length even.
  std::string decoded(values.size() + 1, 0);
  if (image.GetBufferLength() != values.size() || !image.GetBuffer(decoded.data())) return false;
  std::copy_n(reinterpret_cast<const std::byte*>(decoded.data()), values.size(), values.begin());
  return true;
}

}  // namespace

extern "C" bool anisogrid_decode_frame(const EncodedFrame& frame, std::span<std::byte> values) {
  try {
    return decode(frame, values);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (...) {
    return false;
  }
}
