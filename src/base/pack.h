// Values as bytes, to pass between processes of one program. cereal does the work. A class that cannot be
// copied byte for byte lists its members in `static auto fields(auto& self)`.
#pragma once

#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/tuple.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/vector.hpp>
#include <cstring>
#include <filesystem>
#include <sstream>

namespace ag::packing {

// cereal has its own rules for std::array, std::optional and its wrappers.
template <class T>
inline constexpr bool kIsWrapper = requires {
  std::tuple_size<T>::value;
};
template <template <class...> class Wrapper, class... Parts>
inline constexpr bool kIsWrapper<Wrapper<Parts...>> = true;

template <class T>
concept HasFields = requires(T& value) {
  T::fields(value);
};

template <class T>
concept Plain = (std::is_class_v<T> && std::is_trivially_copyable_v<T> && !kIsWrapper<T> && !HasFields<T>) ||
                std::same_as<T, std::byte>;

// Reads bytes where they lie, as std::spanbuf will in C++23.
struct ViewBuffer : std::streambuf {
  explicit ViewBuffer(std::string_view bytes) {
    char* first = const_cast<char*>(bytes.data());  // NOLINT: it is only read
    setg(first, first, first + bytes.size());
  }
};

}  // namespace ag::packing

namespace cereal {

template <class Archive, ag::packing::HasFields T>
void serialize(Archive& archive, T& value) {
  std::apply(archive, T::fields(value));
}

template <class Archive, ag::packing::Plain T>
void serialize(Archive& archive, T& value) {
  archive(binary_data(&value, sizeof value));
}

// In one piece, since chunks of predictions pass through here.
template <class Archive, ag::packing::Plain T>
void save(Archive& archive, const std::vector<T>& values) {
  archive(make_size_tag(size_type{values.size()}), binary_data(values.data(), values.size() * sizeof(T)));
}

template <class Archive, ag::packing::Plain T>
void load(Archive& archive, std::vector<T>& values) {
  size_type size = 0;
  archive(make_size_tag(size));
  values.resize(size);
  archive(binary_data(values.data(), size * sizeof(T)));
}

template <class Archive, std::same_as<std::filesystem::path> Path>
void save(Archive& archive, const Path& path) {
  archive(path.native());
}

template <class Archive, std::same_as<std::filesystem::path> Path>
void load(Archive& archive, Path& path) {
  std::string text;
  archive(text);
  path = text;
}

}  // namespace cereal

namespace ag {

// A sweep names its runs by a digest of such bytes, so those of numbers, arrays, tuples and paths must stay.
template <class T>
std::string pack(const T& value) {
  std::ostringstream stream;
  cereal::BinaryOutputArchive archive(stream);
  archive(value);
  return std::move(stream).str();
}

template <class... T>
void unpack_into(std::string_view bytes, T&... values) {
  packing::ViewBuffer buffer(bytes);
  std::istream stream(&buffer);
  cereal::BinaryInputArchive archive(stream);
  archive(values...);
}

template <class T>
T unpack(std::string_view bytes) {
  T value{};
  unpack_into(bytes, value);
  return value;
}

}  // namespace ag
