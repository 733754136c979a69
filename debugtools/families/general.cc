// The rules that belong to no one format.

#include "base/rules.h"
#include "binary/rules.h"
#include "debugtools/family.h"

namespace profvet {
namespace {

const RuleRegistration kBaseTable({"Any file", kBaseRules});
const RuleRegistration kBinaryTable({"Programs and libraries", binary::kBinaryRules});

}  // namespace
}  // namespace profvet
