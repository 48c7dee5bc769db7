#include "storage/zarr/store_container.h"

#include <set>

#include "base/text.h"
#include "storage/attribute_source.h"
#include "storage/one_image.h"
#include "storage/zarr/zarr_array.h"

namespace ag::storage::zarr {
namespace {

// An image is called this whatever its writer called the levels, so that one config serves all stores.
constexpr const char* kImageName = OneImageContainer::kName;

std::string joined(const std::string& group, const std::string& name) {
  return group.empty() ? name : group + "/" + name;
}

// Collects the names of the arrays under a folder.
class Listing {
 public:
  explicit Listing(const Store& store) : store_(store) {}

  // What cannot be opened is listed too, so that opening it tells why.
  void add(const fs::path& folder, const std::string& name) {
    if (!input_error_of([&] { add_intact(folder, name); }).empty()) add_name(name);
  }

  void add_image(const Node& image, const std::string& group, const std::string& name) {
    add_name(name);
    const std::vector<std::string> levels = full_resolutions(store_, image);
    for (size_t i = 1; i < levels.size(); ++i) {
      if (levels[i] != levels.front()) add_name(joined(group, levels[i]));
    }
    const fs::path folder = image.folder / "labels";
    const Node* labels = store_.find(folder);
    if (!labels || !is_first_visit(folder)) return;
    for (const std::string& label : as_texts(member(ome_attributes(*labels), "labels")))
      add_name(joined(group, "labels/" + label));
    for (const std::string& child : store_.children(folder))
      add(folder / child, joined(group, "labels/" + child));
  }

  std::vector<std::string> take() { return std::move(names_); }

 private:
  void add_intact(const fs::path& folder, const std::string& name) {
    const Node* node = store_.find_intact(folder);
    if (!node) return;
    if (node->is_array) return add_name(name);
    if (!full_resolutions(store_, *node).empty()) return add_image(*node, name, name);
    if (!is_first_visit(folder)) return;
    for (const std::string& child : store_.children(folder)) add(folder / child, joined(name, child));
  }

  void add_name(const std::string& name) {
    if (listed_.insert(name).second) names_.push_back(name);
  }

  // Links could lead in a circle.
  bool is_first_visit(const fs::path& folder) {
    std::error_code ignored;
    return visited_.insert(fs::canonical(folder, ignored)).second;
  }

  const Store& store_;
  std::vector<std::string> names_;
  std::set<std::string> listed_;
  std::set<fs::path> visited_;
};

class StoreContainer final : public Container, public AttributeSource {
 public:
  explicit StoreContainer(fs::path path)
      : path_(std::move(path)),
        store_(std::make_shared<const Store>(path_)),
        images_(collected_images(*store_, store_->root())),
        base_(images_.size() == 1 ? *store_->find(images_.front()) : store_->root()),
        holds_one_image_(is_one_array(base_)) {}

  const fs::path& path() const override { return path_; }
  bool holds_one_image() const override { return holds_one_image_; }

  std::vector<std::string> names() const override {
    Listing listing(*store_);
    if (holds_one_image_) {
      listing.add_image(base_, "", kImageName);
    } else if (images_.size() > 1) {
      for (const fs::path& image : images_)
        listing.add_image(*store_->find(image), name_of(image), joined(name_of(image), kImageName));
    } else {
      listing.add(base_.folder, "");
    }
    return listing.take();
  }

  bool has(const std::string& name) const override {
    bool found = false;
    input_error_of([&] { found = find(name) != nullptr; });
    return found;
  }

  std::shared_ptr<const ArraySource> open(const std::string& name, const std::string& key) const override {
    const Node* node = find(name);
    const std::string place =
        node == &base_ && holds_one_image_
            ? path_.string()
            : fmt::format("{}:{}{}", path_.string(), name.starts_with('/') ? "" : "/", name);
    if (node && is_one_array(*node))
      return std::make_shared<ZarrArray>(store_, array_of(*node, place), place);
    const std::vector<std::string> all = names();
    if (!node && std::ranges::count(all, name.substr(name.starts_with('/') ? 1 : 0)) > 0)
      refuse("{}: it is missing, though the store lists it; the store is incomplete", place);
    refuse("{}: there is no array \"{}\"{}{}; the store has {}", path_.string(), name,
           key.empty() ? "" : " (" + key + ")", node ? ", but a group of that name" : "",
           all.empty() ? "none" : list_some(all));
  }

  // The image is the input, unless the config names one of its levels or labels.
  std::vector<std::string> names_for(const std::string& key,
                                     std::vector<std::string> configured) const override {
    if (!holds_one_image_ ||
        std::ranges::any_of(configured, [&](const std::string& name) { return has(name); }))
      return configured;
    return OneImageContainer(path_, nullptr).names_for(key, std::move(configured));
  }

  bool is_auxiliary(const std::string& name) const override {
    const Node* node = find(name);
    return node && node != &base_ && node->is_array &&
           static_cast<const ZarrArray&>(*open(name, "")).is_coordinate();
  }

  std::string text_attribute(const std::string& name) const override {
    return as_text(member(store_->root().attributes, name));
  }

  std::vector<double> numeric_attribute(const std::string& owner, const std::string& name) const override {
    const Node* node = owner.empty() ? &store_->root() : find(owner);
    return node ? numbers_in(member(node->attributes, name)).as_doubles() : std::vector<double>();
  }

  std::vector<std::string> attribute_names(const std::string& owner) const override {
    const Node* node = owner.empty() ? &store_->root() : find(owner);
    std::vector<std::string> names;
    if (!node || !node->attributes.is_object()) return names;
    for (const auto& attribute : node->attributes.items()) names.push_back(attribute.key());
    return names;
  }

  std::vector<std::string> attribute_texts(const std::string& owner, const std::string& name) const override {
    const Node* node = owner.empty() ? &store_->root() : find(owner);
    if (!node) return {};
    const Json& value = member(node->attributes, name);
    return value.is_string() ? std::vector{as_text(value)} : as_texts(value);
  }

 private:
  bool is_one_array(const Node& node) const {
    return node.is_array || !full_resolutions(*store_, node).empty();
  }
  std::string name_of(const fs::path& folder) const {
    return folder.lexically_relative(store_->root().folder);
  }

  // Names count from the only image of a collection, as if that were the store, or else from the root.
  const Node* find(const std::string& name) const {
    for (const Node* from : {&base_, &store_->root()}) {
      const fs::path folder = below(from->folder, name);
      if (folder != from->folder && folder.filename() == kImageName) {
        if (const Node* owner = store_->find(folder.parent_path()); owner && is_one_array(*owner))
          return owner;
      }
      if (const Node* node = store_->find_intact(folder)) return node;
    }
    return nullptr;
  }

  const Node& array_of(const Node& node, const std::string& place) const {
    if (node.is_array) return node;
    const std::string level = full_resolutions(*store_, node).front();
    const Node* array = store_->find_intact(below(node.folder, level));
    if (!array) refuse("{}: its full resolution, \"{}\", is missing; the store is incomplete", place, level);
    return *array;
  }

  fs::path path_;
  std::shared_ptr<const Store> store_;
  std::vector<fs::path> images_;  // if it is a collection
  const Node& base_;
  bool holds_one_image_;
};

}  // namespace

std::unique_ptr<const Container> open_store(const fs::path& path) {
  return std::make_unique<StoreContainer>(path);
}

std::vector<fs::path> images_in_store(const fs::path& path) {
  const Store store(path);
  std::vector<fs::path> images = collected_images(store, store.root());
  for (fs::path& image : images) image = path / image.lexically_relative(store.root().folder);
  return images.size() > 1 ? images : std::vector<fs::path>();
}

}  // namespace ag::storage::zarr
