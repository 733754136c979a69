// A shared object with the logger's archive. In place of XRay's runtime, it notes what it is given.

#include <string.h>

#include "profvet/fdr.h"
#include "spy.h"
#include "xray_state.h"

static profvet::fuzz::XRayState state;

// NOLINTBEGIN(bugprone-reserved-identifier)
namespace profvet::fdr {
extern "C" {

int __xray_log_register_mode(const char* name, XRayMode mode) {
  if (strcmp(name, "profvet-fdr") == 0) state.mode = mode;
  return 0;
}
int __xray_log_select_mode(const char* name) {
  return state.selected = strcmp(name, "profvet-fdr") == 0;
}
int __xray_set_handler_arg1(decltype(state.entry) handler) { return state.entry = handler, 1; }
int __xray_set_customevent_handler(decltype(state.custom) handler) {
  return state.custom = handler, 1;
}
int __xray_set_typedevent_handler(decltype(state.typed) handler) {
  return state.typed = handler, 1;
}
void __xray_log_set_buffer_iterator(decltype(state.next) next) { state.next = next; }
}
}  // namespace profvet::fdr
// NOLINTEND(bugprone-reserved-identifier)

extern "C" [[gnu::visibility("default")]] void FillModule() {
  const profvet::fuzz::ModuleSymbol symbols[] = {
      {"spy", static_cast<void*>(&spy), sizeof spy},
      {"xray", &state},
      {"dropped", reinterpret_cast<void*>(profvet_fdr_dropped)},
      {"set_clock", reinterpret_cast<void*>(profvet_fdr_set_clock)},
      {}};
  Introduce(symbols);
}
