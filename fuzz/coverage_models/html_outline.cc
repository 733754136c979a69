#include "fuzz/coverage_models/html_outline.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/names.h"
#include "fuzz/harness/target.h"

namespace profvet::fuzz::coverage_html {
namespace {

using std::string;

string Decoded(absl::string_view markup) {
  string text(markup);
  std::erase(text, '\n');
  if (text.empty()) return text;
  Require(text.find_first_of("<>\"") == string::npos && text == Text(text), "text is escaped");
  const auto entities = std::ranges::count(text, '&');
  Require(entities == 0 || entities == absl::StrReplaceAll({{"&lt;", "<"},
                                                            {"&gt;", ">"},
                                                            {"&amp;", "&"},
                                                            {"&quot;", "\""},
                                                            {"&ndash;", "-"},
                                                            {"&hellip;", "..."},
                                                            {"&middot;", "*"}},
                                                           &text),
          "entities are known");
  return text;
}

}  // namespace

string Text(absl::string_view text) {
  const size_t tab = text.find('\t');
  return Printable(text.substr(0, tab)) +
         (tab == string::npos ? "" : "\t" + Text(text.substr(tab + 1)));
}

Page Parse(absl::string_view html) {
  const auto take = [](absl::string_view& text, absl::string_view end) {
    const absl::string_view taken = text.substr(0, text.find(end));
    text.remove_prefix(std::min(text.size(), taken.size() + end.size()));
    return taken;
  };
  Require(absl::ConsumePrefix(&html, "<!doctype html>"), "a page has a doctype");
  Page page(1);
  std::vector<size_t> open = {0};
  while (page[open.back()].outline += Decoded(take(html, "<")), !html.empty()) {
    absl::string_view tag = take(html, ">");
    if (absl::ConsumePrefix(&tag, "/")) {
      Require(open.size() > 1 && page[open.back()].tag == tag, "tags nest");
    } else {
      open.push_back(page.size());
      Element& it = page.emplace_back(Element{string(take(tag, " "))});
      for (; !tag.empty(); absl::ConsumePrefix(&tag, " ")) {
        const string name(take(tag, "=\""));
        Require(absl::StrContains(tag, '"'), "an attribute has a value");
        const string& value = it.attributes[name] = Decoded(take(tag, "\""));
        if (absl::StrContains(" id title data-count value max ", " " + name + " "))
          it.outline += "(" + value + ")";
      }

      if (it.tag == "style" || it.tag == "script") {
        it.outline = If(take(html, "</" + it.tag + ">").empty() == it["src"].empty(), "(empty)");
      } else if (it.tag != "meta" && it.tag != "link" && it.tag != "input") {
        continue;
      }
    }
    const Element& it = page[open.back()];
    open.pop_back();
    const string label = it.tag == "mark" ? it.tag
                         : it.tag == "tr" ? it["class"] + it["style"]
                                          : it["class"];
    const bool plain = label.empty() || label == "block" || label == "scrolls";
    if (absl::EndsWith(label, "needs-script")) continue;
    page[open.back()].outline += If(it.tag == "a" && !it["href"].empty(), "@") +
                                 (plain ? it.outline : Box(label, it.outline)) +
                                 If(it.tag == "td" || it.tag == "th", "|");
  }
  Require(open.size() == 1, "all tags are closed");
  return page;
}

}  // namespace profvet::fuzz::coverage_html
