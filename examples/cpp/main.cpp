// Checks a bundle's graphs against its test data, and then rolls out a batch of pushes.
//
//   run_bundle BUNDLE
//
// The exit status is 1 if a graph disagrees, and 2 if the bundle cannot be read.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <exception>
#include <limits>
#include <stdexcept>

#include "bundle.hpp"

namespace {

constexpr int kHeadings = 8;      // rollouts in the batch, one from each side of the object
constexpr int kPushes = 3;        // in each rollout
constexpr int kPose = 3;          // x, y and turn: the first fields of a slot
constexpr int kSize = 4;          // the field that holds an object's radius of gyration
constexpr float kStroke = 0.03f;  // m that a stroke goes on past that radius
constexpr double kPi = 3.141592653589793;

// The largest difference, as a share of the output's largest value or of 1.
double disagreement(const Tensor& found, const Expected& expected) {
  constexpr double kUnlike = std::numeric_limits<double>::infinity();
  if (found.type != expected.sample.type || found.shape != expected.sample.shape) return kUnlike;
  double worst = 0, scale = 1;
  for (size_t i = 0; i < expected.sample.size(); ++i) {
    const double wanted = expected.sample.at(i), gap = std::abs(found.at(i * expected.step) - wanted);
    if (std::isnan(gap)) return kUnlike;
    worst = std::max(worst, gap);
    scale = std::max(scale, std::abs(wanted));
  }
  return worst / scale;
}

bool agrees(Graph& graph, Check& check) {
  auto outputs = graph.run(check.inputs);
  bool all = true;
  for (const auto& expected : check.outputs) {
    const double gap = disagreement(named(outputs, expected.sample.name), expected);
    const bool close = gap <= check.tolerance;
    std::printf("%-12s %-14s %8.1e  %s\n", check.name.c_str(), expected.sample.name.c_str(), gap,
                close ? "ok" : "WRONG");
    all &= close;
  }
  return all;
}

// The first row of a batch, `count` times.
Tensor repeated(const Tensor& batch, int count) {
  Tensor result{batch.name, batch.type, batch.shape, {}};
  const auto row = batch.bytes.size() / batch.shape.at(0);
  result.shape[0] = count;
  for (int i = 0; i < count; ++i)
    result.bytes.insert(result.bytes.end(), batch.bytes.begin(), batch.bytes.begin() + row);
  return result;
}

// Pushes the first object of the example's first scene several times over, from each side at once.
void roll_out(Graph& transition, const std::vector<Tensor>& example) {
  std::vector<Tensor> inputs;
  for (const auto& tensor : example) inputs.push_back(repeated(tensor, kHeadings));
  const auto& shape = named(inputs, "slots").shape;
  const int64_t objects = shape.at(1), fields = shape.at(2);
  float* slots = named(inputs, "slots").floats();
  float* pushes = named(inputs, "pushes").floats();
  const float x = slots[0], y = slots[1], turn = slots[2];

  for (int push = 0; push < kPushes; ++push) {
    for (int row = 0; row < kHeadings; ++row) {
      const float* slot = slots + row * objects * fields;
      const float heading = 2 * kPi * row / kHeadings, along[] = {std::cos(heading), std::sin(heading)};
      for (int axis = 0; axis < 2; ++axis) {
        pushes[4 * row + axis] = slot[axis] - (2 * slot[kSize] + 0.02f) * along[axis];
        pushes[4 * row + 2 + axis] = slot[axis] + (kStroke - slot[kSize]) * along[axis];
      }
    }
    auto outputs = transition.run(inputs);
    // A push changes only the poses, so writing them back gives the next step's slots.
    const float* poses = named(outputs, "poses").floats();
    for (int64_t i = 0; i < kHeadings * objects; ++i) std::copy_n(poses + i * kPose, kPose, slots + i * fields);
  }

  std::printf("\nThe first object's predicted motion, after %d pushes:\n", kPushes);
  for (int row = 0; row < kHeadings; ++row) {
    const float* slot = slots + row * objects * fields;
    std::printf("heading %3d deg: x %+6.1f mm, y %+6.1f mm, turn %+6.1f deg\n", 360 * row / kHeadings,
                1000 * (slot[0] - x), 1000 * (slot[1] - y), 180 / kPi * (slot[2] - turn));
  }
}

}  // namespace

int main(int count, char** words) try {
  if (count != 2) {
    std::fprintf(stderr, "usage: run_bundle BUNDLE\n");
    return 2;
  }
  const Ort::Env env(ORT_LOGGING_LEVEL_ERROR, "slotpush");
  auto checks = read_checks(words[1]);
  bool all = true;
  for (auto& check : checks) {
    Graph graph(env, check.graph);
    all &= agrees(graph, check);
  }
  if (!all) return 1;
  const auto example =
      std::find_if(checks.begin(), checks.end(), [](const Check& check) { return check.name == "transition"; });
  if (example == checks.end()) throw std::runtime_error("The bundle holds no test data for its transition.");
  Graph transition(env, example->graph);
  roll_out(transition, example->inputs);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "run_bundle: %s\n", error.what());
  return 2;
}
