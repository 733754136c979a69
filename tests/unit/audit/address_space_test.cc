#include "audit/trace/address_space.h"

#include <fcntl.h>
#include <gmock/gmock.h>

#include <climits>

#include "audit/trace/hooks.h"
#include "audit/trace/profile_files.h"
#include "tests/unit/audit/own_module.h"

namespace profvet::audit {
namespace {

using AddressSpaceTest = OwnModuleTest;

TEST_F(AddressSpaceTest, AChangeIsSettledByWhatTheCountersShowOfIt) {
  struct Case {
    std::array<uint64_t, 2> counters;
    bool interrupted;
    Counts unearned;
    bool is_doubtful;
  };
  const Counts both = {{0, 10}, {1, 20}};
  for (const Case& it : std::vector<Case>{{{1, 0}, false, {}, false},
                                          {{10, 19}, false, {}, false},
                                          {{11, 0}, false, {{0, 10}}, false},
                                          {{12, 0}, false, {{0, 10}}, true},
                                          {{1, 21}, false, {{1, 20}}, true},
                                          {{12, 21}, false, both, false},
                                          {{11, 20}, true, both, true}}) {
    SCOPED_TRACE(testing::PrintToString(it.counters));
    counters_ = it.counters;
    module_->unearned = {};
    module_->change = {.base = {{0, 1}}, .amount = both, .interrupted = it.interrupted};
    space_->Settle(tid_, *module_);
    EXPECT_EQ(module_->unearned, it.unearned);
    EXPECT_EQ(Gaps(), it.is_doubtful ? kDoubt : "");
  }
}

TEST_F(AddressSpaceTest, AResetWhoseEndCannotBeSeenIsAGapOnlyBesideOtherThreads) {
  const Hook reset{Hook::Kind::kReset, 0, 0};
  for (const bool has_end : {false, true}) {
    if (has_end) image_->hooks = {{Hook::Kind::kResetDone, 0, 0}};  // The module is not armed.
    for (const bool is_alone : {false, true}) {
      TracedThread thread;
      TracedProcess process{.space = space_, .running = {1, is_alone ? 1 : 2}};
      StoppedThread{tid_, thread, process, sink_}.OnHook({module_, &reset}, 0);
      EXPECT_EQ(Take<events::Reset>().size(), 1);
      EXPECT_EQ(Gaps(), is_alone ? "" : "the end of its reset cannot be seen\n");
    }
  }
}

TEST_F(AddressSpaceTest, AMappedFileIsReadOnlyIfItIsTheSameAndWhole) {
  const std::string path = workspace_.Write("mapped", std::string(24, '\0').replace(16, 1, "\7"));
  const FileId id = *FileId::At(path);
  const auto read = [&](FileId expected, uint64_t offset) {
    module_->mapping = std::make_shared<CounterMapping>(
        CounterMapping{.file = Descriptor(), .id = expected, .path = path, .offset = offset});
    space_->ReadMappedCounts(*module_);
    return Gaps();
  };
  EXPECT_EQ(read(id, 8), "");
  EXPECT_EQ(read(id, 9), "its mapped file can no longer be read\n");
  EXPECT_EQ(read({id.device, id.inode + 1}, 8), "its mapped file can no longer be read\n");
  EXPECT_THAT(Take<events::MappedCounts>(),
              testing::ElementsAre(events::MappedCounts{Counts{{1, 7}}}));
}

TEST_F(AddressSpaceTest, MemoryThatCannotBeReadIsAGap) {
  constexpr Tid kNobody = INT_MAX;
  space_->Rescan(kNobody);
  EXPECT_EQ(Gaps(), "its memory may not be read\n");
  EXPECT_EQ(space_->LookAt(kNobody, *module_), Look());
  EXPECT_EQ(Gaps(), "its counters could not be read\n");
}

TEST_F(AddressSpaceTest, AStringEndsAtTheLongestPath) {
  alignas(256) std::array<char, 2 * PATH_MAX> text{};
  text.fill('x');
  EXPECT_EQ(space_->ReadString(tid_, reinterpret_cast<uint64_t>(&text)).size(), PATH_MAX);
}

TEST_F(AddressSpaceTest, AProfileThatCannotBeOpenedAgainIsRemovedOnlyIfItIsNotThere) {
  workspace_.Must("touch file; ln -s loop loop");
  ProfileFiles files(sink_);
  for (const char* name : {"missing", "file/below", "loop"}) {
    files.Add(workspace_.Path(name), {}, nullptr);
  }
  files.InspectAll();
  EXPECT_THAT(Take<events::File>(),
              testing::ElementsAre(events::File{workspace_.Path("missing"), true},
                                   events::File{workspace_.Path("file/below"), true}));
  EXPECT_EQ(Gaps(), "cannot read " + workspace_.Path("loop") + " again\n");
}

TEST(Tracee, ACommandIsCutOnlyPastItsLimit) {
  const std::string whole = CommandOf(getpid(), SIZE_MAX);
  EXPECT_EQ(CommandOf(getpid(), whole.size()), whole);
  EXPECT_EQ(CommandOf(getpid(), whole.size() - 1), whole.substr(0, whole.size() - 1) + "...");
}

}  // namespace
}  // namespace profvet::audit
