# Settings that all of the project's targets share.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

function(add_cxx_options)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${ARGN}>")
endfunction()

# Designated initialisers leave fields to their defaults on purpose.
add_cxx_options(-Wall -Wextra -Wno-missing-field-initializers -fno-math-errno)
# The same objects go into the program and into Python's extension. Nothing replaces their functions on loading, and
# saying so lets the compiler inline them as it would in a program.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_cxx_options(-fno-semantic-interposition)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 sees overlaps in every std::string concatenation.
  add_cxx_options(-Wno-restrict)
endif()
if(ANISOGRID_WERROR)
  add_cxx_options(-Werror)
endif()
if(ANISOGRID_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_cxx_options(${sanitizers} -D_GLIBCXX_ASSERTIONS)
  add_link_options(${sanitizers})
elseif(ANISOGRID_SANITIZE_THREADS)
  add_cxx_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
endif()

# add_folder(NAME [PUBLIC ...] [PRIVATE ...]) makes the library ag_NAME of the sources in the folder NAME.
# A subfolder, such as storage/hdf5, is named by its last part.
function(add_folder folder)
  cmake_path(GET folder FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  set(kind STATIC)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/main.cpp)
    set(kind OBJECT)
  endif()
  add_library(ag_${name} ${kind} ${sources})
  target_link_libraries(ag_${name} ${ARGN})
endfunction()
