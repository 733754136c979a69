// A plain model of the web pages: the outlines that follow from the listings and summaries.
// `earlier` is what had been found before the pages were written.

#ifndef PROFVET_FUZZ_COVERAGE_MODELS_HTML_MODEL_H_
#define PROFVET_FUZZ_COVERAGE_MODELS_HTML_MODEL_H_

#include <string>
#include <vector>

#include "fuzz/coverage_models/case.h"

namespace profvet::fuzz::coverage_html {

// Adds the files to `linked`, in the order of their rows.
std::string IndexOutline(const CoverageCase& made, const std::vector<Finding>& earlier,
                         const std::vector<uint32_t>& files, const std::vector<Finding>& findings,
                         bool in_folder, std::vector<uint32_t>& linked);

// The part of a page that is about one file.
std::string SectionOutline(const CoverageCase& made, const std::vector<Finding>& earlier,
                           uint32_t file, const std::string& id_prefix);

// The deepest folder that holds all these files, with its last slash.
std::string SharedFolder(const CoverageCase& made, const std::vector<uint32_t>& files);

}  // namespace profvet::fuzz::coverage_html

#endif  // PROFVET_FUZZ_COVERAGE_MODELS_HTML_MODEL_H_
