cmake_minimum_required(VERSION 3.22)
project(
  gpucrypt
  VERSION 0.3.0
  DESCRIPTION "OpenSSL provider that runs 3DES and AES on NVIDIA GPUs"
  LANGUAGES C CXX)

option(GPUCRYPT_CLI "Build the gpucrypt command" ON)
option(GPUCRYPT_CUDA "Build for GPUs as well as for the CPU" ON)
option(GPUCRYPT_TESTS "Build the stand-in device, the test programs and the examples" OFF)
option(CMAKE_UNITY_BUILD "Compile each folder as one unit" ON)
set(GPUCRYPT_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(GNUInstallDirs)
find_package(OpenSSL 3.0 REQUIRED COMPONENTS Crypto)
find_package(Threads REQUIRED)
include(cmake/ModuleFolder.cmake)
include(cmake/Module.cmake)
include(cmake/Unity.cmake)
if(GPUCRYPT_CUDA)
  include(cmake/Kernels.cmake)
elseif(GPUCRYPT_TESTS)
  message(FATAL_ERROR "GPUCRYPT_TESTS needs GPUCRYPT_CUDA: the stand-in device runs the kernels.")
endif()

if(GPUCRYPT_SANITIZE)
  add_compile_options(-fsanitize=${GPUCRYPT_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -g1 -O1)
  add_link_options(-fsanitize=${GPUCRYPT_SANITIZE})
endif()

add_library(gpucrypt_header INTERFACE)
target_include_directories(gpucrypt_header INTERFACE provider/include)

add_library(gpucrypt_options INTERFACE)
target_compile_features(gpucrypt_options INTERFACE cxx_std_20)
target_include_directories(gpucrypt_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(gpucrypt_options INTERFACE -Wall -Wextra -Wshadow -fstack-protector-strong
                                                  -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # False alarms in std::string and in explicit_bzero().
  target_compile_options(gpucrypt_options INTERFACE -Wno-restrict -Wno-stringop-overflow)
endif()

add_subdirectory(cuda)
add_subdirectory(provider)
add_subdirectory(files)

if(SKBUILD)
  install(TARGETS gpucrypt_module LIBRARY DESTINATION gpucrypt)
else()
  include(cmake/Install.cmake)
  include(cmake/Deb.cmake)
endif()

if(GPUCRYPT_CLI)
  add_subdirectory(cli)
endif()

if(GPUCRYPT_TESTS)
  foreach(folder examples test/cpu test/leaky test/robustness test/standin)
    add_subdirectory(${folder})
  endforeach()
  if(NOT GPUCRYPT_SANITIZE)
    add_subdirectory(test/circuits)
  endif()
endif()
