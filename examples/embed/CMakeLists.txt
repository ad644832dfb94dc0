cmake_minimum_required(VERSION 3.20)
project(Embed LANGUAGES C)

find_package(Nautilus 0.1 REQUIRED)

add_executable(compile compile.c)
target_link_libraries(compile PRIVATE Nautilus::Compiler)

add_executable(launch launch.c)
target_link_libraries(launch PRIVATE Nautilus::Runtime)
