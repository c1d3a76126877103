# Preloaded ahead of any sanitizer's runtime, so it takes none of gpucrypt_options.
add_library(file_faults MODULE file_faults.cpp)
target_link_libraries(file_faults PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(file_faults PROPERTIES
  CXX_STANDARD 20
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
