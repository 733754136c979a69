#include "runtime/core/pattern.h"

#include "runtime/core/text.h"

namespace profvet::runtime {
namespace {

// Reads "m" or "12m". Gives the pool's size and moves to the m, or gives 0.
uint32_t ReadPoolSize(const char*& place) {
  uint64_t size = 0;
  const char* end = place;
  for (; *end >= '0' && *end <= '9'; ++end) {
    size = size * 10 + (*end - '0');
    if (size > UINT32_MAX) size = UINT32_MAX;
  }
  if (*end != 'm') return 0;
  place = end;
  return size == 0 ? 1 : size;
}

// False if the specifier at `place` is unknown.
bool Substitute(const char*& place, const Substitutions& values, Text& name, Expansion& result) {
  switch (*place) {
    case 'p':
      result.names_process = true;
      name << values.pid;
      return true;
    case 'h':
      name << values.host;
      return true;
    case 't':
      if (values.temporary_folder == nullptr) {
        result.problem = "it has %t, but TMPDIR is not set";
      } else {
        name << values.temporary_folder << "/";
      }
      return true;
    case 'b':
      if (values.build_id.empty()) result.problem = "it has %b, but the module has no build ID";
      name.Hex(values.build_id);
      return true;
    case 'c':
      if (result.continuous) result.problem = "it has %c twice";
      result.continuous = true;
      return true;
    default:
      const uint32_t size = ReadPoolSize(place);
      if (size == 0) return false;
      if (result.pool_size != 0) result.problem = "it has %m twice";
      result.pool_size = size;
      name << values.signature << "_" << values.pid % size;
      return true;
  }
}

}  // namespace

Expansion ExpandPattern(const char* pattern, const Substitutions& values, Region out) {
  Expansion result;
  Text name(out);
  bool any_known = false;
  for (const char* place = pattern; *place != '\0'; ++place) {
    if (*place != '%') {
      name << View(place, 1);
    } else if (place[1] != '\0') {
      any_known |= Substitute(++place, values, name, result);
    }
  }
  // As in the stock runtime, unknown specifiers are dropped only beside a known one.
  if (!any_known) name = Text(out) << pattern;
  if (name.overflowed()) result.problem = "the name is too long";
  return result;
}

bool NameBeside(const char* path, const char* tag, Region out) {
  const char* slash = strrchr(path, '/');
  const char* base = slash == nullptr ? path : slash + 1;
  const char* suffix = strrchr(base, '.');
  if (suffix == nullptr) suffix = base + strlen(base);
  return !(Text(out) << View(path, suffix) << "." << tag << suffix).overflowed();
}

}  // namespace profvet::runtime
