// What the diagnostic commands print alike.

#ifndef PROFVET_DEBUGTOOLS_REPORTS_H_
#define PROFVET_DEBUGTOOLS_REPORTS_H_

#include <string>

#include "base/diagnosis.h"
#include "base/json.h"

namespace profvet {

// Prints {"version": 1, KEY: [...], ...} without holding the list in memory.
class JsonListPrinter {
 public:
  explicit JsonListPrinter(absl::string_view key) : key_(key) {}

  void Add(const Json& item);
  // `rest` is an object with the document's other fields.
  void Finish(const Json& rest);

 private:
  void Start();

  absl::string_view key_;
  bool started_ = false;
};

// "2 errors, 1 warning", or "no findings".
std::string CountFindings(const Findings& findings);

Json ToJson(const SalvagedFile& file);

// One line for each file that was not intact, up to a screenful.
std::string DescribeDamagedFiles(const SalvageReport& report);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_REPORTS_H_
