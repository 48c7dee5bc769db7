#pragma once

#include "storage/attribute_source.h"
#include "storage/container.h"

namespace ag {

// A file as a config names its datasets. If it has a group for each sample, those are folded into one that is
// called "*", as in "*/raw", and that stands for the first of them. Any other file is seen as it is.
class FoldedFile final : public storage::Container, public storage::AttributeSource {
 public:
  // `typed` are the datasets that the user has named. One with a star says which groups are the samples, and
  // one within a single group says that they are none.
  FoldedFile(std::unique_ptr<const storage::Container> file, std::span<const std::string> typed);

  const storage::Container& unfolded() const { return *file_; }

  // In the order of the samples, and their pattern, such as "runs/*". Both are empty if nothing is folded.
  const std::vector<std::string>& groups() const { return groups_; }
  std::string group_pattern() const { return groups_.empty() ? "" : parent_ + "*"; }

  // The name here of one of the file's own datasets.
  std::string folded(const std::string& name) const;

  const std::filesystem::path& path() const override { return file_->path(); }
  bool holds_one_image() const override { return file_->holds_one_image(); }
  bool is_own_output() const override { return file_->is_own_output(); }
  std::vector<std::string> names() const override { return names_; }
  bool has(const std::string& name) const override { return file_->has(example_of(name)); }
  bool is_auxiliary(const std::string& name) const override { return file_->is_auxiliary(example_of(name)); }

  std::shared_ptr<const storage::ArraySource> open(const std::string& name,
                                                   const std::string& key) const override {
    return file_->open(example_of(name), key);
  }

  std::vector<double> numeric_attribute(const std::string& owner, const std::string& name) const override {
    return file_->numeric_attribute(example_of(owner), name);
  }

  std::vector<std::string> attribute_names(const std::string& owner) const override;
  std::vector<std::string> attribute_texts(const std::string& owner, const std::string& name) const override;

 private:
  std::string example_of(const std::string& name) const;

  std::unique_ptr<const storage::Container> file_;
  std::string parent_;  // of the groups: empty, or with a slash at its end
  std::vector<std::string> groups_;
  std::vector<std::string> names_;
};

}  // namespace ag
