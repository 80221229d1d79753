// A step of SGD with momentum for the picked parameters of a dense layer alone. Their gradients are all that is
// computed: one column of x times one of dy each. The biases follow the weights, as a row whose input is always 1.
//
// Launch: a thread for each pick. The picks are distinct, or -1.

extern "C" __global__ void update(const int* picks, int count, const float* x, const float* dy, int images, int inputs,
                                  int outputs, const float* learning_rate, float momentum, float* velocity,
                                  float* weights) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count || picks[i] < 0) return;
    const int pick = picks[i], input = pick / outputs, output = pick % outputs;
    float gradient = 0;
    for (int image = 0; image < images; image++) {
        gradient += (input == inputs ? 1 : x[image * inputs + input]) * dy[image * outputs + output];
    }
    velocity[pick] = momentum * velocity[pick] + gradient;
    weights[pick] -= *learning_rate * velocity[pick];
}
