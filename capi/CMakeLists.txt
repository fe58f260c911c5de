# Builds the static library with Cargo, as the target `dagling::dagling`:
#
#     set(DAGLING_RUST_TARGET thumbv7em-none-eabihf)
#     set(DAGLING_FEATURES thumb)
#     add_subdirectory(path/to/dagling/capi dagling)
#     target_link_libraries(app PRIVATE dagling::dagling)
#
# It names no language and no project, so that it fits into any other build.
cmake_minimum_required(VERSION 3.21)

set(DAGLING_RUST_TARGET "" CACHE STRING "The target as Rust spells it; empty for the machine that builds")
set(DAGLING_FEATURES default CACHE STRING "The list of Cargo features")
set(DAGLING_PROFILE firmware CACHE STRING "The Cargo profile: firmware for size, or release for speed")
set(DAGLING_CARGO_BUILD cargo build CACHE STRING "The command that builds, as a list")
set(DAGLING_BUILD_DIR "${CMAKE_CURRENT_BINARY_DIR}/cargo" CACHE PATH "Where Cargo builds")

string(REPLACE ";" "," features "${DAGLING_FEATURES}")
string(REGEX REPLACE "^dev$" debug profile_folder "${DAGLING_PROFILE}")
cmake_path(APPEND DAGLING_BUILD_DIR ${DAGLING_RUST_TARGET} "${profile_folder}" libdagling_c.a OUTPUT_VARIABLE library)
set(target_flag "")
if(DAGLING_RUST_TARGET)
  set(target_flag "--target=${DAGLING_RUST_TARGET}")
endif()

# It always runs, since only Cargo knows what is out of date.
add_custom_target(dagling_cargo
  COMMAND ${DAGLING_CARGO_BUILD} --manifest-path "${CMAKE_CURRENT_SOURCE_DIR}/Cargo.toml" ${target_flag}
    --profile "${DAGLING_PROFILE}" --target-dir "${DAGLING_BUILD_DIR}" --no-default-features --features "${features}"
  BYPRODUCTS "${library}"
  VERBATIM
)

add_library(dagling STATIC IMPORTED GLOBAL)
add_library(dagling::dagling ALIAS dagling)
add_dependencies(dagling dagling_cargo)
set_target_properties(dagling PROPERTIES
  IMPORTED_LOCATION "${library}"
  INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_SOURCE_DIR}/include"
)
# What Rust's standard library needs.
if(UNIX AND ("std" IN_LIST DAGLING_FEATURES OR "default" IN_LIST DAGLING_FEATURES))
  set_property(TARGET dagling PROPERTY INTERFACE_LINK_LIBRARIES m pthread ${CMAKE_DL_LIBS})
endif()
