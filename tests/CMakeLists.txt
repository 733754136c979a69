find_package(GTest REQUIRED)
include(GoogleTest)

# Optimising the tests' own code would double the time to build them and gain nothing.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(profvet_test_support STATIC ${support_sources})
target_include_directories(profvet_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(profvet_test_support PUBLIC profvet_base GTest::gmock GTest::gtest_main)

# Builds the current folder's *_test.cc as <name>_test.
#   LIBRARIES  what it links
#   LABEL      `toolchain` if it spends its time in compilers and LLVM's tools, which the sanitizer
#              runs leave out; `threads` if it should also run under TSan
#   PROGRAM    it runs the profvet program
function(profvet_test name)
  cmake_parse_arguments(ARG "PROGRAM" "LABEL" "LIBRARIES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE profvet_test_support ${ARG_LIBRARIES})
  set_target_properties(${name}_test PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  if(ARG_PROGRAM)
    add_dependencies(${name}_test profvet)
  endif()
  if(ARG_LABEL STREQUAL "threads")
    add_dependencies(thread_tests ${name}_test)
  endif()
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    NO_PRETTY_VALUES PROPERTIES LABELS "${name}-${ARG_LABEL}")
endfunction()

# The tests find the source tree through this link, so no path is compiled into them.
file(CREATE_LINK ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/source SYMBOLIC)

add_custom_target(thread_tests)
profvet_add_subdirectories(.)
