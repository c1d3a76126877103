add_executable(check_circuits check_circuits.cpp)
target_link_libraries(check_circuits PRIVATE gpucrypt_options)

add_subdirectory(../../scripts/sbox_search sbox_search)
target_link_libraries(sbox_search PRIVATE gpucrypt_options)
add_subdirectory(../../scripts/aes_sbox_search aes_sbox_search)
target_link_libraries(aes_sbox_search PRIVATE gpucrypt_options)
set_target_properties(check_circuits sbox_search aes_sbox_search
                      PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}")
