# Every target is compiled once, and linked into one program for replay and one for each engine.

get_property(product GLOBAL PROPERTY PROFVET_LIBRARIES)
get_property(helpers GLOBAL PROPERTY PROFVET_FUZZ_LIBRARIES)
file(GLOB targets CONFIGURE_DEPENDS targets/*.cc)

# The logger is built for x86-64 and aarch64 only.
if(TARGET profvet_fdr_core)
  list(APPEND product profvet_fdr_core)
else()
  list(FILTER targets EXCLUDE REGEX "/(fdr_mode|xray_logger|xray_llvm)\\.cc$")
endif()
if(NOT TARGET profvet_fuzz_watched)
  list(FILTER targets EXCLUDE REGEX "/watch_[a-z]+\\.cc$")
endif()

set(llvm_hints /usr/lib/llvm-22/lib /usr/lib/llvm-22/include)
find_library(PROFVET_LLVM_LIBRARY LLVM-22 HINTS ${llvm_hints})
find_path(PROFVET_LLVM_INCLUDE llvm/ProfileData/InstrProf.h HINTS ${llvm_hints})
set(oracle "")
if(PROFVET_FUZZ_ORACLE AND PROFVET_LLVM_LIBRARY AND PROFVET_LLVM_INCLUDE)
  file(GLOB sources CONFIGURE_DEPENDS oracle/*.cc)
  set(oracle profvet_fuzz_oracle)
  add_library(${oracle} STATIC ${sources})
  target_include_directories(${oracle} SYSTEM PRIVATE ${PROFVET_LLVM_INCLUDE})
  target_link_libraries(${oracle} PUBLIC ${helpers} ${product} ${PROFVET_LLVM_LIBRARY})
  # Under ASan, LLVM's inline allocators poison memory that the prebuilt library then uses.
  add_library(profvet_fuzz_unsanitized INTERFACE)
  target_compile_options(profvet_fuzz_unsanitized INTERFACE -fno-sanitize=all -O0)
  target_link_libraries(${oracle} PRIVATE profvet_fuzz_unsanitized)
elseif(PROFVET_FUZZ_ORACLE AND NOT PROFVET_FUZZ_ORACLE STREQUAL "AUTO")
  message(FATAL_ERROR "The oracle needs libLLVM 22 and its headers: run `scripts/setup fuzz`")
else()
  list(FILTER targets EXCLUDE REGEX "_llvm\\.cc$")
endif()

# Its programs are machine code for x86-64.
if(NOT TARGET profvet_fuzz_staged)
  list(FILTER targets EXCLUDE REGEX "/audit_files\\.cc$")
endif()

add_library(profvet_fuzz_targets OBJECT ${targets})
target_link_libraries(profvet_fuzz_targets PUBLIC ${helpers} ${product} ${oracle})
set_target_properties(profvet_fuzz_targets PROPERTIES UNITY_BUILD_MODE GROUP)

function(profvet_fuzz_program name source)
  add_executable(${name} engines/${source})
  target_link_libraries(${name} PRIVATE profvet_fuzz_targets ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz/bin)
endfunction()

profvet_fuzz_program(profvet-fuzz driver.cc)

foreach(source IN LISTS targets)
  cmake_path(GET source STEM name)
  string(REGEX MATCH "^[a-z]+" area ${name})
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${area})
  add_test(NAME fuzz.${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND profvet-fuzz replay ${name} --corpus corpus --generated 20)
  set_tests_properties(fuzz.${name} PROPERTIES LABELS fuzz)
endforeach()

# scripts/fuzz-planted keeps the files that it patches out of the unity build, so that each planted
# bug costs one small compile.
foreach(source IN LISTS PROFVET_FUZZ_SEPARATE)
  set_source_files_properties(${PROJECT_SOURCE_DIR}/${source} TARGET_DIRECTORY ${product}
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endforeach()

# The callers are instrumented too, since they hold copies of the product's inline functions.
if(PROFVET_FUZZ STREQUAL "COVERAGE")
  foreach(library IN LISTS product helpers ITEMS profvet_fuzz_targets)
    target_compile_options(${library} PRIVATE
      -fprofile-instr-generate -fcoverage-mapping -fprofile-update=atomic)
    target_link_options(${library} INTERFACE -fprofile-instr-generate)
  endforeach()
endif()

if(NOT PROFVET_FUZZ STREQUAL "ENGINES")
  return()
endif()

# Only the product gives feedback. The tests and the profvet program link the same objects, with
# the empty callbacks that every sanitizer's runtime holds.
foreach(library IN LISTS product)
  target_compile_options(${library} PRIVATE -fsanitize=fuzzer-no-link)
  target_link_options(${library} INTERFACE -fsanitize=fuzzer-no-link)
endforeach()

set(PROFVET_LIBFUZZER -fsanitize=fuzzer CACHE STRING "What links libFuzzer")
profvet_fuzz_program(profvet-libfuzzer libfuzzer.cc ${PROFVET_LIBFUZZER})

find_library(PROFVET_AFL_DRIVER AFLDriver PATH_SUFFIXES afl)
if(PROFVET_AFL_DRIVER)
  cmake_path(REPLACE_FILENAME PROFVET_AFL_DRIVER afl-compiler-rt.o OUTPUT_VARIABLE afl_runtime)
  profvet_fuzz_program(profvet-afl afl.cc ${PROFVET_AFL_DRIVER} ${afl_runtime})
  add_library(profvet-afl-mutator MODULE engines/afl_mutator.cc)
  set_target_properties(profvet-afl-mutator PROPERTIES PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz/bin)
  target_include_directories(profvet-afl-mutator PRIVATE ${PROJECT_SOURCE_DIR})
  add_dependencies(profvet-afl profvet-afl-mutator profvet-fuzz)
endif()
