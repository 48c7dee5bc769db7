// Pages that need no network and no scripts. Arguments named `html` are markup; all others are plain text.
#pragma once

#include <string_view>

#include "render/table.h"

namespace ag {

// Safe between tags and in quoted attributes.
std::string as_html_text(std::string_view text);

// "<tag class=style>text</tag>"
std::string html_element(std::string_view tag, std::string_view text, std::string_view style = "");

// The first row is the header. The first `text_columns` go to the left, and the rest, which are numbers, to
// the right. A long table scrolls.
std::string html_table(const std::vector<TableRow>& rows, size_t text_columns = 1);

// A card under a heading, with an optional remark on how to read it.
std::string html_section(std::string_view heading, std::string_view remark, std::string_view html);

// The browser reloads it every `refresh_seconds`, unless that is 0.
std::string html_page(std::string_view title, std::string_view subtitle, std::string_view html,
                      int refresh_seconds = 0);

}  // namespace ag
