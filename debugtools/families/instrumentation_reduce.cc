// How `profvet reduce` shrinks instrumentation profiles.

#include "debugtools/family.h"
#include "reduce/instr_profile.h"

namespace profvet {
namespace {

const FamilyRegistration kInstrumentationReducer({.name = "instrumentation profiles",
                                                  .reduce = reduce::ShrinkInstrProfile});

}  // namespace
}  // namespace profvet
