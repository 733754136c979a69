// Reads a web page into an outline, which is what a reader sees: the text, with "[class:...]"
// around what has a class, "(...)" for an attribute that shows, "@" before a link and "|" after a
// cell.

#ifndef PROFVET_FUZZ_COVERAGE_MODELS_HTML_OUTLINE_H_
#define PROFVET_FUZZ_COVERAGE_MODELS_HTML_OUTLINE_H_

#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"

namespace profvet::fuzz::coverage_html {

template <typename... Pieces>
std::string Box(absl::string_view label, const Pieces&... pieces) {
  return absl::StrCat("[", label, ":", pieces..., "]");
}
inline std::string If(bool holds, const std::string& text) { return holds ? text : ""; }
// As a page must show it: with control characters escaped, but for tabs.
std::string Text(absl::string_view text);

struct Element {
  std::string operator[](const std::string& name) const {
    return attributes.contains(name) ? attributes.at(name) : "";
  }
  std::string tag, outline;
  std::map<std::string, std::string> attributes;
};
using Page = std::vector<Element>;  // In the order of the opening tags.

// Ends the process unless the page is well formed. The first element holds all others.
Page Parse(absl::string_view html);

}  // namespace profvet::fuzz::coverage_html

#endif  // PROFVET_FUZZ_COVERAGE_MODELS_HTML_OUTLINE_H_
