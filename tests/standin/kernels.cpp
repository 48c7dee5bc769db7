// The real CUDA sources, compiled for the host against the stand-in's headers.
#include "kernels/cuda/cuda_backend.cu"
#include "kernels/cuda/exchange.cu"
#include "kernels/cuda/grid.cu"
#include "kernels/cuda/layer.cu"
#include "kernels/cuda/mapped.cu"
#include "kernels/cuda/multiply.cu"
#include "kernels/cuda/roofs.cu"
#include "kernels/cuda/transfer.cu"
