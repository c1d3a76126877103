add_library(robustness_harness STATIC harness/cuda_memory.cpp harness/library.cpp
                                      harness/process.cpp harness/scenario.cpp harness/trial.cpp)
target_link_libraries(robustness_harness PUBLIC gpucrypt_options gpucrypt_header
                      gpucrypt_cuda_headers OpenSSL::Crypto Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(robustness_harness PUBLIC -O1)

file(GLOB scenarios CONFIGURE_DEPENDS scenarios/*.cpp)
add_executable(robustness ${scenarios})
target_link_libraries(robustness PRIVATE robustness_harness)

# Apart, because it replaces the allocator.
add_executable(robustness_allocations failing_allocations.cpp)
target_link_libraries(robustness_allocations PRIVATE robustness_harness)
set_target_properties(robustness_allocations PROPERTIES ENABLE_EXPORTS ON)

# Parsing the same headers for each small file would take most of the time.
set_target_properties(robustness_harness robustness PROPERTIES UNITY_BUILD ON
                                                               UNITY_BUILD_BATCH_SIZE 0)
