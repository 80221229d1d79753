// All that a small network needs in order to learn. Matrices are row-major, and activations have a row for each image.
// `dy` is the gradient of the loss with respect to y: how fast the loss grows as each element of y does.
//
// Launch: a thread for each element of the result. Neighbouring threads take neighbouring columns, so their loads
// coalesce.

__device__ int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

// y = x · weights + biases, and with `relu` whatever is negative becomes 0.
extern "C" __global__ void forward(const float* x, const float* weights, const float* biases, float* y, int images,
                                   int inputs, int outputs, int relu) {
    const int image = thread_number() / outputs, output = thread_number() % outputs;
    if (image >= images) return;
    float sum = biases[output];
    for (int input = 0; input < inputs; input++) sum += x[image * inputs + input] * weights[input * outputs + output];
    y[image * outputs + output] = relu && sum < 0 ? 0 : sum;
}

// Softmax turns an image's scores into probabilities, and its loss is -ln of the right class's. The gradient is then
// simple: each probability, less 1 for the right class. A thread takes a whole image.
extern "C" __global__ void loss(const float* scores, const int* labels, float* losses, float* dscores, int images,
                                int classes) {
    const int image = thread_number();
    if (image >= images) return;
    scores += image * classes, dscores += image * classes;

    // Taking the largest score off them all changes no probability, and keeps expf from overflowing.
    float largest = scores[0], total = 0;
    for (int c = 1; c < classes; c++) largest = fmaxf(largest, scores[c]);
    for (int c = 0; c < classes; c++) total += expf(scores[c] - largest);
    losses[image] = logf(total) - (scores[labels[image]] - largest);
    // What is minimised is the mean over the images.
    for (int c = 0; c < classes; c++) dscores[c] = (expf(scores[c] - largest) / total - (c == labels[image])) / images;
}

// A weight joins one input to one output, so its gradient is that input times that output's dy, summed over the images.
// A bias is a weight whose input is always 1. The biases lie after the weights, so they are one more row of the result.
extern "C" __global__ void backward_to_weights(const float* x, const float* dy, float* dweights, int images, int inputs,
                                               int outputs) {
    const int input = thread_number() / outputs, output = thread_number() % outputs;
    if (input > inputs) return;
    float sum = 0;
    if (input == inputs) {
        for (int image = 0; image < images; image++) sum += dy[image * outputs + output];
    } else {
        for (int image = 0; image < images; image++) sum += x[image * inputs + input] * dy[image * outputs + output];
    }
    dweights[input * outputs + output] = sum;
}

// Backpropagation: an input gets the dy of each output, times the weight between them. This input came out of a ReLU,
// and where that gave 0, a small change before it changes nothing.
extern "C" __global__ void backward_to_inputs(const float* x, const float* weights, const float* dy, float* dx,
                                              int images, int inputs, int outputs) {
    const int image = thread_number() / inputs, input = thread_number() % inputs;
    if (image >= images) return;
    float sum = 0;
    for (int output = 0; output < outputs; output++)
        sum += dy[image * outputs + output] * weights[input * outputs + output];
    dx[image * inputs + input] = x[image * inputs + input] > 0 ? sum : 0;
}

// Stochastic gradient descent: a small step against the gradient. With momentum the step follows a running sum of
// gradients, in which the noise of single batches cancels.
extern "C" __global__ void descend(const float* gradients, const float* learning_rate, float momentum, float* velocity,
                                   float* weights, int count) {
    const int i = thread_number();
    if (i >= count) return;
    velocity[i] = momentum * velocity[i] + gradients[i];
    weights[i] -= *learning_rate * velocity[i];
}
