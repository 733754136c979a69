# A C99 project that uses the shared library, for scripts/test-install.
cmake_minimum_required(VERSION 3.25)
project(c_consumer C)

# The C interface must need none of the development packages that the static library does.
set(CMAKE_DISABLE_FIND_PACKAGE_PkgConfig ON)
find_package(profvet 0.1 REQUIRED COMPONENTS c)

add_executable(build_profile build_profile.c)
target_compile_options(build_profile PRIVATE -std=c99 -pedantic -Wall -Wextra -Werror)
target_link_libraries(build_profile PRIVATE profvet::c)
