/* Starts a real CUDA runtime, and prints its major version and the result. It needs no card. */

#include <stdio.h>

int cudaGetDeviceCount(int* count);
int cudaRuntimeGetVersion(int* version);

int main(void) {
  int version = 0;
  int count = 0;
  cudaRuntimeGetVersion(&version);
  return printf("%d %d\n", version / 1000, cudaGetDeviceCount(&count)) < 0;
}
