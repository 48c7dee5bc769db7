// The JSON documents that describe a store. Other programs wrote them, so any part may be absent or of the
// wrong kind, and the functions that look into one never throw for that.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/error.h"
#include "storage/shape.h"

namespace ag::storage::zarr {

namespace fs = std::filesystem;
using Json = nlohmann::json;

// Refuses unless the file holds an object. The NaN and Infinity that Python writes, though JSON has neither,
// are understood, and write_json() puts them back.
Json read_json(const fs::path& file);
void write_json(const fs::path& file, const Json& document);

// Null if there is none.
const Json& member(const Json& object, std::string_view key);
const Json& item(const Json& list, size_t index);

// Empty if the value is of another kind. Numbers include booleans, "NaN", "Infinity" and "-Infinity".
std::string as_text(const Json& value);
std::vector<std::string> as_texts(const Json& list);
std::optional<long double> as_number(const Json& value);

// Refuses unless the member is a list of whole numbers that are not negative.
Shape lengths_in(const Json& object, std::string_view key);

// The start of the value as it is written, for messages.
std::string excerpt(const Json& value);

// Returns body(), and puts the place before the message if that refuses.
template <class Body>
auto at_place(std::string_view place, const Body& body) {
  try {
    return body();
  } catch (const InputError& error) {
    refuse("{}: {}", place, error.what());
  }
}

}  // namespace ag::storage::zarr
