__device__ int count_before(const int* sorted, int length, int key, bool equals_too) {
    int low = 0, high = length;
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < key || (equals_too && sorted[middle] == key))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

__global__ void merge(const int* a, const int* b, int* c, int m, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < m) c[i + count_before(b, n, a[i], false)] = a[i];
    if (i < n) c[i + count_before(a, m, b[i], true)] = b[i];
}

extern "C" void solve(const int* a, const int* b, int* c, int m, int n) {
    merge<<<(max(m, n) + 255) / 256, 256>>>(a, b, c, m, n);
}
