// The names by which the `cov` commands show functions.

#ifndef PROFVET_DEBUGTOOLS_COV_NAMES_H_
#define PROFVET_DEBUGTOOLS_COV_NAMES_H_

#include "coverage/report.h"
#include "debugtools/options/options.h"

namespace profvet {

inline constexpr Option kCovDemangleOption{"demangle", "", "Demangle C++ and Rust names"};
inline constexpr Option kCovDemanglerOption{
    "Xdemangler", "WORD", "Demangle through a program: its name, then each of its arguments"};

// Sets the report's `demangled`, if one of those options is given.
Status DemangleCovNames(const Arguments& arguments, coverage::Report& report);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_COV_NAMES_H_
