# Finds the ONNX library, which `export` writes its files with.

# Debian's package of ONNX does not look for protobuf, and its protobuf has no package of its own.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf QUIET)
endif()
if(Protobuf_FOUND)
  find_package(ONNX QUIET)
endif()

if(TARGET ONNX::onnx)
  set(onnx_target ONNX::onnx)
elseif(TARGET onnx)
  set(onnx_target onnx)
else()
  message(WARNING "ONNX or protobuf was not found, so this build will not export models")
endif()
