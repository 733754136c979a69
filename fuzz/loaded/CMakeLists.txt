if(NOT TARGET profvet_rt)
  return()
endif()
profvet_fuzz_library(loaded profvet_fuzz_runtime profvet_audit)
include(../harness/embedded.cmake)

# A module whose calls of these functions go to the fuzzer first.
function(profvet_fuzz_module name source)
  add_library(${name} MODULE EXCLUDE_FROM_ALL module/${source})
  list(JOIN ARGN ") SPY(" calls)
  target_compile_definitions(${name} PRIVATE "SPIED_CALLS=SPY(${calls})")
  list(JOIN ARGN ",--wrap=" calls)
  target_link_options(${name} PRIVATE LINKER:-init,FillModule,--wrap=${calls})
  target_link_libraries(${name} PRIVATE profvet_rt_options pthread)
  add_dependencies(profvet_fuzz_loaded ${name})
endfunction()

# Each is the raw version, the size of the counters, and how continuous mode gets at them: not at
# all, by relocation, or by pages that are linked before or after them.
set(modules "")
foreach(kind 7-480-after 8-9008-none 9-4096-relocated 10-640-before 10-12296-after 11-800-relocated)
  set(name profvet_fuzz_module_${kind})
  string(REPLACE "-" ";" kind ${kind})
  list(POP_FRONT kind raw size mapping)
  profvet_fuzz_module(${name} module.cc access close faccessat fallocate fcntl fstat ftruncate getcwd
    getppid getrlimit kill lseek lstat madvise mmap mprotect munmap open pipe2 prctl pread
    pthread_mutex_init pthread_sigmask pwritev read readv realpath sigtimedwait stat syscall unlink
    write writev)
  target_compile_definitions(${name} PRIVATE RAW=${raw} COUNTER_BYTES=${size}
    $<$<STREQUAL:${mapping},relocated>:RELOCATED>)
  target_link_libraries(${name} PRIVATE profvet_rt_v${raw}
    $<$<STREQUAL:${mapping},after>:profvet_rt_pages>)
  target_link_options(${name} PRIVATE LINKER:--build-id=0x0123456789,-u,__llvm_profile_runtime
    $<$<IN_LIST:${mapping},before$<SEMICOLON>after>:-Wl,-u,profvet_counters_fence>
    $<$<STREQUAL:${mapping},before>:$<TARGET_FILE:profvet_rt_pages>>)
  add_dependencies(${name} profvet_rt_pages)
  list(APPEND modules ${CMAKE_CURRENT_BINARY_DIR}/lib${name}.so)
endforeach()
profvet_fuzz_embed(profvet_fuzz_loaded module_images ${modules})

if(TARGET profvet_fdr)
  profvet_fuzz_module(profvet_fuzz_logger logger.cc atexit clock_gettime close getpid mkostemps mmap
    munmap nanosleep posix_fallocate pthread_atfork pthread_key_create pthread_setspecific write)
  target_link_libraries(profvet_fuzz_logger PRIVATE profvet_fdr)
  profvet_fuzz_embed(profvet_fuzz_loaded logger_images
    ${CMAKE_CURRENT_BINARY_DIR}/libprofvet_fuzz_logger.so)
endif()
