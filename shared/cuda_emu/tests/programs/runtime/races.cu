// Programs with and without a race between streams, copies and the host: `races NAME` runs one.
// A report must name every line of its case that is marked, and a case with no mark must be clean.
#include <cuda_runtime.h>
#include <signal.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <thread>

std::map<std::string, void (*)()> cases;
#define CASE(name)                                 \
    void name();                                   \
    const bool has_##name = (cases[#name] = name); \
    void name()

constexpr int N = 2048, BYTES = 4 * N;
constexpr auto ANY = cudaMemcpyDefault;
int *x, *y, *z, *pinned, *managed, ordinary[N];
volatile int seen;
cudaStream_t first, second, apart;
cudaEvent_t done;

__constant__ int gain;
__managed__ int total;

template <class T>
__global__ void set(T* to, int value, int stride = 1) {
    to[threadIdx.x * stride] = value;
}
__global__ void move(int* to, const int* from) { to[threadIdx.x] = from[threadIdx.x]; }
__global__ void set_all(int* to) { to[blockIdx.x * blockDim.x + threadIdx.x] = 1; }
__global__ void count(int* counter) { atomicAdd(counter, 1); }
__global__ void amplify(int* to) { to[threadIdx.x] = gain; }
__global__ void publish(int* data, int* flag) { *data = 7, __threadfence(), atomicExch(flag, 1); }
__global__ void publish_unfenced(int* data, int* flag) { *data = 7, atomicExch(flag, 1); }
__global__ void await(int* to, const int* data, int* flag) {
    while (!atomicAdd(flag, 0)) {
    }
    __threadfence(), *to = *data;
}
__global__ void tell_host(int* data, volatile int* flag) { data[threadIdx.x] = 1, __threadfence_system(), *flag = 1; }

void run(cudaGraph_t graph, cudaStream_t stream = first, int times = 1) {
    cudaGraphExec_t executable;
    if (cudaGraphInstantiate(&executable, graph)) exit(3);
    while (times--) cudaGraphLaunch(executable, stream);
}

// Launches against launches.

CASE(read_after_write) {
    set<<<1, 64, 0, first>>>(x, 1);    // named
    move<<<1, 64, 0, second>>>(y, x);  // named
}
CASE(write_after_read) {
    move<<<1, 64, 0, first>>>(y, x);  // named
    set<<<1, 64, 0, second>>>(x, 1);  // named
}
CASE(one_byte_in_common) {
    set<<<1, 33, 0, first>>>((char*)x, 1);        // named
    set<<<1, 32, 0, second>>>((char*)x + 32, 2);  // named
}
CASE(neighbouring_bytes) {
    set<<<1, 33, 0, first>>>((char*)x, 1);
    set<<<1, 32, 0, second>>>((char*)x + 33, 2);
}
CASE(interleaved_bytes) {
    set<<<1, 64, 0, first>>>((char*)x, 1, 2);
    set<<<1, 64, 0, second>>>((char*)x + 1, 2, 2);
}
CASE(both_read) {
    move<<<1, 64, 0, first>>>(y, x);
    move<<<1, 64, 0, second>>>(z, x);
}
CASE(both_use_atomics) {
    count<<<2, 64, 0, first>>>(x);
    count<<<2, 64, 0, second>>>(x);
}
CASE(an_atomic_and_a_load) {
    count<<<2, 64, 0, first>>>(x);    // named
    move<<<1, 1, 0, second>>>(y, x);  // named
}
CASE(both_raise_a_flag) {
    set<<<1, 1, 0, first>>>(x, 1);
    set<<<1, 1, 0, second>>>(x, 1);
}
CASE(a_flag_gets_two_values) {
    set<<<1, 1, 0, first>>>(x, 1);   // named
    set<<<1, 1, 0, second>>>(x, 2);  // named
}
CASE(handed_over_by_a_flag) {
    publish<<<1, 1, 0, first>>>(x, y);
    await<<<1, 1, 0, second>>>(z, x, y);
    set<<<1, 1, 0, second>>>(x, 0);
}
CASE(handed_over_without_a_fence) {
    publish_unfenced<<<1, 1, 0, first>>>(x, y);  // named
    await<<<1, 1, 0, second>>>(z, x, y);         // named
}
CASE(hidden_behind_later_work) {
    set<<<1, 64, 0, first>>>(x, 1);  // named
    for (int i = 0; i < 3000; i++) set<<<1, 64, 0, first>>>(z, i);
    move<<<1, 64, 0, second>>>(y, x);  // named
}

// Events and waits.

CASE(an_event_orders_them) {
    set<<<1, 64, 0, first>>>(x, 1);
    cudaEventRecord(done, first), cudaStreamWaitEvent(second, done);
    move<<<1, 64, 0, second>>>(y, x);
}
CASE(order_passes_through_a_third_stream) {
    set<<<1, 64, 0, first>>>(x, 1);
    cudaEventRecord(done, first), cudaStreamWaitEvent(apart, done);
    cudaEventRecord(done, apart), cudaStreamWaitEvent(second, done);
    move<<<1, 64, 0, second>>>(y, x);
}
CASE(the_event_is_recorded_too_early) {
    cudaEventRecord(done, first);
    set<<<1, 64, 0, first>>>(x, 1);  // named
    cudaStreamWaitEvent(second, done);
    move<<<1, 64, 0, second>>>(y, x);  // named
}
CASE(the_wait_comes_before_the_record) {
    set<<<1, 64, 0, first>>>(x, 1);  // named
    cudaStreamWaitEvent(second, done), cudaEventRecord(done, first);
    move<<<1, 64, 0, second>>>(y, x);  // named
}
CASE(the_host_waits_for_the_wrong_stream) {
    set<<<1, 64, 0, first>>>(x, 1);  // named
    cudaStreamSynchronize(second);
    move<<<1, 64, 0, second>>>(y, x);  // named
}
CASE(the_host_waits_in_every_way) {
    set<<<1, 64, 0, first>>>(x, 1), cudaStreamSynchronize(first);
    set<<<1, 64, 0, second>>>(x, 2), cudaEventRecord(done, second), cudaEventSynchronize(done);
    set<<<1, 64, 0, first>>>(x, 3), cudaEventRecord(done, first);
    while (cudaEventQuery(done) == cudaErrorNotReady) {
    }
    set<<<1, 64, 0, second>>>(x, 4);
    while (cudaStreamQuery(second) == cudaErrorNotReady) {
    }
    set<<<1, 64, 0, apart>>>(x, 5), cudaFree(z);
    set<<<1, 64, 0, first>>>(x, 6), std::thread([] { cudaStreamSynchronize(first); }).join();
    set<<<1, 64, 0, second>>>(x, 7);
}
CASE(a_host_function_tells_the_host) {
    static std::atomic<bool> is_done;
    set_all<<<N / 256, 256, 0, first>>>(pinned);
    cudaLaunchHostFunc(first, [](void*) { seen = pinned[5], is_done = true; }, nullptr);
    while (!is_done) {
    }
    seen = pinned[6], set<<<1, 64, 0, second>>>(pinned, 2);
}
CASE(a_double_buffer_is_refilled_too_soon) {
    cudaMemcpyAsync(x, pinned, BYTES, ANY, first);
    cudaEventRecord(done, first), cudaStreamWaitEvent(second, done);
    move<<<1, 64, 0, second>>>(y, x);               // named
    cudaMemcpyAsync(x, pinned, BYTES, ANY, first);  // named
}

// The default streams.

CASE(the_default_stream_waits_for_blocking_ones) {
    set<<<1, 64, 0, first>>>(x, 1);
    move<<<1, 64>>>(y, x);
    move<<<1, 64, 0, second>>>(x, y);
    cudaEventRecord(done);
    set<<<1, 64, 0, first>>>(x, 2);
    cudaStreamDestroy(first);
    cudaMemcpy(ordinary, x, BYTES, ANY);
}
CASE(a_non_blocking_stream_does_not_wait) {
    cudaMemset(x, 0, BYTES);          // named
    move<<<1, 64, 0, apart>>>(y, x);  // named
}
CASE(a_copy_does_not_wait_for_a_non_blocking_stream) {
    set<<<1, 64, 0, apart>>>(x, 1);       // named
    cudaMemcpy(ordinary, x, BYTES, ANY);  // named
}
CASE(a_copy_on_the_device_does_not_hold_the_host) {
    cudaMemcpy(x, z, BYTES, ANY);     // named
    move<<<1, 64, 0, apart>>>(y, x);  // named
}
CASE(a_copy_from_the_host_does) {
    cudaMemset(z, 0, BYTES), cudaMemcpy(x, ordinary, BYTES, ANY);
    move<<<1, 64, 0, apart>>>(z, x);
}
CASE(each_thread_has_its_own_stream) {
    set<<<1, 64, 0, cudaStreamPerThread>>>(x, 1);                               // named
    std::thread([] { move<<<1, 64, 0, cudaStreamPerThread>>>(y, x); }).join();  // named
}

// Copies, fills and frees.

CASE(two_copies) {
    cudaMemcpyAsync(x, pinned, 256, ANY, first);  // named
    cudaMemcpyAsync(y, x + 63, 4, ANY, second);   // named
}
CASE(a_pipeline_in_chunks) {
    for (int at = 0; at < N; at += 100) {
        const cudaStream_t stream = at % 200 ? first : second;
        const int n = std::min(100, N - at);
        cudaMemcpyAsync(x + at, pinned + at, 4 * n, ANY, stream);
        move<<<1, n, 0, stream>>>(y + at, x + at);
        cudaMemcpyAsync(pinned + at, y + at, 4 * n, ANY, stream);
    }
}
CASE(two_columns_of_a_matrix) {
    cudaMemset2DAsync(x, 64, 1, 32, 8, first);
    cudaMemcpy2DAsync(x + 8, 64, pinned, 32, 32, 8, ANY, second);
}
CASE(constants_change_under_a_kernel) {
    amplify<<<1, 64, 0, first>>>(x);                           // named
    cudaMemcpyToSymbolAsync(gain, pinned, 4, 0, ANY, second);  // named
}
CASE(freed_in_another_stream) {
    int* scratch;
    cudaMallocAsync(&scratch, 256, first);
    set<<<1, 64, 0, first>>>(scratch, 1);  // named
    cudaFreeAsync(scratch, second);        // named
}

// Graphs.

CASE(nodes_with_no_edge) {
    cudaGraph_t graph;
    cudaGraphNode_t node;
    const cudaMemsetParams fill{x, 0, 0, 4, N, 1};
    cudaGraphCreate(&graph, 0);
    cudaGraphAddMemsetNode(&node, graph, nullptr, 0, &fill);             // named
    cudaGraphAddMemcpyNode1D(&node, graph, nullptr, 0, y, x, 256, ANY);  // named
    run(graph);
}
CASE(a_captured_fork_races) {
    cudaGraph_t graph;
    cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
    cudaEventRecord(done, first), cudaStreamWaitEvent(second, done);
    set<<<1, 64, 0, first>>>(x, 1);    // named
    move<<<1, 64, 0, second>>>(y, x);  // named
    cudaEventRecord(done, second), cudaStreamWaitEvent(first, done);
    cudaStreamEndCapture(first, &graph), run(graph);
}
CASE(a_captured_diamond_is_replayed) {
    cudaGraph_t graph;
    cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
    set<<<1, 64, 0, first>>>(x, 1);
    cudaEventRecord(done, first), cudaStreamWaitEvent(second, done);
    move<<<1, 64, 0, first>>>(y, x), move<<<1, 64, 0, second>>>(z, x);
    cudaEventRecord(done, second), cudaStreamWaitEvent(first, done);
    move<<<1, 64, 0, first>>>(y, z);
    cudaStreamEndCapture(first, &graph), run(graph, apart, 100);
    set<<<1, 64, 0, apart>>>(z, 2);
}

// The host.

CASE(managed_memory_is_read_too_early) {
    set_all<<<N / 256, 256>>>(managed);  // named
    printf("%d\n", managed[N - 1]);      // named
}
CASE(a_managed_variable_is_read_too_early) {
    count<<<1, 64>>>(&total);  // named
    seen = total;              // named
    cudaDeviceSynchronize();
}
CASE(a_download_is_read_too_early) {
    cudaMemcpyAsync(pinned, x, BYTES, ANY, first);  // named
    cudaStreamSynchronize(second);
    seen = pinned[9];  // named
}
CASE(an_upload_is_overwritten) {
    cudaMemcpyAsync(x, pinned, BYTES, ANY, first);  // named
    seen = pinned[9];
    pinned[9] = 1;  // named
}
CASE(registered_memory_is_read_too_early) {
    int* own = (int*)aligned_alloc(1 << 16, 1 << 16);
    cudaHostRegister(own, 1 << 16, 0);
    cudaMemsetAsync(own, 0, 1 << 16, first);  // named
    seen = own[9];                            // named
}
CASE(the_host_uses_the_rest_meanwhile) {
    int ends[2];
    cudaMemcpyAsync(pinned, x, 4 * 1500, ANY, first);
    cudaMemcpyAsync(y, managed, BYTES, ANY, first);
    pinned[1500] = managed[0];
    const bool works = !pipe(ends) && write(ends[1], managed, 64) == 64 && read(ends[0], pinned + 1500, 64) == 64;
    if (!works) exit(3);
    cudaStreamSynchronize(first), seen = pinned[0], managed[0] = 1;
}
CASE(a_kernel_tells_the_host) {
    set_all<<<N / 256, 256, 0, first>>>(managed);
    tell_host<<<1, 1, 0, first>>>(x, pinned);
    while (!*(volatile int*)pinned) {
    }
    seen = managed[0];
}
CASE(the_program_keeps_its_own_crash_handler) {
    signal(SIGSEGV, [](int) { _exit(0); });
    set_all<<<N / 256, 256>>>(managed);
    seen = *(volatile int*)(size_t)seen;
    exit(3);
}
CASE(a_later_crash_handler_is_not_called_for_a_guard) {
    set_all<<<N / 256, 256>>>(managed), cudaDeviceSynchronize();
    signal(SIGSEGV, [](int) { _exit(3); });
    set_all<<<N / 256, 256>>>(managed);
    seen = managed[0];
}

int main(int, char** arguments) {
    for (int** buffer : {&x, &y, &z}) cudaMalloc(buffer, BYTES), cudaMemset(*buffer, 0, BYTES);
    cudaMallocHost(&pinned, BYTES), cudaMallocManaged(&managed, BYTES), cudaEventCreate(&done);
    cudaStreamCreate(&first), cudaStreamCreate(&second), cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking);
    cudaDeviceSynchronize();
    cases.at(arguments[1])();
    return cudaGetLastError() ? 3 : 0;
}
