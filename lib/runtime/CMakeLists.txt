# The archives that take the place of libclang_rt.profile: one for each raw version, and one that
# lays the counters out on whole pages. They go into other people's programs, so they are compiled
# the same way whatever the build type.

if(NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  return()
endif()
add_subdirectory(core)

add_library(profvet_rt_options INTERFACE)
target_include_directories(profvet_rt_options INTERFACE ${PROJECT_SOURCE_DIR}/lib
  ${PROJECT_SOURCE_DIR}/include)
target_compile_options(profvet_rt_options INTERFACE -O2 -fPIC -fvisibility=hidden -fno-lto
  -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-sanitize=all -U_GLIBCXX_ASSERTIONS
  # Other C libraries lack glibc's checking functions.
  -U_FORTIFY_SOURCE
  # Binding a function at its first call takes up to 3 KiB of what may be a signal handler's stack.
  -fno-plt ${PROFVET_LINKED_IN_OPTIONS}
  $<$<CXX_COMPILER_ID:Clang>:-fno-profile-instr-generate -fno-coverage-mapping>)

file(GLOB sources CONFIGURE_DEPENDS *.cc core/*.cc)
list(FILTER sources EXCLUDE REGEX "/(version|pages)\\.cc$")
add_library(profvet_rt_common OBJECT ${sources})
target_link_libraries(profvet_rt_common PRIVATE profvet_rt_options)
# A program may define __llvm_profile_runtime itself, to leave this member out.
set_source_files_properties(start.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_custom_target(profvet_rt ALL)
function(profvet_runtime_archive name)
  add_library(${name} STATIC ${ARGN})
  target_link_libraries(${name} PRIVATE profvet_rt_options)
  set_target_properties(${name} PROPERTIES
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/profvet)
  add_dependencies(profvet_rt ${name})
  install(TARGETS ${name} ARCHIVE DESTINATION lib/profvet)
endfunction()

foreach(version 7 8 9 10 11)
  profvet_runtime_archive(profvet_rt_v${version} version.cc $<TARGET_OBJECTS:profvet_rt_common>)
  target_compile_definitions(profvet_rt_v${version} PRIVATE PROFVET_RAW_VERSION=${version})
endforeach()
profvet_runtime_archive(profvet_rt_pages pages.cc)

install(FILES ${PROJECT_SOURCE_DIR}/include/profvet/runtime.h DESTINATION include/profvet)
