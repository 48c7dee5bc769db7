# Finds the ONNX library, which `export` writes its files with.

# Debian's package of ONNX does not look for protobuf, and its protobuf has no package of its own.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf QUIET)
endif()
if(Protobuf_FOUND)
  find_package(ONNX QUIET)
endif()

if(ONNX_FOUND)
  # Later releases have a namespace. protobuf's headers need its own libraries, which they do not pass on.
  add_library(onnx_and_protobuf INTERFACE IMPORTED)
  target_link_libraries(onnx_and_protobuf INTERFACE $<IF:$<TARGET_EXISTS:ONNX::onnx>,ONNX::onnx,onnx>
                                                    protobuf::libprotobuf)
else()
  message(WARNING "ONNX or protobuf was not found, so this build will not export models")
endif()
