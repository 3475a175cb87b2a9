foreach(name cuda9 mig)
  add_library(${name}_driver SHARED ${name}_driver.cpp)
  set_target_properties(${name}_driver PROPERTIES
    OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/${name})
endforeach()
