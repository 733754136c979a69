// A made-up module in the test's own memory, which the tracer's parts can read without ptrace.

#ifndef PROFVET_TESTS_UNIT_AUDIT_OWN_MODULE_H_
#define PROFVET_TESTS_UNIT_AUDIT_OWN_MODULE_H_

#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <string>
#include <vector>

#include "audit/trace/address_space.h"
#include "tests/support/workspace.h"

namespace profvet::audit {

class OwnModuleTest : public testing::Test {
 protected:
  static constexpr char kDoubt[] =
      "program was cut short in a reset or a merge, which hides what was counted meanwhile\n";

  OwnModuleTest() {
    // The names take as much room as "f" does in a profile.
    image_->counter_map = std::make_shared<CounterMap>(
        program::Module{.path = "/program",
                        .version_word = 10,
                        .counters = {reinterpret_cast<uint64_t>(&counters_), sizeof counters_},
                        .names = {0, 3}});
  }

  // These two take the events since the last call.
  template <typename Payload>
  std::vector<Payload> Take() {
    std::vector<Payload> taken;
    std::erase_if(events_, [&](const Event& event) {
      if (const auto* payload = std::get_if<Payload>(&event.payload)) taken.push_back(*payload);
      return std::holds_alternative<Payload>(event.payload);
    });
    return taken;
  }
  std::string Gaps() {
    std::string reasons;
    for (const auto& gap : Take<events::Unobserved>()) reasons += gap.reason + "\n";
    return reasons;
  }

  const Tid tid_ = getpid();
  Workspace workspace_;
  std::array<uint64_t, 2> counters_{};
  std::vector<Event> events_;
  const EventSink sink_ = [this](const Event& event) { events_.push_back(event); };
  ImageCache images_;
  std::shared_ptr<Image> image_ = std::make_shared<Image>();
  std::shared_ptr<LoadedImage> module_ = std::make_shared<LoadedImage>(LoadedImage{image_});
  std::shared_ptr<AddressSpace> space_ = std::make_shared<AddressSpace>(tid_, images_, sink_);
};

}  // namespace profvet::audit

#endif  // PROFVET_TESTS_UNIT_AUDIT_OWN_MODULE_H_
