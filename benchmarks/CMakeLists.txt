set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/benchmarks)

add_library(free_driver SHARED free_driver.cpp)
set_target_properties(free_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

add_library(pairs MODULE pairs.cpp)
target_compile_options(pairs PRIVATE -g -fno-optimize-sibling-calls -fno-builtin)
target_link_libraries(pairs PRIVATE free_driver Threads::Threads ${CMAKE_DL_LIBS})
