#pragma once

#include <string>
#include <vector>

namespace ag::storage {

// What a Container also is if its format gives attributes to groups. `owner` is the name of a group or an
// array, and is empty for the file itself. Both lists are empty if there is no such owner.
class AttributeSource {
 public:
  virtual ~AttributeSource() = default;

  virtual std::vector<std::string> attribute_names(const std::string& owner) const = 0;

  // Of an attribute that is a text, or a list of them.
  virtual std::vector<std::string> attribute_texts(const std::string& owner,
                                                   const std::string& name) const = 0;
};

}  // namespace ag::storage
