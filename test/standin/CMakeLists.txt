add_library(gpucrypt_standin SHARED contexts.cpp devices.cpp fibres.cpp kernels.cpp memory.cpp streams.cpp)
target_link_libraries(gpucrypt_standin PRIVATE gpucrypt_options gpucrypt_cuda_headers
                                               Threads::Threads)
# Kernels read shared memory and pieces through whichever type suits them.
target_compile_options(gpucrypt_standin PRIVATE -O1 -fno-strict-aliasing
                                                -fno-semantic-interposition)
# The AES circuits then run on vectors, four rows at once.
set_source_files_properties(kernels.cpp PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
set_target_properties(gpucrypt_standin PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standin)
