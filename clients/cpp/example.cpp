// Reads rows of numbers, one a line, and prints each one's reconstruction error, code and reconstruction.
//
//   g++ -std=c++17 -O2 example.cpp -o example    (needs nlohmann/json.hpp)
//   echo 0.31 0.62 41 | ./example model.json autoencoder
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "eigenstream.hpp"

int main(int argc, char** argv) try {
  if (argc != 3) throw eigenstream::Error("usage: example EXPORT.json pca|autoencoder < ROWS");
  const auto model = eigenstream::from_json(nlohmann::json::parse(std::ifstream(argv[1])), argv[2]);
  for (std::string line; std::getline(std::cin, line);) {
    eigenstream::Vector row;
    std::istringstream words(line);
    for (std::string word; words >> word;) row.push_back(std::stod(word));
    const auto code = model.encode(row);
    std::cout << nlohmann::json{{"error", model.reconstruction_error(row)},
                                {"scaled_error", model.scaled_error(row)},
                                {"code", code},
                                {"reconstruction", model.decode(code)}}
              << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
