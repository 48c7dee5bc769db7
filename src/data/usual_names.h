// The words by which people say, in the name of a file or a folder, what it holds.
#pragma once

#include <string>
#include <string_view>

namespace ag {

// As "labelsTr", "scan_seg" and "GT" do. The second is for "mask" alone, which may also mean other things.
bool speaks_of_labels(std::string_view name);
bool speaks_only_of_mask(std::string_view name);

// Such as "t1ce" in "scan_t1ce", or "0001" for nnU-Net's second channel. Empty if there is none.
std::string modality_in(std::string_view name);

// Whether a folder is called as any data set's might be, such as "labelsTr" or "t2", and so reveals nothing.
bool is_generic_folder(std::string_view name);

// Whether it has only words that any data set's files might, as "anat/_T1w" does, and no name or long number.
bool is_generic_text(std::string_view text);

}  // namespace ag
