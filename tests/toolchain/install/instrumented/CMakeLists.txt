# A project that links profvet's profile runtime and its XRay recorder.
cmake_minimum_required(VERSION 3.25)
project(instrumented C CXX)

if(PROFVET_SOURCE)
  add_subdirectory(${PROFVET_SOURCE} profvet EXCLUDE_FROM_ALL)
else()
  find_package(profvet 0.1 REQUIRED COMPONENTS runtimes)
endif()

add_library(work STATIC work.c)
target_compile_options(work PUBLIC -fprofile-instr-generate)

# With %c, its counts are on file although it calls _exit.
add_executable(counted counted.c)
target_link_libraries(counted PRIVATE profvet::runtime work)

add_executable(traced traced.cc)
target_link_libraries(traced PRIVATE profvet::fdr)
