#include "report/html.h"

#include <fmt/format.h>

namespace ag {
namespace {

constexpr std::string_view kStyleSheet = R"(
*{box-sizing:border-box}
body{margin:0 auto;max-width:1180px;padding:24px 20px;background:#f3f5f8;color:#1c2430;
font:14px/1.45 system-ui,-apple-system,"Segoe UI","Liberation Sans",sans-serif}
h1{margin:0;font-size:24px;overflow-wrap:anywhere}
h2{margin:0 0 8px;font-size:17px}
h3{margin:16px 0 4px;font-size:14px;overflow-wrap:anywhere}
header{margin-bottom:16px}
section{margin:14px 0;padding:16px 20px;background:#fff;border:1px solid #dfe4ea;border-radius:8px}
.remark,footer{margin:0 0 10px;color:#5b6675;font-size:13px;overflow-wrap:anywhere}
.scroll{max-height:480px;overflow:auto}
table{border-collapse:collapse;font-variant-numeric:tabular-nums}
th,td{padding:4px 10px;text-align:right;white-space:nowrap;border-bottom:1px solid #e9edf1}
th{position:sticky;top:0;background:#fff;color:#5b6675;font-weight:600}
tbody tr:hover{background:#f3f6fa}
.text{text-align:left;white-space:normal;overflow-wrap:break-word}
pre{margin:0;font-size:12.5px;white-space:pre-wrap;overflow-wrap:anywhere}
@media print{body{background:#fff}.scroll{max-height:none}section{break-inside:avoid}}
)";

}  // namespace

std::string as_html_text(std::string_view text) {
  std::string html;
  for (const char letter : text) {
    switch (letter) {
      case '&': html += "&amp;"; break;
      case '<': html += "&lt;"; break;
      case '>': html += "&gt;"; break;
      case '"': html += "&quot;"; break;
      case '\'': html += "&#39;"; break;
      default: html += letter;
    }
  }
  return html;
}

std::string html_element(std::string_view tag, std::string_view text, std::string_view style) {
  return fmt::format("<{0}{1}>{2}</{0}>", tag, style.empty() ? "" : fmt::format(" class=\"{}\"", style),
                     as_html_text(text));
}

std::string html_table(const std::vector<TableRow>& rows, size_t text_columns) {
  std::string html = "<div class=\"scroll\"><table><thead>";
  for (const TableRow& row : rows) {
    const bool is_header = &row == &rows.front();
    html += "<tr>";
    for (size_t i = 0; i < row.size(); ++i) {
      html += html_element(is_header ? "th" : "td", row[i], i < text_columns ? "text" : "");
    }
    html += is_header ? "</tr></thead><tbody>\n" : "</tr>\n";
  }
  return html + "</tbody></table></div>\n";
}

std::string html_section(std::string_view heading, std::string_view remark, std::string_view html) {
  return fmt::format("<section>{}{}\n{}</section>\n", html_element("h2", heading),
                     remark.empty() ? "" : html_element("p", remark, "remark"), html);
}

// The policy would keep the page inert and offline even if some text went in unescaped.
std::string html_page(std::string_view title, std::string_view subtitle, std::string_view html,
                      int refresh_seconds) {
  return fmt::format(
      R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">{}
{}<style>{}</style></head>
<body><header>{}{}</header>
{}<footer>anisogrid {}</footer></body></html>
)",
      refresh_seconds > 0 ? fmt::format(R"(<meta http-equiv="refresh" content="{}">)", refresh_seconds) : "",
      html_element("title", title), kStyleSheet, html_element("h1", title),
      html_element("p", subtitle, "remark"), html, AG_VERSION);
}

}  // namespace ag
