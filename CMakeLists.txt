cmake_minimum_required(VERSION 3.25)
project(profvet VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Verification and debugging harness for LLVM profile data")

option(PROFVET_DEVELOPER_TARGETS "Build the tests, fuzz targets and benchmarks"
  ${PROJECT_IS_TOP_LEVEL})
option(PROFVET_SHARED_LIBRARY "Build libprofvet.so" ON)
option(PROFVET_WERROR "Treat compiler warnings as errors" OFF)
set(PROFVET_SANITIZERS "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/Targets.cmake)
include(cmake/Dependencies.cmake)

profvet_add_subdirectories(lib)
add_subdirectory(debugtools)
include(cmake/Runtimes.cmake)
include(cmake/Install.cmake)

if(PROFVET_DEVELOPER_TARGETS)
  enable_testing()
  add_subdirectory(tests)
  # A sanitizer build's times mean nothing, so it has the benchmarks only for the linter's sake.
  if(PROFVET_SANITIZERS)
    add_subdirectory(bench EXCLUDE_FROM_ALL)
  else()
    add_subdirectory(bench)
  endif()
endif()
add_subdirectory(fuzz)
