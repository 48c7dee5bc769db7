# Python's extension, and a package around it in the build folder's python/ that tests can import.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(package_sources ${PROJECT_SOURCE_DIR}/python/anisogrid)
set(built_package ${PROJECT_BINARY_DIR}/python/anisogrid)

file(GLOB binding_sources CONFIGURE_DEPENDS src/python/*.cpp)
# A domain of its own keeps its types and exceptions apart from those of other packages' extensions.
nanobind_add_module(_core NB_DOMAIN anisogrid NB_SUPPRESS_WARNINGS NOSTRIP ${binding_sources})
# The back end is linked whole, since it comes before the libraries that call it.
target_link_libraries(_core PRIVATE ag_eager ag_results $<LINK_LIBRARY:WHOLE_ARCHIVE,ag_cuda>)
# Other packages have their own builds of the same C++ libraries, so the extension shows them none of its symbols.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL LINKER:--disable-new-dtags)
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 LIBRARY_OUTPUT_DIRECTORY ${built_package}
                      ${run_path} INSTALL_RPATH "$ORIGIN/${private_folder};$ORIGIN/../..")
# nanobind's own sources are neither linted nor held to this project's warnings.
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(nanobind-static PRIVATE -w)

file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${package_sources} ${package_sources}/*)
list(REMOVE_ITEM entries __pycache__)
file(MAKE_DIRECTORY ${built_package}/bin)
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${package_sources}/${entry} ${built_package}/${entry} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_BINARY_DIR}/anisogrid ${built_package}/bin/anisogrid SYMBOLIC)
file(CREATE_LINK ${package_sources}/../_anisogrid_command.py ${built_package}/../_anisogrid_command.py SYMBOLIC)

# In a wheel, the package's folder is the prefix: it has all that `cmake --install` writes, and the extension.
if(SKBUILD)
  install(TARGETS _core DESTINATION .)
  install(FILES python/_anisogrid_command.py DESTINATION ${SKBUILD_PLATLIB_DIR})
  install(CODE "set(plugin_folder \"${plugin_folder}\")")
  install(SCRIPT cmake/package/Wheel.cmake)
endif()
