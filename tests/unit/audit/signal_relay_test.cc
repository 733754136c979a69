#include "audit/trace/signal_relay.h"

#include <gtest/gtest.h>

namespace profvet::audit {
namespace {

volatile std::sig_atomic_t signals_handled = 0;

// The handler stands in for the stop.
TEST(SignalRelay, LetsInAStopSignalOnceAndNoOther) {
  const auto count = [](int) { signals_handled = signals_handled + 1; };
  for (const int stop : {SIGTSTP, SIGTTIN, SIGTTOU}) {
    signals_handled = 0;
    const auto usual_stop = signal(stop, count);
    const auto usual_other = signal(SIGUSR1, count);
    {
      SignalRelay relay;
      raise(stop);
      EXPECT_TRUE(relay.Wait({}));
      raise(SIGUSR1);
      relay.Relay([](Tid) { return true; });
      raise(stop);
    }
    EXPECT_EQ(signals_handled, 1) << stop;
    signal(stop, usual_stop);
    signal(SIGUSR1, usual_other);
  }
}

TEST(SignalRelay, FourSignalsTellItToEndUnlessTheyAreIgnored) {
  for (const int sent : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1}) {
    for (const bool is_ignored : {false, true}) {
      SignalRelay relay;
      const auto usual = signal(sent, is_ignored ? SIG_IGN : SIG_DFL);
      raise(sent);
      relay.Wait({});
      relay.Relay([](Tid) { return false; });
      EXPECT_EQ(relay.told_to_end(), sent != SIGUSR1 && !is_ignored) << sent;
      signal(sent, usual);
    }
  }
}

}  // namespace
}  // namespace profvet::audit
