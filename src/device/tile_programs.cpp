#include "device/tile_programs.h"

#include "compile/loading.h"

namespace ag {

int cell_bytes_of(int channels, Element element) {
  return static_cast<int>(Tensor{.pitch = pitch_of(channels), .element = element}.voxel_bytes());
}

Box cells_of(const Box& box, const Extent& cell) {
  Box cells;
  for (int axis = 0; axis < 3; ++axis) {
    cells.origin[axis] = box.origin[axis] / cell[axis];
    cells.extent[axis] = ceil_div(box.origin[axis] + box.extent[axis], cell[axis]) - cells.origin[axis];
  }
  return cells;
}

double staged_cell_bytes(const CutNetwork& cut, Element element, const TileCapacity& capacity) {
  const int64_t cells = capacity.coarse.finest() + capacity.up[cut.up.grid_table().whole(cut.level)];
  return static_cast<double>(cells) *
         (cell_bytes_of(cut.coarse.inputs(), element) + 1 + cell_bytes_of(cut.coarse.outputs(), element));
}

CellWindow::CellWindow(Runtime& runtime, int64_t capacity, int cell_bytes)
    : backend_(runtime.backend()),
      data_(runtime.workspace().keep<uint8_t>(padded_count(capacity) * cell_bytes)) {}

std::span<const uint8_t> CellWindow::fill(const CellArray& array, const Tile& tile) {
  const int64_t cells = voxel_count(tile.window.extent);
  const auto bytes = static_cast<size_t>(padded_count(cells) * array.cell_bytes);
  const bool is_staged = !backend_.shares_host_memory();
  if (is_staged) resize_afresh(staged_, bytes);
  uint8_t* window = is_staged ? staged_.data() : data_;
  for_each_part(tile, [&](const Box& source, const Extent& place) {
    copy_box(array.bytes.data(), array.extent, source, window, tile.window.extent, place, array.cell_bytes);
  });
  std::fill(window + cells * array.cell_bytes, window + bytes, uint8_t{0});
  if (is_staged) backend_.upload(data_, window, bytes);
  return {window, static_cast<size_t>(cells * array.cell_bytes)};
}

Tensor tensor_in(const CellWindow& window, int channels, Element element) {
  return {window.data(), channels, pitch_of(channels), element};
}

void CoarsePrograms::Part::compile(Plan& plan, const Tensor& input) {
  const auto [values, grid] = plan.forward({input}).front();
  output = values;
  output_grid = grid;
  if (runtime.element() != values.element) {
    output = plan.hidden_tensor(values.channels, grid);
    plan.add(Cast{plan.grid(grid), values, output}, grid);
  }
  program = plan.compile({&output});
}

CoarsePrograms::CoarsePrograms(Runtime& whole, const CutNetwork& cut, const TileCapacity& capacity,
                               const Tensor& weights)
    : down_{.runtime = {whole, cut.down, 0}},
      coarse_{.runtime = {whole, cut.coarse, cut.level}},
      input_(whole, capacity.coarse.finest(), cell_bytes_of(cut.coarse.inputs(), whole.element())),
      mask_(whole, capacity.coarse.finest(), 1) {
  Plan down(down_.runtime, capacity.down, weights, Purpose::trimmed_inference);
  down_.compile(down, add_crop(down, 0).input);
  Plan coarse(coarse_.runtime, capacity.coarse, weights, Purpose::trimmed_inference);
  coarse.geometry().set_mask(mask_.data());
  coarse_.compile(coarse, tensor_in(input_, cut.coarse.inputs(), whole.element()));
}

void CoarsePrograms::run_down(const Sample& sample, const Extent& origin, CellArray& result) {
  run(down_, sample, cells_of(sample.counted, down_.runtime.network().cell()), origin, result);
}

void CoarsePrograms::run_coarse(const CellArray& input, const CellArray& mask, const Tile& tile,
                                const Extent& origin, CellArray& result) {
  input_.fill(input, tile);
  const bool masked = std::ranges::count(mask_.fill(mask, tile), 0) > 0;
  run(coarse_, {.grids = {Grid{tile.window.extent, tile.periodic, masked}}, .counted = tile.kept}, tile.kept,
      origin, result);
}

void CoarsePrograms::run(Part& part, const Sample& sample, const Box& kept, const Extent& origin,
                         CellArray& result) {
  part.runtime.set_sample(sample);
  part.program();
  const Grid& grid = part.runtime.grid(part.output_grid);
  const auto* values = static_cast<const uint8_t*>(part.output.data);
  if (Backend& backend = part.runtime.backend(); !backend.shares_host_memory()) {
    resize_afresh(downloaded_, grid.voxels() * result.cell_bytes);
    backend.download(downloaded_.data(), values, downloaded_.size());
    values = downloaded_.data();
  }
  copy_box(values, grid.extent, within(kept, {grid.origin}), result.bytes.data(), result.extent, origin,
           result.cell_bytes);
}

}  // namespace ag
