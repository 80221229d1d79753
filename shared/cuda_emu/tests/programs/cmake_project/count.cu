__device__ void add_one(int* total);

__global__ void count(int* total, bool racy) {
    if (racy) {
        *total += 1;
    } else {
        add_one(total);
    }
}

void launch_count(int* total, bool racy) { count<<<2, 32>>>(total, racy); }
