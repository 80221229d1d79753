// Prints the runtime's answers to good and bad calls. On a GPU, `nvcc answers.cu && ./a.out` records
// answers.h200.txt. Each group runs in a process of its own, so that a fault ends no other.
#include <cuda_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <cstdio>
#include <cstring>
#include <functional>
#include <string>
#include <thread>
#include <vector>

std::string text(cudaError_t error) { return error == cudaSuccess ? "ok" : cudaGetErrorName(error) + 9; }
std::string text(const char* words) { return words; }
template <class T>
std::string text(T number) {
    return std::to_string((long long)number);
}

// Braces evaluate the answers from left to right. Afterwards the last error is cleared for the next line.
struct Answer {
    std::string words;
    template <class T>
    Answer(T value) : words(text(value)) {}
};
void print(const char* name, std::vector<Answer> answers) {
    printf("%s:", name);
    for (const Answer& answer : answers) printf(" %s", answer.words.c_str());
    printf("\n"), fflush(stdout), cudaGetLastError();
}
#define SHOW(name, ...) print(name, {__VA_ARGS__})
#define LAUNCH(...) [&] { return cudaGetLastError(), __VA_ARGS__, cudaGetLastError(); }()

__device__ int counter = 7;
__constant__ int table[4] = {1, 2, 3, 4};
__managed__ int shared_total = 5;

__global__ void nothing() {}
__global__ void add(int* x, int amount) { x[threadIdx.x] += amount; }
__global__ void scale(int* x, int factor) { x[threadIdx.x] *= factor; }
__global__ void copy_word(int* to, const int* from) { *to = *from; }
__global__ void use_symbols() { counter += table[2], shared_total += table[3]; }
__global__ void __launch_bounds__(64) bounded() {}
__global__ void tiled(int* x) {
    __shared__ int tile[256];
    tile[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = tile[255 - threadIdx.x];
}
__global__ void fail_assert(int zero) { assert(zero); }
__global__ void trap() { __trap(); }
__global__ void greet() { printf("from the device\n"); }
__global__ void slowly_set(int* x) {
    for (int i = 0; i < 300; i++) __nanosleep(1000000);
    *x = 1;
}

int* zeros(size_t words = 64) {
    int* x;
    cudaMalloc(&x, 4 * words), cudaMemset(x, 0, 4 * words), cudaDeviceSynchronize();
    return x;
}
int* pinned_zeros() {
    int* x;
    cudaMallocHost(&x, 256), memset(x, 0, 256);
    return x;
}
int word(const void* x) {
    int value = -1;
    cudaDeviceSynchronize(), cudaMemcpy(&value, x, 4, cudaMemcpyDefault);
    return value;
}
cudaStream_t new_stream(unsigned flags = 0) {
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, flags);
    return stream;
}
cudaEvent_t new_event(unsigned flags = 0) {
    cudaEvent_t event;
    cudaEventCreateWithFlags(&event, flags);
    return event;
}
void count_call(void* calls) { ++*(int*)calls; }

void errors() {
    void* p;
    SHOW("no error", cudaPeekAtLastError(), cudaGetLastError(), cudaGetErrorString(cudaSuccess));
    SHOW("an error is kept until taken", cudaSetDevice(99), cudaDeviceSynchronize(), cudaPeekAtLastError(),
         cudaGetLastError(), cudaGetLastError());
    SHOW("the later error wins", cudaSetDevice(99), cudaMalloc(&p, 1ull << 50), cudaGetLastError());
    cudaError_t elsewhere;
    cudaSetDevice(99), std::thread([&] { elsewhere = cudaGetLastError(); }).join();
    SHOW("each thread has its own error", elsewhere, cudaGetLastError());
    SHOW("unknown code", cudaGetErrorName((cudaError_t)998), cudaGetErrorString((cudaError_t)998));
    SHOW("descriptions", cudaGetErrorString(cudaErrorInvalidValue), cudaGetErrorString(cudaErrorIllegalAddress));
}

void devices() {
    int n = 0, least, greatest;
    unsigned flags;
    size_t limit, free_bytes, total;
    cudaDeviceProp p;
    SHOW("device", cudaGetDevice(&n), n, cudaSetDevice(0), cudaSetDevice(-1), cudaGetDeviceCount(nullptr));
    SHOW("properties", cudaGetDeviceProperties(&p, 99), cudaGetDeviceProperties(nullptr, 0),
         cudaGetDeviceProperties(&p, 0));
    SHOW("limits in the properties", p.sharedMemPerBlock, p.regsPerBlock, p.warpSize, p.memPitch, p.maxThreadsPerBlock,
         p.maxThreadsDim[2], p.maxGridSize[0], p.maxGridSize[2], p.totalConstMem, p.textureAlignment,
         p.surfaceAlignment, p.maxThreadsPerMultiProcessor, p.regsPerMultiprocessor, p.maxBlocksPerMultiProcessor,
         p.reservedSharedMemPerBlock);
    SHOW("abilities in the properties", p.integrated, p.canMapHostMemory, p.concurrentKernels, p.unifiedAddressing,
         p.managedMemory, p.concurrentManagedAccess, p.cooperativeLaunch, p.hostRegisterSupported,
         p.memoryPoolsSupported);
    const auto agrees = [&](cudaDeviceAttr attribute, size_t field) {
        return !cudaDeviceGetAttribute(&n, attribute, 0) && n == (int)field;
    };
    SHOW("attributes agree", agrees(cudaDevAttrMultiProcessorCount, p.multiProcessorCount),
         agrees(cudaDevAttrComputeCapabilityMajor, p.major), agrees(cudaDevAttrL2CacheSize, p.l2CacheSize),
         agrees(cudaDevAttrMaxSharedMemoryPerBlockOptin, p.sharedMemPerBlockOptin),
         agrees(cudaDevAttrGlobalMemoryBusWidth, p.memoryBusWidth), agrees(cudaDevAttrNumaId, p.deviceNumaId));
    SHOW("bad attribute", cudaDeviceGetAttribute(&n, (cudaDeviceAttr)9999, 0),
         cudaDeviceGetAttribute(&n, cudaDevAttrWarpSize, 99));
    SHOW("choose", cudaChooseDevice(&n, &p), n, cudaInitDevice(0, 0, 0), cudaInitDevice(99, 0, 0));
    SHOW("flags", cudaGetDeviceFlags(&flags), flags, cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync),
         cudaGetDeviceFlags(&flags), flags, cudaSetDeviceFlags(0x1000), cudaSetDeviceFlags(3));
    SHOW("limits", cudaDeviceGetLimit(&limit, cudaLimitStackSize), limit,
         cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20), cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize),
         limit, cudaDeviceGetLimit(&limit, (cudaLimit)99));
    SHOW("cache", cudaDeviceSetCacheConfig(cudaFuncCachePreferL1), cudaDeviceSetCacheConfig((cudaFuncCache)9));
    SHOW("priorities", cudaDeviceGetStreamPriorityRange(&least, &greatest), least, greatest);
    SHOW("memory", cudaMemGetInfo(&free_bytes, &total), free_bytes <= total, total == p.totalGlobalMem);
    SHOW("peers", cudaDeviceCanAccessPeer(&n, 0, 0), n, cudaDeviceCanAccessPeer(&n, 0, 99),
         cudaDeviceEnablePeerAccess(0, 0), cudaDeviceEnablePeerAccess(99, 0), cudaDeviceDisablePeerAccess(99));
    SHOW("versions", cudaRuntimeGetVersion(&n), n, cudaDriverGetVersion(&n), n >= 13000);
}

void describe(const char* name, const void* p) {
    cudaPointerAttributes a;
    SHOW(name, cudaPointerGetAttributes(&a, p), a.type, a.device, a.devicePointer == p, a.hostPointer == p);
}

void allocations() {
    int *p = (int*)8, *q;
    unsigned flags;
    size_t pitch = 1;
    static int ordinary[4096];
    SHOW("malloc 0", cudaMalloc(&p, 0), p == nullptr, cudaFree(nullptr), cudaFreeHost(nullptr));
    SHOW("malloc, bad", cudaMalloc((void**)nullptr, 4), cudaMalloc(&p, 1ull << 50), cudaMalloc(&p, ~0ull));
    SHOW("malloc", cudaMalloc(&p, 100), (size_t)p % 256);
    describe("device pointer", p + 1), describe("ordinary pointer", ordinary), describe("null pointer", nullptr);
    SHOW("free", cudaFree(p + 1), cudaFreeHost(p), cudaFree(ordinary), cudaFree(p), cudaFree(p));
    SHOW("pitch", cudaMallocPitch(&p, &pitch, 100, 3), pitch, cudaMallocPitch(&p, &pitch, 0, 3), pitch, p == nullptr);
    cudaPitchedPtr box;
    SHOW("3D", cudaMalloc3D(&box, make_cudaExtent(600, 3, 2)), box.pitch, box.xsize, box.ysize, cudaFree(box.ptr));
    SHOW("pinned 0", cudaMallocHost(&p, 0), p == nullptr, cudaHostAlloc(&p, 4, 0x100));
    SHOW("pinned", cudaHostAlloc(&p, 64, cudaHostAllocMapped), cudaHostGetDevicePointer(&q, p + 1, 0), q == p + 1,
         cudaHostGetFlags(&flags, p), flags);
    describe("pinned pointer", p);
    SHOW("free pinned", cudaFree(p), cudaFreeHost(p), cudaFreeHost(ordinary));
    SHOW("plain pinned", cudaMallocHost(&p, 64), cudaHostGetFlags(&flags, p), flags);
    SHOW("not pinned", cudaHostGetDevicePointer(&q, ordinary, 0), cudaHostGetFlags(&flags, ordinary));
    SHOW("register", cudaHostRegister(ordinary, 0, 0), cudaHostRegister(ordinary, 8192, 0),
         cudaHostRegister(ordinary, 8192, 0), cudaHostGetDevicePointer(&q, ordinary, 0), LAUNCH(add<<<1, 4>>>(q, 3)),
         cudaDeviceSynchronize(), ordinary[3], cudaHostUnregister(ordinary), cudaHostUnregister(ordinary));
}

void managed_memory() {
    int *p = (int*)8, value = -9;
    const cudaMemLocation device{cudaMemLocationTypeDevice, 0}, host{cudaMemLocationTypeHost, 0};
    SHOW("managed, bad", cudaMallocManaged(&p, 0), p == nullptr, cudaMallocManaged(&p, 4, 0));
    SHOW("managed", cudaMallocManaged(&p, 4096), p[0] = 1, LAUNCH(add<<<1, 1>>>(p, 2)), cudaDeviceSynchronize(), p[0]);
    describe("managed pointer", p);
    const auto range = [&](cudaMemRangeAttribute attribute) {
        return cudaMemRangeGetAttribute(&value, 4, attribute, p, 4096) ? -9 : value;
    };
    const auto ranges = [&](const char* name) {
        SHOW(name, range(cudaMemRangeAttributeReadMostly), range(cudaMemRangeAttributePreferredLocation),
             range(cudaMemRangeAttributeAccessedBy), range(cudaMemRangeAttributeLastPrefetchLocation));
    };
    ranges("range before advice");
    SHOW("prefetch", cudaMemPrefetchAsync(p, 4096, device, 0), cudaMemPrefetchAsync(p, 4096, host, 0),
         cudaMemPrefetchAsync(zeros(), 4, device, 0), cudaMemPrefetchAsync(p, 4096, {cudaMemLocationTypeDevice, 99}, 0),
         cudaDeviceSynchronize());
    SHOW("advise", cudaMemAdvise(p, 4096, cudaMemAdviseSetReadMostly, device),
         cudaMemAdvise(p, 4096, cudaMemAdviseSetPreferredLocation, device),
         cudaMemAdvise(p, 4096, cudaMemAdviseSetAccessedBy, device),
         cudaMemAdvise(p, 4096, (cudaMemoryAdvise)9, device));
    ranges("range after advice");
    SHOW("attach", cudaStreamAttachMemAsync(new_stream(), p), cudaDeviceSynchronize(), cudaFreeHost(p), cudaFree(p));
}

void pools() {
    int* p;
    size_t used;
    cudaMemPool_t pool, own;
    cudaMemAccessFlags access;
    const cudaStream_t stream = new_stream();
    cudaMemPoolProps properties{cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeDevice, 0}};
    SHOW("in a stream's order", cudaMallocAsync(&p, 512, stream), cudaMemsetAsync(p, 1, 512, stream), word(p),
         cudaDeviceGetDefaultMemPool(&pool, 0), cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used),
         used, cudaFreeAsync(p, stream), cudaStreamSynchronize(stream));
    SHOW("async, odd", cudaMallocAsync(&p, 0, stream), p == nullptr, cudaFreeAsync(nullptr, stream),
         cudaMallocAsync(&p, 1ull << 50, stream), cudaFreeAsync(zeros(), stream));
    SHOW("own pool", cudaMemPoolCreate(&own, &properties), cudaMallocFromPoolAsync(&p, 64, own, stream),
         cudaMemPoolGetAccess(&access, own, &properties.location), access, cudaStreamSynchronize(stream), cudaFree(p),
         cudaMemPoolTrimTo(own, 0), cudaMemPoolDestroy(own), cudaMemPoolDestroy(pool));
}

void copies() {
    int host[64] = {11, 12, 13, 14, 15, 16, 17, 18}, back[64] = {}, *x = zeros(), *y = zeros(),
        *pinned = pinned_zeros();
    SHOW("round trip", cudaMemcpy(x, host, 256, cudaMemcpyHostToDevice),
         cudaMemcpy(y, x, 256, cudaMemcpyDeviceToDevice), cudaMemcpy(back, y, 256, cudaMemcpyDeviceToHost), back[7],
         cudaMemcpy(back, host + 1, 4, cudaMemcpyHostToHost), back[0]);
    SHOW("nothing to copy", cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice), cudaMemset(nullptr, 0, 0));
    SHOW("no direction", cudaMemcpy(x, host, 4, (cudaMemcpyKind)7));
    SHOW("null ends", cudaMemcpy(nullptr, host, 4, cudaMemcpyHostToDevice),
         cudaMemcpy(back, nullptr, 4, cudaMemcpyDeviceToHost), cudaMemcpy(x, nullptr, 4, cudaMemcpyHostToDevice));
    SHOW("past the end", cudaMemcpy(x + 1, host, 256, cudaMemcpyHostToDevice),
         cudaMemcpy(back, x + 1, 256, cudaMemcpyDeviceToHost), cudaMemset(x + 1, 0, 256));
    SHOW("fill", cudaMemset(y, 0x101, 3), word(y), cudaMemset(host, 0, 4), cudaMemset(pinned, 2, 4), word(pinned));
    SHOW("peer", cudaMemcpyPeer(y, 0, x, 0, 4), word(y), cudaMemcpyPeer(y, 99, x, 0, 4));
    SHOW("2D", cudaMemcpy2D(y, 32, host, 8, 8, 3, cudaMemcpyHostToDevice), word(y + 17),
         cudaMemcpy2D(y, 4, host, 8, 8, 3, cudaMemcpyHostToDevice),
         cudaMemcpy2D(y, 4, host, 8, 8, 1, cudaMemcpyDefault),
         cudaMemcpy2D(y, 128, host, 8, 8, 3, cudaMemcpyHostToDevice));
    SHOW("fill 2D", cudaMemset2D(y, 32, 1, 4, 2), word(y + 8), word(y + 9), cudaMemset2D(y, 4, 1, 8, 2));
    cudaMemcpy3DParms box = {};
    box.srcPtr = make_cudaPitchedPtr(host, 8, 8, 2), box.dstPtr = make_cudaPitchedPtr(y, 16, 16, 4);
    box.dstPos = make_cudaPos(4, 1, 1), box.extent = make_cudaExtent(8, 2, 2), box.kind = cudaMemcpyHostToDevice;
    SHOW("3D", cudaMemcpy3D(&box), word(y + 21), word(y + 42), cudaMemset3D(box.dstPtr, 0, make_cudaExtent(8, 2, 2)),
         word(y + 21), word(y + 22));
    box.extent.width = 12;
    SHOW("3D, too wide", cudaMemcpy3D(&box), cudaMemcpy3D(nullptr));
    box.extent = make_cudaExtent(8, 3, 2);
    SHOW("3D, too high", cudaMemcpy3D(&box));
    void *to[] = {y, y + 1}, *from[] = {x + 2, x + 3};
    size_t sizes[] = {4, 4}, first = 0;
    cudaMemcpyAttributes in_order = {cudaMemcpySrcAccessOrderStream};
    SHOW("batch", cudaMemcpyBatchAsync(to, from, sizes, 2, &in_order, &first, 1, new_stream()), word(y + 1));
}

void symbols() {
    int value = 30;
    size_t bytes;
    void* address;
    SHOW("initial values", cudaMemcpyFromSymbol(&value, counter, 4), value, shared_total);
    SHOW("symbols", cudaMemcpyToSymbol(table, &value, 4, 8), LAUNCH(use_symbols<<<1, 1>>>()),
         cudaMemcpyFromSymbol(&value, counter, 4), value, shared_total);
    SHOW("address and size", cudaGetSymbolAddress(&address, counter), word(address), cudaGetSymbolSize(&bytes, table),
         bytes);
    describe("a symbol's pointer", address);
    SHOW("free a symbol", cudaFree(address));
    SHOW("managed symbol", cudaMemcpyFromSymbol(&value, shared_total, 4), value,
         cudaGetSymbolAddress(&address, shared_total), address == &shared_total);
    SHOW("no symbol", cudaMemcpyToSymbol(value, &value, 4), cudaMemcpyToSymbol("counter", &value, 4),
         cudaGetSymbolAddress(&address, value), cudaGetSymbolSize(&bytes, (const void*)nullptr));
    SHOW("past a symbol", cudaMemcpyToSymbol(table, &value, 4, 16), cudaMemcpyFromSymbol(&value, counter, 4, 1));
    SHOW("symbol, wrong way", cudaMemcpyToSymbol(counter, &value, 4, 0, cudaMemcpyDeviceToHost),
         cudaMemcpyFromSymbol(&value, counter, 4, 0, cudaMemcpyHostToDevice));
    int* x = zeros();
    SHOW("reset", cudaDeviceReset(), cudaMemcpyFromSymbol(&value, counter, 4), value, cudaFree(x),
         LAUNCH(use_symbols<<<1, 1>>>()), cudaMemcpyFromSymbol(&value, counter, 4), value);
    SHOW("managed symbol after a reset", shared_total);
}

void launches() {
    int *x = zeros(256), amount = 4, blocks, threads;
    void* arguments[] = {&x, &amount};
    SHOW("empty", LAUNCH(nothing<<<0, 1>>>()), LAUNCH(nothing<<<1, 0>>>()));
    SHOW("too large", LAUNCH(nothing<<<1, 1025>>>()), LAUNCH(nothing<<<1, dim3(33, 32)>>>()),
         LAUNCH(nothing<<<1, dim3(1, 1, 65)>>>()), LAUNCH(nothing<<<dim3(1, 65536), 1>>>()));
    SHOW("past the launch bounds", LAUNCH(bounded<<<1, 65>>>()), LAUNCH(bounded<<<1, 64>>>()));
    SHOW(
        "a wait does not return a launch's error", [] { return nothing<<<1, 1025>>>(), cudaDeviceSynchronize(); }(),
        cudaGetLastError() != cudaSuccess);
    SHOW("shared memory", LAUNCH(nothing<<<1, 1, 49153>>>()),
         cudaFuncSetAttribute(nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536),
         LAUNCH(nothing<<<1, 1, 65536>>>()),
         cudaFuncSetAttribute(nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
    SHOW("by pointer", cudaLaunchKernel((void*)add, 1, 1, arguments), word(x));
    SHOW("no kernel", cudaLaunchKernel((void*)nullptr, 1, 1, arguments));
    cudaLaunchAttribute cooperative{cudaLaunchAttributeCooperative};
    cooperative.val.cooperative = 1;
    cudaLaunchConfig_t config{1, 1, 0, 0, &cooperative, 1};
    SHOW("extended", cudaLaunchKernelEx(&config, add, x, 2), word(x), (config.gridDim = 100000, 0),
         cudaLaunchKernelEx(&config, add, x, 2));
    SHOW("cooperative", cudaLaunchCooperativeKernel((void*)add, 1, 1, arguments), word(x),
         cudaLaunchCooperativeKernel((void*)add, 100000, 1, arguments));
    cudaFuncAttributes a;
    SHOW("attributes", cudaFuncGetAttributes(&a, tiled), a.sharedSizeBytes, a.localSizeBytes, a.maxThreadsPerBlock,
         a.maxDynamicSharedSizeBytes, a.preferredShmemCarveout, cudaFuncGetAttributes(&a, bounded),
         a.maxThreadsPerBlock);
    const char* name;
    size_t offset, bytes;
    SHOW("name and parameters", cudaFuncGetName(&name, (void*)add), name,
         cudaFuncGetParamInfo((void*)add, 1, &offset, &bytes), offset, bytes,
         cudaFuncGetParamInfo((void*)add, 2, &offset, &bytes));
    SHOW("cache preference", cudaFuncSetCacheConfig(add, cudaFuncCachePreferShared),
         cudaFuncSetAttribute(add, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
    SHOW("occupancy", cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, tiled, 256, 0), blocks,
         cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, tiled, 2048, 0), blocks,
         cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, tiled, 0, 0),
         cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, tiled), threads);
    cudaKernel_t kernel;
    SHOW("by handle", cudaGetKernel(&kernel, add), cudaLaunchKernel((void*)kernel, 1, 1, arguments), word(x));
    greet<<<1, 1>>>();
    SHOW("before the wait", 0);
    SHOW("after the wait", cudaDeviceSynchronize());
}

void streams_and_events() {
    cudaStream_t stream;
    unsigned flags;
    int priority, calls = 0;
    float time = -1;
    SHOW("stream", cudaStreamCreateWithFlags(&stream, 2), cudaStreamCreateWithPriority(&stream, 1, -100),
         cudaStreamGetFlags(stream, &flags), flags, cudaStreamGetPriority(stream, &priority), priority,
         cudaStreamQuery(stream));
    SHOW("default streams", cudaStreamSynchronize(cudaStreamLegacy), cudaStreamSynchronize(cudaStreamPerThread),
         cudaStreamGetFlags(cudaStreamPerThread, &flags), flags, cudaStreamDestroy(0));
    cudaStreamAttrValue value = {};
    value.syncPolicy = cudaSyncPolicyYield;
    const cudaStream_t other = new_stream();
    SHOW("stream attributes", cudaStreamSetAttribute(stream, cudaStreamAttributeSynchronizationPolicy, &value),
         cudaStreamCopyAttributes(other, stream), (value = {}, 0),
         cudaStreamGetAttribute(other, cudaStreamAttributeSynchronizationPolicy, &value), value.syncPolicy,
         cudaStreamGetAttribute(stream, cudaStreamAttributePriority, &value), value.priority,
         cudaStreamGetAttribute(stream, cudaLaunchAttributeCooperative, &value));
    cudaEvent_t start = new_event(), end = new_event(), untimed = new_event(cudaEventDisableTiming), bad;
    SHOW("event flags", cudaEventCreateWithFlags(&bad, 0x100), cudaEventCreateWithFlags(&bad, cudaEventInterprocess));
    SHOW("never recorded", cudaEventQuery(start), cudaEventSynchronize(start), cudaStreamWaitEvent(stream, start),
         cudaEventElapsedTime(&time, start, end));
    SHOW("time", cudaEventRecord(start), LAUNCH(nothing<<<1, 1>>>()), cudaEventRecord(end), cudaEventSynchronize(end),
         cudaEventElapsedTime(&time, start, end), time > 0);
    SHOW("untimed", cudaEventRecord(untimed), cudaEventSynchronize(untimed),
         cudaEventElapsedTime(&time, start, untimed));
    SHOW("null event", cudaEventRecord(nullptr), cudaEventDestroy(nullptr), cudaStreamWaitEvent(stream, nullptr));
    const auto callback = [](cudaStream_t, cudaError_t status, void* calls) { *(int*)calls += 10 + status; };
    SHOW("host functions", cudaLaunchHostFunc(stream, count_call, &calls),
         cudaStreamAddCallback(stream, callback, &calls, 0), cudaStreamAddCallback(stream, callback, &calls, 1),
         cudaStreamSynchronize(stream), calls);
    static volatile bool may_end = false;
    const auto hold = [](void*) {
        for (int i = 0; i < 2000 && !may_end; i++) usleep(1000);
    };
    SHOW("not ready", cudaLaunchHostFunc(stream, hold, nullptr), cudaEventRecord(end, stream), cudaStreamQuery(stream),
         cudaEventQuery(end), cudaGetLastError(), cudaEventElapsedTime(&time, start, end), cudaGetLastError(),
         may_end = true, cudaStreamSynchronize(stream), cudaEventQuery(end), cudaStreamDestroy(stream));
}

size_t nodes_in(cudaGraph_t graph) {
    size_t count = 0;
    return cudaGraphGetNodes(graph, nullptr, &count), count;
}
size_t edges_in(cudaGraph_t graph) {
    size_t count = 0;
    return cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &count), count;
}
cudaGraph_t captured(std::function<void(cudaStream_t)> work) {
    cudaGraph_t graph = nullptr;
    const cudaStream_t stream = new_stream();
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), work(stream), cudaStreamEndCapture(stream, &graph);
    return graph;
}
cudaError_t run(cudaGraph_t graph) {
    cudaGraphExec_t executable;
    cudaError_t error = cudaGraphInstantiate(&executable, graph);
    if (!error) error = cudaGraphLaunch(executable, 0), cudaDeviceSynchronize(), cudaGraphExecDestroy(executable);
    return error;
}

void captures() {
    int *x = zeros(), *y = zeros(), *scratch;
    const cudaStream_t stream = new_stream(), side = new_stream();
    const cudaEvent_t fork = new_event(), join = new_event();
    cudaGraph_t graph = captured([&](cudaStream_t stream) {
        add<<<1, 1, 0, stream>>>(x, 1);
        cudaEventRecord(fork, stream), cudaStreamWaitEvent(side, fork);
        add<<<1, 1, 0, side>>>(y, 2), scale<<<1, 1, 0, stream>>>(x, 5);
        cudaEventRecord(join, side), cudaStreamWaitEvent(stream, join);
        cudaMemcpyAsync(x + 1, y, 4, cudaMemcpyDefault, stream);
    });
    SHOW("fork and join", nodes_in(graph), edges_in(graph), word(x), run(graph), word(x), word(x + 1));
    graph = captured([&](cudaStream_t stream) {
        cudaMallocAsync(&scratch, 4, stream), cudaMemsetAsync(scratch, 1, 4, stream);
        copy_word<<<1, 1, 0, stream>>>(y, scratch), cudaFreeAsync(scratch, stream);
    });
    SHOW("allocation in a capture", nodes_in(graph), edges_in(graph), run(graph), word(y));
    cudaStreamCaptureStatus status;
    const cudaGraphNode_t* last;
    size_t count;
    cudaGraph_t growing, ended;
    cudaGraphNode_t node;
    SHOW("no capture", cudaStreamGetCaptureInfo(stream, &status), status, cudaStreamEndCapture(stream, &ended),
         cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal));
    SHOW("edit during a capture", cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal),
         LAUNCH(nothing<<<1, 1, 0, stream>>>()),
         cudaStreamGetCaptureInfo(stream, &status, nullptr, &growing, &last, nullptr, &count), status, count,
         cudaGraphAddEmptyNode(&node, growing, last, count),
         cudaStreamUpdateCaptureDependencies(stream, &node, nullptr, 1, cudaStreamSetCaptureDependencies),
         LAUNCH(nothing<<<1, 1, 0, stream>>>()), cudaStreamEndCapture(stream, &ended), ended == growing,
         nodes_in(ended), edges_in(ended));
    SHOW("capture into a graph",
         cudaStreamBeginCaptureToGraph(stream, ended, &node, nullptr, 1, cudaStreamCaptureModeGlobal),
         LAUNCH(nothing<<<1, 1, 0, stream>>>()), cudaStreamEndCapture(stream, &growing), ended == growing,
         nodes_in(ended), edges_in(ended));
    const auto during = [&](const char* name, std::function<cudaError_t()> call) {
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
        SHOW(name, call(), cudaStreamEndCapture(stream, &ended), ended ? (int)nodes_in(ended) : -1);
    };
    int host = 0, *managed;
    cudaMallocManaged(&managed, 4);
    during("capture, cudaMalloc", [&] { return cudaMalloc(&scratch, 4); });
    during("capture, cudaMemcpy", [&] { return cudaMemcpy(&host, x, 4, cudaMemcpyDefault); });
    during("capture, pageable copy", [&] { return cudaMemcpyAsync(&host, x, 4, cudaMemcpyDefault, stream); });
    during("capture, wait", [&] { return cudaDeviceSynchronize(); });
    during("capture, default stream", [&] { return LAUNCH(nothing<<<1, 1>>>()); });
    during("capture, bad launch", [&] { return LAUNCH(nothing<<<1, 1025, 0, stream>>>()); });
    during("capture, host function", [&] { return cudaLaunchHostFunc(stream, count_call, &host); });
    during("capture, external event", [&] { return cudaEventRecordWithFlags(fork, stream, cudaEventRecordExternal); });
    during("capture, external wait", [&] { return cudaStreamWaitEvent(stream, new_event(), cudaEventWaitExternal); });
    during("capture, prefetch",
           [&] { return cudaMemPrefetchAsync(managed, 4, {cudaMemLocationTypeDevice, 0}, 0, stream); });
}

void graphs() {
    int *x = zeros(), *pinned = pinned_zeros(), amount = 3, calls = 0;
    void* arguments[] = {&x, &amount};
    cudaGraph_t graph, clone, parent;
    cudaGraphNode_t fill, kernel, copy, host, empty, found, list[8];
    cudaMemsetParams filling{x, 0, 2, 4, 64, 1};
    cudaKernelNodeParams launch{(void*)add, 1, 1, 0, arguments}, got;
    cudaHostNodeParams call{count_call, &calls};
    SHOW("create", cudaGraphCreate(&graph, 1), cudaGraphCreate(&graph, 0), run(graph));
    SHOW("add nodes", cudaGraphAddKernelNode(&kernel, graph, nullptr, 0, &launch),
         cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &filling),
         cudaGraphAddDependencies(graph, &fill, &kernel, nullptr, 1),
         cudaGraphAddMemcpyNode1D(&copy, graph, &kernel, 1, pinned, x, 4, cudaMemcpyDeviceToHost),
         cudaGraphAddHostNode(&host, graph, &copy, 1, &call), cudaGraphAddEmptyNode(&empty, graph, &host, 1));
    amount = 100;
    SHOW("run", run(graph), *pinned, calls, nodes_in(graph), edges_in(graph));
    size_t count = 8;
    cudaGraphNodeType type;
    SHOW("roots", cudaGraphGetRootNodes(graph, list, &count), count, list[0] == fill, list[1] == nullptr);
    SHOW("neighbours", cudaGraphNodeGetDependencies(copy, list, nullptr, &count), list[0] == kernel,
         cudaGraphNodeGetDependentNodes(copy, list, nullptr, &count), list[0] == host,
         cudaGraphNodeGetType(host, &type), type);
    cudaMemcpy3DParms copying;
    SHOW("parameters", cudaGraphKernelNodeGetParams(kernel, &got), got.func == (void*)add, got.blockDim.x,
         *(int*)got.kernelParams[1], cudaGraphKernelNodeGetParams(fill, &got),
         cudaGraphMemsetNodeGetParams(fill, &filling), filling.value, filling.width,
         cudaGraphMemcpyNodeGetParams(copy, &copying), copying.extent.width, copying.dstPtr.ptr == pinned,
         copying.kind);
    cudaGraphNode_t twice[] = {fill, fill};
    SHOW("bad edges", cudaGraphAddDependencies(graph, &fill, &kernel, nullptr, 1),
         cudaGraphAddDependencies(graph, &fill, &fill, nullptr, 1),
         cudaGraphRemoveDependencies(graph, &fill, &host, nullptr, 1), cudaGraphAddEmptyNode(&found, graph, twice, 2),
         cudaGraphAddEmptyNode(&found, graph, nullptr, 1));
    SHOW("cycle", cudaGraphAddDependencies(graph, &empty, &fill, nullptr, 1), run(graph),
         cudaGraphRemoveDependencies(graph, &empty, &fill, nullptr, 1));
    cudaKernelNodeParams huge = launch;
    cudaMemsetParams odd = filling, long_fill = filling;
    huge.blockDim = 1025, odd.elementSize = 3, long_fill.width = 1 << 30;
    SHOW("bad nodes", cudaGraphAddKernelNode(&found, graph, nullptr, 0, &huge),
         cudaGraphAddMemsetNode(&found, graph, nullptr, 0, &odd),
         cudaGraphAddMemsetNode(&found, graph, nullptr, 0, &long_fill),
         cudaGraphAddMemcpyNode1D(&found, graph, nullptr, 0, pinned, x, 0, cudaMemcpyDefault));
    SHOW("clone", cudaGraphClone(&clone, graph), cudaGraphNodeFindInClone(&found, kernel, clone), found != kernel,
         cudaGraphKernelNodeSetParams(found, &launch), run(clone), *pinned, run(graph), *pinned,
         cudaGraphAddEmptyNode(&found, clone, &kernel, 1));

    cudaGraphExec_t executable;
    const auto result = [&] { return cudaGraphLaunch(executable, 0), cudaDeviceSynchronize(), *pinned; };
    unsigned is_enabled;
    amount = 20;
    SHOW("set in an executable", cudaGraphInstantiate(&executable, graph),
         cudaGraphExecKernelNodeSetParams(executable, kernel, &launch), result(),
         cudaGraphExecKernelNodeSetParams(executable, fill, &launch),
         cudaGraphExecKernelNodeSetParams(executable, found, &launch));
    SHOW("disable", cudaGraphNodeSetEnabled(executable, kernel, 0),
         cudaGraphNodeGetEnabled(executable, kernel, &is_enabled), is_enabled, result(),
         cudaGraphNodeSetEnabled(executable, kernel, 1), cudaGraphNodeSetEnabled(executable, empty, 0));
    cudaGraphExecUpdateResultInfo info;
    SHOW("update", cudaGraphExecUpdate(executable, clone, &info), info.result, result());
    SHOW("update, another shape", cudaGraphAddEmptyNode(&found, clone, nullptr, 0),
         cudaGraphExecUpdate(executable, clone, &info), info.result, result());
    const cudaGraph_t adds = captured([&](cudaStream_t stream) { add<<<1, 1, 0, stream>>>(x, 1); });
    const cudaGraph_t scales = captured([&](cudaStream_t stream) { scale<<<1, 1, 0, stream>>>(x, 2); });
    const cudaGraph_t fills = captured([&](cudaStream_t stream) { cudaMemsetAsync(x, 0, 4, stream); });
    SHOW("update, another kernel", cudaGraphInstantiate(&executable, adds),
         cudaGraphExecUpdate(executable, scales, &info), cudaGraphLaunch(executable, 0), word(x),
         cudaGraphExecUpdate(executable, fills, &info), info.result);
    cudaGraph_t inner;
    SHOW("child", cudaGraphCreate(&parent, 0), cudaGraphAddChildGraphNode(&found, parent, nullptr, 0, adds),
         cudaGraphDestroy(adds), cudaGraphChildGraphNodeGetGraph(found, &inner), nodes_in(inner), run(parent), word(x));
    cudaGraphNodeParams any = {cudaGraphNodeTypeKernel};
    any.kernel.func = (void*)add, any.kernel.gridDim = any.kernel.blockDim = dim3(1),
    any.kernel.kernelParams = arguments;
    const cudaEvent_t event = new_event();
    cudaEvent_t same;
    SHOW("any node, and an event", cudaGraphAddNode(&kernel, parent, &found, nullptr, 1, &any),
         cudaGraphAddEventRecordNode(&found, parent, &kernel, 1, event), cudaGraphEventRecordNodeGetEvent(found, &same),
         same == event, run(parent), cudaEventQuery(event), word(x));
    SHOW("destroy a node", cudaGraphDestroyNode(kernel), nodes_in(parent), edges_in(parent));
    cudaMemAllocNodeParams allocation = {
        {cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeDevice, 0}}};
    allocation.bytesize = 256;
    SHOW("allocation nodes", cudaGraphCreate(&graph, 0),
         cudaGraphAddMemAllocNode(&found, graph, nullptr, 0, &allocation),
         (filling.dst = allocation.dptr, cudaGraphAddMemsetNode(&fill, graph, &found, 1, &filling)),
         cudaGraphAddMemcpyNodeToSymbol(&copy, graph, &fill, 1, counter, allocation.dptr, 4, 0,
                                        cudaMemcpyDeviceToDevice),
         cudaGraphAddMemFreeNode(&found, graph, &copy, 1, allocation.dptr), run(graph),
         cudaMemcpyFromSymbol(&amount, counter, 4), amount, cudaGraphAddMemFreeNode(&found, graph, nullptr, 0, x));
    SHOW("null graph", cudaGraphLaunch(nullptr, 0), cudaGraphDestroy(nullptr),
         cudaGraphInstantiate(&executable, nullptr));
}

void after_a_fault(const char* name, std::function<void()> fault) {
    int *x = zeros(), n;
    const cudaStream_t stream = new_stream();
    const cudaEvent_t event = new_event();
    SHOW(name, LAUNCH(fault()), cudaDeviceSynchronize(), cudaGetLastError(), cudaGetLastError(), cudaPeekAtLastError());
    if (strcmp(name, "null pointer fault")) return;
    cudaDeviceProp properties;
    SHOW("work after a fault", cudaMalloc(&x, 4), cudaMemcpy(&n, x, 4, cudaMemcpyDefault), LAUNCH(nothing<<<1, 1>>>()),
         cudaStreamSynchronize(stream), cudaEventRecord(event), cudaDeviceSynchronize());
    SHOW("questions after a fault", cudaGetDevice(&n), cudaGetDeviceCount(&n), cudaSetDevice(0),
         cudaGetDeviceProperties(&properties, 0));
    SHOW("cleaning up after a fault", cudaFree(nullptr), cudaFree(x), cudaEventDestroy(event),
         cudaStreamDestroy(stream));
    SHOW("reset after a fault", cudaDeviceReset());
}

void alone(const char* name, std::function<void()> group) {
    int status;
    if (fork() == 0) alarm(60), group(), exit(0);
    wait(&status);
    if (status) printf("%s: crashed\n", name), fflush(stdout);
}

// Whether `call` waits for a slow kernel in `stream`. The emulator runs work at once, so its answer is whether it then
// finds a race with that kernel.
struct Setting {
    cudaStream_t stream;
    int *device, *other, *pinned, *managed, *pooled, ordinary[64];
};
void waits(const char* name, std::function<void(Setting&)> call, unsigned flags = cudaStreamDefault) {
    alone(name, [&] {
        fprintf(stderr, "waits, %s\n", name);
        Setting s{new_stream(flags), zeros(), zeros(), pinned_zeros()};
        cudaMallocManaged(&s.managed, 256), cudaMallocAsync(&s.pooled, 256, s.stream);
        const cudaStream_t reader = new_stream(cudaStreamNonBlocking);
        const cudaEvent_t done = new_event();
        int* x = zeros();
        copy_word<<<1, 1>>>(x + 1, x), cudaDeviceSynchronize();
        slowly_set<<<1, 1, 0, s.stream>>>(x), cudaEventRecord(done, s.stream);
        call(s);
        copy_word<<<1, 1, 0, reader>>>(x + 1, x);
        printf("waits, %s: %s\n", name, cudaEventQuery(done) == cudaSuccess ? "yes" : "no");
        cudaDeviceSynchronize();
    });
}
#define WAITS(name, ...) waits(name, [](Setting& s) { __VA_ARGS__; })
#define WAITS_FOR_NON_BLOCKING(name, ...) waits(name, [](Setting& s) { __VA_ARGS__; }, cudaStreamNonBlocking)

void what_waits() {
    const auto any = cudaMemcpyDefault;
    WAITS("nothing", );
    WAITS("copy from ordinary memory", cudaMemcpy(s.device, s.ordinary, 256, any));
    WAITS("copy to ordinary memory", cudaMemcpy(s.ordinary, s.device, 256, any));
    WAITS("copy from pinned memory", cudaMemcpy(s.device, s.pinned, 256, any));
    WAITS("copy to pinned memory", cudaMemcpy(s.pinned, s.device, 256, any));
    WAITS("copy from managed memory", cudaMemcpy(s.device, s.managed, 256, any));
    WAITS("copy to managed memory", cudaMemcpy(s.managed, s.device, 256, any));
    WAITS("copy on the device", cudaMemcpy(s.device, s.other, 256, any));
    WAITS("copy on the host", cudaMemcpy(s.ordinary, s.pinned, 256, any));
    WAITS("copy to a symbol", cudaMemcpyToSymbol(counter, s.ordinary, 4));
    WAITS("async copy from ordinary memory", cudaMemcpyAsync(s.device, s.ordinary, 256, any, s.stream));
    WAITS("async copy to ordinary memory", cudaMemcpyAsync(s.ordinary, s.device, 256, any, s.stream));
    WAITS("async copy to pinned memory", cudaMemcpyAsync(s.pinned, s.device, 256, any, s.stream));
    WAITS("async copy on the host", cudaMemcpyAsync(s.pinned, s.ordinary, 256, any, s.stream));
    WAITS("async copy within pinned memory", cudaMemcpyAsync(s.pinned, s.pinned + 8, 4, any, s.stream));
    WAITS("fill", cudaMemset(s.device, 0, 256));
    WAITS("fill of pinned memory", cudaMemset(s.pinned, 0, 256));
    WAITS("fill of managed memory", cudaMemset(s.managed, 0, 256));
    WAITS("the default stream", cudaStreamSynchronize(0));
    WAITS("the thread's stream", cudaStreamSynchronize(cudaStreamPerThread));
    WAITS("destroying the stream", cudaStreamDestroy(s.stream));
    WAITS_FOR_NON_BLOCKING("the default stream, for a non-blocking one", cudaStreamSynchronize(0));
    WAITS_FOR_NON_BLOCKING("a copy, for a non-blocking stream", cudaMemcpy(s.ordinary, s.device, 256, any));
    WAITS_FOR_NON_BLOCKING("cudaFree", cudaFree(s.device));
    WAITS_FOR_NON_BLOCKING("cudaFree of null", cudaFree(nullptr));
    WAITS_FOR_NON_BLOCKING("cudaFree of managed memory", cudaFree(s.managed));
    WAITS_FOR_NON_BLOCKING("cudaFree of a pool's memory", cudaFree(s.pooled));
    WAITS_FOR_NON_BLOCKING("cudaFreeHost", cudaFreeHost(s.pinned));
    WAITS_FOR_NON_BLOCKING("cudaMalloc", cudaMalloc(&s.other, 64 << 20));
    WAITS_FOR_NON_BLOCKING("cudaMallocHost", cudaMallocHost(&s.other, 4 << 20));
    WAITS_FOR_NON_BLOCKING("cudaHostUnregister", cudaHostRegister(s.ordinary, 256, 0), cudaHostUnregister(s.ordinary));
    WAITS_FOR_NON_BLOCKING("cudaDeviceSetLimit", cudaDeviceSetLimit(cudaLimitStackSize, 4096));
}

// NVIDIA calls a wrong direction undefined, so each has its own process.
void wrong_direction(const char* name, bool is_to_device, bool is_from_device, cudaMemcpyKind kind) {
    alone(name, [&] {
        int host[2] = {}, *x = zeros();
        SHOW(name, cudaMemcpy(is_to_device ? x : host, is_from_device ? x + 1 : host + 1, 4, kind));
    });
}

int main() {
#define GROUP(name) alone(#name, name)
    GROUP(errors), GROUP(devices), GROUP(allocations), GROUP(managed_memory), GROUP(pools), GROUP(copies);
    GROUP(symbols), GROUP(launches), GROUP(streams_and_events), GROUP(captures), GROUP(graphs);
    wrong_direction("to the device, called DeviceToHost", true, false, cudaMemcpyDeviceToHost);
    wrong_direction("to the host, called HostToDevice", false, true, cudaMemcpyHostToDevice);
    wrong_direction("on the device, called HostToDevice", true, true, cudaMemcpyHostToDevice);
    wrong_direction("on the device, called DeviceToHost", true, true, cudaMemcpyDeviceToHost);
    wrong_direction("to the device, called DeviceToDevice", true, false, cudaMemcpyDeviceToDevice);
    wrong_direction("to the host, called DeviceToDevice", false, true, cudaMemcpyDeviceToDevice);
    wrong_direction("to the device, called HostToHost", true, false, cudaMemcpyHostToHost);
    wrong_direction("on the host, called HostToDevice", false, false, cudaMemcpyHostToDevice);
    alone("a host function as a kernel", [] {
        cudaFuncAttributes attributes;
        SHOW("a host function as a kernel", cudaLaunchKernel((void*)errors, 1, 1, nullptr),
             cudaFuncGetAttributes(&attributes, (void*)errors));
    });
    alone("CUDA in a host function", [] {
        static cudaError_t error;
        cudaLaunchHostFunc(0, [](void* p) { error = cudaMalloc(&p, 4); }, nullptr);
        SHOW("CUDA in a host function", cudaDeviceSynchronize(), error);
    });
    what_waits();
    alone("null", [] { after_a_fault("null pointer fault", [] { add<<<1, 1>>>(nullptr, 1); }); });
    alone("misaligned", [] { after_a_fault("misaligned", [] { add<<<1, 1>>>((int*)((char*)zeros() + 1), 1); }); });
    alone("assert", [] { after_a_fault("assert", [] { fail_assert<<<1, 1>>>(0); }); });
    alone("trap", [] { after_a_fault("trap", [] { trap<<<1, 1>>>(); }); });
}
