// Adding up runs with the same layouts inside a copy of one of them. That needs no names and no
// hash table, so it is cheap enough to commit many times a second.

#ifndef PROFVET_COLLECT_RAW_SUM_H_
#define PROFVET_COLLECT_RAW_SUM_H_

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace profvet::collect {

class RawSum {
 public:
  // `file` is intact, and its counters add up to `counts`. Nothing if a raw file cannot hold the
  // sum of its kind: with value data, timestamps, one-byte or GPU counters, or without records.
  static std::optional<RawSum> Start(Bytes file, double counts);

  // `file` is intact and has the same layouts. Returns false, and adds nothing, if its sections lie
  // elsewhere or a counter might overflow.
  bool Add(Bytes file, double counts);

  Bytes bytes() const { return bytes_; }

 private:
  struct Sections {
    Extent counters, bitmaps;

    bool operator==(const Sections&) const = default;
  };
  static std::vector<Sections> SectionsOf(Bytes file);

  std::string bytes_;
  std::vector<Sections> sections_;
  double counts_ = 0;
};

}  // namespace profvet::collect

#endif  // PROFVET_COLLECT_RAW_SUM_H_
