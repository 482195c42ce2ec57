// %%
// ---
// runs:
//   unfused: {flags: [-fmad=false]}
// ---
// # The counts of the Mandelbrot lesson's kernel
//
// Takes views, each as `TYPE REAL IMAG SCALE WIDTH HEIGHT STEPS`, and prints a line for each.

// Only `main` may be an `int` function that returns nothing, so the lesson's becomes `void`.
#define main \
  unused();  \
  void lesson_main
#include "../../examples/images/mandelbrot.cu"
#undef main

int main(int argc, char** argv) {
  for (char** word = argv + 1; word + 7 <= argv + argc; word += 7) {
    const View view{std::stod(word[1]), std::stod(word[2]), std::stod(word[3]),
                    std::stoi(word[4]), std::stoi(word[5]), std::stoi(word[6])};
    const bool in_float = word[0] == std::string("float");
    for (const float time : in_float ? rendered<float>(view) : rendered<double>(view))
      std::printf("%.9g ", time);
    std::printf("\n");
  }
}
