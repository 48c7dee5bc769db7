// Libraries that are slow to load are behind modules, which only the runs that need them load.
#pragma once

#include <string>

namespace ag {

// Whether what is loaded later sees the symbols of a module and its libraries.
enum class ModuleSymbols { local, global };

struct ModuleFunction {
  void* address = nullptr;
  std::string error;  // the loader's words, if there is no address
};

// Loads libanisogrid_NAME.so, to which the caller's run path leads, for the rest of the process's life.
ModuleFunction load_module(const std::string& name, const char* function, ModuleSymbols symbols);

}  // namespace ag
