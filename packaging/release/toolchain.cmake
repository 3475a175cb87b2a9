# conda-forge's compilers and libraries, in the environment that scripts/release names.
set(toolchain $ENV{OOMTAPE_TOOLCHAIN})
set(CMAKE_C_COMPILER ${toolchain}/bin/x86_64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${toolchain}/bin/x86_64-conda-linux-gnu-g++)
set(CMAKE_PREFIX_PATH ${toolchain})
# The distribution's libraries need its own glibc.
set(CMAKE_IGNORE_PREFIX_PATH / /usr /usr/local)
# GNU libiconv, unlike glibc's, needs no gconv modules, which small images leave out.
set(Iconv_IS_BUILT_IN FALSE)

cmake_path(SET checkout NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../..)
set(CMAKE_CXX_FLAGS_INIT "\"-ffile-prefix-map=${checkout}=\" \"-ffile-prefix-map=${toolchain}/=\"")
