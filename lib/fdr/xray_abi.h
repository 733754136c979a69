// What the recorder uses of XRay's runtime interface. Clang's own headers would tie the build to
// clang; these calls have had the same ABI in every supported release.

#ifndef PROFVET_FDR_XRAY_ABI_H_
#define PROFVET_FDR_XRAY_ABI_H_

#include <stddef.h>
#include <stdint.h>

namespace profvet::fdr {

enum class InitStatus : int {
  kUninitialized,
  kInitializing,
  kInitialized,
  kFinalizing,
  kFinalized
};
enum class FlushStatus : int { kNotFlushing, kFlushing, kFlushed };

struct XRayMode {
  InitStatus (*init)(size_t buffer_size, size_t buffer_max, void* config, size_t config_size);
  InitStatus (*finalize)();
  void (*handle_function)(int32_t id, int kind);
  FlushStatus (*flush)();
};

struct XRayBuffer {
  const void* data;
  size_t size;
};

#pragma GCC visibility push(default)
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
int __xray_log_register_mode(const char* name, XRayMode mode);
int __xray_log_select_mode(const char* name);
int __xray_set_handler_arg1(void (*handler)(int32_t id, int kind, uint64_t argument));
int __xray_set_customevent_handler(void (*handler)(void* data, size_t size));
// `type` is a uint16_t in releases 14 and 16, so only its low 16 bits can be trusted.
int __xray_set_typedevent_handler(void (*handler)(size_t type, const void* data, size_t size));
void __xray_log_set_buffer_iterator(XRayBuffer (*next)(XRayBuffer previous));
}
// NOLINTEND(bugprone-reserved-identifier)
#pragma GCC visibility pop

}  // namespace profvet::fdr

#endif  // PROFVET_FDR_XRAY_ABI_H_
