# A project that uses profvet, for scripts/test-install.
cmake_minimum_required(VERSION 3.25)
project(consumer CXX)

if(PROFVET_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(profvet GIT_REPOSITORY ${PROFVET_REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(profvet)
else()
  find_package(profvet 0.1 REQUIRED)
endif()

add_executable(consumer consumer.cc)
target_link_libraries(consumer PRIVATE profvet::library)
file(GENERATE OUTPUT program-path CONTENT $<TARGET_FILE:profvet::profvet>)
