add_library(gpucrypt_cuda OBJECT context.cpp device.cpp driver.cpp gpus.cpp pipeline.cpp
                                 resources.cpp self_test.cpp)
target_link_libraries(gpucrypt_cuda PRIVATE gpucrypt_options gpucrypt_cuda_headers)
target_link_libraries(gpucrypt_cuda PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(gpucrypt_cuda PRIVATE -fvisibility=hidden -ffunction-sections)
