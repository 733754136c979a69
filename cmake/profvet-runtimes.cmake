# Defines the targets for the libraries that are linked into users' programs, from the archives in
# `archives` and the headers in `headers`. Used by profvet's own build and by find_package(profvet).
#
#   profvet::runtime   the profile runtime for this project's compiler, which must be a clang
#   profvet::fdr       the XRay flight data recorder
#
# They give the flags of `profvet flags`, which cannot be run before it has been built.
function(profvet_define_runtime_targets archives headers processor)
  if(TARGET profvet::fdr OR TARGET profvet::runtime)
    return()
  endif()
  set(language CXX)
  if(CMAKE_C_COMPILER_ID MATCHES "Clang|IntelLLVM" AND NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang|IntelLLVM")
    set(language C)
  endif()
  if(NOT CMAKE_${language}_COMPILER_ID MATCHES "Clang|IntelLLVM")
    return()
  endif()

  # An empty file, compiled with instrumentation, states the raw version and the target.
  string(REGEX MATCHALL "--target=[^ ]+|-target +[^ ]+|-m32|-mx32" target "${CMAKE_${language}_FLAGS}")
  string(REGEX REPLACE " +" ";" target "${target}")
  if(CMAKE_${language}_COMPILER_TARGET)
    list(PREPEND target --target=${CMAKE_${language}_COMPILER_TARGET})
  endif()
  separate_arguments(words UNIX_COMMAND "${CMAKE_${language}_COMPILER_ARG1}")
  execute_process(COMMAND ${CMAKE_${language}_COMPILER} ${words} ${target} -fprofile-generate -S
    -emit-llvm -x c /dev/null -o - OUTPUT_VARIABLE answer ERROR_QUIET)
  set(wanted none)
  if(answer MATCHES "target triple = \"([a-z0-9_]+)-[^\"]*linux(-gnu|-musl)?\"")
    set(wanted ${CMAKE_MATCH_1})
  endif()
  if(NOT wanted STREQUAL processor)
    # The archives of another processor are in a folder of its name, if somebody has put them there.
    string(APPEND archives /${wanted})
    if(NOT EXISTS ${archives}/libprofvet_rt_pages.a)
      message(STATUS "profvet: no profvet::runtime or profvet::fdr, since they are for ${processor} Linux")
      return()
    endif()
  endif()

  if(wanted MATCHES "^(x86_64|aarch64)$")
    add_library(profvet::fdr INTERFACE IMPORTED GLOBAL)
    target_include_directories(profvet::fdr INTERFACE ${headers})
    target_compile_options(profvet::fdr INTERFACE -fxray-instrument)
    target_link_options(profvet::fdr INTERFACE -fxray-instrument LINKER:-u,profvet_fdr_dropped)
    target_link_libraries(profvet::fdr INTERFACE ${archives}/libprofvet_fdr.a)
  endif()

  set(version unknown)
  if(answer MATCHES "@__llvm_profile_raw_version = [a-z_ ]*i64 ([0-9]+)")
    math(EXPR version "${CMAKE_MATCH_1} & 0xffffffff")
  endif()
  set(runtime ${archives}/libprofvet_rt_v${version}.a)
  if(NOT EXISTS ${runtime} AND NOT TARGET profvet_rt_v${version})
    message(STATUS "profvet: no profvet::runtime, since the compiler's raw version is ${version}")
    return()
  endif()
  add_library(profvet::runtime INTERFACE IMPORTED GLOBAL)
  target_include_directories(profvet::runtime INTERFACE ${headers})
  # Options come before all objects and libraries. In between them, %c would not work.
  list(APPEND runtime ${archives}/libprofvet_rt_pages.a)
  target_link_options(profvet::runtime INTERFACE -noprofilelib
    LINKER:-u,__llvm_profile_runtime,-u,profvet_counters_fence ${runtime})
  target_link_libraries(profvet::runtime INTERFACE pthread)
  set_property(TARGET profvet::runtime PROPERTY INTERFACE_LINK_DEPENDS ${runtime})
  if(TARGET profvet_rt_v${version})
    add_dependencies(profvet::runtime profvet_rt_v${version} profvet_rt_pages)
  endif()
endfunction()
