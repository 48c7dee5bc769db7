#include "render/html.h"

#include <fmt/format.h>

namespace ag {
namespace {

constexpr std::string_view kStyleSheet = R"(
*{box-sizing:border-box}
body{margin:0 auto;max-width:1180px;padding:24px 20px;background:#f3f5f8;color:#1c2430;
font:14px/1.45 system-ui,-apple-system,"Segoe UI","Liberation Sans",sans-serif}
h1{margin:0;font-size:24px;overflow-wrap:anywhere}
h2{margin:0 0 4px;font-size:17px;overflow-wrap:anywhere}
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
pre{margin:0;columns:320px;column-rule:1px solid #e9edf1;font-size:12.5px;white-space:pre-wrap;overflow-wrap:anywhere}
dl{display:flex;flex-wrap:wrap;gap:10px;margin:0}
dl div{flex:1 1 110px;padding:9px 14px;background:#fff;border:1px solid #dfe4ea;border-radius:8px}
dt,small{color:#5b6675;font-size:12px}
dd{margin:0;font-size:21px;font-weight:600}
.row{display:flex;flex-wrap:wrap;align-items:start;gap:14px 20px}
.row>*{max-width:100%}
figure{flex:1 1 200px;margin:0}
.row>figure{max-width:min(100%,370px)}
.row:has(>figure:nth-child(5))>figure{flex-basis:300px}
.row>.snug{flex:none;max-width:100%}
figcaption{padding:4px 0;font-size:13px;font-weight:600}
svg{display:block;width:100%;fill:none}
svg text{fill:#5b6675;font-size:12.5px;text-anchor:middle}
svg .end{text-anchor:end}
.rule{stroke:#e9edf1}
.axis{stroke:#9aa5b3}
.equal{stroke:#e0305a;stroke-width:1.5;stroke-dasharray:5 4}
polyline{stroke-width:1.5;stroke-linejoin:round}
img,image{image-rendering:pixelated}
img{outline:1px solid #dfe4ea;background:repeating-linear-gradient(45deg,#fff 0 3px,#d5dae1 3px 5px)}
img.matrix{display:block;width:340px;max-width:100%;margin-bottom:6px}
.smooth{image-rendering:auto}
.matrix td{min-width:50px;padding:4px;border:1px solid #fff;text-align:center}
.matrix th{border:0;text-align:center}
.legend{display:flex;flex-wrap:wrap;justify-content:center;gap:0 10px;color:#5b6675;font-size:12px}
.legend i{display:inline-block;width:10px;height:10px;margin-right:4px;outline:1px solid #0002}
.ramp{padding:0 12px;flex-wrap:nowrap;align-items:center;gap:6px}
.ramp b{flex:1;height:9px;outline:1px solid #0002}
.bars{display:grid;grid-template-columns:auto 1fr auto;align-items:center;gap:3px 14px}
.bar{display:flex;border-radius:3px;overflow:hidden;color:#fff;font-size:12px;font-weight:600}
.bar span{padding:1px 0;overflow:hidden;text-align:center;white-space:nowrap}
.images{display:grid;grid-template-columns:118px repeat(var(--columns),minmax(0,1fr));gap:8px 10px;align-items:start}
.images>strong{text-align:center}
.images small{display:block;white-space:pre-line}
.images img{justify-self:center;min-width:2px;min-height:2px}
.images+.images{margin-top:18px}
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
