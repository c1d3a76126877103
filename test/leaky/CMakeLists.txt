# The control of the GPU timing test: a module whose AES lookups conflict, depending on the data.
# It is of use only with a GPU, so it is built on request: --target gpucrypt_leaky
if(NOT nvcc_architectures)
  return()
endif()
set(folder ${PROJECT_BINARY_DIR}/leaky)
gpucrypt_compile_kernels(${folder} -DGPUCRYPT_AES_TABLE_COPIES=1)
gpucrypt_add_module(gpucrypt_leaky ${folder})
set_target_properties(gpucrypt_leaky PROPERTIES EXCLUDE_FROM_ALL ON)
