// consumer FOLDER OUTPUT: checks and merges the profiles in a folder, and prints the entry counts.

#include <profvet/profvet.h>

#include <iostream>

namespace api = profvet::api;

static void Print(const char* step, const api::Outcome& outcome) {
  std::cout << step << (outcome.ok ? " ok" : " failed");
  for (const api::Finding& finding : outcome.findings) {
    if (finding.severity == api::Severity::kError) std::cout << ' ' << finding.rule;
  }
  std::cout << '\n';
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  Print("check", api::Check({argv[1]}));
  Print("merge", api::Merge({argv[1]}, argv[2]));
  Print("read", api::Read(argv[2]));
  api::MergeOptions options;
  options.salvage = true;
  options.max_loss = 0;
  Print("salvage", api::Merge({argv[1]}, argv[2], options));
  for (const api::Function& function : api::Read(argv[2]).functions) {
    if (function.name == "Work") std::cout << function.name << ' ' << function.counters[0] << '\n';
  }
}
