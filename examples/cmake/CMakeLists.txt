cmake_minimum_required(VERSION 3.20)
project(signal CXX)

add_executable(signal main.cpp)

# All that Falx adds. Nothing names a vendor: the executable picks its device when it runs.
set(CARGO_DIR ${CMAKE_BINARY_DIR}/cargo CACHE PATH "Where cargo builds")
set(KERNELS ${CARGO_DIR}/$<IF:$<CONFIG:Debug>,debug,release>/libkernels.a)
add_custom_target(kernels
    COMMAND cargo build --profile $<IF:$<CONFIG:Debug>,dev,release> --target-dir ${CARGO_DIR}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/kernels USES_TERMINAL VERBATIM)
add_dependencies(signal kernels)
# Without --gc-sections, the linker asks for parts of LLVM that Falx never calls.
target_link_libraries(signal PRIVATE ${KERNELS} -Wl,--gc-sections pthread dl m)
