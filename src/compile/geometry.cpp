#include "compile/geometry.h"

namespace ag {

Geometry::Known& Geometry::coarsened(GridId grid) {
  Known& known = known_[grid];
  if (grid == GridId::finest || known.mask) return known;
  const GridTable& table = list_.runtime().network().grid_table();
  const GridId parent = table[grid].parent;
  const bool is_coarser = table[grid].level > table[parent].level;
  const Coarsen op{.grid = list_.grid(grid),
                   .fine = list_.grid(parent),
                   .factor = table.factor(grid),
                   .fine_mask = coarsened(parent).mask,
                   .mask = list_.array<uint8_t>(list_.capacity(grid)),
                   .share = is_coarser ? list_.array<float>(list_.capacity(parent)) : nullptr};
  list_.add(op, grid);
  known.mask = op.mask;
  known.shares = op.share;
  return known;
}

const Link* Geometry::links(GridId grid, int dilation) {
  const Link*& known = known_[grid].links[dilation];
  if (!known) {
    const Connect op{list_.grid(grid), coarsened(grid).mask, dilation,
                     list_.array<Link>(padded_count(list_.capacity(grid)))};
    list_.add(op, grid);
    known = op.links;
  }
  return known;
}

const float* Geometry::degree_scale(GridId grid, int dilation, unsigned taps, bool square_root) {
  const float*& known = known_[grid].degree_scales[{dilation, taps, square_root}];
  if (!known) {
    const DegreeScale op{list_.grid(grid), links(grid, dilation), taps, square_root,
                         list_.tensor(1, Element::fp32, grid)};
    list_.add(op, grid);
    known = op.scale.floats();
  }
  return known;
}

}  // namespace ag
