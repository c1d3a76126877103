include(GNUInstallDirs)

find_path(NLOHMANN_JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)

add_library(gpucrypt_cli_common STATIC
  common/access.cpp
  common/arguments.cpp
  common/error.cpp
  common/file.cpp
  common/file_formats.cpp
  common/module.cpp
  common/openssl_config.cpp
  common/output_file.cpp
  common/progress.cpp
  common/temporary_name.cpp
  common/text.cpp
  common/tree.cpp
  common/units.cpp
  ${PROJECT_SOURCE_DIR}/provider/engine/cores.cpp)
target_link_libraries(gpucrypt_cli_common
  PUBLIC gpucrypt_header gpucrypt_options OpenSSL::Crypto Threads::Threads)
target_include_directories(gpucrypt_cli_common SYSTEM PUBLIC "${NLOHMANN_JSON_INCLUDE_DIR}")
target_compile_definitions(gpucrypt_cli_common
  PUBLIC GPUCRYPT_COMMAND_VERSION="${PROJECT_VERSION}"
  PRIVATE GPUCRYPT_MODULE_DIR="${GPUCRYPT_MODULE_DIR}")

cmake_path(ABSOLUTE_PATH own_module_dir BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
           OUTPUT_VARIABLE module_from_command)
cmake_path(RELATIVE_PATH module_from_command BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR})
set_source_files_properties(common/module.cpp PROPERTIES
  COMPILE_DEFINITIONS GPUCRYPT_MODULE_FROM_COMMAND="${module_from_command}")

add_subdirectory("${PROJECT_SOURCE_DIR}/bench/native" "${PROJECT_BINARY_DIR}/bench")

add_executable(gpucrypt_command
  enc/bad_ending.cpp
  enc/cipher_names.cpp
  enc/cipher_options.cpp
  enc/cipher_stage.cpp
  enc/command.cpp
  enc/ending.cpp
  enc/padding.cpp
  enc/password.cpp
  enc/scheme.cpp
  host/config_folder.cpp
  host/findings.cpp
  host/info.cpp
  host/preference.cpp
  host/report.cpp
  host/run.cpp
  host/slips.cpp
  rekey/checksums.cpp
  rekey/command.cpp
  rekey/evidence.cpp
  rekey/folders.cpp
  rekey/format.cpp
  rekey/leftovers.cpp
  rekey/list_reader.cpp
  rekey/mover.cpp
  rekey/plaintext_stages.cpp
  rekey/plan.cpp
  rekey/report.cpp
  rekey/request.cpp
  stream/base64.cpp
  stream/buffer_pool.cpp
  stream/input.cpp
  stream/piece_reader.cpp
  stream/pipeline.cpp
  stream/recut_stage.cpp
  stream/writer.cpp
  tink/convert.cpp
  tink/decryption.cpp
  tink/encryption.cpp
  tink/folder.cpp
  tink/key.cpp
  tink/key_options.cpp
  tink/key_search.cpp
  tink/keygen.cpp
  tink/keyset.cpp
  tink/request.cpp
  tink/scheme.cpp
  tink/segment_cipher.cpp
  tink/verify.cpp
  main.cpp)
set_target_properties(gpucrypt_command PROPERTIES
  OUTPUT_NAME gpucrypt
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
target_link_libraries(gpucrypt_command PRIVATE gpucrypt_bench gpucrypt_cli_common)

if(SKBUILD)
  install(TARGETS gpucrypt_command RUNTIME DESTINATION gpucrypt)
  install(PROGRAMS "${PROJECT_SOURCE_DIR}/packaging/wheel_command.py"
          DESTINATION "${SKBUILD_SCRIPTS_DIR}" RENAME gpucrypt)
else()
  install(TARGETS gpucrypt_command RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}")
  install(FILES gpucrypt.1 DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
  install(FILES completion/gpucrypt.bash RENAME gpucrypt COMPONENT completion
          DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
  install(FILES completion/_gpucrypt COMPONENT completion
          DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/site-functions")
endif()

if(GPUCRYPT_TESTS)
  add_subdirectory("${PROJECT_SOURCE_DIR}/test/cli" "${PROJECT_BINARY_DIR}/test/cli")
endif()
