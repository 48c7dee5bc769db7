#include "data/usual_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/text.h"

namespace ag {
namespace {

constexpr std::string_view kLabelWords =
    " label labels labelstr labelsts lbl seg segs segmentation segmentations gt truth groundtruth annotation "
    "annotations target targets ";
constexpr std::string_view kMaskWords = " mask masks ";
constexpr std::string_view kModalityWords =
    " t1 t1w t1n t1c t1ce t1gd t2 t2w t2f flair pd adc dwi hbv ct pet suv mr mri dapi gfp ";
constexpr std::string_view kOtherWords =
    " image images imaging img im scan scans raw volume vol stack series dicom data input frame case patient "
    "sub ses "
    "anat derivatives tr ts va train test val pre post ";
constexpr const char* kDigits = "0123456789";

bool is_listed(std::string_view word, std::string_view list) {
  return list.find(fmt::format(" {} ", word)) != std::string_view::npos;
}

// In lower case. "labelsTr/t1_seg2" has labels, tr, t1 and seg2.
std::vector<std::string> words_in(std::string_view name) {
  std::vector<std::string> words;
  unsigned char last = ' ';
  for (const unsigned char letter : name) {
    if (std::isalnum(letter) != 0) {
      if (std::isalnum(last) == 0 || (std::islower(last) != 0 && std::isupper(letter) != 0))
        words.emplace_back();
      words.back() += static_cast<char>(std::tolower(letter));
    }
    last = letter;
  }
  return words;
}

// A number may stand right beside the word, as in "label0001".
bool has_word_of(std::string_view name, std::string_view list) {
  return std::ranges::any_of(words_in(name), [&](std::string word) {
    word.erase(word.find_last_not_of(kDigits) + 1);
    return is_listed(word.erase(0, word.find_first_not_of(kDigits)), list);
  });
}

bool is_channel_number(const std::string& word) {
  const size_t number = word.find_last_not_of(kDigits) + 1;
  if (number == 0) return word.size() == 4 && word.starts_with("00");
  return number < word.size() && is_listed(word.substr(0, number), " c ch channel ");
}

}  // namespace

bool speaks_of_labels(std::string_view name) {
  return has_word_of(name, kLabelWords) || has_word_of(name, kMaskWords);
}

bool speaks_only_of_mask(std::string_view name) {
  return !has_word_of(name, kLabelWords) && has_word_of(name, kMaskWords);
}

std::string modality_in(std::string_view name) {
  std::string modality;
  for (const std::string& word : words_in(name)) {
    if (is_listed(word, kModalityWords) || is_channel_number(word)) modality = word;
  }
  return modality;
}

bool is_generic_folder(std::string_view name) {
  const std::string word = lower_case(std::string(name));
  return is_listed(word, kLabelWords) || is_listed(word, kMaskWords) || is_listed(word, kModalityWords);
}

bool is_generic_text(std::string_view text) {
  constexpr size_t kShortNumber = 2;
  return std::ranges::all_of(words_in(text),
                             [](const std::string& word) {
                               const std::string letters = word.substr(0, word.find_last_not_of(kDigits) + 1);
                               const bool is_usual = letters.size() <= 1 || is_generic_folder(letters) ||
                                                     is_listed(letters, kOtherWords);
                               return !modality_in(word).empty() ||
                                      (is_usual && word.size() - letters.size() <= kShortNumber);
                             }) &&
         std::ranges::all_of(text, [](unsigned char letter) { return letter < 128; });
}

}  // namespace ag
