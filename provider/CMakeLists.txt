add_library(
  gpucrypt_provider OBJECT
  allocator.cpp
  block_context.cpp
  cipher_table.cpp
  context.cpp
  gcm_context.cpp
  host.cpp
  message_list.cpp
  provider.cpp
  provider_params.cpp
  stats.cpp
  cpu/des_portable.cpp
  cpu/des_width.cpp
  cpu/gcm.cpp
  cpu/key.cpp
  cpu/runner.cpp
  cpu/stock.cpp
  dispatch/batcher.cpp
  dispatch/cores.cpp
  dispatch/counters.cpp
  dispatch/cursor.cpp
  dispatch/engine.cpp
  dispatch/gpu_access.cpp
  dispatch/memory_kinds.cpp
  dispatch/option_values.cpp
  dispatch/options.cpp
  dispatch/route.cpp
  dispatch/shared_job.cpp
  dispatch/threads.cpp
  dispatch/workers.cpp)
target_link_libraries(gpucrypt_provider PRIVATE gpucrypt_options)
target_link_libraries(gpucrypt_provider PUBLIC OpenSSL::Crypto Threads::Threads ${CMAKE_DL_LIBS})
# Unless functions start on a cache line, unrelated edits move a small call's time by several percent.
target_compile_options(gpucrypt_provider PRIVATE -fvisibility=hidden -ffunction-sections -fno-plt
                                                 -falign-functions=64)
set_source_files_properties(provider_params.cpp PROPERTIES COMPILE_DEFINITIONS
                                                           GPUCRYPT_VERSION="${PROJECT_VERSION}")

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(gpucrypt_provider PRIVATE cpu/des_avx2.cpp cpu/des_avx512.cpp)
  set_source_files_properties(cpu/des_avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
  set_source_files_properties(cpu/des_avx512.cpp PROPERTIES COMPILE_OPTIONS -mavx512f)
endif()

if(GPUCRYPT_FATBIN)
  add_custom_command(
    OUTPUT ${PROJECT_BINARY_DIR}/kernels.fatbin
    COMMAND ${CMAKE_COMMAND} -E copy ${GPUCRYPT_FATBIN} ${PROJECT_BINARY_DIR}/kernels.fatbin
    DEPENDS ${GPUCRYPT_FATBIN})
else()
  list(GET GPUCRYPT_CUDA_ARCHITECTURES 0 oldest)
  gpucrypt_compile_kernels(${PROJECT_BINARY_DIR} PTX ${oldest}
                           ARCHITECTURES ${GPUCRYPT_CUDA_ARCHITECTURES})
endif()
gpucrypt_add_module(gpucrypt_module ${PROJECT_BINARY_DIR})
