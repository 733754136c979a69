find_package(GTest REQUIRED)
include(GoogleTest)

# Optimising the tests' own code would double the time to build them and gain nothing.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(profvet_test_support STATIC ${support_sources})
target_include_directories(profvet_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(profvet_test_support PUBLIC profvet_os GTest::gmock GTest::gtest_main)

# Which releases of LLVM this system can have, for tests/support/llvm_releases.h.
set(llvm_releases ${PROJECT_SOURCE_DIR}/scripts/llvm-releases)
execute_process(COMMAND ${llvm_releases} OUTPUT_VARIABLE offered
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${llvm_releases} --lacking OUTPUT_VARIABLE lacking
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE " " "," offered "${offered}")
string(REPLACE " " "," lacking "${lacking}")
target_compile_definitions(profvet_test_support PRIVATE PROFVET_OFFERED_LLVM=${offered}
  PROFVET_LACKING_LLVM=${lacking})

# Builds the current folder, tests/TIER/AREA, as TIER_AREA_test. The tier says what a test needs:
#   unit       the libraries alone
#   cli        the profvet program
#   toolchain  the program, and real compilers or LLVM's tools; the sanitizer runs leave these out
# LIBRARIES are what it links. With THREADS, it also runs under TSan.
function(profvet_test)
  cmake_parse_arguments(ARG "THREADS" "" "LIBRARIES" ${ARGN})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR}/tests ${CMAKE_CURRENT_SOURCE_DIR})
  string(REPLACE "/" "_" label ${folder})
  set(target ${label}_test)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${target} ${sources})
  target_link_libraries(${target} PRIVATE profvet_test_support ${ARG_LIBRARIES})
  set_target_properties(${target} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  if(NOT folder MATCHES "^unit/")
    add_dependencies(${target} profvet)
  endif()
  if(PROFVET_SANITIZERS AND folder MATCHES "^toolchain/")
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
    return()
  endif()
  if(ARG_THREADS)
    add_dependencies(thread_tests ${target})
    string(APPEND label "-tsan")
  endif()
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    NO_PRETTY_VALUES PROPERTIES LABELS ${label})
endfunction()

# The tests find the source tree through this link, so no path is compiled into them.
file(CREATE_LINK ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/source SYMBOLIC)

add_subdirectory(recorder)
add_custom_target(thread_tests)
foreach(tier unit cli toolchain)
  profvet_add_subdirectories(${tier})
endforeach()
