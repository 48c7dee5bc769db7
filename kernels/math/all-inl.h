// Included once for each lane type, inside its namespace: see lanes.h. The order is that of use.
// clang-format off
#include "kernels/math/activation-inl.h"
#include "kernels/math/epilogue-inl.h"
#include "kernels/math/cast-inl.h"
#include "kernels/math/intensity-inl.h"
#include "kernels/math/degree_scale-inl.h"
#include "kernels/math/loss-inl.h"
#include "kernels/math/update-inl.h"
#include "kernels/math/predict-inl.h"
// clang-format on
