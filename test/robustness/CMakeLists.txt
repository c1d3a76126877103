add_library(robustness_harness STATIC harness/cuda_memory.cpp harness/library.cpp
                                      harness/process.cpp harness/scenario.cpp harness/trial.cpp)
target_link_libraries(robustness_harness PUBLIC gpucrypt_options gpucrypt_header
                      gpucrypt_cuda_headers OpenSSL::Crypto Threads::Threads ${CMAKE_DL_LIBS})
# These programs take longer to optimise than to run.
if(GPUCRYPT_SANITIZE)
  target_compile_options(robustness_harness PUBLIC -O0)
else()
  target_compile_options(robustness_harness PUBLIC -O1)
  # It holds a copy of the module's padding check, in which an optimiser might put a branch.
  set_source_files_properties(scenarios/constant_time.cpp PROPERTIES COMPILE_OPTIONS -O3)
endif()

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
