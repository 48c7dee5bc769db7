# Rewrites configs/*.toml to read the volumes beside them, as `generate` writes them out. The results go to
# examples/ in the build folder, and into examples/configs.inc as {name, text} pairs for the program.

set(examples_folder ${PROJECT_BINARY_DIR}/examples)
block(PROPAGATE example_configs)
  file(GLOB originals CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/configs/*.toml)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${originals})
  foreach(original IN LISTS originals)
    cmake_path(GET original FILENAME name)
    file(READ ${original} text)
    string(REPLACE "../data/example/" "" text "${text}")
    string(REPLACE " -o data/example` writes" "` writes beside it" text "${text}")
    string(REPLACE " configs/" " " text "${text}")
    file(CONFIGURE OUTPUT ${examples_folder}/${name} CONTENT "@text@" @ONLY)
    list(APPEND example_configs ${examples_folder}/${name})
    string(APPEND pairs "{\"${name}\", R\"toml(${text})toml\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${examples_folder}/configs.inc CONTENT "@pairs@" @ONLY)
endblock()
