// CUB's and Thrust's algorithms behind one signature. With no scratch memory, each only gives the bytes that it needs.

#include <cub/cub.cuh>
#include <thrust/execution_policy.h>
#include <thrust/transform_reduce.h>

#define PEER(name, In, Out, call)                                                                                       \
    extern "C" size_t name(void* scratch, size_t size, const In* in, Out* out, size_t* count, int n, cudaStream_t on) { \
        return call == cudaSuccess ? size : ~size_t(0);                                                                 \
    }

struct IsEven {
    __device__ bool operator()(unsigned x) const { return x % 2 == 0; }
};

struct Square {
    __device__ float operator()(float x) const { return x * x; }
};

PEER(reduce_u32, unsigned, unsigned, cub::DeviceReduce::Sum(scratch, size, in, out, n, on))
PEER(reduce_f32, float, float, cub::DeviceReduce::Sum(scratch, size, in, out, n, on))
PEER(scan_u32, unsigned, unsigned, cub::DeviceScan::ExclusiveSum(scratch, size, in, out, n, on))
PEER(scan_f32, float, float, cub::DeviceScan::InclusiveSum(scratch, size, in, out, n, on))
PEER(filter_u32, unsigned, unsigned, cub::DeviceSelect::If(scratch, size, in, out, count, n, IsEven(), on))
PEER(unique_u32, unsigned, unsigned, cub::DeviceSelect::Unique(scratch, size, in, out, count, n, on))
PEER(partition_u32, unsigned, unsigned, cub::DevicePartition::If(scratch, size, in, out, count, n, IsEven(), on))
PEER(min_with_position, unsigned, size_t, cub::DeviceReduce::ArgMin(scratch, size, in, (unsigned*)count, (int64_t*)out, n, on))
// The values follow the keys, and the totals the runs' keys.
PEER(reduce_by_key, unsigned, unsigned, cub::DeviceReduce::ReduceByKey(scratch, size, in, out, in + n, out + n, count, cuda::std::plus<>(), n, on))
PEER(histogram_f32, float, unsigned, cub::DeviceHistogram::HistogramEven(scratch, size, in, out, 257, 0.f, 1.f, n, on))
PEER(histogram_u8, uint8_t, unsigned, cub::DeviceHistogram::HistogramEven(scratch, size, in, out, 257, 0, 256, n, on))
PEER(sort_u32, unsigned, unsigned, cub::DeviceRadixSort::SortKeys(scratch, size, in, out, n, 0, 32, on))
// The values follow the keys.
PEER(sort_pairs, unsigned, unsigned, cub::DeviceRadixSort::SortPairs(scratch, size, in, out, in + n, out + n, n, 0, 32, on))

// Spares Thrust a cudaMalloc in each call.
struct Lender {
    using value_type = char;
    char* memory;
    char* allocate(ptrdiff_t) { return memory; }
    void deallocate(char*, size_t) {}
};

// Thrust waits and brings its result to the host, which `count` is on for this one.
extern "C" size_t transform_reduce(char* scratch, size_t, const float* in, void*, float* result, int n, cudaStream_t on) {
    Lender lender{scratch};
    if (scratch) *result = thrust::transform_reduce(thrust::cuda::par(lender).on(on), in, in + n, Square(), 0.f, cuda::std::plus<float>());
    return 1 << 20;
}
