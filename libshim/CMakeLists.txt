find_path(PROTOZERO_INCLUDE_DIR protozero/varint.hpp REQUIRED)
find_path(LIBUNWIND_INCLUDE_DIR libunwind.h REQUIRED)
mark_as_advanced(PROTOZERO_INCLUDE_DIR LIBUNWIND_INCLUDE_DIR)
if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/arch/${CMAKE_SYSTEM_PROCESSOR})
  message(FATAL_ERROR "The shim is written for x86-64 and AArch64, not ${CMAKE_SYSTEM_PROCESSOR}.")
endif()

# The shim runs beside the job's own C++ runtime, so it uses none: no exceptions, no RTTI, no
# guarded statics, and linked by the C compiler so that a stray use fails the build. It is always
# optimised, because that is what removes the standard library's unreachable throws.
add_library(oomtape_shim_options INTERFACE)
target_compile_options(oomtape_shim_options INTERFACE
  -fPIC -fvisibility=hidden -fno-omit-frame-pointer -ftls-model=initial-exec
  "$<$<COMPILE_LANGUAGE:CXX>:-O2;-fno-rtti;-fno-threadsafe-statics;-fvisibility-inlines-hidden>")
target_compile_definitions(oomtape_shim_options INTERFACE OOMTAPE_VERSION="${PROJECT_VERSION}")
target_include_directories(oomtape_shim_options SYSTEM INTERFACE
  ${PROTOZERO_INCLUDE_DIR} ${LIBUNWIND_INCLUDE_DIR})

function(oomtape_shim_sources target)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  target_sources(${target} PRIVATE ${sources})
  target_link_libraries(${target} PRIVATE oomtape_shim_options PUBLIC oomtape_wire)
  list(FILTER sources EXCLUDE REGEX "tape/message.cpp|\\.S$")
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -fno-exceptions)
endfunction()

# What hooks nothing, and so can be linked into tests.
add_library(oomtape_writer STATIC)
oomtape_shim_sources(oomtape_writer base/*.cpp tape/*.cpp)

add_library(oomtape_shim SHARED)
oomtape_shim_sources(oomtape_shim *.cpp arch/${CMAKE_SYSTEM_PROCESSOR}/*.S loader/*.cpp
                     probes/*.cpp probes/*/*.cpp stacks/*.cpp stacks/*/*.cpp)
target_link_libraries(oomtape_shim PRIVATE oomtape_writer Threads::Threads ${CMAKE_DL_LIBS})
# A hook crosses many small files, and a wide load of narrow stores stalls.
target_compile_options(oomtape_shim PRIVATE -flto=auto -fno-plt -fno-tree-vectorize)
target_compile_options(oomtape_writer PRIVATE -fno-tree-vectorize)
target_link_options(oomtape_shim PRIVATE -flto=auto $<$<C_COMPILER_ID:GNU>:-flto-partition=one>
  LINKER:-z,defs LINKER:-z,now LINKER:-z,nodelete LINKER:-z,noexecstack LINKER:--as-needed
  LINKER:-Bsymbolic-functions LINKER:--exclude-libs,ALL LINKER:--build-id
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(oomtape_shim PROPERTIES
  OUTPUT_NAME oomtape LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")
set_target_properties(oomtape_shim PROPERTIES LINKER_LANGUAGE C)

find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13.0)
  add_library(oomtape_cuda_abi_check OBJECT)
  oomtape_shim_sources(oomtape_cuda_abi_check loader/check/*.cpp)
  target_include_directories(oomtape_cuda_abi_check SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()
