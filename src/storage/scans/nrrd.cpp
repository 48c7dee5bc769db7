#include "base/text.h"
#include "base/units.h"
#include "storage/scans/data_files.h"
#include "storage/scans/formats.h"
#include "storage/scans/nrrd_header.h"

namespace ag::storage::scans {
namespace {

constexpr std::string_view kNrrdMagic = "NRRD000";

using Vector = std::vector<double>;  // empty for an axis that has none

// Reads up to the blank line, or to a list of data files.
TextFields read_nrrd_fields(LineReader& lines, Scan& scan) {
  TextFields fields(scan);
  lines.next();
  while (const std::optional<std::string> line = lines.next()) {
    if (line->empty()) return fields;
    const size_t colon = line->find(':');
    if (line->starts_with('#') || line->find(":=") < line->find(": ")) continue;
    if (colon == std::string::npos) scan.fail("its header is truncated, or has a line that is no field");
    if (!fields.add(line->substr(0, colon), line->substr(colon + 1)))
      scan.fail("its header gives the field \"{}\" twice", line->substr(0, colon));
    if (fields.text_or("data file", "").starts_with("LIST")) break;
  }
  if (!fields.has("data file")) scan.fail("it is truncated, and ends within its header");
  return fields;
}

// "none (1,0,0) (0, 1, 0)"
std::vector<Vector> nrrd_vectors(const TextFields& fields, std::string_view name, size_t count) {
  const std::string expected = count_of(count, "vector") + " such as (1,0,0)";
  std::vector<Vector> vectors;
  for (std::string_view rest = fields.text(name); !(rest = trimmed(rest)).empty();) {
    Vector& vector = vectors.emplace_back();
    const size_t end = rest.starts_with("none") ? 3
                       : rest.starts_with('(')  ? rest.find(')')
                                                : std::string_view::npos;
    if (end == std::string_view::npos) fields.fail(name, expected);
    for (const std::string& word : split(rest.starts_with('(') ? rest.substr(1, end - 1) : "", ",")) {
      const std::optional<double> number = number_in(word);
      if (!number) fields.fail(name, expected);
      vector.push_back(*number);
    }
    if (std::ranges::all_of(vector, [](double number) { return std::isnan(number); })) vector.clear();
    rest.remove_prefix(end + 1);
  }
  if (vectors.size() != count) fields.fail(name, expected);
  return vectors;
}

// In micrometres, for each of the quoted names in a field. What is no unit of length is taken for mm.
std::vector<double> nrrd_units(const TextFields& fields, std::string_view name, size_t count) {
  std::vector<double> units;
  const std::string text = fields.text_or(name, "");
  for (size_t start = 0, end = 0; (start = text.find('"', end)) != std::string::npos; ++end) {
    end = std::min(text.find('"', start + 1), text.size());
    const double unit = micrometres_in(text.substr(start + 1, end - start - 1));
    units.push_back(unit > 0 ? unit : kMillimetre);
  }
  units.resize(count, kMillimetre);
  return units;
}

const NrrdSpace* nrrd_space(const TextFields& fields) {
  if (!fields.has("space")) return nullptr;
  std::string name = lower_case(fields.text("space"));
  std::ranges::replace(name, ' ', '-');
  for (const NrrdSpace& space : kNrrdSpaces) {
    const std::string full = lower_case(std::string(space.name));
    const std::string brief(space.abbreviation);
    if (name == full || name == full + "-time" || (!brief.empty() && (name == brief || name == brief + 't')))
      return &space;
  }
  fields.fail("space", "one such as left-posterior-superior");
}

// Returns the spatial axes, from the fastest on.
std::vector<size_t> add_nrrd_dimensions(const TextFields& fields, const Shape& sizes,
                                        const std::vector<Vector>& directions, Scan& scan) {
  const size_t rank = sizes.size();
  const auto kinds =
      fields.has("kinds") ? fields.words("kinds", rank) : std::vector<std::string>(rank, "none");
  const Vector spacings = fields.has("spacings") ? fields.numbers("spacings", rank) : Vector(rank, NAN);
  const bool has_spacings = std::ranges::any_of(spacings, [](double step) { return !std::isnan(step); });
  const auto is_unknown = [](const std::string& kind) { return kind == "none" || kind == "???"; };
  std::vector<size_t> spatial;
  std::vector<size_t> open;  // neither space nor the parts of a voxel's value
  std::string letters(rank, 'c');
  for (size_t d = 0; d < rank; ++d) {
    const std::string kind = lower_case(kinds[d]);
    const bool is_domain = kind == "domain" || kind == "space";
    const bool may_be_space = !directions.empty() ? !directions[d].empty()
                              : is_unknown(kind)  ? !has_spacings || !std::isnan(spacings[d])
                                                  : is_domain;
    // In a space with time, that is the fourth coordinate.
    const bool is_time =
        kind == "time" || (!directions.empty() && directions[d].size() > 3 && directions[d][3] != 0);
    if (is_time && (kind == "time" || sizes[d] == 1 || fields.has("space"))) {
      letters[d] = 't';
    } else if (may_be_space && !is_time && spatial.size() < 3) {
      letters[d] = "xyz"[spatial.size()];
      spatial.push_back(d);
    } else if (is_domain || is_unknown(kind) || kind == "list") {
      open.push_back(d);
    }
  }
  // Beside channels, the slowest open axis can only be time.
  const auto has_length = [&](size_t d) { return sizes[d] > 1; };
  std::erase_if(open, std::not_fn(has_length));
  int channel_axes = 0;
  for (size_t d = 0; d < rank; ++d) channel_axes += letters[d] == 'c' && has_length(d) ? 1 : 0;
  if (channel_axes > 1 && !open.empty()) letters[open.back()] = 't';
  for (size_t d = 0; d < rank; ++d) {
    if (has_length(d) || (letters[d] != 'c' && letters[d] != 't')) scan.add_dimension(letters[d], sizes[d]);
  }
  if (spatial.empty()) scan.fail("none of its axes runs through space");
  if (std::ranges::count(scan.axes, 'c') > 1 || std::ranges::count(scan.axes, 't') > 1)
    scan.fail("it has more dimensions than space, time and channels");
  scan.channels_may_be_time = channel_axes == 1 && !open.empty() && scan.axes.find('t') == std::string::npos;
  // A bare array may have its channels at either end.
  if (scan.shape.size() > 3 && directions.empty() && !has_spacings && std::ranges::all_of(kinds, is_unknown))
    scan.axes.clear();
  return spatial;
}

void place_nrrd(const TextFields& fields, const std::vector<Vector>& directions,
                const std::vector<size_t>& spatial, Scan& scan) {
  const NrrdSpace* space = nrrd_space(fields);
  const size_t coordinates = directions[spatial.front()].size();
  const std::vector<double> units = nrrd_units(fields, "space units", 3);
  const auto as_point = [&](const Vector& vector, std::string_view name) {
    if (vector.size() != coordinates || (space && coordinates < 3))
      fields.fail(name, "vectors with a number for each coordinate of its space");
    Point point{};
    for (size_t i = 0; i < std::min<size_t>(coordinates, 3); ++i)
      point[i] = vector[i] * (units[i] / units[0]);
    return point;
  };
  Affine affine{.micrometres = units[0], .is_anatomical = space && !space->abbreviation.empty()};
  if (spatial.size() < 3) affine.steps[2] = {};
  for (size_t i = 0; i < spatial.size(); ++i)
    affine.steps[i] = as_point(directions[spatial[i]], "space directions");
  const Vector origin =
      fields.has("space origin") ? nrrd_vectors(fields, "space origin", 1).front() : Vector();
  if (!origin.empty()) affine.origin = as_point(origin, "space origin");
  for (const Vector& direction : directions) {
    if (direction.size() > 3 && direction[3] != 0)
      scan.time = {direction[3], origin.size() > 3 ? origin[3] : 0};
  }
  affine.is_default = is_unplaced(affine);
  scan.set_affine(space ? space->turned(affine) : affine, "its space directions and origin");
  if (space) scan.header = *space;
}

void find_nrrd_values(const TextFields& fields, LineReader& rest, Scan& scan) {
  using Coding = DataFiles::Coding;
  const std::map<std::string, Coding> codings{
      {"raw", Coding::raw},   {"gzip", Coding::gzip},  {"gz", Coding::gzip},   {"bzip2", Coding::bzip2},
      {"bz2", Coding::bzip2}, {"ascii", Coding::text}, {"text", Coding::text}, {"txt", Coding::text}};
  const auto coding = codings.find(lower_case(fields.text("encoding")));
  if (coding == codings.end()) fields.fail("encoding", "raw, gzip, bzip2 or ascii");
  if (coding->second != Coding::text && scan.type.bytes() > 1) {
    const std::string endian = lower_case(fields.text("endian"));
    if (endian != "little" && endian != "big") fields.fail("endian", "little or big");
    scan.type.swapped = endian == "big";
  }
  const bool is_detached = fields.has("data file");
  DataFiles files{.paths = {scan.path},
                  .coding = coding->second,
                  .offset = is_detached ? 0 : rest.offset(),
                  .lines = fields.whole_number_or("line skip", 0, 0)};
  if (is_detached) files.paths = data_paths(scan, fields.text("data file"), rest);
  const int64_t skip = fields.whole_number_or("byte skip", -1, 0);
  files.is_at_end = skip < 0;
  files.decoded_bytes = std::max<int64_t>(skip, 0);
  set_data_files(scan, std::move(files));
}

bool is_nrrd(const std::filesystem::path& path) { return start_of(path, kNrrdMagic.size()) == kNrrdMagic; }

std::unique_ptr<const Container> open_nrrd(const std::filesystem::path& path) {
  constexpr size_t kMostAxes = 16;
  Scan scan(path);
  if (!is_nrrd(path)) scan.fail("it is not a NRRD file, or its header is damaged");
  LineReader lines(path, 0);
  const TextFields fields = read_nrrd_fields(lines, scan);
  const std::string type = lower_case(fields.text("type"));
  const auto* known = std::ranges::find_if(
      kNrrdTypes, [&](const auto& entry) { return std::ranges::count(split(entry.second, ","), type) > 0; });
  if (known == kNrrdTypes.end()) fields.fail("type", "a type of number");
  scan.type.number = known->first;

  const size_t rank = fields.whole_numbers("dimension", 1, 1).front();
  if (rank > kMostAxes) fields.fail("dimension", "at most 16");
  const Shape sizes = fields.whole_numbers("sizes", rank, 1);
  const std::vector<Vector> directions =
      fields.has("space directions") ? nrrd_vectors(fields, "space directions", rank) : std::vector<Vector>();
  const std::vector<size_t> spatial = add_nrrd_dimensions(fields, sizes, directions, scan);
  if (!directions.empty()) {
    place_nrrd(fields, directions, spatial, scan);
  } else if (fields.has("spacings")) {
    const Vector spacings = fields.numbers("spacings", rank);
    const std::vector<double> units = nrrd_units(fields, "units", rank);
    scan.micrometres = units[spatial.front()];
    for (size_t i = 0; i < spatial.size(); ++i)
      scan.steps[i] = std::abs(spacings[spatial[i]]) * (units[spatial[i]] / scan.micrometres);
  }
  scan.storage = "NRRD";
  scan.remarks = fields.text_or("content", "");
  find_nrrd_values(fields, lines, scan);
  return container_of(std::move(scan));
}

}  // namespace

Format nrrd_format() {
  return {.name = "NRRD",
          .a_file = "a NRRD file",
          .extensions = {".nrrd", ".nhdr"},
          .output_extensions = {".nrrd", ".nhdr"},
          .holds_one_image = true,
          .recognizes = is_nrrd,
          .open = open_nrrd,
          .create = create_nrrd};
}

}  // namespace ag::storage::scans
