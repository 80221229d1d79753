// An alias table has a bucket of the mean weight for each item. A light item leaves room in its bucket, and one heavy
// item, its alias, fills that. A draw picks a bucket and then one of its two items: a single load, however many items
// there are.
//
// The usual way to make the table is serial. It walks the light items, and fills each from the current heavy one. When
// that has given so much that it is light itself, the next heavy one tops it up and carries on. But the walk is only a
// merge of two running sums, of the light items' room and of the heavy items' excess. So each item can find its own
// place by a search.

#include "philox.cuh"
#include "units.cuh"

struct __align__(8) Bucket {
    unsigned own;  // The units that its own item has.
    int alias;
};

// Launch: a block for each tile, twice: for the room, and for the excess.
extern "C" __global__ void sum_tiles(const float* weights, const double* parts, int items, Units* sums, Units* totals) {
    const Scale in_units(parts, items);
    const auto beyond_the_mean = [&](int i) {
        const Units own = in_units(weights[i]);
        return blockIdx.y ? max(own, MEAN) - MEAN : MEAN - min(own, MEAN);
    };
    sum_tile(beyond_the_mean, items, sums + size_t(blockIdx.y) * items, totals + blockIdx.y * gridDim.x);
}

// Launch: a thread for each item.
extern "C" __global__ void fill_buckets(const Units* room, int items, Bucket* buckets) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= items) return;
    const Units* excess = room + items;
    Units start = i > 0 ? room[i - 1] : 0, lacks = room[i] - start;
    if (excess[i] != (i > 0 ? excess[i - 1] : 0)) {
        // A heavy item goes on until it has filled the light one in which its excess runs out. It then lacks the rest.
        const int last_filled = first_above(room, items, excess[i] - 1);
        start = excess[i], lacks = last_filled < items ? room[last_filled] - start : 0;
    }
    // Rounding to units can leave a trifle of room that nobody fills.
    const int alias = lacks ? first_above(excess, items, start) : items;
    buckets[i] = {unsigned(MEAN - lacks), alias < items ? alias : i};
}

// Launch: a thread for each draw.
extern "C" __global__ void alias(const Bucket* buckets, Units seed, int items, int* picks, int draws) {
    const int draw = blockIdx.x * blockDim.x + threadIdx.x;
    if (draw >= draws) return;
    const uint4 bits = philox(draw, seed);
    const int i = __umul64hi(Units(bits.x) << 32 | bits.y, items);
    const Bucket bucket = buckets[i];
    picks[draw] = bits.z < bucket.own ? i : bucket.alias;
}
