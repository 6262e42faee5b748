#pragma once

// A suite as JUnit XML and as Markdown. Names and messages stay text in both.

#include <algorithm>
#include <array>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/render/ci/suite.hpp>
#include <onnxprobe/render/html/page.hpp>
#include <onnxprobe/render/json/values.hpp>
#include <sstream>
#include <string>
#include <string_view>

namespace onnxprobe::detail::render {

/// One line of UTF-8 that XML allows, which rules out control characters, U+FFFE and U+FFFF.
inline std::string plain_line(std::string_view text) {
  std::string line = Json::parse(json_text(printable(text, std::string::npos))).get<std::string>();
  for (const std::string_view banned : {"\xEF\xBF\xBE", "\xEF\xBF\xBF"}) {
    for (std::size_t at = line.find(banned); at != std::string::npos; at = line.find(banned, at))
      line.replace(at, banned.size(), "\xEF\xBF\xBD");
  }
  return line;
}

inline std::string plain_lines(const std::string& text) {
  std::istringstream lines(text);
  std::string plain;
  for (std::string line; std::getline(lines, line);) append(plain, plain_line(line), '\n');
  return plain;
}

inline std::string junit_text(Suite suite) {
  using Status = TestCase::Status;
  const auto attribute = [](const char* name, std::string_view text) {
    return concat(' ', name, "=\"", html_text(plain_line(text)), '"');
  };
  suite.cases.push_back(
      {"verdict", status_of(suite.headline.verdict), concat(suite.headline.word, ": ", suite.headline.text)});
  const auto count = [&](Status status) { return std::ranges::count(suite.cases, status, &TestCase::status); };
  const std::string counts = concat(" tests=\"", suite.cases.size(), "\" failures=\"", count(Status::failed),
                                    "\" errors=\"", count(Status::inconclusive), '"');
  const std::string name = "onnxprobe." + suite.command;
  const std::string report = html_text(plain_lines(suite.text));
  std::string xml = concat("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites", counts, ">\n<testsuite",
                           attribute("name", name), counts, " skipped=\"", count(Status::skipped), "\" time=\"0\">\n");
  for (const TestCase& test : suite.cases) {
    constexpr std::array elements{"", "failure", "error", "skipped"};
    const char* element = elements[static_cast<std::size_t>(test.status)];
    append(xml, "<testcase", attribute("classname", name), attribute("name", test.name), '>');
    if (test.status != Status::passed) {
      append(xml, '<', element, attribute("message", test.message), '>',
             &test == &suite.cases.back() ? report : html_text(plain_line(test.message)), "</", element, '>');
    }
    xml.append("</testcase>\n");
  }
  return concat(xml, "<system-out>", report, "</system-out>\n</testsuite>\n</testsuites>\n");
}

/// More backticks than the text has in a row, and at least `least`.
inline std::string fence_for(const std::string& text, std::size_t least) {
  std::string fence(least, '`');
  while (text.find(fence) != std::string::npos) fence.push_back('`');
  return fence;
}

/// In a code span, a name is neither markup, a link nor a mention.
inline std::string code_span(std::string_view text) {
  constexpr std::size_t longest = 400;
  const std::string line = plain_line(printable(text, longest));
  const std::string fence = fence_for(line, 1);
  const char* pad = fence.size() > 1 || line.empty() ? " " : "";
  return concat(fence, pad, line, pad, fence);
}

inline std::string summary_text(Suite suite) {
  using Status = TestCase::Status;
  // GitHub refuses a comment of over 65,536 characters.
  constexpr std::size_t most_cases = 30;
  constexpr std::size_t longest_text = 30000;
  constexpr std::array words{"passed", "**failed**", "**inconclusive**", "skipped"};
  std::string text = concat("### onnxprobe ", suite.command, ": ", suite.headline.word, "\n\n",
                            code_span(suite.headline.text), "\n\n");
  sort_by(suite.cases, [](const TestCase& test) { return std::pair(test.status == Status::passed, test.status); });
  for (const TestCase& test : std::span(suite.cases).first(std::min(suite.cases.size(), most_cases))) {
    append(text, "- ", words[static_cast<std::size_t>(test.status)], ' ', code_span(test.name),
           test.message.empty() ? "" : ": " + code_span(test.message), '\n');
  }
  if (suite.cases.size() > most_cases) append(text, "- and ", suite.cases.size() - most_cases, " more\n");
  std::string report = plain_lines(suite.text);
  if (report.size() > longest_text) report = report.substr(0, report.rfind('\n', longest_text) + 1) + "...\n";
  const std::string fence = fence_for(report, 3);
  return concat(text, suite.cases.empty() ? "" : "\n", "<details><summary>The report</summary>\n\n", fence, "text\n",
                report, fence, "\n\n</details>\n");
}

}  // namespace onnxprobe::detail::render
