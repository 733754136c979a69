// What `profvet contexts --imports` and `--promotions` print.

#ifndef PROFVET_SAMPLE_CONTEXTS_LOADER_VIEWS_H_
#define PROFVET_SAMPLE_CONTEXTS_LOADER_VIEWS_H_

#include <string>
#include <vector>

#include "sample/contexts/loader.h"

namespace profvet::sample {

// `hot` is the threshold that the prediction used.
std::string ShowImports(const std::vector<Import>& imports, uint64_t hot, const Names& names);
std::string ShowImportsAsJson(const std::vector<Import>& imports, uint64_t hot, const Names& names);
std::string ShowPromotions(const std::vector<Promotion>& promotions, uint64_t hot,
                           const Names& names);
std::string ShowPromotionsAsJson(const std::vector<Promotion>& promotions, uint64_t hot,
                                 const Names& names);

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_CONTEXTS_LOADER_VIEWS_H_
