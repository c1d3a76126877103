# Chooses the compiler for the kernels, and finds cuda.h. Kernels are compiled to a fatbin and loaded
# through the driver, so CMake's CUDA language and the rest of the toolkit are not needed.
#
# Each nvcc accepts only some releases of GCC and of glibc's headers: 13.0 rejects glibc 2.43, for
# one. So the candidates are tried out, newest first.
#
# Sets nvcc_path, nvcc_version and nvcc_flags, unless no compiler works and GPUCRYPT_FATBIN is set.
set(GPUCRYPT_NVCC "" CACHE FILEPATH "The CUDA compiler; by default, the newest one that works")

function(gpucrypt_nvcc_version nvcc result)
  execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE banner ERROR_QUIET)
  string(REGEX MATCH "release ([0-9]+\\.[0-9]+)" release "${banner}")
  set(${result} "${CMAKE_MATCH_1}" PARENT_SCOPE)
endfunction()

# Every nvcc on the machine, newest first. Of two that are equally new, pip's comes first.
function(gpucrypt_list_nvccs result)
  string(REPLACE ":" ";" python_path "$ENV{PYTHONPATH}")
  string(REPLACE ":" ";" program_path "$ENV{PATH}")
  # NVIDIA's PyPI packages lie on the prefix path in a Python build, and in .tools after set-up.
  set(folders ${CMAKE_PREFIX_PATH} ${python_path} ${PROJECT_SOURCE_DIR}/.tools/cuda)
  list(TRANSFORM folders APPEND /nvidia/cu13/bin)
  list(APPEND folders ${program_path} /usr/local/cuda/bin)

  set(versions "")
  foreach(folder IN LISTS folders)
    if(EXISTS "${folder}/nvcc" AND NOT folder IN_LIST CMAKE_IGNORE_PATH)
      gpucrypt_nvcc_version("${folder}/nvcc" version)
      list(APPEND versions ${version})
      list(APPEND nvccs_${version} "${folder}/nvcc")
    endif()
  endforeach()
  list(SORT versions COMPARE NATURAL ORDER DESCENDING)
  set(nvccs "")
  foreach(version IN LISTS versions)
    list(APPEND nvccs ${nvccs_${version}})
  endforeach()
  list(REMOVE_DUPLICATES nvccs)
  set(${result} ${nvccs} PARENT_SCOPE)
endfunction()

# The C++ compilers that nvcc may use: the project's, and then GCC's older releases. It only
# preprocesses for nvcc, so it need not be the one that compiles the rest.
function(gpucrypt_list_nvcc_hosts result)
  set(hosts ${CMAKE_CXX_COMPILER})
  foreach(release RANGE 15 11 -1)
    find_program(gcc_${release} g++-${release} NO_CACHE)
    if(gcc_${release} AND release VERSION_LESS CMAKE_CXX_COMPILER_VERSION)
      list(APPEND hosts ${gcc_${release}})
    endif()
  endforeach()
  set(${result} ${hosts} PARENT_SCOPE)
endfunction()

function(gpucrypt_choose_nvcc)
  gpucrypt_list_nvcc_hosts(hosts)
  set(refusals "")
  foreach(nvcc IN LISTS ARGN)
    gpucrypt_nvcc_version(${nvcc} version)
    foreach(host IN LISTS hosts)
      set(flags -fatbin -std=c++20 --expt-relaxed-constexpr -ccbin ${host})
      execute_process(
        COMMAND ${nvcc} ${flags} -gencode=arch=compute_75,code=compute_75
                ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/nvcc_trial.cu -o trial.fatbin
        WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/CMakeFiles
        RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
      if(status EQUAL 0)
        message(STATUS "${refusals}CUDA compiler: nvcc ${version} (${nvcc}) with ${host}")
        set(nvcc_path ${nvcc} PARENT_SCOPE)
        set(nvcc_version ${version} PARENT_SCOPE)
        set(nvcc_flags ${flags} PARENT_SCOPE)
        return()
      endif()
      string(REGEX MATCH "[^\n]*(error|fatal)[^\n]*" reason "${output}")
      if(reason STREQUAL "")
        string(STRIP "${output} ${status}" reason)
      endif()
      string(APPEND refusals " ${nvcc} fails with ${host}: ${reason}\n")
    endforeach()
  endforeach()
  if(NOT GPUCRYPT_FATBIN)
    message(FATAL_ERROR "Found no CUDA compiler that works here.\n${refusals}"
                        "Run scripts/setup to fetch one, or name one with -DGPUCRYPT_NVCC=PATH, "
                        "or build for the CPU alone with -DGPUCRYPT_CUDA=OFF.")
  endif()
endfunction()

# Sets GPUCRYPT_CUDA_INCLUDE_DIR to the folder of the first of these compilers that has a cuda.h.
# It isn't cached, because it must follow a change of compiler.
function(gpucrypt_find_cuda_header)
  set(hints "")
  foreach(nvcc IN LISTS ARGN)
    file(REAL_PATH ${nvcc} nvcc)
    cmake_path(GET nvcc PARENT_PATH folder)
    # The second is conda's layout.
    list(APPEND hints ${folder}/../include
                      ${folder}/../targets/${CMAKE_HOST_SYSTEM_PROCESSOR}-linux/include
                      ${folder}/../targets/sbsa-linux/include)
  endforeach()
  find_path(GPUCRYPT_CUDA_INCLUDE_DIR cuda.h HINTS ${hints} NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
  if(NOT GPUCRYPT_CUDA_INCLUDE_DIR)
    message(FATAL_ERROR "Found no cuda.h. Run scripts/setup to fetch it, or name its folder with "
                        "-DGPUCRYPT_CUDA_INCLUDE_DIR=PATH.")
  endif()
  set(GPUCRYPT_CUDA_INCLUDE_DIR ${GPUCRYPT_CUDA_INCLUDE_DIR} PARENT_SCOPE)
endfunction()

if(GPUCRYPT_NVCC)
  set(nvcc_candidates ${GPUCRYPT_NVCC})
else()
  gpucrypt_list_nvccs(nvcc_candidates)
endif()
gpucrypt_choose_nvcc(${nvcc_candidates})
gpucrypt_find_cuda_header(${nvcc_path} ${nvcc_candidates})
