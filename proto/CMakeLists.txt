set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated}/proto)

# For the shim: numbers only.
add_custom_command(
  OUTPUT ${generated}/proto/wire.h
  COMMAND ${CMAKE_COMMAND} -DINPUT=${CMAKE_CURRENT_SOURCE_DIR}/tape.proto
          -DOUTPUT=${generated}/proto/wire.h -P ${CMAKE_CURRENT_SOURCE_DIR}/field_numbers.cmake
  DEPENDS tape.proto field_numbers.cmake)
add_library(oomtape_wire INTERFACE ${generated}/proto/wire.h)
target_include_directories(oomtape_wire SYSTEM INTERFACE ${generated})

# For the analyzer: libprotobuf's classes.
# Since version 22 only protobuf's own package file lists the Abseil libraries that it needs. Debian
# has no such file, and there CMake's module finds it.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()
file(GLOB schemas CONFIGURE_DEPENDS *.proto)
add_library(oomtape_proto STATIC)
foreach(schema ${schemas})
  cmake_path(GET schema STEM name)
  add_custom_command(
    OUTPUT ${generated}/proto/${name}.pb.cc ${generated}/proto/${name}.pb.h
    COMMAND protobuf::protoc --cpp_out=${generated} -I${PROJECT_SOURCE_DIR} ${schema}
    DEPENDS ${schema})
  target_sources(oomtape_proto PRIVATE ${generated}/proto/${name}.pb.cc)
endforeach()
target_include_directories(oomtape_proto SYSTEM PUBLIC ${generated})
target_link_libraries(oomtape_proto PUBLIC protobuf::libprotobuf)
