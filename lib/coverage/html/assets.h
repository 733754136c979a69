// The text of style.css and control.js, which the build compiles in.

#ifndef PROFVET_COVERAGE_HTML_ASSETS_H_
#define PROFVET_COVERAGE_HTML_ASSETS_H_

namespace profvet::coverage::html {

extern const char kStyleSheet[];
extern const char kScript[];

}  // namespace profvet::coverage::html

#endif  // PROFVET_COVERAGE_HTML_ASSETS_H_
