__global__ void to_grey(const float* rgb, float* grey, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    const float* pixel = rgb + 3 * i;
    grey[i] = 0.299f * pixel[0] + 0.587f * pixel[1] + 0.114f * pixel[2];
}

extern "C" void solve(const float* rgb, float* grey, int n) { to_grey<<<(n + 255) / 256, 256>>>(rgb, grey, n); }
