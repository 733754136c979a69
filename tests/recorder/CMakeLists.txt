if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  return()
endif()

find_library(ZYDIS_LIBRARY Zydis REQUIRED)
add_executable(record_branches branch.cc main.cc sampler.cc tracee.cc)
target_include_directories(record_branches PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(record_branches PRIVATE profvet_program ${ZYDIS_LIBRARY})
set_target_properties(record_branches PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
