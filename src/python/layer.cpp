// One layer on another framework's tensors, which come as addresses. python/anisogrid/torch checks them.
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>

#include "eager/executor_pool.h"
#include "eager/memory_cache.h"
#include "python/bindings.h"

namespace ag::python {
namespace {

using Address = uintptr_t;
using BatchShape = std::array<int64_t, 4>;  // n, z, y, x

// Its address, whether it is in bf16, its strides along n, c, z, y and x, and whether it is padded.
using GivenOperand = std::tuple<Address, bool, std::array<int64_t, 5>, bool>;

// The shape, whether to compute in bf16, the mask, the input and the weight.
using GivenCall = std::tuple<BatchShape, bool, Address, GivenOperand, Address>;

// The number of threads; or the GPU, the stream, and a function that lends bytes until the call has ended.
using GivenGpu = std::tuple<int, Address, nb::callable>;
using GivenPlace = std::tuple<int, std::optional<GivenGpu>>;

template <class T = void>
T* at_address(Address address) {
  return std::bit_cast<T*>(address);
}

Element element_if(bool is_bf16) { return is_bf16 ? Element::bf16 : Element::fp32; }

eager::Operand operand_of(const GivenOperand& given, int channels) {
  const auto& [address, is_bf16, strides, is_padded] = given;
  const auto [n, c, z, y, x] = strides;
  return {{at_address(address), element_if(is_bf16), channels, n, c, {z, y, x}}, is_padded};
}

eager::LayerCall call_on(const BatchShape& shape, bool is_bf16) {
  return {shape[0], {shape[1], shape[2], shape[3]}, element_if(is_bf16)};
}

eager::LayerCall call_of(const eager::GridConv& conv, const GivenCall& given) {
  const auto& [shape, is_bf16, mask, input, weight] = given;
  eager::LayerCall call = call_on(shape, is_bf16);
  call.mask = at_address<const uint8_t>(mask);
  call.input = operand_of(input, conv.layer.inputs);
  call.weight = at_address<const float>(weight);
  return call;
}

class LayerEngine {
 public:
  explicit LayerEngine(Address openmp) : executors_(std::bit_cast<OpenMpParallel>(openmp)) {}

  void forward(const eager::GridConv& conv, const GivenPlace& place, const GivenCall& given, Address bias,
               Address output, Address slope) {
    run(&eager::Executor::forward, conv, place,
        eager::ForwardCall{call_of(conv, given), at_address<float>(bias), at_address(output),
                           at_address(slope)});
  }

  void backward(const eager::GridConv& conv, const GivenPlace& place, const GivenCall& given,
                const GivenOperand& gradient, const GivenOperand& saved, Address weight_gradient,
                Address bias_gradient, Address input_gradient) {
    const int outputs = conv.layer.outputs;
    run(&eager::Executor::backward, conv, place,
        eager::BackwardCall{call_of(conv, given), operand_of(gradient, outputs), operand_of(saved, outputs),
                            at_address<float>(weight_gradient), at_address<float>(bias_gradient),
                            at_address(input_gradient)});
  }

  // Python gets a DLPack capsule.
  nb::ndarray<uint8_t> allocate(size_t bytes) {
    auto* block = new Buffer(memory_.allocate(bytes));
    const nb::capsule owner(block, [](void* held) noexcept { delete static_cast<Buffer*>(held); });
    return {block->get(), {bytes}, owner};
  }

  size_t idle_bytes() const { return memory_.idle_bytes(); }

  void clear() {
    executors_.clear();
    memory_.clear();
  }

 private:
  template <class Pass, class Call>
  void run(Pass pass, const eager::GridConv& conv, const GivenPlace& given, const Call& call) {
    eager::Place place{.threads = std::get<int>(given)};
    Allocator allocator = [&](size_t bytes) { return memory_.allocate(bytes); };
    if (const std::optional<GivenGpu>& gpu = std::get<1>(given)) {
      place = {std::get<0>(*gpu), at_address(std::get<1>(*gpu))};
      allocator = [&lend = std::get<2>(*gpu)](size_t bytes) {
        const nb::gil_scoped_acquire python;
        return Buffer(Buffer(), at_address(nb::cast<Address>(lend(bytes))));
      };
    }
    const nb::gil_scoped_release others_may_run;
    std::invoke(pass, *executors_.lend(place), conv, call, allocator);
  }

  eager::MemoryCache memory_;
  eager::ExecutorPool executors_;
};

}  // namespace

void bind_layer(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<eager::GridConv>(module, "GridConv")
      .def(
          "__init__",
          [](eager::GridConv* conv, int64_t inputs, int64_t outputs, const std::string& weights,
             const std::string& self_term, const std::string& norm,
             const std::array<std::string, 3>& boundary, int64_t dilation, const std::string& activation,
             const std::string& axes) {
            new (conv) eager::GridConv(
                {inputs, outputs, weights, self_term, norm, boundary, dilation, activation, axes});
          },
          "in_channels"_a, "out_channels"_a, "weights"_a, "self_term"_a, "norm"_a, "boundary"_a, "dilation"_a,
          "activation"_a, "axes"_a)
      .def_prop_ro("weight_shape",
                   [](const eager::GridConv& conv) {
                     return std::tuple(conv.layer.matrices, conv.layer.inputs, conv.layer.outputs);
                   })
      .def_prop_ro("initial_deviation",
                   [](const eager::GridConv& conv) { return conv.layer.he_deviation(conv.activation); })
      .def_prop_ro("is_linear",
                   [](const eager::GridConv& conv) { return conv.activation == Activation::none; })
      .def_prop_ro("needs_slope", &eager::GridConv::needs_slope);

  nb::class_<LayerEngine>(module, "LayerEngine")
      .def(nb::init<Address>())
      .def("forward", &LayerEngine::forward)
      .def("backward", &LayerEngine::backward)
      .def("allocate", &LayerEngine::allocate)
      .def("idle_bytes", &LayerEngine::idle_bytes)
      .def("clear", &LayerEngine::clear);

  module.def("pitch_of", pitch_of);
  module.def("result_bytes", [](const BatchShape& shape, int channels, bool is_bf16) {
    return call_on(shape, is_bf16).result_bytes(channels);
  });
}

}  // namespace ag::python
