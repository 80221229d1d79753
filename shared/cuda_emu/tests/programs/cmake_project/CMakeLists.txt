cmake_minimum_required(VERSION 3.24)
project(counting LANGUAGES CXX)
set(CMAKE_CUDA_ARCHITECTURES native)
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)

add_library(kernels STATIC count.cu add.cu)
set_target_properties(kernels PROPERTIES
    CUDA_ARCHITECTURES "86;90" CUDA_SEPARABLE_COMPILATION ON CUDA_RESOLVE_DEVICE_SYMBOLS ON)
add_executable(counting main.cpp)
target_link_libraries(counting PRIVATE kernels CUDA::cudart_static CUDA::cublas)

enable_testing()
add_test(NAME right COMMAND counting)
add_test(NAME racy COMMAND counting racy)
