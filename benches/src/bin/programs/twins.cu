// The three examples in CUDA C++, with the same kernels and the same reads by the host.
//
// `peer NAME ROUNDS FOLDER` reads its arrays from the files 0, 1, … in the folder, and writes the file `result` there. It
// prints the seconds of its first run, and then the median of its best block size.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

static std::string folder;
static unsigned block;
/// What a run has allocated. It goes back to the driver's pool, as Falx's memory goes back to its own.
static std::vector<void*> allocations;

static void check(cudaError_t status) {
    if (status != cudaSuccess) fprintf(stderr, "%s\n", cudaGetErrorString(status)), exit(1);
}

template <class T> static std::vector<T> load(int number) {
    FILE* file = fopen((folder + "/" + std::to_string(number)).c_str(), "rb");
    if (!file || fseek(file, 0, SEEK_END)) exit(1);
    std::vector<T> elements(ftell(file) / sizeof(T));
    rewind(file);
    if (fread(elements.data(), sizeof(T), elements.size(), file) != elements.size()) exit(1);
    fclose(file);
    return elements;
}

template <class T> static T* allocate(size_t n) {
    T* memory;
    check(cudaMallocAsync(&memory, n * sizeof(T), 0));
    allocations.push_back(memory);
    return memory;
}

template <class T> static T* upload(const std::vector<T>& elements) {
    T* memory = allocate<T>(elements.size());
    check(cudaMemcpy(memory, elements.data(), elements.size() * sizeof(T), cudaMemcpyHostToDevice));
    return memory;
}

template <class T> static void download(T* to, const T* from, size_t n) {
    check(cudaMemcpy(to, from, n * sizeof(T), cudaMemcpyDeviceToHost));
}

template <class T> static T get(const T* from) {
    T value;
    download(&value, from, 1);
    return value;
}

#define OVER(n) <<<unsigned(((n) + block - 1) / block), block>>>
#define ITEM(n) int i = blockIdx.x * blockDim.x + threadIdx.x; if (i >= (n)) return
#define R __restrict__

template <class T> static void measure(int rounds, std::vector<T>& result, const std::function<void()>& run) {
    auto timed = [&] {
        auto start = std::chrono::steady_clock::now();
        run();
        check(cudaGetLastError());
        std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
        for (void* memory : allocations) check(cudaFreeAsync(memory, 0));
        allocations.clear();
        check(cudaDeviceSynchronize());
        return time.count();
    };
    block = 256;
    double first = timed(), best = 1e9;
    for (unsigned size : {128, 256, 512}) {
        block = size;
        std::vector<double> times(rounds);
        std::generate(times.begin(), times.end(), timed);
        std::sort(times.begin(), times.end());
        best = std::min(best, times[rounds / 2]);
    }
    printf("%.9f %.9f\n", first, best);
    FILE* file = fopen((folder + "/result").c_str(), "wb");
    if (!file || fwrite(result.data(), sizeof(T), result.size(), file) != result.size() || fclose(file)) exit(1);
}

namespace conjugate_gradient {
__global__ void multiply(int n, const unsigned* R starts, const unsigned* R columns, const double* R values,
                         const double* R vector, double* R product) {
    ITEM(n);
    double sum = 0;
    for (unsigned at = starts[i]; at < starts[i + 1]; at++) sum += values[at] * vector[columns[at]];
    product[i] = sum;
}

__device__ double warp_sum(double value) {
    for (int by = 16; by; by /= 2) value += __shfl_down_sync(~0u, value, by);
    return value;
}

__global__ void add_dot(int n, const double* R a, const double* R b, double* R total) {
    __shared__ double sums[32];
    double sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += a[i] * b[i];
    sum = warp_sum(sum);
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x >= 32) return;
    sum = warp_sum(threadIdx.x < blockDim.x / 32 ? sums[threadIdx.x] : 0);
    if (threadIdx.x == 0) atomicAdd(total, sum);
}

void dot(int n, const double* a, const double* b, double* total) {
    check(cudaMemsetAsync(total, 0, sizeof(double)));
    add_dot OVER((n + 3) / 4)(n, a, b, total);
}

__global__ void add_multiple(int n, double sign, const double* R above, const double* R below, const double* R x, double* R y) {
    ITEM(n);
    y[i] += sign * (*above / *below) * x[i];
}

__global__ void turn(int n, const double* R new_norm, const double* R norm, const double* R residual, double* R direction) {
    ITEM(n);
    direction[i] = residual[i] + *new_norm / *norm * direction[i];
}

void main(int rounds) {
    auto all_starts = load<unsigned>(0), all_columns = load<unsigned>(1);
    auto all_values = load<double>(2), right = load<double>(3);
    double tolerance = load<double>(4)[0];
    int n = right.size();
    std::vector<double> result(n);
    measure(rounds, result, [&] {
        unsigned *starts = upload(all_starts), *columns = upload(all_columns);
        double *values = upload(all_values), *residual = upload(right);
        double *x = allocate<double>(n), *direction = allocate<double>(n), *product = allocate<double>(n);
        double *norm = allocate<double>(3), *new_norm = norm + 1, *curvature = norm + 2;
        check(cudaMemsetAsync(x, 0, n * sizeof(double)));
        check(cudaMemcpyAsync(direction, residual, n * sizeof(double), cudaMemcpyDeviceToDevice));
        dot(n, residual, residual, norm);
        double goal = get(norm) * tolerance * tolerance;
        for (int iteration = 0; iteration <= n && get(norm) > goal; iteration++) {
            multiply OVER(n)(n, starts, columns, values, direction, product);
            dot(n, direction, product, curvature);
            add_multiple OVER(n)(n, 1, norm, curvature, direction, x);
            add_multiple OVER(n)(n, -1, norm, curvature, product, residual);
            dot(n, residual, residual, new_norm);
            turn OVER(n)(n, new_norm, norm, residual, direction);
            std::swap(norm, new_norm);
        }
        download(result.data(), x, n);
    });
}
}

namespace particles {
constexpr float TIME_STEP = 0.01f, STIFFNESS = 20, DRAG = 0.5f;
constexpr unsigned NONE = ~0u;

struct Particle {
    float position[3], velocity[3];
};

__device__ int cell(const Particle& particle, int axis, int side) { return min(int(particle.position[axis]), side - 1); }

__device__ int beside(int cell, int step, int side) {
    int next = cell + step;
    return next == -1 ? side - 1 : next == side ? 0 : next;
}

__device__ float nearest(float difference, float side) {
    return difference > 0.5f * side ? difference - side : difference < -0.5f * side ? difference + side : difference;
}

__global__ void clear(int n, unsigned* R firsts) {
    ITEM(n);
    firsts[i] = NONE;
}

__global__ void link(int n, const Particle* R particles, int side, unsigned* R firsts, unsigned* R next) {
    ITEM(n);
    const Particle& own = particles[i];
    next[i] = atomicExch(&firsts[(cell(own, 2, side) * side + cell(own, 1, side)) * side + cell(own, 0, side)], i);
}

__global__ void push(int n, const Particle* R particles, int side, const unsigned* R firsts, const unsigned* R next,
                     float* R forces) {
    ITEM(n);
    Particle own = particles[i];
    float force[3] = {};
    int x = cell(own, 0, side), y = cell(own, 1, side), z = cell(own, 2, side);
    for (int dz = -1; dz < 2; dz++)
        for (int dy = -1; dy < 2; dy++)
            for (int dx = -1; dx < 2; dx++) {
                unsigned other = firsts[(beside(z, dz, side) * side + beside(y, dy, side)) * side + beside(x, dx, side)];
                for (; other != NONE; other = next[other]) {
                    float apart[3];
                    for (int axis = 0; axis < 3; axis++)
                        apart[axis] = nearest(own.position[axis] - particles[other].position[axis], side);
                    float square = apart[0] * apart[0] + apart[1] * apart[1] + apart[2] * apart[2];
                    if (square < 1)
                        for (int axis = 0; axis < 3; axis++) force[axis] += STIFFNESS * (1 - square) * apart[axis];
                }
            }
    for (int axis = 0; axis < 3; axis++) forces[3 * i + axis] = force[axis];
}

__global__ void kick(int n, const float* R forces, Particle* R particles) {
    ITEM(n);
    for (int axis = 0; axis < 3; axis++)
        particles[i].velocity[axis] += TIME_STEP * (forces[3 * i + axis] - DRAG * particles[i].velocity[axis]);
}

__global__ void drift(int n, float side, Particle* R particles) {
    ITEM(n);
    for (int axis = 0; axis < 3; axis++) {
        float moved = particles[i].position[axis] + TIME_STEP * particles[i].velocity[axis];
        particles[i].position[axis] = moved - side * floorf(moved / side);
    }
}

void main(int rounds) {
    auto start = load<Particle>(0);
    auto sizes = load<int>(1);
    int n = start.size(), side = sizes[0], steps = sizes[1], cells = side * side * side;
    std::vector<Particle> result(n);
    measure(rounds, result, [&] {
        Particle* particles = upload(start);
        float* forces = allocate<float>(3 * n);
        unsigned *firsts = allocate<unsigned>(cells), *next = allocate<unsigned>(n);
        for (int step = 0; step < steps; step++) {
            clear OVER(cells)(cells, firsts);
            link OVER(n)(n, particles, side, firsts, next);
            push OVER(n)(n, particles, side, firsts, next, forces);
            kick OVER(n)(n, forces, particles);
            drift OVER(n)(n, side, particles);
        }
        download(result.data(), particles, n);
    });
}
}

namespace breadth_first {
constexpr unsigned UNSEEN = ~0u, PIECE = 128, TEAM = 8;

__device__ void list(unsigned vertex, const unsigned* R starts, uint2* R pieces, unsigned* R count) {
    unsigned start = starts[vertex], end = starts[vertex + 1], more = (end - start + PIECE - 1) / PIECE;
    unsigned first = atomicAdd(count, more);
    for (unsigned piece = 0; piece < more; piece++)
        pieces[first + piece] = {start + piece * PIECE, min(end, start + (piece + 1) * PIECE)};
}

__global__ void begin(int n, unsigned root, const unsigned* R starts, unsigned* R distances, uint2* R next, unsigned* R count) {
    ITEM(n);
    distances[i] = i == root ? 0 : UNSEEN;
    if (i == root) list(i, starts, next, count);
}

__global__ void expand(int n, const unsigned* R starts, const unsigned* R targets, const uint2* R level,
                       unsigned distance, unsigned* R distances, uint2* R next, unsigned* R count) {
    ITEM(n);
    uint2 piece = level[i / TEAM];
    for (unsigned edge = piece.x + i % TEAM; edge < piece.y; edge += TEAM) {
        unsigned target = targets[edge];
        if (distances[target] == UNSEEN && atomicCAS(&distances[target], UNSEEN, distance) == UNSEEN)
            list(target, starts, next, count);
    }
}

void main(int rounds) {
    auto all_starts = load<unsigned>(0), all_targets = load<unsigned>(1), roots = load<unsigned>(2);
    int n = all_starts.size() - 1, most = n + all_targets.size() / PIECE;
    std::vector<unsigned> result(roots.size() * n);
    measure(rounds, result, [&] {
        unsigned *starts = upload(all_starts), *targets = upload(all_targets);
        unsigned *distances = allocate<unsigned>(n), *count = allocate<unsigned>(1);
        uint2 *level = allocate<uint2>(most), *next = allocate<uint2>(most);
        check(cudaMemsetAsync(count, 0, sizeof(unsigned)));
        for (size_t search = 0; search < roots.size(); search++) {
            begin OVER(n)(n, roots[search], starts, distances, next, count);
            for (unsigned distance = 1; unsigned pieces = get(count); distance++) {
                std::swap(level, next);
                check(cudaMemsetAsync(count, 0, sizeof(unsigned)));
                expand OVER(pieces * TEAM)(pieces * TEAM, starts, targets, level, distance, distances, next, count);
            }
            download(&result[search * n], distances, n);
        }
    });
}
}

int main(int, char** arguments) {
    std::string name = arguments[1];
    int rounds = atoi(arguments[2]);
    folder = arguments[3];
    cudaMemPool_t pool;
    unsigned long long kept = ~0ull;
    check(cudaFree(nullptr));
    check(cudaDeviceGetDefaultMemPool(&pool, 0));
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept));
    if (name == "conjugate-gradient") conjugate_gradient::main(rounds);
    if (name == "particles") particles::main(rounds);
    if (name == "breadth-first") breadth_first::main(rounds);
}
