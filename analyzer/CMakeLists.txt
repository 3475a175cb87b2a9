find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(Iconv REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(analyzer_deps REQUIRED IMPORTED_TARGET libdw libelf libzstd re2)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS
     input/*.cpp model/*.cpp analysis/*.cpp output/*.cpp)
add_library(oomtape_analyzer STATIC ${library_sources})
target_link_libraries(oomtape_analyzer
  PUBLIC oomtape_proto fmt::fmt Iconv::Iconv nlohmann_json::nlohmann_json
         PkgConfig::analyzer_deps Threads::Threads)
target_include_directories(oomtape_analyzer SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})

find_file(OOMTAPE_D3 d3.min.js PATHS /usr/share/nodejs/d3/dist REQUIRED NO_CMAKE_FIND_ROOT_PATH
          DOC "d3 5 or newer, which the HTML page embeds")
set(page ${CMAKE_CURRENT_SOURCE_DIR}/output/page)
file(GLOB web_sources CONFIGURE_DEPENDS ${page}/web/*)
add_custom_command(
  OUTPUT ${PROJECT_BINARY_DIR}/generated/page.inc
  COMMAND ${CMAKE_COMMAND} -DWEB=${page}/web -DD3=${OOMTAPE_D3}
          -DOUTPUT=${PROJECT_BINARY_DIR}/generated/page.inc -P ${page}/embed.cmake
  DEPENDS ${web_sources} ${OOMTAPE_D3} ${page}/embed.cmake VERBATIM)
target_sources(oomtape_analyzer PRIVATE ${PROJECT_BINARY_DIR}/generated/page.inc)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.cpp)
# `run` names a launch with the shim's own code, so that the two agree.
add_executable(oomtape ${cli_sources} ../libshim/run_id.cpp ../libshim/base/system.cpp)
target_compile_definitions(oomtape PRIVATE OOMTAPE_VERSION="${PROJECT_VERSION}")
file(RELATIVE_PATH libdir_from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(cli/run/launch.cpp PROPERTIES
  COMPILE_DEFINITIONS OOMTAPE_LIBDIR_FROM_BINDIR="${libdir_from_bindir}")
target_link_libraries(oomtape PRIVATE oomtape_analyzer CLI11::CLI11 spdlog::spdlog ${CMAKE_DL_LIBS})
set_target_properties(oomtape PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
