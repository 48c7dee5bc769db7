#include "storage/zarr/store.h"

#include <set>

#include "base/text.h"

namespace ag::storage::zarr {
namespace {

constexpr const char* kLostDotFiles = "a copy may have left out the files whose names start with a dot";

template <class Test>
bool has_entry(const fs::path& folder, const Test& test) {
  std::error_code ignored;
  return std::any_of(fs::directory_iterator(folder, ignored), fs::directory_iterator(), test);
}

bool has_metadata(const fs::path& folder) {
  std::error_code ignored;
  return std::ranges::any_of(std::array{kNodeFile, kArrayFile, kGroupFile, kConsolidatedFile},
                             [&](const char* name) { return fs::exists(folder / name, ignored); });
}

// The specification has a reader fail on any field that it does not know, unless the field excuses it.
void require_known_fields(const Json& metadata) {
  static const std::set<std::string> known{"zarr_format",     "node_type",
                                           "shape",           "data_type",
                                           "chunk_grid",      "chunk_key_encoding",
                                           "fill_value",      "codecs",
                                           "dimension_names", "storage_transformers",
                                           "attributes",      "consolidated_metadata"};
  for (auto field = metadata.begin(); field != metadata.end(); ++field) {
    if (!known.contains(field.key()) && member(*field, "must_understand") != false)
      refuse("it has the field \"{}\", an extension of Zarr that anisogrid does not know", field.key());
  }
}

void check_node(Node& node) {
  if (const Json& version = member(node.metadata, "zarr_format"); version != node.version)
    refuse("its \"zarr_format\" is {}, in metadata of version {}", excerpt(version), node.version);
  if (node.version == 2) return;
  const std::string kind = as_text(member(node.metadata, "node_type"));
  if (kind != "array" && kind != "group") refuse(R"(its "node_type" is neither "array" nor "group")");
  require_known_fields(node.metadata);
  node.is_array = kind == "array";
  node.attributes = member(node.metadata, "attributes");
  node.metadata.erase("attributes");
}

}  // namespace

Store::Store(const fs::path& folder) {
  std::error_code error;
  folder_ = fs::canonical(folder, error);
  if (error) refuse("{}: it cannot be opened: {}", folder.string(), error.message());
  if (!fs::is_directory(folder_, error))
    refuse("{}: it is a file, and a Zarr store is a folder; if it is an archive, unpack it", folder.string());
  root_ = find(folder_);
  if (!root_) {
    refuse("{}: it is no Zarr store, since it has no {}, {} or {}; {}", folder.string(), kNodeFile,
           kGroupFile, kArrayFile, kLostDotFiles);
  }
}

const Node* Store::find(const fs::path& folder) const {
  const std::scoped_lock lock(mutex_);
  auto found = nodes_.find(folder);
  if (found == nodes_.end()) found = nodes_.emplace(folder, load(folder)).first;
  return found->second ? &*found->second : nullptr;
}

const Node* Store::find_intact(const fs::path& folder) const {
  const Node* node = find(folder);
  const auto is_chunk = [](const fs::directory_entry& entry) {
    return is_named_as_chunk(entry.path().filename()) && !has_metadata(entry.path());
  };
  if (!node && has_entry(folder, is_chunk))
    refuse("{}: it has chunks, but no {} or {}; {}", folder.string(), kNodeFile, kArrayFile, kLostDotFiles);
  return node;
}

std::optional<Node> Store::load(const fs::path& folder) const {
  Node node{.folder = folder, .version = 3};
  node.metadata = document(node, kNodeFile);
  if (node.metadata.is_null()) {
    node.version = 2;
    node.metadata = document(node, kArrayFile);
    node.is_array = !node.metadata.is_null();
    if (!node.is_array) node.metadata = document(node, kGroupFile);
    if (node.metadata.is_null()) return {};
    node.attributes = document(node, kAttributesFile);
  }
  at_place(folder.string(), [&] {
    if (!is_there(folder))
      refuse("it is missing, though the store's consolidated metadata lists it; the store is incomplete");
    check_node(node);
  });
  if (!node.attributes.is_object()) node.attributes = Json::object();
  return node;
}

// Null if there is none.
Json Store::document(Node& node, const char* name) const {
  const fs::path file = node.folder / name;
  if (is_there(file)) {
    node.stamps.emplace_back(file);
    return read_json(file);
  }
  // Version 3 keeps its consolidated metadata in the root, so that must be known first.
  if (!root_ && std::string_view(name) == kNodeFile) return {};
  return member(consolidated(), file.lexically_relative(folder_).string());
}

const Json& Store::consolidated() const {
  const std::scoped_lock lock(mutex_);
  if (consolidated_) return *consolidated_;
  Json documents = Json::object();
  if (root_ && root_->version == 3) {
    const Json& listed = member(member(root_->metadata, "consolidated_metadata"), "metadata");
    for (auto entry = listed.begin(); listed.is_object() && entry != listed.end(); ++entry)
      documents[entry.key() + "/" + kNodeFile] = *entry;
  } else if (is_there(folder_ / kConsolidatedFile)) {
    const Json whole = read_json(folder_ / kConsolidatedFile);
    if (member(whole, "metadata").is_object()) documents = member(whole, "metadata");
  }
  return consolidated_.emplace(std::move(documents));
}

std::vector<std::string> Store::children(const fs::path& folder) const {
  std::set<std::string> names;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.is_directory(ignored)) names.insert(entry.path().filename());
  }
  const Json& documents = consolidated();
  for (auto entry = documents.begin(); entry != documents.end(); ++entry) {
    const fs::path listed = (folder_ / entry.key()).parent_path();
    if (listed.parent_path() == folder) names.insert(listed.filename());
  }
  std::erase_if(names, [](const std::string& name) { return name.empty() || name.starts_with('.'); });
  return {names.begin(), names.end()};
}

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::symlink_status(path, ignored).type() != fs::file_type::not_found;
}

fs::path below(fs::path folder, const std::string& name) {
  for (const fs::path& part : fs::path(name).relative_path()) {
    if (part == "..") refuse("{}: the name \"{}\" leads out of it", folder.string(), name);
    if (!part.empty() && part != ".") folder /= part;
  }
  return folder;
}

bool is_named_as_chunk(const std::string& name) {
  return name == "c" ||
         (!name.empty() &&
          name.find_first_not_of("0123456789.", name.starts_with("c.") ? 2 : 0) == std::string::npos);
}

// Some viewers leave an empty group in an ordinary folder, so a group counts only if it has members.
bool is_store(const fs::path& folder) {
  if (lower_case(folder.extension()) == ".zarr") return true;
  const auto is_part = [](const fs::directory_entry& entry) {
    const std::string name = entry.path().filename();
    return name == kArrayFile || is_named_as_chunk(name) ||
           (!lower_case(name).ends_with(".zarr") && has_metadata(entry.path()));
  };
  return has_metadata(folder) && has_entry(folder, is_part);
}

}  // namespace ag::storage::zarr
