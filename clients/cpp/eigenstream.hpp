// Runs a PCA or an autoencoder from `eigenstream export`. Header only, C++17, standard library only.
//
//   const auto model = eigenstream::from_json(nlohmann::json::parse(file), "autoencoder");
//   const double error = model.reconstruction_error({0.31, 0.62, 41.0});
//
// Rows are in the features' own units and in the export's order. Wrong shapes and values that are not finite
// throw eigenstream::Error. A Model is immutable, so threads may share one. Do not build with -ffast-math,
// which removes the checks for NaN.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace eigenstream {

using Vector = std::vector<double>;

struct Error : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

enum class Activation { linear, tanh, relu, sigmoid };

// activation(x * weights + bias). The weights are input by output: weights[input * outputs + output].
struct Layer {
  Vector weights;
  Vector bias;
  Activation activation;
};

namespace detail {

inline void check(const Vector& values, std::size_t size, const char* what) {
  if (values.size() != size)
    throw Error(std::string(what) + ": expected " + std::to_string(size) + " numbers, got " +
                std::to_string(values.size()));
  for (std::size_t i = 0; i < size; ++i)
    if (!std::isfinite(values[i])) throw Error(std::string(what) + ": number " + std::to_string(i) + " is not finite");
}

// Returns the size of the layers' output.
inline std::size_t check(const std::vector<Layer>& layers, std::size_t inputs) {
  if (layers.empty()) throw Error("the encoder and the decoder each need a layer");
  for (const Layer& layer : layers) {
    if (layer.bias.empty()) throw Error("a layer has no outputs");
    check(layer.bias, layer.bias.size(), "bias");
    check(layer.weights, inputs * layer.bias.size(), "weights");
    inputs = layer.bias.size();
  }
  return inputs;
}

inline double activate(double x, Activation activation) {
  switch (activation) {
    case Activation::tanh: return std::tanh(x);
    case Activation::relu: return std::max(x, 0.0);
    case Activation::sigmoid: return 0.5 + 0.5 * std::tanh(0.5 * x);
    default: return x;
  }
}

inline Vector forward(const std::vector<Layer>& layers, Vector x) {
  for (const Layer& layer : layers) {
    Vector y = layer.bias;
    for (std::size_t input = 0; input < x.size(); ++input)
      for (std::size_t output = 0; output < y.size(); ++output)
        y[output] += x[input] * layer.weights[input * y.size() + output];
    for (double& value : y) value = activate(value, layer.activation);
    x = std::move(y);
  }
  return x;
}

}  // namespace detail

class Model {
 public:
  // The decoder's outputs at the positions in `binary` are on/off features, and pass through a sigmoid.
  Model(Vector mean, Vector scale, std::vector<Layer> encoder, std::vector<Layer> decoder,
        std::vector<std::size_t> binary = {})
      : mean_(std::move(mean)),
        scale_(std::move(scale)),
        encoder_(std::move(encoder)),
        decoder_(std::move(decoder)),
        binary_(std::move(binary)) {
    detail::check(mean_, features(), "mean");
    detail::check(scale_, features(), "scale");
    if (detail::check(decoder_, detail::check(encoder_, features())) != features())
      throw Error("the decoder must give as many numbers as the encoder takes");
    for (double deviation : scale_)
      if (deviation <= 0) throw Error("scale: every number must be positive");
    for (std::size_t position : binary_)
      if (position >= features()) throw Error("binary: there is no feature " + std::to_string(position));
  }

  std::size_t features() const { return mean_.size(); }
  std::size_t code_size() const { return encoder_.back().bias.size(); }

  Vector encode(Vector row) const {
    detail::check(row, features(), "row");
    for (std::size_t i = 0; i < row.size(); ++i) row[i] = (row[i] - mean_[i]) / scale_[i];
    Vector code = detail::forward(encoder_, std::move(row));
    detail::check(code, code_size(), "the row is too large; its code");
    return code;
  }

  Vector decode(Vector code) const {
    detail::check(code, code_size(), "code");
    Vector row = detail::forward(decoder_, std::move(code));
    for (std::size_t position : binary_) row[position] = detail::activate(row[position], Activation::sigmoid);
    for (std::size_t i = 0; i < row.size(); ++i) row[i] = row[i] * scale_[i] + mean_[i];
    detail::check(row, features(), "the code is too large; its row");
    return row;
  }

  // The mean squared difference between a row and its reconstruction, in the features' own units.
  double reconstruction_error(const Vector& row) const { return error(row, false); }

  // The same in standard deviations, so that no feature dominates by its unit.
  double scaled_error(const Vector& row) const { return error(row, true); }

 private:
  double error(const Vector& row, bool scaled) const {
    const Vector expected = decode(encode(row));
    double sum = 0;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const double difference = (row[i] - expected[i]) / (scaled ? scale_[i] : 1.0);
      sum += difference * difference;
    }
    if (!std::isfinite(sum)) throw Error("the row is too large; its error is not finite");
    return sum / static_cast<double>(row.size());
  }

  Vector mean_, scale_;
  std::vector<Layer> encoder_, decoder_;
  std::vector<std::size_t> binary_;
};

namespace detail {

inline Activation activation_named(const std::string& name) {
  if (name == "linear") return Activation::linear;
  if (name == "tanh") return Activation::tanh;
  if (name == "relu") return Activation::relu;
  if (name == "sigmoid") return Activation::sigmoid;
  throw Error("there is no activation \"" + name + "\"");
}

template <class Json>
std::vector<Layer> layers_from(const Json& list) {
  std::vector<Layer> layers;
  for (const auto& item : list) {
    Layer layer{{}, item.at("bias").template get<Vector>(),
                activation_named(item.at("activation").template get<std::string>())};
    for (const Vector& weights : item.at("weights").template get<std::vector<Vector>>()) {
      check(weights, layer.bias.size(), "weights of one input");
      layer.weights.insert(layer.weights.end(), weights.begin(), weights.end());
    }
    layers.push_back(std::move(layer));
  }
  return layers;
}

}  // namespace detail

// Builds "pca" or "autoencoder" from a parsed JSON export. Json is nlohmann::json, or a type with its interface.
template <class Json>
Model from_json(const Json& document, const std::string& name) {
  try {
    if (document.at("format").template get<int>() != 1) throw Error("this export needs a newer eigenstream.hpp");
    const auto& model = document.at("models").at(name);
    return Model(model.at("mean").template get<Vector>(), model.at("scale").template get<Vector>(),
                 detail::layers_from(model.at("encoder")), detail::layers_from(model.at("decoder")),
                 model.at("binary").template get<std::vector<std::size_t>>());
  } catch (const typename Json::exception& error) {
    throw Error("the export has no usable model \"" + name + "\": " + error.what());
  }
}

}  // namespace eigenstream
