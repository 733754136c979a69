// A baseline: the sites at which a project accepts that counts are lost or doubled.

#ifndef PROFVET_AUDIT_REPORT_BASELINE_H_
#define PROFVET_AUDIT_REPORT_BASELINE_H_

#include <set>
#include <string>
#include <vector>

#include "audit/report/sites.h"

namespace profvet::audit {

using Baseline = std::set<std::string>;  // Of Site::key.

// "lost-to-signal a.c:crash SIGABRT"
std::string KeyOf(const Site& site);

Result<Baseline> ParseBaseline(Bytes file);
std::string EncodeBaseline(const std::vector<Site>& sites);

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_REPORT_BASELINE_H_
