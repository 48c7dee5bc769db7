// The closed set of operations that a back end implements. Every pointer is to that back end's memory.
#pragma once

#include <variant>

#include "kernels/api/types.h"

namespace ag {

// Taps in order: z- z+ y- y+ x- x+, then the voxel itself.
inline constexpr int kTaps = 7;
inline constexpr int kSelfTap = 6;
inline constexpr int kUnusedTap = -1;

// Bit t says that tap t is present, and bit kWrapShift + t that it wraps. Zero outside the mask.
using Link = uint16_t;
inline constexpr int kWrapShift = 8;

// Copies the sample's grid out of its volume. Targets outside the counted box become NaN.
struct Crop {
  const Sample* sample = nullptr;
  Tensor input;
  Tensor target;  // optional
  uint8_t* mask = nullptr;
};

// Crop for training with spatial augmentation. What the sample's warp takes outside the volume is outside the
// mask.
struct Resample {
  const Sample* sample = nullptr;
  const Grid* grid = nullptr;
  Tensor input;
  Tensor target;
  bool target_is_labels = false;  // which are never blended
  uint8_t* mask = nullptr;
};

// Does nothing unless the sample is blurred.
struct Blur {
  const Sample* sample = nullptr;
  const Grid* grid = nullptr;
  const Link* links = nullptr;
  Tensor input;
  Tensor output;
};

// The rest of the sample's change of intensity, in place. Voxels outside the mask change too.
struct Perturb {
  const Sample* sample = nullptr;
  const Grid* grid = nullptr;
  Tensor values;
  Tensor blurred;  // read instead, if the sample is blurred
};

// A coarse voxel exists if any of its children does, and each of those has an equal share in it.
struct Coarsen {
  const Grid* grid = nullptr;
  const Grid* fine = nullptr;
  Extent factor{};
  const uint8_t* fine_mask = nullptr;  // read if the fine grid is masked
  uint8_t* mask = nullptr;
  float* share = nullptr;  // optional: for each fine voxel
};

// Finds each voxel's taps.
struct Connect {
  const Grid* grid = nullptr;
  const uint8_t* mask = nullptr;  // read if the grid is masked
  int dilation = 1;
  Link* links = nullptr;
};

// scale[v] = 1 / n or 1 / sqrt(n), where n counts those of `taps` that are present at v.
struct DegreeScale {
  const Grid* grid = nullptr;
  const Link* links = nullptr;
  unsigned taps = 0;
  bool square_root = false;
  Tensor scale;
};

// Tap t of voxel v, landing on u, has the coefficient here[t / 2][v] * there[t / 2][u]; a null plane is all
// ones. Every norm factors like this, so kernels know nothing of norms, boundaries or masks.
struct Stencil {
  const Grid* grid = nullptr;
  const Link* links = nullptr;
  int dilation = 1;
  int matrices = 0;
  std::array<int, kTaps> matrix{};  // of each tap, or kUnusedTap
  std::array<const float*, 4> here{};
  std::array<const float*, 4> there{};
};

// The mask is a function of the sample's key, the stream and the element's index, so it is never stored.
struct Dropout {
  const uint64_t* key = nullptr;
  uint32_t stream = 0;
  float rate = 0;
};

// What becomes of each element s of a forward result. Every tensor is optional.
struct ForwardEpilogue {
  Activation activation = Activation::none;
  // For a backward pass that cannot tell activation'(s) from the output: that, or a rectifier's s > 0.
  Tensor slope;
  uint8_t* signs = nullptr;

  Tensor skip;    // read
  Tensor output;  // activation(s) + skip
  Dropout dropout;
  Tensor dropped;  // output after dropout
};

// What becomes of each element g of a backward result. Outputs may overwrite what it reads.
struct BackwardEpilogue {
  Dropout dropout;
  Tensor skip;   // optional, read
  Tensor whole;  // optional: dropout(g) + skip
  Activation activation = Activation::none;
  // Unless there is no activation, one of these three tells its slope.
  Tensor output;
  Tensor slope;
  const uint8_t* signs = nullptr;
  Tensor gated;  // whole * activation'
};

// All of an epilogue's tensors have this one's element type.
AG_INLINE const Tensor& result_of(const ForwardEpilogue& epilogue) {
  return epilogue.output ? epilogue.output : epilogue.dropped;
}
AG_INLINE const Tensor& result_of(const BackwardEpilogue& epilogue) { return epilogue.gated; }

inline constexpr int kWholeGrid = -1;

// epilogue(bias + sum over taps of coefficient * input[u] @ weight[matrix]).
struct Propagate {
  Stencil stencil;
  Tensor input;
  const float* weight = nullptr;  // (matrices, input.channels, outputs)
  const float* bias = nullptr;    // optional
  int outputs = 0;
  ForwardEpilogue epilogue;
  // On z and y: how far around the grid's counted box the result is needed. The rest may be left out.
  std::array<int, 2> margin{kWholeGrid, kWholeGrid};
  // If over 1, the one matrix is this many of (input.channels, outputs / parts), side by side.
  int parts = 1;
};

// All gradients of a Propagate, given the one before its activation. Without epilogue.gated the input needs
// none. The epilogue may overwrite `input`.
struct Backpropagate {
  Stencil stencil;
  Tensor input;
  Tensor gradient;
  const float* weight = nullptr;
  float* weight_gradient = nullptr;
  float* bias_gradient = nullptr;  // optional
  BackwardEpilogue epilogue;
};

// To the coarser level: epilogue(sum over children u of share[u] * input[u]).
// To the finer level: epilogue(share[v] * input[parent]).
// With shares, these are restriction and its gradient. Without, they are prolongation's gradient and itself.
//
// One that folds neither sums nor repeats. A coarse voxel holds the channels of all its children side by
// side, x fastest, with zeros for a child that is beyond the grid or has no share.
template <class Epilogue>
struct Transfer {
  const Grid* grid = nullptr;
  const Grid* from = nullptr;
  Extent factor{};
  bool to_coarse = false;
  const float* share = nullptr;
  Tensor input;
  Epilogue epilogue;
  bool folds = false;
};

// Another program's array, in any layout. Strides count elements.
struct StridedArray {
  const void* data = nullptr;
  Element element = Element::fp32;
  int channels = 0;
  int64_t sample_stride = 0;
  int64_t channel_stride = 0;
  std::array<int64_t, 3> strides{};  // of z, y and x
};

// Brings such an array into a tensor: epilogue(source), with zeros for the source in padding and outside the
// mask. Either side may be in bf16, even on a back end that cannot compute in that.
struct Import {
  const Grid* grid = nullptr;
  const uint8_t* mask = nullptr;  // optional
  StridedArray source;
  BackwardEpilogue epilogue;
};

// Zeroes a tensor's padding voxels, and those outside the mask.
struct Blank {
  const Grid* grid = nullptr;
  const uint8_t* mask = nullptr;  // optional
  Tensor tensor;
};

// Copies a tensor into one that may have another element type.
struct Cast {
  const Grid* grid = nullptr;
  Tensor from;
  Tensor to;
};

// sum += addend, for the gradients of weights or of outputs that are used more than once.
struct AddGradients {
  int64_t parameters = 0;  // padded
  Tensor addend;
  Tensor sum;
};

// What the Dice loss must know of the whole sample: first the summed class weights, then two sums for each
// class.
struct SumDice {
  enum Sum { overlap, sizes, kSums };

  const Grid* grid = nullptr;
  Tensor output;
  Tensor target;
  const float* class_weights = nullptr;
  double* sums = nullptr;
};

// Replaces the output by the gradient of the summed loss. Accumulate turns sums into means. A relative loss
// has the summed squares of the target in place of a count of terms.
struct Loss {
  enum Sum { total, terms, kSums };

  const Grid* grid = nullptr;
  LossKind kind = LossKind::cross_entropy;
  Tensor output;
  Tensor target;
  const float* class_weights = nullptr;  // optional
  const double* dice_sums = nullptr;     // if the loss has a Dice term
  const float* dice_prior = nullptr;     // optional: each class's voxels in a typical sample
  int background = 0;                    // the class that Dice leaves out
  float focal_gamma = 0;
  float huber_delta = 0;
  const float* target_offset = nullptr;  // optional: for each channel, minus the target that stands for zero
  double* sums = nullptr;
};

// Adds one sample's share to the batch's gradient and loss.
struct Accumulate {
  const Sample* sample = nullptr;
  int64_t parameters = 0;  // padded
  int batch = 1;
  const double* loss_sums = nullptr;
  bool takes_root = false;  // whether the loss is the root of the sums' ratio
  Tensor sample_gradient;
  Tensor gradient;
  double* loss = nullptr;
  double* sums = nullptr;  // one: the gradient's squared length
};

// All that differs between two updates.
struct Step {
  int64_t number = 0;  // from 1
  float learning_rate = 0;
  float first_correction = 1;   // Adam's 1 - beta1^number
  float second_correction = 1;  // and 1 - beta2^number
  float average_share = 1;      // of the new weights in their running average
};

inline constexpr double kAdamBeta1 = 0.9;
inline constexpr double kAdamBeta2 = 0.999;
inline constexpr int kLossHistory = 256;

struct UpdateRule {
  Optimizer optimizer = Optimizer::adamw;
  float momentum = 0;
  float weight_decay = 0;
  float clip = 0;
};

// Adam's first moment as Update will leave it, carried one step further.
struct Nesterov {
  int64_t parameters = 0;  // padded
  float clip = 0;
  const double* squared_norm = nullptr;
  Tensor gradient;
  Tensor first_moment;
  Tensor momentum;
};

// result = (factor * left @ right + addend_factor * addend + diagonal * I) / trace(gram), or over that
// trace's root. All are dense and row-major but `left`, which has steps of its own. Without `right`, the
// product is `left` itself, which serves to transpose it.
struct MatrixProduct {
  float* result = nullptr;
  const float* left = nullptr;
  const float* right = nullptr;
  int rows = 0;
  int columns = 0;
  int depth = 0;
  int row_step = 0;
  int depth_step = 0;
  float factor = 1;
  const float* addend = nullptr;  // optional
  float addend_factor = 0;
  float diagonal = 0;
  const float* gram = nullptr;  // optional, (columns, columns)
  bool by_root = false;
};

// Small products that do not depend on one another. They are in place before this is compiled.
struct Multiply {
  const MatrixProduct* jobs = nullptr;
  int count = 0;
  double flops = 0;
};

// One optimiser step. From the first non-finite loss or gradient on it changes nothing and records NaN, so
// the host may look at the history as late as it likes.
struct Update {
  const Step* step = nullptr;
  UpdateRule rule;
  int64_t parameters = 0;  // padded
  const double* loss = nullptr;
  const double* squared_norm = nullptr;
  Tensor gradient;
  Tensor weights;
  Tensor last_good;  // the latest weights known to give a finite loss
  Tensor first_moment;
  Tensor second_moment;
  Tensor orthogonal;          // optional: the direction to take in place of Adam's, where it is not NaN
  Tensor average;             // optional
  double* history = nullptr;  // the loss of step n is at n % kLossHistory
};

// Turns the last layer's output into predictions.
struct Decode {
  const Grid* grid = nullptr;
  Head head = Head::linear;
  Tensor output;
  Tensor planes;  // optional: channel c starts at c * grid->padded_voxels()
  Tensor labels;  // optional: the index of the largest channel
};

// The confusion matrix: counts[truth * classes + label].
struct Tally {
  const Grid* grid = nullptr;
  int classes = 0;
  Tensor labels;
  Tensor target;
  uint64_t* counts = nullptr;
};

// For each channel, the summed squared and absolute errors.
struct SumErrors {
  enum Sum { squared, absolute, kSums };

  const Grid* grid = nullptr;
  Tensor output;
  Tensor target;
  double* sums = nullptr;  // (channels, kSums)
};

// For several labels at once: each channel's confusion matrix of absent and present.
struct TallyLabels {
  static constexpr int kSums = 4;
  static int cell(int channel, bool truth, bool label) {
    return channel * kSums + (truth ? 2 : 0) + (label ? 1 : 0);
  }

  const Grid* grid = nullptr;
  Tensor output;
  Tensor target;
  double* sums = nullptr;  // (channels, truth, label)
};

// The kinds of loop that a back end needs: tiled products, sums between levels, walks over positions, a
// generic map with sums, small matrix products, and the exchange of tensors with other programs.
using LayerOperation = std::variant<Propagate, Backpropagate>;
using TransferOperation = std::variant<Transfer<ForwardEpilogue>, Transfer<BackwardEpilogue>>;
using GridOperation = std::variant<Crop, Resample, Blur, Coarsen, Connect, Tally>;
using MappedOperation = std::variant<Perturb, DegreeScale, Cast, AddGradients, SumDice, Loss, Accumulate,
                                     Nesterov, Update, Decode, SumErrors, TallyLabels>;
using ExchangeOperation = std::variant<Import, Blank>;
using Operation = std::variant<LayerOperation, TransferOperation, GridOperation, MappedOperation, Multiply,
                               ExchangeOperation>;

}  // namespace ag
