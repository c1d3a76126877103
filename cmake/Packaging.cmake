# The config snippet, the provider's man page, and a .deb: `cpack --config build/CPackConfig.cmake`.
include(GNUInstallDirs)

set(packaging "${PROJECT_SOURCE_DIR}/packaging")

function(write_openssl_config output module_directory)
  configure_file("${packaging}/openssl.cnf.in" "${output}" @ONLY)
endfunction()

write_openssl_config("${PROJECT_BINARY_DIR}/openssl.cnf" "${PROJECT_BINARY_DIR}")
write_openssl_config("${PROJECT_BINARY_DIR}/packaging/openssl.cnf" "${GPUCRYPT_MODULE_DIR}")

install(FILES "${PROJECT_BINARY_DIR}/packaging/openssl.cnf"
        DESTINATION "${CMAKE_INSTALL_DATADIR}/gpucrypt")
install(FILES "${packaging}/gpucrypt.7" DESTINATION "${CMAKE_INSTALL_MANDIR}/man7")
install(FILES "${PROJECT_SOURCE_DIR}/LICENSE"
        DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/gpucrypt" RENAME copyright)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME gpucrypt)
set(CPACK_PACKAGE_CONTACT "The gpucrypt project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "OpenSSL provider that runs AES and 3DES on NVIDIA GPUs")
set(CPACK_PACKAGE_DESCRIPTION "\
Shares large AES and 3DES updates between GPUs and CPU threads, with the same
output as stock OpenSSL. It works without a GPU. Installing it changes no
program's behaviour: gpucrypt(7) says how to switch it on.")
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS openssl)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libcuda1)
include(CPack)
