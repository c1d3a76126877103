find_path(NLOHMANN_JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)

if(GPUCRYPT_SANITIZE)
  # The provider does the heavy work, and optimizing JSON's templates takes longer than the tests.
  add_compile_options(-O0)
endif()

# The library's C++ inside, which the command and the benchmark link too.
add_library(
  gpucrypt_files_core STATIC
  base/base64.cpp
  base/error.cpp
  base/file.cpp
  base/file_formats.cpp
  base/module.cpp
  base/openssl_config.cpp
  base/text.cpp
  folder/backup.cpp
  folder/folder.cpp
  folder/manifest.cpp
  folder/restore.cpp
  folder/save.cpp
  folder/seal.cpp
  folder/view.cpp
  folder/walk.cpp
  format/damage.cpp
  format/decryption.cpp
  format/encryption.cpp
  format/key_search.cpp
  format/segment_cipher.cpp
  keys/key.cpp
  keys/keyring.cpp
  keys/keyset.cpp
  memory/jobs.cpp
  memory/reader.cpp
  memory/run.cpp
  memory/writer.cpp
  output/access.cpp
  output/output_file.cpp
  output/sync_group.cpp
  output/temporary_name.cpp
  pipeline/buffer_pool.cpp
  pipeline/input.cpp
  pipeline/output_stage.cpp
  pipeline/piece_reader.cpp
  pipeline/pipeline.cpp
  pipeline/recut_stage.cpp
  ${PROJECT_SOURCE_DIR}/provider/engine/cores.cpp)
target_link_libraries(gpucrypt_files_core PUBLIC gpucrypt_header gpucrypt_options OpenSSL::Crypto
                                                 Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(gpucrypt_files_core SYSTEM PUBLIC "${NLOHMANN_JSON_INCLUDE_DIR}")
target_compile_definitions(gpucrypt_files_core PUBLIC GPUCRYPT_VERSION="${PROJECT_VERSION}")
target_compile_options(gpucrypt_files_core PRIVATE -ffunction-sections -fno-semantic-interposition)

# The ways to the module from an installed command and an installed library.
cmake_path(ABSOLUTE_PATH own_module_dir BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE module)
cmake_path(RELATIVE_PATH module BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR} OUTPUT_VARIABLE from_bin)
cmake_path(RELATIVE_PATH module BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR} OUTPUT_VARIABLE from_lib)
set_property(
  SOURCE base/module.cpp
  PROPERTY COMPILE_DEFINITIONS GPUCRYPT_MODULE_DIR="${GPUCRYPT_MODULE_DIR}"
           GPUCRYPT_MODULE_FROM_COMMAND="${from_bin}" GPUCRYPT_MODULE_FROM_LIBRARY="${from_lib}")

add_library(gpucrypt_files SHARED api/boundary.cpp api/files.cpp api/folders.cpp)
target_include_directories(gpucrypt_files PUBLIC include)
target_link_libraries(gpucrypt_files PRIVATE gpucrypt_files_core)
set_target_properties(gpucrypt_files PROPERTIES OUTPUT_NAME gpucrypt-files SOVERSION 0
                                                LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_options(gpucrypt_files PRIVATE LINKER:-z,relro,-z,now,-z,noexecstack,--gc-sections
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
if(NOT GPUCRYPT_SANITIZE)
  # Its host may have loaded an older libstdc++ already, as conda's Python does.
  target_link_options(gpucrypt_files PRIVATE -static-libstdc++ LINKER:--no-undefined)
endif()

if(SKBUILD)
  install(TARGETS gpucrypt_files LIBRARY DESTINATION gpucrypt NAMELINK_SKIP)
  install(FILES include/gpucrypt_files.h DESTINATION gpucrypt/include)
else()
  install(TARGETS gpucrypt_files LIBRARY)
  install(FILES include/gpucrypt_files.h TYPE INCLUDE)
endif()
