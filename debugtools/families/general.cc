// The rules that belong to no one format.

#include "base/rules.h"
#include "coverage/rules.h"
#include "debugtools/family.h"
#include "program/rules.h"

namespace profvet {
namespace {

const RuleRegistration kBaseTable({"Any file", kBaseRules});
const RuleRegistration kBinaryTable({"Programs and libraries", program::kBinaryRules});
const RuleRegistration kCoverageTable({"Coverage mappings", coverage::kCoverageRules});

}  // namespace
}  // namespace profvet
