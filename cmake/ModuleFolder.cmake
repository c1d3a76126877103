# Sets openssl_module_dir to the folder in which the chosen OpenSSL looks for providers.
get_filename_component(library_folder ${OPENSSL_CRYPTO_LIBRARY} DIRECTORY)
set(openssl_module_dir "")
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  execute_process(
    COMMAND ${CMAKE_COMMAND} -E env PKG_CONFIG_PATH=${library_folder}/pkgconfig
            ${PKG_CONFIG_EXECUTABLE} --variable=modulesdir libcrypto
    OUTPUT_VARIABLE openssl_module_dir OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT openssl_module_dir)
  # Where OpenSSL's own install puts it.
  set(openssl_module_dir ${library_folder}/ossl-modules)
endif()
set(GPUCRYPT_MODULE_DIR ${openssl_module_dir} CACHE PATH "Where OpenSSL finds gpucrypt.so by name")

# The module itself is installed under the prefix, so that the prefix can be chosen afterwards.
set(own_module_dir ${CMAKE_INSTALL_LIBDIR}/gpucrypt)
