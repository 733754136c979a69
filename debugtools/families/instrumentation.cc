// Raw, indexed and text instrumentation profiles.

#include "check/rules.h"
#include "debugtools/family.h"

namespace profvet {
namespace {

const RuleRegistration kPlausibilityTable({"Instrumentation profiles: plausibility",
                                           check::kPlausibilityRules});

}  // namespace
}  // namespace profvet
