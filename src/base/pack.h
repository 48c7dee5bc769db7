// Values as bytes, to pass between processes of one program. A class that is not plain lists its members in
// `static auto fields(auto& self)`.
#pragma once

#include <cstring>
#include <string>
#include <tuple>

namespace ag {
namespace packing {

template <class T>
concept Plain = std::is_trivially_copyable_v<T>;

template <class T>
concept PlainArray = Plain<typename T::value_type> && requires(T values) {
  values.data();
};

template <class T>
void put(std::string& bytes, const T& value) {
  if constexpr (Plain<T>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (requires { T::fields(value); }) {
    put(bytes, T::fields(value));
  } else if constexpr (requires { value.native(); }) {
    put(bytes, value.native());
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    std::apply([&](const auto&... parts) { (put(bytes, parts), ...); }, value);
  } else {
    put(bytes, value.size());
    if constexpr (PlainArray<T>) {
      if (!value.empty())
        bytes.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof value[0]);
    } else {
      for (const auto& item : value) put(bytes, item);
    }
  }
}

template <class T>
void take(std::string_view& bytes, T& value) {
  const auto copy = [&](void* to, size_t size) {
    if (size > 0) std::memcpy(to, bytes.data(), size);
    bytes.remove_prefix(size);
  };
  const auto take_each = [&](auto&... parts) { (take(bytes, parts), ...); };
  if constexpr (Plain<T>) {
    copy(&value, sizeof value);
  } else if constexpr (requires { T::fields(value); }) {
    std::apply(take_each, T::fields(value));
  } else if constexpr (requires { value.native(); }) {
    std::string path;
    take(bytes, path);
    value = path;
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    std::apply(take_each, value);
  } else {
    size_t size = 0;
    take(bytes, size);
    if constexpr (requires { typename T::mapped_type; }) {
      for (typename T::key_type key{}; size-- > 0; take(bytes, value[key])) take(bytes, key);
    } else if constexpr (value.resize(size); PlainArray<T>) {
      copy(value.data(), size * sizeof value[0]);
    } else {
      for (auto& item : value) take(bytes, item);
    }
  }
}

}  // namespace packing

template <class T>
std::string pack(const T& value) {
  std::string bytes;
  packing::put(bytes, value);
  return bytes;
}

template <class... T>
void unpack_into(std::string_view bytes, T&... values) {
  (packing::take(bytes, values), ...);
}

template <class T>
T unpack(std::string_view bytes) {
  T value{};
  unpack_into(bytes, value);
  return value;
}

}  // namespace ag
