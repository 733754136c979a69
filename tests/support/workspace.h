// A scratch folder in which tests write files and run real programs.

#ifndef PROFVET_TESTS_SUPPORT_WORKSPACE_H_
#define PROFVET_TESTS_SUPPORT_WORKSPACE_H_

#include <ostream>
#include <string>

#include "base/bytes.h"

namespace profvet {

std::string SourceRoot();
std::string BuildRoot();

struct Outcome {
  int status = 0;  // 128 + N after signal N.
  std::string out;
  std::string err;
};

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

class Workspace {
 public:
  Workspace();
  Workspace(const Workspace&) = delete;
  ~Workspace();

  std::string Path(const std::string& name) const { return root_ + "/work/" + name; }
  // Makes the folders that it needs, and returns the file's full path.
  std::string Write(const std::string& name, Bytes content) const;
  std::string Read(const std::string& name) const;
  bool Exists(const std::string& name) const;

  // Runs a bash script in the folder, with `set -e -o pipefail`. The profvet under test is first on
  // PATH, and $SOURCE and $BUILD name the two trees. A missing tool fails the test.
  Outcome Run(const std::string& script) const;
  // The same, but fails the test unless the status is 0. Returns standard output.
  std::string Must(const std::string& script) const;

 private:
  std::string root_;
};

}  // namespace profvet

#endif  // PROFVET_TESTS_SUPPORT_WORKSPACE_H_
