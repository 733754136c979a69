// Coverage as web pages. They need no network, and can be read without JavaScript.

#ifndef PROFVET_COVERAGE_HTML_HTML_H_
#define PROFVET_COVERAGE_HTML_HTML_H_

#include <string>

#include "coverage/report.h"
#include "coverage/text_buffer.h"

namespace profvet::coverage {

// Writes index.html, style.css, control.js, and a page for each file at its PagePath. The pages
// show what is in `findings`, and it is told of each source that cannot be read.
Status WriteHtmlFolder(const Report& report, const std::string& folder, Findings& findings);

// The same as one page that stands alone.
Status WriteHtmlPage(const Report& report, TextBuffer& out, Findings& findings);

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_HTML_HTML_H_
