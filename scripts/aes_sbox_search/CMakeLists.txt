# Builds alone (cmake -S scripts/aes_sbox_search -B build-search), or as part of the tests.
cmake_minimum_required(VERSION 3.20)
project(aes_sbox_search CXX)

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  add_compile_options(-O3 -march=native -Wall -Wextra)
endif()

find_package(Threads REQUIRED)
add_executable(aes_sbox_search main.cpp tower.cpp walk.cpp)
target_compile_features(aes_sbox_search PRIVATE cxx_std_20)
target_include_directories(aes_sbox_search PRIVATE ../..)
target_link_libraries(aes_sbox_search PRIVATE Threads::Threads)
