#include "inputs/simulation_layout.h"

#include <map>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "inputs/usual_datasets.h"

namespace ag {
namespace {

constexpr char kOpenAxis = '?';
constexpr int64_t kMostComponents = 4;

// Of t, z, y and x, or kOpenAxis.
char coordinate_letter(const std::string& dataset) {
  static const std::map<std::string, char> kLetters{
      {"t", 't'},   {"time", 't'},     {"times", 't'}, {"z", 'z'},   {"y", 'y'},
      {"lat", 'y'}, {"latitude", 'y'}, {"x", 'x'},     {"lon", 'x'}, {"longitude", 'x'}};
  std::string name = base_name_of(dataset);
  for (const std::string_view affix : {"coordinates", "coordinate", "coords", "coord", "grid"}) {
    if (const size_t start = name.find(affix); start != std::string::npos) name.erase(start, affix.size());
  }
  std::erase_if(name, [](char letter) { return letter == '-' || letter == '_'; });
  return kLetters.contains(name) ? kLetters.at(name) : kOpenAxis;
}

storage::Shape long_dimensions(storage::Shape shape) {
  std::erase(shape, 1);
  return shape;
}

int64_t length_along(const storage::ArraySource& dataset, const Axes& axes, char letter) {
  const size_t dimension = axes.letters.find(letter);
  return dimension == std::string::npos ? 0 : dataset.shape()[dimension];
}

bool is_time_dimension(const storage::Dimension& dimension) {
  if (dimension.scale && is_date_unit(dimension.scale->text_attribute("units"))) return true;
  if (dimension.scale && seconds_in(dimension.scale->text_attribute("units")) > 0) return true;
  return std::ranges::any_of(
      std::array{lower_case(dimension.label), lower_case(dimension.scale_name)}, [](const std::string& name) {
        return name == "t" || name.find("time") != std::string::npos || name.starts_with("step");
      });
}

class SimulationFinder {
 public:
  explicit SimulationFinder(const FoldedFile& file) : file_(file) {
    for (const std::string& name : file.names()) input_error_of([&] { add(name); });
    // The largest comes first.
    std::ranges::sort(arrays_, std::greater(), [](const Array& array) {
      return std::tuple(storage::value_count(array.source->shape()), array.source->shape().size(),
                        array.name);
    });
  }

  std::optional<SimulationLayout> find(const std::string& given) const {
    if (arrays_.empty()) return {};
    if (!given.empty()) {
      std::optional<SimulationLayout> layout = on_axes(given, "data.axes");
      if (layout && (given.find('n') != std::string::npos || !times_.empty() || !file_.groups().empty()))
        layout->has_time = layout->fields.front().has_axis('t');
      return layout;
    }
    if (std::optional<SimulationLayout> named = on_axes("", "")) return named;
    if (!largest().objection_to_default_order().empty() || has_named_dimensions()) return {};
    const std::string declared = declared_order();
    const std::string order = declared.empty() ? order_by_coordinates() : declared;
    if (order.empty()) return {};
    const char* evidence = declared.empty() ? "the coordinates beside it" : "the file's attributes";
    std::optional<SimulationLayout> layout = on_axes(order, evidence);
    if (!layout) return {};
    // A smaller dataset, such as a constant force, may be the only one with components.
    if (order.ends_with('x') && order.find('c') == std::string::npos) {
      if (auto wider = on_axes(order + 'c', evidence); wider && wider->fields.size() > layout->fields.size())
        layout = wider;
    }
    layout->has_time = layout->fields.front().has_axis('t');
    return layout->has_time || shares_samples(*layout) ? layout : std::nullopt;
  }

 private:
  struct Array {
    std::string name;
    std::shared_ptr<const storage::ArraySource> source;
  };

  const storage::ArraySource& largest() const { return *arrays_.front().source; }

  void add(const std::string& name) {
    if (file_.is_auxiliary(name)) return;
    const auto source = file_.open(name, "");
    const storage::Shape lengths = long_dimensions(source->shape());
    if (!source->number_type() || lengths.empty() || storage::value_count(lengths) <= 0) return;
    const char letter = coordinate_letter(name);
    if (letter == 't' && lengths.size() <= 2) {
      times_ = lengths;
    } else if (letter != kOpenAxis && lengths.size() == 1) {
      grid_[letter] = lengths.front();
    } else if (!describes_simulation(name)) {
      arrays_.push_back({name, source});
    }
  }

  bool has_named_dimensions() const {
    return !largest().axis_tags().tags.empty() || names_channel_axis(largest());
  }

  // The Well gives the number of spatial dimensions, and each field says whether it has the two before them.
  std::string declared_order() const {
    const std::vector<double> count = file_.numeric_attribute("", "n_spatial_dims");
    if (count.size() != 1 || !(count[0] >= 1 && count[0] <= 3) ||
        largest().numeric_attribute("time_varying").empty())
      return {};
    const std::string order = "nt" + std::string("zyx").substr(3 - static_cast<size_t>(count[0]));
    const size_t absent =
        (is_stated_constant(largest(), 'n') ? 1 : 0) + (is_stated_constant(largest(), 't') ? 1 : 0);
    return largest().shape().size() + absent > order.size() ? order + 'c' : order;
  }

  // The grid is the last run of dimensions that have the coordinates' lengths, in any order.
  bool mark_grid(std::string& order) const {
    const storage::Shape& shape = largest().shape();
    storage::Shape lengths;
    for (const auto& [letter, length] : grid_) lengths.push_back(length);
    for (int64_t start = std::ssize(shape) - std::ssize(lengths); start >= 0; --start) {
      if (!std::is_permutation(lengths.begin(), lengths.end(), shape.begin() + start)) continue;
      order.replace(start, lengths.size(), std::string("zyx").substr(3 - lengths.size()));
      return true;
    }
    return false;
  }

  void mark_time(std::string& order) const {
    const storage::Shape& shape = largest().shape();
    if (times_.size() == 2) {
      if (order.starts_with(std::string(2, kOpenAxis)) &&
          std::equal(times_.begin(), times_.end(), shape.begin()))
        order[1] = 't';
      return;
    }
    if (times_.empty()) return;
    const auto fits = [&](size_t d) {
      // Beside a known grid, the times may have one more than was saved, as in PDEBench.
      return d < shape.size() && order[d] == kOpenAxis && shape[d] > 1 &&
             (shape[d] == times_.front() || (!grid_.empty() && shape[d] + 1 == times_.front()));
    };
    if (grid_.empty()) {
      if (fits(0) != fits(1)) order[fits(0) ? 0 : 1] = 't';
      return;
    }
    // Samples come before steps, unless each is a group.
    const size_t likeliest = file_.groups().empty() ? 1 : 0;
    for (const size_t d : {likeliest, size_t{0}, shape.size() - 1}) {
      if (!fits(d)) continue;
      order[d] = 't';
      return;
    }
  }

  // Without coordinates, the grid is all that follows the time, but for a few components at either end.
  bool mark_grid_after_time(std::string& order) const {
    const storage::Shape& shape = largest().shape();
    if (order.find('t') == std::string::npos) return false;
    size_t start = order.find('t') + 1;
    size_t count = shape.size() - start;
    if (count > 1 && shape.back() <= kMostComponents && shape.back() < shape[shape.size() - 2]) {
      --count;
    } else if (count > 3 ||
               (count > 1 && shape[start] < kMostComponents && shape[start] < shape[start + 1])) {
      --count;
      ++start;
    }
    if (count < 1 || count > 3) return false;
    order.replace(start, count, std::string("zyx").substr(3 - count));
    return true;
  }

  std::string order_by_coordinates() const {
    std::string order(largest().shape().size(), kOpenAxis);
    if (!grid_.empty() && !mark_grid(order)) return {};
    mark_time(order);
    if (grid_.empty() && !mark_grid_after_time(order)) return {};
    if (order.front() == kOpenAxis && file_.groups().empty()) order.front() = 'n';
    if (std::ranges::count(order, kOpenAxis) > 1) return {};
    std::ranges::replace(order, kOpenAxis, 'c');
    return order;
  }

  // Without a time, a first axis is of samples only if every field has it, and is too long for components.
  bool shares_samples(const SimulationLayout& layout) const {
    return layout.fields.size() > 1 && largest().shape().front() > kMostComponents &&
           std::ranges::all_of(layout.fields, [](const SimulationField& field) {
             return field.has_axis('n') && !is_called(field.name, kTargetNames);
           });
  }

  // As training would read it beside the largest.
  std::optional<Axes> way_of(const storage::ArraySource& dataset, const std::string& order,
                             const Axes& first) const {
    if (&dataset == &largest()) return first;
    std::vector<Axes> ways;
    input_error_of([&] { ways = companion_axes(dataset, order, first); });
    const auto way = std::ranges::find_if(ways, [&](const Axes& axes) {
      return std::ranges::all_of(std::string_view("ntzyx"), [&](char letter) {
        const int64_t own = length_along(dataset, axes, letter);
        const int64_t wanted = length_along(largest(), first, letter);
        return own == wanted || (own == 0 && (letter == 'n' || letter == 't' || wanted == 1));
      });
    });
    return way == ways.end() ? std::nullopt : std::optional(*way);
  }

  std::optional<SimulationLayout> on_axes(const std::string& axes, const std::string& evidence) const {
    std::string order = axes;
    if (!file_.groups().empty()) std::erase(order, 'n');
    Axes first;
    if (!input_error_of([&] { first = input_axes(largest(), order, 0); }).empty() ||
        first.letters.find_first_of("nt") == std::string::npos)
      return {};
    const size_t time = first.letters.find('t');
    SimulationLayout layout{
        axes, evidence,
        time != std::string::npos && !first.t_is_ensemble && is_time_dimension(largest().dimension(time))};
    for (const Array& array : arrays_) {
      const std::optional<Axes> way = way_of(*array.source, order, first);
      if (!way) continue;
      const storage::Packing packing = array.source->packing();
      layout.fields.push_back({array.name, *way,
                               packing.number >= storage::Number::float16 || packing.scale != 1,
                               !array.source->numeric_attribute("time_varying").empty()});
    }
    std::ranges::sort(layout.fields, {}, [](const SimulationField& field) {
      return std::tuple(!field.has_axis('t'), !field.has_axis('n'), field.name);
    });
    return layout;
  }

  const FoldedFile& file_;
  std::vector<Array> arrays_;
  storage::Shape times_;          // for each step, or for each sample and step
  std::map<char, int64_t> grid_;  // the lengths of the spatial coordinates
};

}  // namespace

std::optional<SimulationLayout> find_simulation(const FoldedFile& file, const std::string& given) {
  std::optional<SimulationLayout> layout;
  // Whoever reads a damaged dataset reports it.
  if (!file.holds_one_image()) input_error_of([&] { layout = SimulationFinder(file).find(given); });
  return layout;
}

bool names_coordinate(const std::string& dataset) { return coordinate_letter(dataset) != kOpenAxis; }

bool describes_simulation(const std::string& dataset) {
  return lies_in_group_called(dataset,
                              {"dimensions", "coordinates", "coords", "scalars", "boundary_conditions"});
}

}  // namespace ag
