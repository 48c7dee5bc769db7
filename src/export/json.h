// JSON whose keys keep their order, with null for whatever is absent.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

namespace ag {

using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

template <class T>
Json unless_empty(const T& value) {
  return value.empty() ? Json() : Json(value);
}

}  // namespace ag
