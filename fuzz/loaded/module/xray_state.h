// What the logger has told XRay's runtime.

#ifndef PROFVET_FUZZ_LOADED_MODULE_XRAY_STATE_H_
#define PROFVET_FUZZ_LOADED_MODULE_XRAY_STATE_H_

#include "fdr/xray_abi.h"

namespace profvet::fuzz {

struct XRayState {
  fdr::XRayMode mode = {};
  bool selected = false;
  void (*entry)(int32_t id, int kind, uint64_t argument) = nullptr;
  void (*custom)(void* data, size_t size) = nullptr;
  void (*typed)(size_t type, const void* data, size_t size) = nullptr;
  fdr::XRayBuffer (*next)(fdr::XRayBuffer previous) = nullptr;
};

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_LOADED_MODULE_XRAY_STATE_H_
