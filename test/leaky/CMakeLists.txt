# The control of the GPU timing test: a module whose AES lookups conflict, depending on the data.
# It is of use only with a GPU, so it is built on request: --target gpucrypt_leaky
set(folder ${PROJECT_BINARY_DIR}/leaky)
list(GET GPUCRYPT_CUDA_ARCHITECTURES 0 oldest)
gpucrypt_compile_kernels(${folder} PTX ${oldest} ARCHITECTURES ${GPUCRYPT_CUDA_ARCHITECTURES}
                         FLAGS -DGPUCRYPT_AES_TABLE_COPIES=1)
gpucrypt_add_module(gpucrypt_leaky ${folder})
set_target_properties(gpucrypt_leaky PROPERTIES EXCLUDE_FROM_ALL ON)
