add_subdirectory(options)

file(GLOB sources CONFIGURE_DEPENDS *.cc commands/*.cc families/*.cc)
get_property(libraries GLOBAL PROPERTY PROFVET_LIBRARIES)

add_executable(profvet ${sources})
target_include_directories(profvet PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(profvet PRIVATE PROFVET_VERSION="${PROJECT_VERSION}")
target_link_libraries(profvet PRIVATE ${libraries})
target_link_libraries(profvet PRIVATE profvet_fuzz_programs profvet_fuzz_tools)
set_target_properties(profvet PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The sanitizers bring an allocator of their own.
if(NOT PROFVET_SANITIZERS)
  find_library(MIMALLOC_LIBRARY mimalloc REQUIRED)
  target_link_libraries(profvet PRIVATE ${MIMALLOC_LIBRARY})
  target_compile_definitions(profvet PRIVATE PROFVET_MIMALLOC)
  # Loading the shared C++ library is a third of the program's start.
  include(CheckLinkerFlag)
  check_linker_flag(CXX "-static-libstdc++;-static-libgcc" PROFVET_HAS_STATIC_LIBSTDCXX)
  if(PROFVET_HAS_STATIC_LIBSTDCXX)
    target_link_options(profvet PRIVATE -static-libstdc++ -static-libgcc)
  endif()
endif()
