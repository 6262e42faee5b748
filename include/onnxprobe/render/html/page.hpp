#pragma once

// What every page shares. A page is one file without scripts, and its policy forbids it to fetch anything.

#include <array>
#include <chrono>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/text.hpp>
#include <onnxprobe/graph/verdict.hpp>
#include <onnxprobe/platform/system.hpp>
#include <onnxprobe/store/files.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe::detail::render {

/// Text for an element or a quoted attribute.
inline std::string html_text(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (std::string_view("<>&\"'").find(letter) == std::string_view::npos) {
      escaped.push_back(letter);
    } else {
      append(escaped, "&#", static_cast<int>(letter), ';');
    }
  }
  return escaped;
}

/// An element that holds only text.
inline std::string html_element(std::string_view tag, std::string_view text) {
  return concat('<', tag, '>', html_text(text), "</", tag, '>');
}

/// `picture` is markup, and `caption` text.
inline std::string html_figure(const std::string& picture, std::string_view caption) {
  return concat("<figure>", html_element("figcaption", caption), picture, "</figure>\n");
}

/// The first row is the heading. A row whose last cell is "differs" or "fails", or that and a reason, stands out.
inline std::string html_table(const std::vector<std::vector<std::string>>& rows) {
  constexpr std::size_t most = 200;
  std::string html = "<table>";
  for (std::size_t i = 0; i < std::min(rows.size(), most); ++i) {
    html.append(is_among(rows[i].back().substr(0, rows[i].back().find(':')), {"differs", "fails", "failed"})
                    ? "<tr class=bad>"
                    : "<tr>");
    for (const std::string& cell : rows[i]) html.append(html_element(i == 0 ? "th" : "td", cell));
    html.append("</tr>\n");
  }
  return concat(html, "</table>\n",
                rows.size() > most ? html_element("p", concat("and ", rows.size() - most, " more")) : "");
}

/// What Graphviz draws; empty if it is not installed, fails, or takes more than 20 seconds.
inline std::string graphviz_svg(const std::string& dot) {
  try {
    const platform::ScratchFolder folder;
    const std::filesystem::path source = folder.path() / "graph.dot";
    const std::filesystem::path target = folder.path() / "graph.svg";
    store::write_file_atomically(source, dot);
    platform::ChildProcess graphviz({"dot", "-Tsvg", "-o", utf8_of(target), utf8_of(source)});
    const auto deadline = platform::ChildProcess::Clock::now() + std::chrono::seconds(20);
    while (graphviz.read_line(deadline)) {
    }
    return graphviz.stop().succeeded ? std::string(store::map_file(target).bytes) : "";
  } catch (const Error&) {
    return {};
  }
}

/// The drawing as an image, in which nothing can run whatever the names are.
inline std::string html_graph(const std::string& dot, std::string_view caption) {
  const std::string svg = graphviz_svg(dot);
  if (svg.empty()) return html_element("p", "The graph is left out: it needs Graphviz's dot program.");
  constexpr std::string_view hex = "0123456789ABCDEF";
  std::string url = "data:image/svg+xml,";
  for (const char letter : svg) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte >= '(' && byte <= 'z' && letter != '<' && letter != '>') {
      url.push_back(letter);
    } else {
      append(url, '%', hex[byte >> 4U], hex[byte & 15U]);
    }
  }
  return html_figure(concat("<div class=graph><img alt=\"The graph\" src=\"", url, "\"></div>"), caption);
}

/// `body` is markup; the rest is text.
inline std::string html_page(std::string_view command, const graph::Headline& headline, const std::string& body) {
  constexpr std::string_view head = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1f2328; background: #fff; max-width: 1040px; margin: 24px auto; padding: 0 16px }
h1, h2, p, pre, td:first-child, th + td { overflow-wrap: anywhere }
td:first-child { min-width: 7em }
h1 { font-size: 20px; font-weight: 500; padding: 12px 16px; border-left: 6px solid #1a7f37; background: #e9f7ec }
h1.bad { border-color: #c62828; background: #fdeceb }
h1.open { border-color: #b26a00; background: #fff4dc }
h2 { font-size: 17px; margin: 28px 0 8px; border-bottom: 1px solid #d0d7de }
table { border-collapse: collapse; margin: 12px 0; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: 3px 20px 3px 0 }
th { color: #57606a; font-weight: 500; white-space: nowrap }
tr.bad { color: #b71c1c }
pre { font-size: 13px; background: #f6f8fa; padding: 12px; white-space: pre-wrap }
figure { margin: 12px 0; flex: 1 1 420px }
figcaption { color: #57606a; font-size: 13px; margin-bottom: 4px }
svg { width: 100%; font-size: 11px; fill: #57606a }
.pair { display: flex; flex-wrap: wrap; gap: 0 24px }
.graph { text-align: center }
.graph img { max-width: 100% }
</style>
)";
  constexpr std::array styles{"", " class=bad", " class=open"};
  return concat(head, html_element("title", concat("onnxprobe ", command, ": ", headline.word)), "</head><body>\n<h1",
                styles[static_cast<std::size_t>(headline.verdict)], '>', html_element("b", headline.word), ' ',
                html_text(headline.text), "</h1>\n", body, "</body></html>\n");
}

}  // namespace onnxprobe::detail::render
