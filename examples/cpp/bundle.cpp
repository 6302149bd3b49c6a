#include "bundle.hpp"

#include <zlib.h>

#include <cstring>
#include <fstream>
#include <memory>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace {

template <typename T>
double load(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return static_cast<double>(value);
}

struct DataType {
  const char* name;  // numpy's, as the manifest gives it
  ONNXTensorElementDataType onnx;
  size_t width;
  double (*load)(const std::byte*);
};

template <typename T>
constexpr DataType type_of(const char* name) {
  return {name, Ort::TypeToTensorType<T>::type, sizeof(T), load<T>};
}

constexpr DataType kTypes[] = {type_of<float>("float32"), type_of<double>("float64"), type_of<uint8_t>("uint8"),
                               type_of<int32_t>("int32"), type_of<int64_t>("int64"),  type_of<bool>("bool")};

const DataType& find_type(ONNXTensorElementDataType onnx) {
  for (const auto& type : kTypes)
    if (type.onnx == onnx) return type;
  throw std::runtime_error("ONNX type " + std::to_string(onnx) + " is not supported.");
}

const DataType& find_type(const std::string& name) {
  for (const auto& type : kTypes)
    if (type.name == name) return type;
  throw std::runtime_error("The type " + name + " is not supported.");
}

// The next tensor in a check's file, which is little-endian like the machines that onnxruntime runs on.
Tensor read_tensor(gzFile file, const nlohmann::json& about, size_t step) {
  const auto& type = find_type(about.at("dtype").get<std::string>());
  Tensor tensor{about.at("name"), type.onnx, about.at("shape"), {}};
  size_t count = 1;
  for (const auto side : tensor.shape) count *= side;
  tensor.bytes.resize((count + step - 1) / step * type.width);
  if (gzfread(tensor.bytes.data(), 1, tensor.bytes.size(), file) != tensor.bytes.size())
    throw std::runtime_error("The test data of `" + tensor.name + "` is damaged. Copy the bundle again.");
  return tensor;
}

}  // namespace

size_t Tensor::size() const { return bytes.size() / find_type(type).width; }

double Tensor::at(size_t index) const {
  const auto& about = find_type(type);
  return about.load(&bytes.at(index * about.width));
}

float* Tensor::floats() {
  if (type != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT) throw std::runtime_error("`" + name + "` is not float32.");
  return reinterpret_cast<float*>(bytes.data());
}

Tensor& named(std::vector<Tensor>& tensors, const std::string& name) {
  for (auto& tensor : tensors)
    if (tensor.name == name) return tensor;
  throw std::runtime_error("The graph has no tensor named `" + name + "`.");
}

Graph::Graph(const Ort::Env& env, const std::filesystem::path& file)
    : session_(env, file.c_str(), Ort::SessionOptions()) {}

std::vector<Tensor> Graph::run(std::vector<Tensor>& inputs) {
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  Ort::AllocatorWithDefaultOptions allocator;
  Ort::IoBinding binding(session_);
  for (auto& input : inputs)
    binding.BindInput(input.name.c_str(),
                      Ort::Value::CreateTensor(memory, input.bytes.data(), input.bytes.size(), input.shape.data(),
                                               input.shape.size(), input.type));
  for (size_t i = 0; i < session_.GetOutputCount(); ++i)
    binding.BindOutput(session_.GetOutputNameAllocated(i, allocator).get(), memory);
  session_.Run(Ort::RunOptions(), binding);

  std::vector<Tensor> outputs;
  const auto names = binding.GetOutputNames();
  for (const auto& value : binding.GetOutputValues()) {
    const auto info = value.GetTensorTypeAndShapeInfo();
    const auto* first = static_cast<const std::byte*>(value.GetTensorRawData());
    const auto* last = first + info.GetElementCount() * find_type(info.GetElementType()).width;
    outputs.push_back({names[outputs.size()], info.GetElementType(), info.GetShape(), {first, last}});
  }
  return outputs;
}

std::vector<Check> read_checks(const std::filesystem::path& bundle) {
  std::ifstream text(bundle / "manifest.json");
  if (!text) throw std::runtime_error(bundle.string() + " is not a bundle: it has no manifest.json.");
  const auto manifest = nlohmann::json::parse(text);
  if (!manifest.contains("checks"))
    throw std::runtime_error(bundle.string() + " holds no test data. Make it again with `slotpush export`.");

  std::vector<Check> checks;
  for (const auto& [name, about] : manifest.at("checks").items()) {
    const auto path = (bundle / about.at("file").get<std::string>()).string();
    const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
    if (!file) throw std::runtime_error(path + " is missing. Copy the bundle again.");
    Check check{name, bundle / about.at("graph").get<std::string>(), {}, {}, about.at("tolerance")};
    for (const auto& input : about.at("inputs")) check.inputs.push_back(read_tensor(file.get(), input, 1));
    for (const auto& output : about.at("outputs")) {
      const size_t step = output.at("step");
      if (step == 0) throw std::runtime_error("The manifest is damaged. Copy the bundle again.");
      check.outputs.push_back({read_tensor(file.get(), output, step), step});
    }
    checks.push_back(std::move(check));
  }
  return checks;
}
