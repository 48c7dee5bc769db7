// Trains on the volumes that `anisogrid generate -o rock` writes, scores the model, and predicts with it.
#include <anisogrid/anisogrid.h>

#include <iostream>

int main() try {
  const anisogrid::Context context{.log = [](std::string_view line) { std::cout << line << '\n'; }};
  const anisogrid::TrainResult trained = anisogrid::train(
      {.config = "rock/rock_anisotropic.toml", .folder = "run", .overrides = {"train.steps=20"}}, context);

  const anisogrid::ModelRequest test{.model = trained.model, .files = {"rock/test"}};
  std::cout << "mean Dice: " << anisogrid::evaluate({test}).overall.figures.at("mean_dice") << '\n';
  for (const anisogrid::FileOutcome& file : anisogrid::predict({test, "predictions"}).files)
    std::cout << (file.error.empty() ? file.output.string() : file.error) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
