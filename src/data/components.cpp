#include "data/components.h"

#include <numeric>

namespace ag {
namespace {

template <class Index>
Index root_of(std::vector<Index>& parents, Index item) {
  while (parents[item] != item) item = parents[item] = parents[parents[item]];
  return item;
}

// The lower root stays, so no item comes before its parent.
template <class Index>
void unite(std::vector<Index>& parents, Index a, Index b) {
  a = root_of(parents, a);
  b = root_of(parents, b);
  parents[std::max(a, b)] = std::min(a, b);
}

// Replaces each item's parent by the number of its set. Sets are numbered in the order of their first items.
template <class Index>
void number_sets(std::vector<Index>& parents) {
  Index sets = 0;
  for (Index i = 0; i < std::ssize(parents); ++i) parents[i] = parents[i] == i ? sets++ : parents[parents[i]];
}

// Calls body(index in a, index in b) for the connected runs of which the second lies in the row at (dz, dy)
// from the first.
template <class Body>
void for_each_contact(const LabelRuns& a, const LabelRuns& b, int dz, int dy, Connectivity connectivity,
                      const Body& body) {
  const int steps = std::abs(dz) + std::abs(dy);
  if (connectivity == Connectivity::faces && steps > 1) return;
  const int slack = connectivity == Connectivity::corners || steps == 0 ? 1 : 0;
  const auto row_of = [](int z, int y) { return z * (int64_t{1} << 32U) + y; };
  size_t first = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const LabelRun& run = a[i];
    const int64_t row = row_of(run.z + dz, run.y + dy);
    for (size_t k = first; k < b.size(); ++k) {
      const int64_t other_row = row_of(b[k].z, b[k].y);
      if (other_row < row || (other_row == row && b[k].end + slack <= run.begin)) {
        first = k + 1;
      } else if (other_row > row || b[k].begin >= run.end + slack) {
        break;
      } else if (b[k].label == run.label) {
        body(i, k);
      }
    }
  }
}

Box with_margin(const Box& box, int margin) { return padded(box, {margin, margin, margin}); }

// The parts of a tile's border that lie in `region` once they are shifted, and their pieces.
std::pair<LabelRuns, std::vector<int>> border_in(const TilePieces& tile, const Extent& shift,
                                                 const Box& region) {
  std::pair<LabelRuns, std::vector<int>> found;
  const Box own = within(region, {.origin = shift});
  const auto from =
      std::ranges::lower_bound(tile.border, own.origin[0], {}, &LabelRun::z) - tile.border.begin();
  for (size_t i = from; i < tile.border.size() && tile.border[i].z < own.origin[0] + own.extent[0]; ++i) {
    const LabelRun run = part_in(tile.border[i], own);
    if (run.length() <= 0) continue;
    found.first.push_back(run.moved(shift));
    found.second.push_back(tile.border_pieces[i]);
  }
  return found;
}

}  // namespace

std::array<double, 3> Component::centroid() const {
  const auto count = static_cast<double>(voxels);
  return {position_sum[0] / count, position_sum[1] / count, position_sum[2] / count};
}

Component& Component::operator+=(const Component& piece) {
  voxels += piece.voxels;
  first = std::min(first, piece.first);
  for (int axis = 0; axis < 3; ++axis) {
    const int end =
        std::max(box.origin[axis] + box.extent[axis], piece.box.origin[axis] + piece.box.extent[axis]);
    box.origin[axis] = std::min(box.origin[axis], piece.box.origin[axis]);
    box.extent[axis] = end - box.origin[axis];
    position_sum[axis] += piece.position_sum[axis];
  }
  return *this;
}

std::vector<int> number_pieces(const LabelRuns& runs, Connectivity connectivity) {
  std::vector<int> parents(runs.size());
  std::iota(parents.begin(), parents.end(), 0);
  // Each pair of rows is looked at once, from the later row.
  for (const auto& [dz, dy] : {std::pair(0, 0), {0, -1}, {-1, -1}, {-1, 0}, {-1, 1}}) {
    for_each_contact(runs, runs, dz, dy, connectivity, [&](int a, int b) { unite(parents, a, b); });
  }
  number_sets(parents);
  return parents;
}

TilePieces measure_pieces(const LabelRuns& runs, std::span<const int> numbers, const Box& box) {
  TilePieces tile{.box = box};
  const Box interior = with_margin(box, -1);
  for (size_t i = 0; i < runs.size(); ++i) {
    const LabelRun& run = runs[i];
    const Component piece = component_of(run);
    if (numbers[i] == std::ssize(tile.pieces)) {
      tile.pieces.push_back(piece);
    } else {
      tile.pieces[numbers[i]] += piece;
    }
    if (part_in(run, interior).length() == run.length()) continue;
    tile.border.push_back(run);
    tile.border_pieces.push_back(numbers[i]);
  }
  return tile;
}

ComponentJoiner::ComponentJoiner(const Extent& volume, const AxisFlags& periodic, Connectivity connectivity)
    : reachable_{.extent = volume}, shifts_(1), connectivity_(connectivity) {
  for (int axis = 0; axis < 3; ++axis) {
    if (!periodic[axis]) continue;
    reachable_.origin[axis] -= 1;
    reachable_.extent[axis] += 2;
    for (Extent shift : std::vector(shifts_)) {
      for (const int side : {-1, 1}) {
        shift[axis] = side * volume[axis];
        shifts_.push_back(shift);
      }
    }
  }
}

void ComponentJoiner::add(TilePieces tile) {
  const int64_t first = std::ssize(parents_);
  found_.tiles[tile.box.origin] = {first, tile.pieces.size()};
  found_.list.insert(found_.list.end(), tile.pieces.begin(), tile.pieces.end());
  parents_.resize(found_.list.size());
  std::iota(parents_.begin() + first, parents_.end(), first);
  tile.pieces = std::vector<Component>();
  const int64_t around = voxel_count(intersection(with_margin(tile.box, 1), reachable_).extent);
  const int64_t awaited = around - voxel_count(tile.box.extent);
  OpenTile& added = open_.emplace_back(OpenTile{std::move(tile), first, awaited});
  for (OpenTile& other : open_) {
    for (const Extent& shift : shifts_) {
      if (&other != &added || shift != Extent{}) join(added, other, shift);
    }
  }
  open_.remove_if([](const OpenTile& open) { return open.awaited == 0; });
}

// Joins the pieces of `a` to those of `b`, as that lies once it is shifted.
void ComponentJoiner::join(OpenTile& a, OpenTile& b, const Extent& shift) {
  const Box shifted = moved(b.tile.box, shift);
  const Box of_b = intersection(shifted, with_margin(a.tile.box, 1));
  if (voxel_count(of_b.extent) == 0) return;
  const Box of_a = intersection(a.tile.box, with_margin(shifted, 1));
  a.awaited -= voxel_count(of_b.extent);
  // A tile that meets itself does so again with the opposite shift.
  if (&a != &b) b.awaited -= voxel_count(of_a.extent);
  const auto near = border_in(a.tile, {}, of_a);
  const auto far = border_in(b.tile, shift, of_b);
  for (const int dz : {-1, 0, 1}) {
    for (const int dy : {-1, 0, 1}) {
      for_each_contact(near.first, far.first, dz, dy, connectivity_, [&](size_t i, size_t k) {
        unite(parents_, a.first_piece + near.second[i], b.first_piece + far.second[k]);
      });
    }
  }
}

size_t ComponentJoiner::bytes() const {
  size_t bytes = found_.list.capacity() * sizeof(Component) + parents_.capacity() * sizeof(int64_t);
  for (const OpenTile& open : open_) bytes += open.tile.border.capacity() * (sizeof(LabelRun) + sizeof(int));
  return bytes;
}

Components ComponentJoiner::finish() && {
  number_sets(parents_);
  // A set's number is never above that of its first piece, so the sums can take the pieces' places.
  std::vector<Component>& list = found_.list;
  int64_t count = 0;
  for (size_t piece = 0; piece < list.size(); ++piece) {
    if (parents_[piece] == count) {
      list[count++] = list[piece];
    } else {
      list[parents_[piece]] += list[piece];
    }
  }
  list.resize(count);

  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t i) { return list[i].first; });
  std::vector<int64_t> places(count);
  for (int64_t i = 0; i < count; ++i) places[order[i]] = i;
  for (int64_t& set : parents_) set = places[set];
  for (int64_t i = 0; i < count; ++i) {
    while (places[i] != i) {
      std::swap(list[i], list[places[i]]);
      std::swap(places[i], places[places[i]]);
    }
  }
  found_.indices = std::move(parents_);
  return std::move(found_);
}

}  // namespace ag
