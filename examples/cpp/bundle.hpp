// A slotpush bundle from C++: its graphs, and the test data that comes with them.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

// A dense array in row-major order, which owns its data.
struct Tensor {
  std::string name;
  ONNXTensorElementDataType type;
  std::vector<int64_t> shape;
  std::vector<std::byte> bytes;

  size_t size() const;           // the number of values that `bytes` holds
  double at(size_t index) const;  // one of them, whatever the type
  float* floats();               // throws for any other type
};

Tensor& named(std::vector<Tensor>& tensors, const std::string& name);

// One ONNX graph, on the CPU.
class Graph {
 public:
  Graph(const Ort::Env& env, const std::filesystem::path& file);
  std::vector<Tensor> run(std::vector<Tensor>& inputs);

 private:
  Ort::Session session_;
};

// An output as Python computed it. It has its full shape, but holds only every `step`th value.
struct Expected {
  Tensor sample;
  size_t step;
};

// What one graph gave for one set of inputs when the bundle was exported.
struct Check {
  std::string name;
  std::filesystem::path graph;
  std::vector<Tensor> inputs;
  std::vector<Expected> outputs;
  double tolerance;
};

std::vector<Check> read_checks(const std::filesystem::path& bundle);
