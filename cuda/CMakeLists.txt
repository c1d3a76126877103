if(NOT GPUCRYPT_CUDA)
  add_library(gpucrypt_cuda OBJECT without_cuda.cpp)
  target_link_libraries(gpucrypt_cuda PRIVATE gpucrypt_options)
  return()
endif()

add_library(
  gpucrypt_cuda OBJECT
  launch/batch_checks.cpp
  launch/batch_events.cpp
  launch/batch_table.cpp
  launch/caller_stream.cpp
  launch/copies.cpp
  launch/key_table.cpp
  launch/slot_transport.cpp
  launch/table.cpp
  runtime/blake3_kernels.cpp
  runtime/chacha_kernels.cpp
  runtime/context.cpp
  runtime/device.cpp
  runtime/driver.cpp
  runtime/first_use_tests.cpp
  runtime/gpus.cpp
  runtime/kernel_set.cpp
  runtime/lent_buffers.cpp
  runtime/module.cpp
  runtime/pointers.cpp
  runtime/resources.cpp
  runtime/self_test.cpp
  runtime/self_test_answers.cpp
  runtime/slot_pool.cpp)
target_link_libraries(gpucrypt_cuda PRIVATE gpucrypt_options gpucrypt_cuda_headers)
target_link_libraries(gpucrypt_cuda PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(gpucrypt_cuda PRIVATE -fvisibility=hidden -ffunction-sections)

# Never built here. It tells linters and editors how the other build compiles this file.
add_library(gpucrypt_without_cuda OBJECT EXCLUDE_FROM_ALL without_cuda.cpp)
target_link_libraries(gpucrypt_without_cuda PRIVATE gpucrypt_options)
