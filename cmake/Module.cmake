# Adds a gpucrypt.so in FOLDER that holds FOLDER/kernels.fatbin, unless CUDA is off.
function(gpucrypt_add_module target folder)
  if(GPUCRYPT_CUDA)
    set(embedder ${PROJECT_SOURCE_DIR}/cuda/runtime/fatbin.cpp)
    add_library(${target} MODULE ${embedder} ${folder}/kernels.fatbin)
    set_source_files_properties(${embedder} PROPERTIES OBJECT_DEPENDS ${folder}/kernels.fatbin)
    target_compile_definitions(${target} PRIVATE GPUCRYPT_FATBIN="${folder}/kernels.fatbin")
  else()
    add_library(${target} MODULE)
  endif()
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME gpucrypt
                                             LIBRARY_OUTPUT_DIRECTORY ${folder})
  target_link_libraries(${target} PRIVATE gpucrypt_provider gpucrypt_cuda)
  # nodelete: our threads and exit handlers outlive any one load.
  target_link_options(
    ${target} PRIVATE LINKER:-z,nodelete,-z,relro,-z,now,-z,noexecstack,--gc-sections
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/provider/module/exports.map)
  if(NOT GPUCRYPT_SANITIZE)
    # Loading the shared libstdc++ would cost a short-lived program more than all the rest of us.
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc LINKER:--no-undefined)
  endif()
endfunction()
