// profvet's profile runtime against the stock one. bench/runtime/race builds the subjects, and runs
// this in their folder. Every iteration times both runtimes, so that they meet the same load.

#include <benchmark/benchmark.h>
#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

namespace profvet {
namespace {

struct Side {
  std::function<void()> timed;
  std::function<void()> before = [] {};
};

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// Reports each side's median in microseconds for each of `units`, and the median of the rounds'
// ratios, which holds still when the machine's speed does not.
void Race(benchmark::State& state, double units,
          const std::function<Side(const std::string&)>& make) {
  const Side sides[] = {make("stock"), make("profvet")};
  std::vector<double> times[2];
  std::vector<double> ratios;
  while (state.KeepRunning()) {
    const size_t first = ratios.size() % 2;
    for (const size_t side : {first, 1 - first}) {
      sides[side].before();
      const auto start = std::chrono::steady_clock::now();
      sides[side].timed();
      const std::chrono::duration<double, std::micro> took =
          std::chrono::steady_clock::now() - start;
      times[side].push_back(took.count() / units);
    }
    ratios.push_back(times[1].back() / times[0].back());
    state.SetIterationTime(times[1].back() * units / 1e6);
  }
  state.counters["stock_us"] = Median(times[0]);
  state.counters["profvet_us"] = Median(times[1]);
  state.counters["ratio"] = Median(ratios);
}

void Expect(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error(what + " failed; run this through bench/runtime/race");
}

template <typename Function>
Function* Find(const std::string& library, const char* name) {
  void* handle = dlopen(("./" + library + ".so").c_str(), RTLD_NOW);
  Expect(handle != nullptr, "loading " + library);
  return reinterpret_cast<Function*>(dlsym(handle, name));
}

void RunProgram(std::string program, std::string argument, const std::string& pattern) {
  std::string variable = "LLVM_PROFILE_FILE=" + pattern;
  char* argv[] = {program.data(), argument.empty() ? nullptr : argument.data(), nullptr};
  char* environment[] = {variable.data(), nullptr};
  pid_t pid = 0;
  int status = 0;
  Expect(posix_spawn(&pid, argv[0], nullptr, nullptr, argv, environment) == 0 &&
             waitpid(pid, &status, 0) == pid && status == 0,
         program);
}

void WriteBuffer(benchmark::State& state) {
  std::vector<char> buffer(Find<uint64_t()>("coverage-stock", "buffer_size")());
  Race(state, 1, [&](const std::string& runtime) -> Side {
    auto* write = Find<int(char*)>("coverage-" + runtime, "write_buffer");
    return {[&buffer, write] { Expect(write(buffer.data()) == 0, "writing"); }};
  });
}

void OnlineMerge(benchmark::State& state, const std::string& kind) {
  Race(state, 1, [&](const std::string& runtime) -> Side {
    const std::string library = kind + "-" + runtime;
    Find<void(const char*)>(library, "name_file")((library + "-%m").c_str());
    auto* write = Find<int()>(library, "write_file");
    return {[write] { Expect(write() == 0, "merging"); },
            [library] {
              Find<void()>(library, "reset")();
              Find<void()>(library, "run")();
            }};
  });
}

// The whole process, since the runtimes divide their work differently between start and exit.
void Exit(benchmark::State& state, const std::string& kind, bool pool, const char* argument) {
  Race(state, 1, [&](const std::string& runtime) -> Side {
    const std::string program = kind + "-" + runtime;
    return {[=] { RunProgram("./" + program, argument, program + (pool ? "-exit-%m" : ".raw")); },
            [=] { std::filesystem::remove(program + ".raw"); }};
  });
}

void Fork(benchmark::State& state, const std::string& kind) {
  constexpr int kForks = 100;
  Race(state, kForks, [&](const std::string& runtime) -> Side {
    return {[=] { RunProgram("./" + kind + "-" + runtime, std::to_string(kForks), "unused-%m"); }};
  });
}

void Hook(benchmark::State& state, const char* function) {
  constexpr unsigned kCalls = 100000;
  Race(state, kCalls, [&](const std::string& runtime) -> Side {
    // A copy for each number of values, so that the sites start empty.
    const std::string copy = "hooks-" + runtime + std::to_string(state.range(0));
    std::filesystem::copy("hooks-" + runtime + ".so", copy + ".so",
                          std::filesystem::copy_options::skip_existing);
    auto* loop = Find<void(unsigned, unsigned)>(copy, function);
    return {[&state, loop] { loop(state.range(0), kCalls); }};
  });
}

void Rounds(benchmark::internal::Benchmark* race) { race->UseManualTime()->Iterations(1001); }

BENCHMARK(WriteBuffer)->Apply(Rounds);
BENCHMARK_CAPTURE(OnlineMerge, coverage, "coverage")->Apply(Rounds);
BENCHMARK_CAPTURE(OnlineMerge, pgo, "pgo")->Apply(Rounds);
BENCHMARK_CAPTURE(Exit, coverage_pool, "coverage", true, "")->Apply(Rounds);
BENCHMARK_CAPTURE(Exit, coverage_new_file, "coverage", false, "")->Apply(Rounds);
BENCHMARK_CAPTURE(Exit, pgo_pool, "pgo", true, "")->Apply(Rounds);
BENCHMARK_CAPTURE(Exit, pgo_new_file, "pgo", false, "")->Apply(Rounds);
BENCHMARK_CAPTURE(Exit, coverage_pool_late, "coverage", true, "late")->Apply(Rounds);
BENCHMARK_CAPTURE(Exit, coverage_new_file_late, "coverage", false, "late")->Apply(Rounds);
BENCHMARK_CAPTURE(Exit, coverage_pool_thread, "coverage", true, "thread")->Apply(Rounds);
BENCHMARK_CAPTURE(Exit, coverage_new_file_thread, "coverage", false, "thread")->Apply(Rounds);
BENCHMARK_CAPTURE(Exit, coverage_pool_running, "coverage", true, "running")->Apply(Rounds);
BENCHMARK_CAPTURE(Exit, coverage_new_file_running, "coverage", false, "running")->Apply(Rounds);
BENCHMARK_CAPTURE(Fork, coverage, "coverage")->UseManualTime()->Iterations(15);
BENCHMARK_CAPTURE(Fork, pgo, "pgo")->UseManualTime()->Iterations(15);
BENCHMARK_CAPTURE(Hook, call, "call_targets")->Arg(1)->Arg(4)->Arg(16)->Arg(32)->Apply(Rounds);
BENCHMARK_CAPTURE(Hook, memop, "fill_sizes")->Arg(1)->Arg(16)->Apply(Rounds);

}  // namespace
}  // namespace profvet
