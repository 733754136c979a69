# The build that tests and fuzzers link, with their sanitizers. The archives compile their own.
profvet_library(runtime_core)
