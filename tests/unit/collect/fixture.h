// A run's folder with an inbox, into which a test puts files as processes would.

#ifndef PROFVET_TESTS_UNIT_COLLECT_FIXTURE_H_
#define PROFVET_TESTS_UNIT_COLLECT_FIXTURE_H_

#include <gmock/gmock.h>

#include <fstream>
#include <future>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "collect/folder.h"
#include "fuzz/harness/refusals.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet::collect {

// Calls `work` in a thread in which a system call fails. See fuzz::Refuse.
template <typename Work>
auto Refusing(uint32_t call, int error, Work work, uint32_t argument = 0, uint32_t bits = 0) {
  const auto refuse_and_work = [&] {
    fuzz::Refuse(call, error, argument, bits);
    return work();
  };
  return std::async(std::launch::async, refuse_and_work).get();
}

inline void Append(const std::string& path, const std::string& bytes) {
  std::ofstream(path, std::ios::app) << bytes;
}

struct RunFolder {
  RunFolder() { Must(folder->OpenInbox(folder->path())); }

  std::string InDrop(const std::string& name) const { return folder->inbox()->drop() + "/" + name; }

  void Resume(const std::string& name = "run") {
    folder.reset();
    folder = Must(Folder::Resume(space.Path(name)));
  }

  // "RULE SUBJECT;" for each.
  std::string Losses() const {
    std::string text;
    for (const NotedLoss& loss : Must(folder->NotedLosses())) {
      absl::StrAppend(&text, loss.rule->name, " ", loss.subject, ";");
    }
    return text;
  }

  Workspace space;
  std::optional<Folder> folder = Must(Folder::Create(space.Path("run")));
};

}  // namespace profvet::collect

#endif  // PROFVET_TESTS_UNIT_COLLECT_FIXTURE_H_
