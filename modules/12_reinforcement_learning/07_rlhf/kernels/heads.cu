// What RLHF adds to a GPT: two losses on its logits. A row of logits has a score for each word,
// and one more column, the head. A policy's head is its guess of the reward to come, and a reward model's is its
// praise.

#include "surrogate.cuh"
#include "warp.cuh"

struct Batch {
    const int* words;  // Sequences x length, as are the next six.
    float* log_chances;
    float* first_log_chances;  // By the model that the tuning started from.
    float* values;
    float* advantages;
    const float* standardized;
    float* losses;
    float* scores;  // One for each sequence.
    int sequences, length, vocabulary, pitch;
    float penalty, lambda, clip, value_weight;
};

// A warp's row, or -1.
__device__ int row_of_warp(const Batch& batch) {
    const int row = blockIdx.x * (blockDim.x / WARP_SIZE) + threadIdx.x / WARP_SIZE;
    return row < batch.sequences * batch.length ? row : -1;
}

__device__ float log_sum_exp(const float* row, int count) {
    float most = -INFINITY, total = 0;
    for (int i = threadIdx.x % WARP_SIZE; i < count; i += WARP_SIZE) most = fmaxf(most, row[i]);
    most = warp_max(most);
    for (int i = threadIdx.x % WARP_SIZE; i < count; i += WARP_SIZE) total += expf(row[i] - most);
    return most + logf(warp_sum(total));
}

// The reward model's score: its head's mean, less `mean`, in units of `deviation`. Launch: a thread for each sequence.
extern "C" __global__ void score(Batch batch, const float* logits, float mean, float deviation) {
    const int sequence = blockIdx.x * blockDim.x + threadIdx.x;
    if (sequence >= batch.sequences) return;
    float total = 0;
    for (int t = 0; t < batch.length; t++)
        total += logits[(sequence * batch.length + t) * batch.pitch + batch.vocabulary];
    batch.scores[sequence] = (total / batch.length - mean) / deviation;
}

// The reward model's update rule, Bradley and Terry's: of two neighbours, one is preferred with a chance of
// sigmoid(its score - the other's). `wins` has 1 for the one that was, 0 for the other, and 1/2 for a tie.
// Launch: a warp for each row of the logits, which become their gradient.
extern "C" __global__ void prefer(Batch batch, float* logits, const float* wins) {
    const int row = row_of_warp(batch), sequence = row / batch.length;
    if (row == -1) return;
    const float lead = batch.scores[sequence] - batch.scores[sequence ^ 1], chance = 1 / (1 + expf(-lead));
    const float slope = (chance - wins[sequence]) * 2 / (batch.sequences * batch.length);
    for (int i = threadIdx.x % WARP_SIZE; i <= batch.vocabulary; i += WARP_SIZE)
        logits[row * batch.pitch + i] = i == batch.vocabulary ? slope : 0;
    if (threadIdx.x % WARP_SIZE == 0)
        batch.losses[row] = fmaxf(lead, 0) + log1pf(expf(-fabsf(lead))) - wins[sequence] * lead;
}

// Keeps the chance that a model gave each word, and its head. Launch: a warp for each row.
extern "C" __global__ void read(Batch batch, const float* logits, float* log_chances) {
    const int row = row_of_warp(batch);
    if (row == -1) return;
    logits += row * batch.pitch;
    const float log_chance = logits[batch.words[row]] - log_sum_exp(logits, batch.vocabulary);
    if (threadIdx.x % WARP_SIZE == 0) log_chances[row] = log_chance, batch.values[row] = logits[batch.vocabulary];
}

// Each word is an action. The last earns the score, and each pays for being likelier than the first model found it. The
// mean of that, over the policy's own samples, is the KL divergence. Launch: a thread for each sequence.
extern "C" __global__ void appraise(Batch batch) {
    const int sequence = blockIdx.x * blockDim.x + threadIdx.x;
    if (sequence >= batch.sequences) return;
    float ahead = batch.scores[sequence], advantage = 0;
    for (int row = (sequence + 1) * batch.length - 1; row >= sequence * batch.length; row--) {
        const float reward = -batch.penalty * (batch.log_chances[row] - batch.first_log_chances[row]);
        batch.advantages[row] = advantage = reward + ahead - batch.values[row] + batch.lambda * advantage;
        ahead = batch.values[row];
    }
}

// The policy's update rule, PPO's. Launch: as `prefer`.
extern "C" __global__ void learn(Batch batch, float* logits) {
    const int row = row_of_warp(batch);
    if (row == -1) return;
    logits += row * batch.pitch;
    const int word = batch.words[row];
    const float total = log_sum_exp(logits, batch.vocabulary), share = 1.0f / (batch.sequences * batch.length);
    const Surrogate policy =
        surrogate(expf(logits[word] - total - batch.log_chances[row]), batch.standardized[row], batch.clip);
    const float miss = logits[batch.vocabulary] - (batch.values[row] + batch.advantages[row]);
    __syncwarp();  // Every lane has read the word's logit and the head.
    for (int i = threadIdx.x % WARP_SIZE; i <= batch.vocabulary; i += WARP_SIZE) {
        logits[i] = share * (i == batch.vocabulary ? batch.value_weight * miss
                                                   : policy.slope * ((i == word) - expf(logits[i] - total)));
    }
    if (threadIdx.x % WARP_SIZE == 0) batch.losses[row] = policy.loss + batch.value_weight * miss * miss / 2;
}
