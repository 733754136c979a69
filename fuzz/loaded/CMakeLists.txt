if(NOT TARGET profvet_rt)
  return()
endif()
profvet_fuzz_library(loaded profvet_fuzz_runtime profvet_audit)

# Each is the raw version, the size of the counters, and how continuous mode gets at them: not at
# all, by relocation, or by pages that are linked before or after them.
set(modules "")
foreach(kind 7-480-after 8-9008-none 9-4096-relocated 10-640-before 10-12296-after 11-800-relocated)
  set(name profvet_fuzz_module_${kind})
  string(REPLACE "-" ";" kind ${kind})
  list(POP_FRONT kind raw size mapping)
  add_library(${name} MODULE EXCLUDE_FROM_ALL module/module.cc)
  target_compile_definitions(${name} PRIVATE RAW=${raw} COUNTER_BYTES=${size}
    $<$<STREQUAL:${mapping},relocated>:RELOCATED>)
  target_link_libraries(${name} PRIVATE profvet_rt_options profvet_rt_v${raw} pthread
    $<$<STREQUAL:${mapping},after>:profvet_rt_pages>)
  target_link_options(${name} PRIVATE LINKER:-init,FillModule,--build-id=0x0123456789
    LINKER:-u,__llvm_profile_runtime
    $<$<IN_LIST:${mapping},before$<SEMICOLON>after>:-Wl,-u,profvet_counters_fence>
    $<$<STREQUAL:${mapping},before>:$<TARGET_FILE:profvet_rt_pages>>)
  add_dependencies(${name} profvet_rt_pages)
  add_dependencies(profvet_fuzz_loaded ${name})
  list(APPEND modules ${CMAKE_CURRENT_BINARY_DIR}/lib${name}.so)
endforeach()

# The modules are compiled in, so that a fuzzer stays one file. A compiler cache would miss changes.
list(JOIN modules "\\\",\\\"" MODULES)
configure_file(images.c.in images.c @ONLY)
target_sources(profvet_fuzz_loaded PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/images.c)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/images.c PROPERTIES
  OBJECT_DEPENDS "${modules}" SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(profvet_fuzz_loaded PROPERTIES C_COMPILER_LAUNCHER "")
