// The pieces that all pages are made of. Text from outside enters a page only through PutText.

#ifndef PROFVET_COVERAGE_HTML_MARKUP_H_
#define PROFVET_COVERAGE_HTML_MARKUP_H_

#include <string>
#include <vector>

#include "coverage/report.h"
#include "coverage/summary.h"
#include "coverage/text_buffer.h"

namespace profvet::coverage::html {

// Fit for an element or a quoted attribute. What would be invisible or misleading is shown as \xNN.
void PutText(absl::string_view text, TextBuffer& out);

// `path` as a relative URL, which needs no further escaping.
std::string UrlOf(absl::string_view path);

// One thing that can be covered, and a column of the index.
struct Measure {
  absl::string_view title;
  Tally Summary::* tally;
};

// Those that `style` asks for. Lines come first.
std::vector<Measure> MeasuresOf(const Style& style);

// A percentage, a bar and the two numbers.
void PutTally(const Tally& tally, const Style& style, TextBuffer& out);
void PutSummary(const Summary& summary, const Style& style, TextBuffer& out);
void PutFinding(const Finding& finding, TextBuffer& out, bool with_advice = true);

struct Frame {
  absl::string_view name;  // Of the source file. Empty for the index.
  std::string root;        // The way up to the index: "../../".
  bool has_source = false;
  bool stands_alone = false;
};

void BeginPage(const Frame& frame, const Style& style, TextBuffer& out);
void EndPage(const Frame& frame, const Style& style, TextBuffer& out);

}  // namespace profvet::coverage::html

#endif  // PROFVET_COVERAGE_HTML_MARKUP_H_
