# Sets GPUCRYPT_MODULE_DIR to the folder in which the chosen OpenSSL looks for providers.
if(NOT GPUCRYPT_MODULE_DIR)
  get_filename_component(library_folder ${OPENSSL_CRYPTO_LIBRARY} DIRECTORY)
  set(module_folder "")
  find_package(PkgConfig QUIET)
  if(PKG_CONFIG_FOUND)
    execute_process(
      COMMAND ${CMAKE_COMMAND} -E env PKG_CONFIG_PATH=${library_folder}/pkgconfig
              ${PKG_CONFIG_EXECUTABLE} --variable=modulesdir libcrypto
      OUTPUT_VARIABLE module_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endif()
  if(NOT module_folder)
    # Where OpenSSL's own install puts it.
    set(module_folder ${library_folder}/ossl-modules)
  endif()
  set(GPUCRYPT_MODULE_DIR ${module_folder} CACHE PATH "Where gpucrypt.so is installed")
endif()
