// The test index: which tests reached each source line. docs/test-index.md gives the format.

#ifndef PROFVET_COVERAGE_TEST_INDEX_H_
#define PROFVET_COVERAGE_TEST_INDEX_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "coverage/covered_lines.h"

namespace profvet::coverage {

// Rising, and each from its first number to its last.
using Ranges = std::vector<std::pair<uint32_t, uint32_t>>;

bool Includes(const Ranges& ranges, uint32_t number);

class TestIndexWriter {
 public:
  // Lines that have code, whether or not a test reaches them.
  void AddMapped(const LineSet& lines);
  // A test may come many times.
  void Add(const std::string& test, const LineSet& lines);
  // Why the index may lack something.
  void AddGap(const std::string& reason) { gaps_.insert(reason); }

  std::string Encode() const;

 private:
  std::map<std::string, uint32_t> tests_;  // Numbered as they came.
  // Many tests reach the very same lines of a file, and then share an entry.
  std::map<std::string, std::map<Ranges, std::vector<uint32_t>>> files_;
  std::set<std::string> gaps_;
};

struct TestIndex {
  struct Group {
    Ranges lines;
    Ranges tests;  // Indexes into TestIndex::tests.
  };

  // Whether a file that starts so is meant to be an index.
  static bool Claims(Bytes head);
  static Result<TestIndex> Parse(Bytes file);

  std::vector<std::string> tests;
  std::vector<std::string> gaps;
  std::map<std::string, std::vector<Group>> files;
};

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_TEST_INDEX_H_
