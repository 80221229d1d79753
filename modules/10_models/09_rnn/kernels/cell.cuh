// One unit of an LSTM at one step, both ways. It remembers a number c, and shows the others h.
//
// A sequence's row of gates has all its units' input gates, then the forget gates, the candidates and the output gates.
#pragma once

struct Gates {
    float input, forget, candidate, output;
};

// `at` is the unit's input gate.
__device__ Gates load_gates(const float* at, int hidden) { return {at[0], at[hidden], at[2 * hidden], at[3 * hidden]}; }

__device__ void store_gates(float* at, int hidden, Gates gates) {
    at[0] = gates.input, at[hidden] = gates.forget, at[2 * hidden] = gates.candidate, at[3 * hidden] = gates.output;
}

__device__ float sigmoid(float x) { return 1 / (1 + expf(-x)); }

__device__ Gates activate(Gates sums) {
    return {sigmoid(sums.input), sigmoid(sums.forget), tanhf(sums.candidate), sigmoid(sums.output)};
}

// Updates c, and returns h.
__device__ float advance(Gates gates, float& c) {
    c = gates.forget * c + gates.input * gates.candidate;
    return gates.output * tanhf(c);
}

// Returns the gradients of the gates' sums. `dc` comes from the next step, and leaves for the one before.
__device__ Gates go_back(Gates gates, float c_before, float c, float dh, float& dc) {
    const auto [i, f, g, o] = gates;
    const float shown = tanhf(c), total = dc + dh * o * (1 - shown * shown);
    // Only the forget gate scales the memory's gradient. That is why it lasts for many steps.
    dc = total * f;
    return {total * g * i * (1 - i), total * c_before * f * (1 - f), total * i * (1 - g * g), dh * shown * o * (1 - o)};
}
