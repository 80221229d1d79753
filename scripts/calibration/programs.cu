// Small programs of the kinds that people write, at sizes that the emulator can run. Each launch prints its name, and
// with `time` its measured nanoseconds too. compare.py sets those beside the estimates.
//
//     nvcc -O3 -arch=native programs.cu && ./a.out time

#include <mma.h>

#include "timer.cuh"

#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void axpy(const float* x, float* y, int n) {
    if (THREAD < n) y[THREAD] += 2 * x[THREAD];
}

template <class T>
__global__ void copy(const T* x, T* y, int stride) {
    y[THREAD] = x[THREAD * stride];
}

__global__ void spread(const float* x, float* y, int stride) { y[THREAD * stride] = x[THREAD]; }

__global__ void fill(float* y) { y[THREAD] = 1; }

__global__ void striding(const float* x, float* y, int n) {
    for (int i = THREAD; i < n; i += gridDim.x * blockDim.x) y[i] = 3 * x[i];
}

__global__ void in_chunks(const float* x, float* y, int each) {
    for (int i = THREAD * each; i < (THREAD + 1) * each; i++) y[i] = 3 * x[i];
}

__global__ void gather(const float* x, const unsigned* places, float* y, unsigned mask) {
    y[THREAD] = x[places[THREAD] & mask];
}

__global__ void scatter(const float* x, const unsigned* places, float* y, unsigned mask) {
    y[places[THREAD] & mask] = x[THREAD];
}

__global__ void chase(const unsigned* places, float* y, unsigned mask, int steps) {
    unsigned at = THREAD;
    for (int step = 0; step < steps; step++) at = places[(at + step) & mask];
    y[THREAD] = at;
}

template <bool WRITES_ROWS>
__global__ void turn(const float* x, float* y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
    WRITES_ROWS ? y[j * n + i] = x[i * n + j] : y[i * n + j] = x[j * n + i];
}

template <int PITCH>
__global__ void turn_tile(const float* x, float* y, int n) {
    __shared__ float tile[32][PITCH];
    for (int j = threadIdx.y; j < 32; j += 8)
        tile[j][threadIdx.x] = x[(blockIdx.y * 32 + j) * n + blockIdx.x * 32 + threadIdx.x];
    __syncthreads();
    for (int j = threadIdx.y; j < 32; j += 8)
        y[(blockIdx.x * 32 + j) * n + blockIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][j];
}

__global__ void product(const float* a, const float* b, float* c, int n, bool rows_first) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
    const int row = rows_first ? i : j, column = rows_first ? j : i;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

template <int SIDE>
__global__ void tiled_product(const float* a, const float* b, float* c, int n) {
    __shared__ float of_a[SIDE][SIDE], of_b[SIDE][SIDE];
    const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * SIDE + y, column = blockIdx.x * SIDE + x;
    float sum = 0;
    for (int start = 0; start < n; start += SIDE) {
        of_a[y][x] = a[row * n + start + x], of_b[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < SIDE; k++) sum += of_a[y][k] * of_b[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

__global__ void tensor_product(const half* a, const half* b, float* c, int n) {
    using namespace nvcuda::wmma;
    const int row = THREAD / 32 / (n / 16) * 16, column = THREAD / 32 % (n / 16) * 16;
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, col_major> right;
    fragment<accumulator, 16, 16, 16, float> sums;
    fill_fragment(sums, 0);
    for (int k = 0; k < n; k += 16) {
        load_matrix_sync(left, a + row * n + k, n), load_matrix_sync(right, b + column * n + k, n);
        mma_sync(sums, left, right, sums);
    }
    store_matrix_sync(c + row * n + column, sums, n, mem_row_major);
}

// With TEAM threads for each row.
template <int TEAM>
__global__ void row_sums(const float* x, float* y, int columns) {
    float sum = 0;
    for (int i = THREAD % TEAM; i < columns; i += TEAM) sum += x[THREAD / TEAM * columns + i];
    for (int distance = TEAM / 2; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
    if (THREAD % TEAM == 0) y[THREAD / TEAM] = sum;
}

__global__ void column_sums(const float* x, float* y, int rows) {
    float sum = 0;
    for (int i = 0; i < rows; i++) sum += x[i * gridDim.x * blockDim.x + THREAD];
    y[THREAD] = sum;
}

template <bool INTERLEAVED>
__global__ void tree(const float* x, float* y) {
    __shared__ float sums[1024];
    const unsigned t = threadIdx.x;
    sums[t] = x[THREAD];
    for (unsigned step = 1; step < blockDim.x; step *= 2) {
        __syncthreads();
        if (INTERLEAVED && t % (2 * step) == 0) sums[t] += sums[t + step];
        if (!INTERLEAVED && t < blockDim.x / 2 / step) sums[t] += sums[t + blockDim.x / 2 / step];
    }
    if (t == 0) y[blockIdx.x] = sums[0];
}

__global__ void prefix_sums(const float* x, float* y) {
    __shared__ float sums[512];
    sums[threadIdx.x] = x[THREAD];
    for (int step = 1; step < 512; step *= 2) {
        __syncthreads();
        const float before = threadIdx.x >= step ? sums[threadIdx.x - step] : 0;
        __syncthreads();
        sums[threadIdx.x] += before;
    }
    y[THREAD] = sums[threadIdx.x];
}

template <class T>
__global__ void total(const T* x, T* sum, int every) {
    if (THREAD % every == 0) atomicAdd(sum, x[THREAD]);
}

__global__ void count(const unsigned* keys, unsigned* bins, unsigned mask) {
    atomicAdd(bins + (keys[THREAD] & mask), 1);
}

template <class T>
__global__ void count_privately(const unsigned* keys, T* bins, unsigned mask, int n) {
    __shared__ T own[256];
    own[threadIdx.x] = 0;
    __syncthreads();
    for (int i = THREAD; i < n; i += gridDim.x * 256) atomicAdd(own + (keys[i] & mask), T(1));
    __syncthreads();
    atomicAdd(bins + threadIdx.x, own[threadIdx.x]);
}

template <int RADIUS>
__global__ void window(const float* x, float* y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int down = -RADIUS; down <= RADIUS; down++) {
        for (int across = -RADIUS; across <= RADIUS; across++) {
            if (j + down >= 0 && j + down < n && i + across >= 0 && i + across < n)
                sum += x[(j + down) * n + i + across];
        }
    }
    y[j * n + i] = sum;
}

__global__ void softmax(const float* x, float* y, int columns) {
    x += THREAD / 32 * columns, y += THREAD / 32 * columns;
    float largest = -INFINITY, sum = 0;
    for (int i = THREAD % 32; i < columns; i += 32) largest = fmaxf(largest, x[i]);
    for (int lane = 1; lane < 32; lane *= 2) largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, lane));
    for (int i = THREAD % 32; i < columns; i += 32) sum += expf(x[i] - largest);
    for (int lane = 1; lane < 32; lane *= 2) sum += __shfl_xor_sync(~0u, sum, lane);
    for (int i = THREAD % 32; i < columns; i += 32) y[i] = expf(x[i] - largest) / sum;
}

enum Sum { POLYNOMIAL, DOUBLES, SINES, FAST_SINES, ROOTS, HASHES, REMAINDERS, BRANCHES, CONFLICTS, LOCAL };

template <Sum SUM>
__global__ void compute(float* y, int rounds) {
    __shared__ float table[1024];
    float x = threadIdx.x * 0.001f, own[32];
    double wide = x;
    unsigned bits = THREAD;
    if (SUM == CONFLICTS) {
        for (int i = threadIdx.x; i < 1024; i += blockDim.x) table[i] = i;
        __syncthreads();
    }
    for (int i = 0; i < 32 && SUM == LOCAL; i++) own[i] = i * x;
    for (int round = 0; round < rounds; round++) {
        if (SUM == POLYNOMIAL) x = x * x + 0.1f;
        if (SUM == DOUBLES) wide = wide * wide + 0.1;
        if (SUM == SINES) x = sinf(x) + 0.5f;
        if (SUM == FAST_SINES) x = __sinf(x) + 0.5f;
        if (SUM == ROOTS) x = sqrtf(x + 2) / (x + 1);
        if (SUM == HASHES) bits ^= bits << 13, bits ^= bits >> 17, bits ^= bits << 5;
        if (SUM == REMAINDERS) bits = (bits * 7 + 1000003) % (round + 11);
        if (SUM == BRANCHES) x = (threadIdx.x + round) % 2 ? expf(-x) : logf(x + 2);
        if (SUM == CONFLICTS) x += table[(threadIdx.x * 16 + round) % 1024];
        if (SUM == LOCAL) x += own[(round + blockIdx.x) % 32];
    }
    y[THREAD] = x + wide + bits;
}

__global__ void mandelbrot(float* y, int n) {
    const float re = THREAD % n * 3.0f / n - 2, im = THREAD / n * 2.0f / n - 1;
    float a = 0, b = 0;
    int step = 0;
    for (; step < 256 && a * a + b * b < 4; step++) {
        const float next = a * a - b * b + re;
        b = 2 * a * b + im, a = next;
    }
    y[THREAD] = step;
}

__global__ void attract(const float4* bodies, float* y, int n) {
    const float4 own = bodies[THREAD];
    float pull = 0;
    for (int i = 0; i < n; i++) {
        const float dx = bodies[i].x - own.x, dy = bodies[i].y - own.y, dz = bodies[i].z - own.z;
        pull += dx * rsqrtf(dx * dx + dy * dy + dz * dz + 0.1f);
    }
    y[THREAD] = pull;
}

int main(int count_of_arguments, char** arguments) {
    const bool is_timed = count_of_arguments > 1 && !strcmp(arguments[1], "time");
    constexpr int K = 1 << 10, M = 1 << 20;
    float *const x = zeros<float>(32 * M), *const y = zeros<float>(32 * M);
    unsigned *const random = zeros<unsigned>(4 * M), *const bins = zeros<unsigned>(M);
    std::vector<unsigned> drawn(4 * M);
    std::generate(drawn.begin(), drawn.end(),
                  [state = 1ull]() mutable { return (state = state * 6364136223846793005 + 1) >> 33; });
    check(cudaMemcpy(random, drawn.data(), sizeof(unsigned) * drawn.size(), cudaMemcpyHostToDevice));
    const auto run = [=](const char* name, auto launch) {
        is_timed ? void(printf("%s\t%.0f\n", name, nanoseconds(launch))) : void((launch(), puts(name)));
    };
#define RUN(...) run(#__VA_ARGS__, [=] { __VA_ARGS__; })
    RUN(axpy<<<4 * K, 256>>>(x, y, M));
    RUN(axpy<<<16 * K, 256>>>(x, y, 4 * M));
    RUN(axpy<<<16 * K, 1024>>>(x, y, 16 * M));
    RUN(axpy<<<64 * K, 32>>>(x, y, 2 * M));
    RUN(axpy<<<40, 256>>>(x, y, 10000));
    RUN(copy<<<32 * K, 256>>>(x, y, 1));
    RUN(copy<<<8 * K, 256>>>((float4*)x, (float4*)y, 1));
    RUN(copy<<<2 * K, 256>>>((float4*)x, (float4*)y, 1));
    RUN(copy<<<32 * K, 256>>>((char*)x, (char*)y, 1));
    RUN(copy<<<16 * K, 256>>>(x, y, 4));
    RUN(copy<<<4 * K, 256>>>(x, y, 16));
    RUN(copy<<<4 * K, 256>>>(x, y, 32));
    RUN(spread<<<16 * K, 256>>>(x, y, 2));
    RUN(spread<<<4 * K, 256>>>(x, y, 8));
    RUN(spread<<<4 * K, 256>>>(x, y, 32));
    RUN(fill<<<4 * K, 1024>>>(y));
    RUN(fill<<<32 * K, 512>>>(y));
    RUN(striding<<<1, 256>>>(x, y, 256 * K));
    RUN(striding<<<32, 256>>>(x, y, 4 * M));
    RUN(striding<<<264, 256>>>(x, y, 4 * M));
    RUN(striding<<<1056, 256>>>(x, y, 8 * M));
    RUN(in_chunks<<<1, 1>>>(x, y, 16 * K));
    RUN(in_chunks<<<1024, 256>>>(x, y, 16));
    RUN(in_chunks<<<64, 128>>>(x, y, 256));
    RUN(gather<<<8 * K, 256>>>(x, random, y, 4 * K - 1));
    RUN(gather<<<8 * K, 256>>>(x, random, y, M - 1));
    RUN(gather<<<8 * K, 256>>>(x, random, y, 32 * M - 1));
    RUN(scatter<<<8 * K, 256>>>(x, random, y, M - 1));
    RUN(scatter<<<4 * K, 256>>>(x, random, y, 32 * M - 1));
    RUN(chase<<<1, 32>>>(random, y, 4 * M - 1, 200));
    RUN(chase<<<256, 128>>>(random, y, 256 * K - 1, 64));
    RUN(turn<false><<<dim3(64, 256), dim3(32, 8)>>>(x, y, 2048));
    RUN(turn<true><<<dim3(64, 256), dim3(32, 8)>>>(x, y, 2048));
    RUN(turn<false><<<dim3(125, 125), dim3(16, 16)>>>(x, y, 2000));
    RUN(turn_tile<32><<<dim3(64, 64), dim3(32, 8)>>>(x, y, 2048));
    RUN(turn_tile<33><<<dim3(64, 64), dim3(32, 8)>>>(x, y, 2048));
    RUN(product<<<dim3(16, 16), dim3(16, 16)>>>(x, x + M, y, 256, false));
    RUN(product<<<dim3(16, 16), dim3(32, 32)>>>(x, x + M, y, 512, false));
    RUN(product<<<dim3(12, 12), dim3(32, 32)>>>(x, x + M, y, 384, true));
    RUN(product<<<dim3(25, 25), dim3(16, 16)>>>(x, x + M, y, 400, true));
    RUN(tiled_product<16><<<dim3(32, 32), dim3(16, 16)>>>(x, x + M, y, 512));
    RUN(tiled_product<32><<<dim3(12, 12), dim3(32, 32)>>>(x, x + M, y, 384));
    RUN(tiled_product<8><<<dim3(32, 32), dim3(8, 8)>>>(x, x + M, y, 256));
    RUN(tensor_product<<<576, 128>>>((half*)x, (half*)x + M, y, 768));
    RUN(row_sums<1><<<16, 128>>>(x, y, 2048));
    RUN(row_sums<1><<<256, 256>>>(x, y, 100));
    RUN(row_sums<32><<<256, 256>>>(x, y, 4096));
    RUN(column_sums<<<8, 256>>>(x, y, 2048));
    RUN(tree<true><<<8 * K, 256>>>(x, y));
    RUN(tree<false><<<8 * K, 256>>>(x, y));
    RUN(tree<false><<<2 * K, 1024>>>(x, y));
    RUN(prefix_sums<<<4 * K, 512>>>(x, y));
    RUN(total<<<K, 256>>>(x, y, 1));
    RUN(total<<<4 * K, 256>>>(x, y, 32));
    RUN(total<<<4 * K, 256>>>(random, bins, 1));
    RUN(count<<<4 * K, 256>>>(random, bins, 15));
    RUN(count<<<4 * K, 256>>>(random, bins, 255));
    RUN(count<<<4 * K, 256>>>(random, bins, 4095));
    RUN(count<<<8 * K, 256>>>(random, bins, M - 1));
    RUN(count_privately<<<264, 256>>>(random, bins, 255, 4 * M));
    RUN(count_privately<<<4 * K, 256>>>(random, bins, 255, M));
    RUN(count_privately<<<528, 256>>>(random, y, 15, 2 * M));
    RUN(window<1><<<dim3(128, 128), dim3(16, 16)>>>(x, y, 2048));
    RUN(window<3><<<dim3(32, 128), dim3(32, 8)>>>(x, y, 1024));
    RUN(softmax<<<512, 256>>>(x, y, 1024));
    RUN(softmax<<<32, 128>>>(x, y, 8192));
    RUN(compute<POLYNOMIAL><<<K, 256>>>(y, 2000));
    RUN(compute<POLYNOMIAL><<<140, 1024>>>(y, 2000));
    RUN(compute<POLYNOMIAL><<<1, 32>>>(y, 20000));
    RUN(compute<DOUBLES><<<K, 256>>>(y, 500));
    RUN(compute<SINES><<<K, 256>>>(y, 50));
    RUN(compute<FAST_SINES><<<K, 256>>>(y, 100));
    RUN(compute<ROOTS><<<K, 256>>>(y, 50));
    RUN(compute<HASHES><<<K, 256>>>(y, 200));
    RUN(compute<REMAINDERS><<<K, 256>>>(y, 100));
    RUN(compute<BRANCHES><<<K, 256>>>(y, 40));
    RUN(compute<CONFLICTS><<<K, 256>>>(y, 100));
    RUN(compute<LOCAL><<<K, 256>>>(y, 200));
    RUN(mandelbrot<<<K, 256>>>(y, 512));
    RUN(attract<<<16, 128>>>((float4*)x, y, 2048));
    RUN(attract<<<256, 256>>>((float4*)x, y, 512));
    check(cudaDeviceSynchronize());
}
