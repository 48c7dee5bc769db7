#include "base/module.h"

#include <dlfcn.h>

namespace ag {

ModuleFunction load_module(const std::string& name, const char* function, ModuleSymbols symbols) {
  void* module = dlopen(("libanisogrid_" + name + ".so").c_str(),
                        RTLD_NOW | (symbols == ModuleSymbols::global ? RTLD_GLOBAL : RTLD_LOCAL));
  void* address = module ? dlsym(module, function) : nullptr;
  return {address, address ? "" : dlerror()};
}

}  // namespace ag
