if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|aarch64)$")
  return()
endif()

set(core options.cc recorder.cc ring.cc thread_log.cc)
set(includes ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/include)

# The archive that is linked into users' programs, so it needs libc alone, whatever the build type.
add_library(profvet_fdr STATIC ${core} clock.cc handlers.cc log_file.cc mode.cc sleds.cc)
target_include_directories(profvet_fdr PRIVATE ${includes})
target_compile_options(profvet_fdr PRIVATE -O2 -fno-exceptions -fno-rtti -fno-threadsafe-statics
  -fno-sanitize=all -fno-lto -fvisibility=hidden -U_GLIBCXX_ASSERTIONS
  # Other C libraries lack glibc's checking functions.
  -U_FORTIFY_SOURCE
  # Binding a function at its first call takes up to 3 KiB of what may be a signal handler's stack.
  -fno-plt ${PROFVET_LINKED_IN_OPTIONS})
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  # XRay's trampolines save only the low halves of vector registers, and AVX clears the rest.
  target_compile_options(profvet_fdr PRIVATE -mno-avx)
endif()
set_target_properties(profvet_fdr PROPERTIES POSITION_INDEPENDENT_CODE ON
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/profvet)

install(TARGETS profvet_fdr ARCHIVE DESTINATION lib/profvet)
install(FILES ${PROJECT_SOURCE_DIR}/include/profvet/fdr.h DESTINATION include/profvet)

# The part that needs no XRay runtime, built like the tools, for tests, fuzzers and benchmarks.
if(PROFVET_DEVELOPER_TARGETS)
  add_library(profvet_fdr_core STATIC ${core})
  target_include_directories(profvet_fdr_core PUBLIC ${includes})
  target_link_libraries(profvet_fdr_core PUBLIC profvet_options)
endif()
