// Things that whole programs do: `uses NAME` runs one. It is linked with uses_other.cu, with
// -rdc=true and a default stream for each thread.
#include <cooperative_groups.h>

#include <cstdio>
#include <string>
#include <thread>
#include <vector>

#include "uses.cuh"

__device__ int (*operation)(int) = triple;
__global__ void apply(int* x, int (*function)(int)) { *x = function(*x) + offset; }
static __global__ void own_tally(int* x) { *x += 1000 * ++calls<int>(); }
static __global__ void increment(int* x) { ++*x; }
__global__ void parent(int* x) { increment<<<1, 1>>>(x); }
__global__ void swap_blocks(int* x) {
    x[blockIdx.x] = blockIdx.x;
    cooperative_groups::this_grid().sync();
    x[2 + blockIdx.x] = x[1 - blockIdx.x];
}
__global__ void greet() { printf("device\n"); }

int* on_device(int value) {
    int* x;
    cudaMalloc(&x, 16), cudaMemcpy(x, &value, 4, cudaMemcpyHostToDevice);
    return x;
}
int read(const int* x) {
    int value = -1;
    cudaMemcpy(&value, x, 4, cudaMemcpyDeviceToHost);
    return value;
}

struct Late {
    int* x = nullptr;
    ~Late() {
        if (x) printf("%d\n", read(x)), puts(cudaGetErrorName(cudaFree(x)));
    }
} late;

int main(int, char** arguments) {
    const std::string name = arguments[1];
    int* x = on_device(5);
    if (name == "several_files") {
        int (*function)(int), hundred = 100;
        cudaMemcpyFromSymbol(&function, operation, sizeof function), cudaMemcpyToSymbol(offset, &hundred, 4);
        apply<<<1, 1>>>(x, function);
        own_tally<<<1, 1>>>(x), tally<int><<<1, 1>>>(x), tally_elsewhere(x);
        printf("%d\n", read(x));
    } else if (name == "child_launch") {
        parent<<<1, 1>>>(x);
        printf("%d\n", read(x));
    } else if (name == "grid_sync") {
        void* parameters[] = {&x};
        cudaLaunchCooperativeKernel((void*)swap_blocks, 2, 1, parameters);
        printf("%d %d\n", read(x + 2), read(x + 3));
    } else if (name == "cooperative_node") {
        void* parameters[] = {&x};
        const cudaKernelNodeParams launch{(void*)swap_blocks, 2, 1, 0, parameters};
        cudaKernelNodeAttrValue cooperative = {};
        cooperative.cooperative = 1;
        cudaGraph_t graph;
        cudaGraphNode_t first, node;
        cudaGraphExec_t executable;
        cudaGraphCreate(&graph, 0), cudaGraphAddEmptyNode(&first, graph, nullptr, 0);
        cudaGraphAddKernelNode(&node, graph, &first, 1, &launch);
        cudaGraphKernelNodeSetAttribute(node, cudaKernelNodeAttributeCooperative, &cooperative);
        cudaGraphDebugDotPrint(graph, "graph.dot", 0), cudaGraphInstantiate(&executable, graph);
        cudaGraphExecKernelNodeSetParams(executable, node, &launch), cudaGraphLaunch(executable, 0);
        printf("%d %d\n", read(x + 2), read(x + 3));
    } else if (name == "threads") {
        std::vector<std::thread> threads;
        int results[4];
        for (int& result : results) {
            threads.emplace_back([&result] {
                int* own = on_device(0);
                for (int i = 0; i < 50; i++) increment<<<1, 1>>>(own);
                result = read(own), cudaFree(own);
            });
        }
        for (std::thread& thread : threads) thread.join();
        printf("%d\n", results[0] + results[1] + results[2] + results[3]);
    } else if (name == "threads_share_no_stream") {
        increment<<<1, 1>>>(x);
        std::thread([x] { read(x); }).join();
    } else if (name == "capture_stream_0") {
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal), increment<<<1, 1>>>(x), cudaStreamEndCapture(0, &graph);
        cudaGraphInstantiate(&executable, graph), cudaGraphLaunch(executable, 0), cudaGraphLaunch(executable, 0);
        printf("%d\n", read(x));
    } else if (name == "static_destructor") {
        increment<<<1, 1>>>(late.x = x);
    } else if (name == "printf_without_a_wait") {
        greet<<<1, 1>>>();
        puts("host");
    } else if (name == "texture") {
        cudaArray_t array;
        const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
        printf("%d %s\n", format.x, cudaGetErrorName(cudaMallocArray(&array, &format, 8, 8)));
    } else if (name == "unchecked_launch") {
        increment<<<1, 2048>>>(x);  // refused
        printf("%d\n", cudaDeviceSynchronize());
    } else if (name == "checked_launch") {
        increment<<<1, 2048>>>(x);
        puts(cudaGetErrorName(cudaGetLastError()));
    }
}
