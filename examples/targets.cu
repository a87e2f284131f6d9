// The kernels of targets.rs in CUDA C++, timed as `falx compare` times them: the median from event to event.
//
//     nvcc -O3 -arch=sm_90 examples/targets.cu -o targets && ./targets

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

__global__ void saxpy(int n, float a, const float *__restrict__ x, float *__restrict__ y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

__global__ void smooth(int n, int window, const unsigned *__restrict__ from, unsigned *__restrict__ to) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned sum = 0;
    for (int k = 0; k < window; k++) sum += from[i + k];
    to[i] = sum / window;
}

__global__ void convolve(int side, int taps, const float *__restrict__ weights, const float *__restrict__ from,
                         float *__restrict__ to) {
    int y = blockIdx.y * blockDim.y + threadIdx.y, x = blockIdx.x * blockDim.x + threadIdx.x;
    if (y >= side || x >= side) return;
    float sum = 0;
    for (int dy = 0; dy < taps; dy++)
        for (int dx = 0; dx < taps; dx++) sum += weights[dy * taps + dx] * from[(y + dy) * (side + taps - 1) + x + dx];
    to[y * side + x] = sum;
}

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    std::exit(1);
}

template <typename T> static T *count_modulo(size_t size, size_t modulus) {
    std::vector<T> values(size);
    for (size_t i = 0; i < size; i++) values[i] = i % modulus;
    T *copy;
    check(cudaMalloc(&copy, size * sizeof(T)));
    check(cudaMemcpy(copy, values.data(), size * sizeof(T), cudaMemcpyHostToDevice));
    return copy;
}

template <typename T> static double element(const T *place) {
    T value;
    check(cudaMemcpy(&value, place, sizeof(T), cudaMemcpyDeviceToHost));
    return value;
}

template <typename Kernel, typename... Arguments>
static void repeat(const char *name, Kernel kernel, dim3 grid, dim3 block, Arguments... arguments) {
    cudaEvent_t start, end;
    cudaFuncAttributes attributes;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&end));
    check(cudaFuncGetAttributes(&attributes, kernel));
    std::vector<float> times(60);
    for (float &time : times) {
        check(cudaEventRecord(start));
        kernel<<<grid, block>>>(arguments...);
        check(cudaGetLastError());
        check(cudaEventRecord(end));
        check(cudaEventSynchronize(end));
        check(cudaEventElapsedTime(&time, start, end));
    }
    std::sort(times.begin(), times.end());
    std::printf("%s: %.1f us, %d registers\n", name, 1000 * times[times.size() / 2], attributes.numRegs);
}

int main() {
    const int side = 4096, n = side * side, taps = 5, padded = (side + taps - 1) * (side + taps - 1);
    unsigned *words = count_modulo<unsigned>(padded, 251), *means = count_modulo<unsigned>(n, 1);
    float *floats = count_modulo<float>(padded, 251), *weights = count_modulo<float>(taps * taps, taps * taps);
    float *sums = count_modulo<float>(n, 1), *image = count_modulo<float>(n, 1);
    repeat("saxpy", saxpy, n / 256, 256, n, 2.0f, floats, sums);
    repeat("smooth", smooth, n / 256, 256, n, taps, words, means);
    repeat("convolve", convolve, dim3(side / 64, side / 4), dim3(64, 4), side, taps, weights, floats, image);
    std::printf("last elements: %g %g %g\n", element(sums + n - 1), element(means + n - 1), element(image + n - 1));
}
