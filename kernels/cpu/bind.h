// Each function turns an operation into a call of its kernel, for the instruction set that Highway has
// chosen.
#pragma once

#include "kernels/api/backend.h"
#include "kernels/cpu/team.h"

namespace ag::cpu {

Program bind(const LayerOperation& operation, Team& team);
Program bind(const TransferOperation& operation, Team& team);
Program bind(const GridOperation& operation, Team& team);
Program bind(const MappedOperation& operation, Team& team);
Program bind(const Multiply& operation, Team& team);
Program bind(const ExchangeOperation& operation, Team& team);
RoofTests bind_roof_tests(Team& team);

}  // namespace ag::cpu
