__global__ void times_three(int* x) { x[blockIdx.x] *= 3; }

extern "C" void triple(int* x, size_t n) { times_three<<<n, 1>>>(x); }
