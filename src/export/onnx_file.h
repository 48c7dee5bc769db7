#pragma once

#include "anisogrid/anisogrid.h"

namespace ag {

// docs/export.md describes the graph.
void write_onnx(const anisogrid::ExportRequest& request);

}  // namespace ag
