add_executable(check_backends check_backends.cpp check_bytes.cpp check_secrets.cpp)
target_link_libraries(check_backends PRIVATE gpucrypt_options gpucrypt_cpu OpenSSL::Crypto)
# As in the module. Binding a symbol lazily would save registers on the stack.
target_link_options(check_backends PRIVATE LINKER:-z,now)
