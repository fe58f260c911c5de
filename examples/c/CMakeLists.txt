# Freestanding C for a Cortex-M4, which takes dagling as any firmware that is built with CMake would.
cmake_minimum_required(VERSION 3.21)

set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
foreach(language C ASM)
  set(CMAKE_${language}_COMPILER clang-22)
  set(CMAKE_${language}_FLAGS_INIT "--target=arm-none-eabihf -mcpu=cortex-m4")
endforeach()
project(example C ASM)

set(DAGLING_RUST_TARGET thumbv7em-none-eabihf)
set(DAGLING_FEATURES thumb)
add_subdirectory(../../capi dagling)

add_executable(example main.c ../mps2/start.s)
target_compile_options(example PRIVATE $<$<COMPILE_LANGUAGE:C>:-std=c11 -Wall -Wextra -Wpedantic -Werror -O1 -ffreestanding>)
target_link_options(example PRIVATE -nostdlib -fuse-ld=lld -Wl,--gc-sections "-T${CMAKE_SOURCE_DIR}/../mps2/link.ld")
target_link_libraries(example PRIVATE dagling::dagling)
