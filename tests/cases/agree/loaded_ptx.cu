// Code that a program loads as PTX while it runs, and the errors for doing that wrongly.
#include <unistd.h>

#include <cstdio>
#include <string>
const std::string header = ".version 7.0\n.target sm_75\n.address_size 64\n";
const std::string code = header + R"(
.visible .global .align 4 .u32 steps[2] = {3, 4};
.visible .global .attribute(.managed) .align 4 .u32 launches = 10;
.visible .func helper() { ret; }
.visible .entry nothing() { ret; }
.visible .entry fill(.param .u64 out, .param .u32 first) {
  .reg .u32 %r<5>;
  .reg .u64 %rd<3>;
  ld.param.u64 %rd0, [out];
  ld.param.u32 %r0, [first];
  ld.global.u32 %r1, [steps+4];
  mov.u32 %r2, %tid.x;
  mad.lo.u32 %r3, %r1, %r2, %r0;
  mul.wide.u32 %rd1, %r2, 4;
  add.u64 %rd2, %rd0, %rd1;
  st.u32 [%rd2], %r3;
  red.global.add.u32 [launches], 1;
  ret;
})";
void show(const char* what, cudaError_t error) {
  printf("%s: %s\n", what, cudaGetErrorName(error));
  cudaGetLastError();
}
cudaError_t load(cudaLibrary_t* library, const char* text) {
  return cudaLibraryLoadData(library, text, nullptr, nullptr, 0, nullptr, nullptr, 0);
}
cudaError_t load_file(cudaLibrary_t* library, const char* name) {
  return cudaLibraryLoadFromFile(library, name, nullptr, nullptr, 0, nullptr, nullptr, 0);
}
// Loading is lazy, so bad code may be refused by any of the three steps.
cudaError_t first_error(const std::string& text) {
  cudaLibrary_t library;
  cudaKernel_t kernel;
  if (const cudaError_t error = load(&library, text.c_str())) return error;
  if (const cudaError_t error = cudaLibraryGetKernel(&kernel, library, "k")) return error;
  return cudaLaunchKernel(kernel, 1, 1, nullptr, 0, nullptr);
}
void fill(cudaKernel_t kernel, unsigned first) {
  unsigned *out, got[3];
  cudaMalloc(&out, sizeof got);
  void* arguments[] = {&out, &first};
  show("launch", cudaLaunchKernel(kernel, 1, 3, arguments, 0, nullptr));
  cudaMemcpy(got, out, sizeof got, cudaMemcpyDeviceToHost);
  printf("%u %u %u\n", got[0], got[1], got[2]);
  cudaFree(out);
}
int main() {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  cudaLibrary_t library, second, unused;
  cudaKernel_t kernel, again, kernels[3] = {};
  std::string text = code;
  show("load", load(&library, text.c_str()));
  text.assign(text.size(), '?');  // the runtime has its own copy
  show("kernel", cudaLibraryGetKernel(&kernel, library, "fill"));
  cudaLibraryGetKernel(&again, library, "fill");
  printf("same handle: %d\n", kernel == again);
  fill(kernel, 100);

  void* address;
  size_t bytes;
  const unsigned steps[] = {0, 7};
  show("global", cudaLibraryGetGlobal(&address, &bytes, library, "steps"));
  printf("%zu bytes\n", bytes);
  cudaMemcpy(address, steps, sizeof steps, cudaMemcpyHostToDevice);
  fill(kernel, 100);
  show("managed", cudaLibraryGetManaged(&address, &bytes, library, "launches"));
  printf("%zu bytes hold %u\n", bytes, *static_cast<unsigned*>(address));

  char name[] = "/tmp/loaded_ptx_XXXXXX";
  FILE* file = fdopen(mkstemp(name), "w");
  fputs(code.c_str(), file);
  fclose(file);
  show("file", load_file(&second, name));
  unlink(name);
  cudaLibraryGetKernel(&again, second, "fill");
  fill(again, 0);  // each library has its own variables

  unsigned count;
  show("count", cudaLibraryGetKernelCount(&count, library));
  show("list", cudaLibraryEnumerateKernels(kernels, 3, library));
  printf("%u kernels, fill is listed: %d, third: %d\n", count,
         kernels[0] == kernel || kernels[1] == kernel, kernels[2] != nullptr);
  show("list one", cudaLibraryEnumerateKernels(kernels, 1, library));
  show("list none", cudaLibraryEnumerateKernels(kernels, 0, library));

  const auto most_shared = cudaFuncAttributeMaxDynamicSharedMemorySize;
  cudaLibraryGetKernel(&again, library, "nothing");
  show("64 KiB shared, no opt-in", cudaLaunchKernel(again, 1, 1, nullptr, 64 << 10, nullptr));
  show("opt in", cudaKernelSetAttributeForDevice(again, most_shared, 64 << 10, 0));
  show("64 KiB shared", cudaLaunchKernel(again, 1, 1, nullptr, 64 << 10, nullptr));
  show("opt in to 1 MiB", cudaKernelSetAttributeForDevice(again, most_shared, 1 << 20, 0));
  show("opt in on device 99", cudaKernelSetAttributeForDevice(again, most_shared, 0, 99));
  show("no arguments", cudaLaunchKernel(kernel, 1, 1, nullptr, 0, nullptr));

  show("unknown kernel", cudaLibraryGetKernel(&again, library, "fil"));
  show("function as kernel", cudaLibraryGetKernel(&again, library, "helper"));
  show("variable as kernel", cudaLibraryGetKernel(&again, library, "steps"));
  show("unknown global", cudaLibraryGetGlobal(&address, &bytes, library, "step"));
  show("kernel as global", cudaLibraryGetGlobal(&address, &bytes, library, "fill"));
  show("managed as global", cudaLibraryGetGlobal(&address, &bytes, library, "launches"));
  show("global as managed", cudaLibraryGetManaged(&address, &bytes, library, "steps"));
  show("size only", cudaLibraryGetGlobal(nullptr, &bytes, library, "steps"));
  show("neither", cudaLibraryGetGlobal(nullptr, nullptr, library, "steps"));
  show("neither, managed", cudaLibraryGetManaged(nullptr, nullptr, library, "launches"));
  show("missing file", load_file(&unused, name));
  show("folder", load_file(&unused, "/"));

  const std::string entry = ".visible .entry k() { ret; }";
  show("good", first_error(header + entry));
  show("comment first", first_error("// PTX\n\n" + header + entry));
  show("empty", first_error(""));
  show("not PTX", first_error("__global__ void k() {}"));
  show("cut short", first_error(header + ".visible .entry k() { ret;"));
  show("no kernels", first_error(header));
  show("future PTX", first_error(".version 99.0\n.target sm_75\n.address_size 64\n" + entry));
  show("newer card", first_error(".version 8.8\n.target sm_120\n.address_size 64\n" + entry));

  show("unload", cudaLibraryUnload(second));
  fill(kernel, 1);
  show("null code", load(&unused, nullptr));
  show("null result", load(nullptr, code.c_str()));
  show("null file name", load_file(&unused, nullptr));
  show("null name", cudaLibraryGetKernel(&again, library, nullptr));
  show("null name of global", cudaLibraryGetGlobal(&address, &bytes, library, nullptr));
  show("null kernel result", cudaLibraryGetKernel(nullptr, library, "fill"));
  show("null count", cudaLibraryGetKernelCount(nullptr, library));
  show("null list", cudaLibraryEnumerateKernels(nullptr, 1, library));
  show("kernel of null", cudaLibraryGetKernel(&again, nullptr, "fill"));
  show("global of null", cudaLibraryGetGlobal(&address, &bytes, nullptr, "steps"));
  show("count of null", cudaLibraryGetKernelCount(&count, nullptr));
  show("list of null", cudaLibraryEnumerateKernels(kernels, 1, nullptr));
  show("unload null", cudaLibraryUnload(nullptr));
  return cudaDeviceSynchronize();
}
