// The linker is told to pull this in. As with the stock runtime, a program that defines the
// variable itself starts and writes its profile by hand.

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
int __llvm_profile_runtime;
void __llvm_profile_initialize();
}
// NOLINTEND(bugprone-reserved-identifier)

[[gnu::constructor]] static void StartProfileRuntime() { __llvm_profile_initialize(); }
