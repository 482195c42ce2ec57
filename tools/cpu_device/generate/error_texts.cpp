// Lists the real runtime's error names and descriptions, which it gives without a GPU.
#include <cuda_runtime_api.h>

#include <fstream>
#include <iomanip>
#include <string_view>

int main(int argc, char** argv) {
  if (argc != 2) return 1;
  std::ofstream table(argv[1]);
  for (int code = 0; code <= cudaErrorUnknown; ++code) {
    const auto error = static_cast<cudaError_t>(code);
    if (std::string_view(cudaGetErrorName(error)).starts_with("cuda"))
      table << '{' << code << ',' << std::quoted(cudaGetErrorName(error)) << ','
            << std::quoted(cudaGetErrorString(error)) << "},\n";
  }
  return !table.flush();
}
