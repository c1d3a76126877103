# Finds nvcc and cuda.h. Kernels are compiled to a fatbin and loaded through the driver, so CMake's
# CUDA language and the rest of the toolkit are not needed.
set(GPUCRYPT_CUDA_ARCHITECTURES "75;80;86;90;100;120"
    CACHE STRING "GPUs to compile for; the first also gives the PTX for all others")
set(GPUCRYPT_FATBIN "" CACHE FILEPATH "Another build's kernels.fatbin, to use instead of compiling")

# NVIDIA's PyPI packages lie on the prefix path in a Python build, and in .tools after set-up.
# They come before the machine's own toolkit, which may be too old for GCM's clmad instruction.
set(nvcc_hints "")
string(REPLACE ":" ";" python_path "$ENV{PYTHONPATH}")
foreach(packages ${CMAKE_PREFIX_PATH} ${python_path} ${PROJECT_SOURCE_DIR}/.tools/cuda)
  list(APPEND nvcc_hints ${packages}/nvidia/cu13/bin)
endforeach()
find_program(GPUCRYPT_NVCC nvcc HINTS ${nvcc_hints} PATHS /usr/local/cuda/bin)
if(NOT GPUCRYPT_NVCC)
  message(FATAL_ERROR "No nvcc found. Run scripts/setup, or set GPUCRYPT_NVCC to its path.")
endif()
get_filename_component(nvcc_folder ${GPUCRYPT_NVCC} REALPATH)
get_filename_component(nvcc_folder ${nvcc_folder} DIRECTORY)
find_path(GPUCRYPT_CUDA_INCLUDE_DIR cuda.h HINTS ${nvcc_folder}/../include REQUIRED)

add_library(gpucrypt_cuda_headers INTERFACE)
target_include_directories(gpucrypt_cuda_headers SYSTEM INTERFACE ${GPUCRYPT_CUDA_INCLUDE_DIR})

# Compiles FOLDER/kernels.fatbin for the machine code of ARCHITECTURES and the PTX of PTX.
function(gpucrypt_compile_kernels folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PTX" "ARCHITECTURES;FLAGS")
  execute_process(COMMAND ${GPUCRYPT_NVCC} --list-gpu-code OUTPUT_VARIABLE known)
  set(targets -gencode=arch=compute_${arg_PTX},code=compute_${arg_PTX})
  set(names "")
  foreach(architecture IN LISTS arg_ARCHITECTURES)
    if(known MATCHES "sm_${architecture}\n")
      list(APPEND targets -gencode=arch=compute_${architecture},code=sm_${architecture})
      string(APPEND names " sm_${architecture}")
    endif()
  endforeach()
  file(MAKE_DIRECTORY ${folder})
  file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/ciphers/*.h
       ${PROJECT_SOURCE_DIR}/cuda/kernels/*.h)
  set(source ${PROJECT_SOURCE_DIR}/cuda/kernels/entry_points.cu)
  add_custom_command(
    OUTPUT ${folder}/kernels.fatbin
    COMMAND ${GPUCRYPT_NVCC} -fatbin -std=c++20 --expt-relaxed-constexpr --threads 0
            -ccbin ${CMAKE_CXX_COMPILER} ${targets}
            -Xfatbin=-compress-all ${arg_FLAGS} -I${PROJECT_SOURCE_DIR} ${source}
            -o ${folder}/kernels.fatbin
    DEPENDS ${source} ${headers}
    COMMENT "Compiling kernels for${names}"
    VERBATIM)
endfunction()
