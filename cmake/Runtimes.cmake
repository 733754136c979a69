# profvet::runtime and profvet::fdr, for a project that includes this one and for the installed
# package.

include(cmake/profvet-runtimes.cmake)
profvet_define_runtime_targets(${PROJECT_BINARY_DIR}/lib/profvet ${PROJECT_SOURCE_DIR}/include
  ${CMAKE_SYSTEM_PROCESSOR})
if(TARGET profvet::fdr AND TARGET profvet_fdr)
  add_dependencies(profvet::fdr profvet_fdr)
endif()

file(CONFIGURE OUTPUT profvet-runtime-targets.cmake @ONLY CONTENT [[
include(${CMAKE_CURRENT_LIST_DIR}/profvet-runtimes.cmake)
get_filename_component(profvet_prefix ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)
profvet_define_runtime_targets(${profvet_prefix}/lib/profvet ${profvet_prefix}/include
  @CMAKE_SYSTEM_PROCESSOR@)
unset(profvet_prefix)
]])
install(FILES cmake/profvet-runtimes.cmake ${PROJECT_BINARY_DIR}/profvet-runtime-targets.cmake
  DESTINATION lib/cmake/profvet)
