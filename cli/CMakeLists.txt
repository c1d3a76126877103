include(GNUInstallDirs)

add_library(gpucrypt_cli_common STATIC
  common/arguments.cpp
  common/error.cpp
  common/file.cpp
  common/module.cpp
  common/openssl_config.cpp
  common/output_file.cpp
  common/progress.cpp
  common/temporary_name.cpp
  common/units.cpp)
target_link_libraries(gpucrypt_cli_common
  PUBLIC gpucrypt_header gpucrypt_options OpenSSL::Crypto Threads::Threads)
target_compile_definitions(gpucrypt_cli_common
  PUBLIC GPUCRYPT_COMMAND_VERSION="${PROJECT_VERSION}"
  PRIVATE GPUCRYPT_MODULE_DIR="${GPUCRYPT_MODULE_DIR}")

add_executable(gpucrypt_command main.cpp)
set_target_properties(gpucrypt_command PROPERTIES
  OUTPUT_NAME gpucrypt
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
target_link_libraries(gpucrypt_command PRIVATE gpucrypt_cli_common)

if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/bench/CMakeLists.txt")
  add_subdirectory(bench)
  target_link_libraries(gpucrypt_command PRIVATE gpucrypt_bench)
  target_compile_definitions(gpucrypt_command PRIVATE GPUCRYPT_HAS_BENCH)
endif()

install(TARGETS gpucrypt_command RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}")
