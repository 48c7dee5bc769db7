// The tree of groups and arrays in a store's folder, in either version of Zarr.
#pragma once

#include <map>
#include <mutex>

#include "storage/file_stamp.h"
#include "storage/zarr/json.h"

namespace ag::storage::zarr {

inline constexpr const char* kNodeFile = "zarr.json";  // version 3 has only this
inline constexpr const char* kArrayFile = ".zarray";
inline constexpr const char* kGroupFile = ".zgroup";
inline constexpr const char* kAttributesFile = ".zattrs";
inline constexpr const char* kConsolidatedFile = ".zmetadata";

// A group or an array.
struct Node {
  fs::path folder;
  int version = 0;
  bool is_array = false;
  Json metadata = Json::object();  // without the attributes
  Json attributes = Json::object();
  std::vector<FileStamp> stamps;  // of the files that those came from
};

// A node's own files outrank the consolidated metadata, which goes stale when a store is edited. That stands
// in for files that are absent, and shows what an unfinished copy lacks. Any thread may use it.
class Store {
 public:
  // Refuses unless the folder is a group or an array. It may lie within a larger store.
  explicit Store(const fs::path& folder);

  const Node& root() const { return *root_; }

  // Null if the folder is neither a group nor an array. The node lasts as long as the store.
  const Node* find(const fs::path& folder) const;

  // The same, but it refuses if the folder has chunks and has lost their metadata.
  const Node* find_intact(const fs::path& folder) const;

  // The sorted names of what may be nodes in the folder.
  std::vector<std::string> children(const fs::path& folder) const;

 private:
  std::optional<Node> load(const fs::path& folder) const;
  Json document(Node& node, const char* name) const;
  const Json& consolidated() const;

  fs::path folder_;
  const Node* root_ = nullptr;
  mutable std::recursive_mutex mutex_;
  mutable std::map<fs::path, std::optional<Node>> nodes_;
  mutable std::optional<Json> consolidated_;  // each document, by its path from the root
};

// A link that leads nowhere is there too: its contents are missing, which is not the same as having none.
bool is_there(const fs::path& path);

// The folder of the node that has this name within another. Refuses a name that would lead out of that.
fs::path below(fs::path folder, const std::string& name);

// Whether a file or folder is named as chunks are: "0.1.2", "c.0.1", "c" or "7".
bool is_named_as_chunk(const std::string& name);

// Quickly, without reading any metadata.
bool is_store(const fs::path& folder);

}  // namespace ag::storage::zarr
