// A C++ program that hands its hot loop to a Falx kernel, and checks it against the loop that it had.

#include <cmath>
#include <cstdio>
#include <numeric>
#include <vector>

#include "kernels/kernels.h"

int main() {
    const size_t count = 1 << 20, window = 32;
    std::vector<float> signal(count + window - 1), smooth(count);
    for (size_t i = 0; i < signal.size(); i++) {
        signal[i] = std::sin(0.001f * i) + 0.1f * (i % 7);
    }

    if (const char *error = kernels_moving_average(signal.data(), smooth.data(), count, window)) {
        std::fprintf(stderr, "%s\n", error);
        return 1;
    }

    for (size_t i = 0; i < count; i++) {
        const float expected = std::accumulate(&signal[i], &signal[i] + window, 0.0f) / window;
        if (smooth[i] != expected) {
            std::fprintf(stderr, "average %zu is %.9g, and C++ gives %.9g\n", i, smooth[i], expected);
            return 1;
        }
    }
    std::printf("%zu averages on %s are the same as in C++\n", count, kernels_device());
}
