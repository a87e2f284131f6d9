// Kernels for checking the emulator. Each `*_row` function is also compiled for the host, which gives the answers.

using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using i16 = short;
using u32 = unsigned;
using i32 = int;
using u64 = unsigned long;
using i64 = long;
using f16 = _Float16;
using f32 = float;
using f64 = double;
template <class T> using Pair = T __attribute__((ext_vector_type(2)));

// Each result is written with its line, and all NaNs count as one.
template <class T> static void put(u64 *&out, u64 line, T value) {
    u64 bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    *out++ = line;
    *out++ = value != value ? 0xbad : bits;
}
#define PUT(value) put(out, __LINE__, value)
#define PUT_BOTH(pair) (PUT((pair).x), PUT((pair).y))
#define EACH(function, ...) __builtin_elementwise_##function(__VA_ARGS__)

template <class T> static T least(T a, T b) { return a < b ? a : b; }
template <class T> static T most(T a, T b) { return a > b ? a : b; }

template <class T> static void comparisons(T a, T b, u64 *&out) {
    PUT(a < b);
    PUT(a <= b);
    PUT(a == b);
    PUT(!(a > b));
    PUT(!(a >= b));
    PUT(a < b || a > b);
    PUT(a > T(100));
    PUT(a >= T(-3));
}

template <class T> static void integers(T a, T b, T c, u64 *out) {
    constexpr int bits = 8 * sizeof(T);
    int by = b & (bits - 1);
    T exact;
    comparisons(a, b, out);
    PUT(T(a + b + c));
    PUT(T(a - b));
    PUT(T(1000 - a));
    PUT(T(a * b + c));
    PUT(T(a * 77 + 0x1234));
    PUT(u64((__int128)a * b >> bits));
    PUT(b == 0 || b == T(-1) ? c : T(a / b));
    PUT(b == 0 || b == T(-1) ? c : T(a % b));
    PUT(T(a / 7));
    PUT(__builtin_add_overflow(a, b, &exact));
    PUT(__builtin_sub_overflow(a, b, &exact));
    PUT(__builtin_mul_overflow(a, b, &exact));
    PUT_BOTH(EACH(add_sat, Pair<T>{a, c}, Pair<T>{b, a}));
    PUT_BOTH(EACH(sub_sat, Pair<T>{a, c}, Pair<T>{b, a}));
    PUT_BOTH((Pair<T>{a, b} * Pair<T>{c, a} + Pair<T>{3, 300 % 127}));
    PUT_BOTH(EACH(max, Pair<T>{a, b}, Pair<T>{c, c}) >> (Pair<T>{b, a} & T(bits - 1)));
    PUT(least(least(a, b), c));
    PUT(most(least(a, b), c));
    PUT(least(most(a, T(3)), T(99)));
    PUT(T(a < 0 ? -a : a));
    PUT(T((a & b) | (~a & c)));
    PUT(T(~(a ^ b)));
    PUT(T(a ^ b ^ c));
    PUT(T((a ^ b) + c));
    PUT(T(a | ~b));
    PUT(T(u64(a) << by));
    PUT(T(a >> by));
    PUT(T((u64(a) << 3) + c));
    PUT(T(a >> 3 & 15));
    PUT(T(a & ((1ul << by) - 1)));
    PUT(bool(a >> by & 1));
    PUT(i64(i8(a >> 2)) + i16(b));
    PUT((i32(a << 8) >> 8) * (i32(b << 8) >> 8) + i32(c));
    PUT(u64(a & 0xffffff) * (b & 0xffffff));
    PUT(__builtin_rotateleft32(a, b));
    PUT(__builtin_bswap64(a));
    PUT(__builtin_bitreverse64(a));
    PUT(__builtin_popcountl(a));
    PUT(a ? __builtin_clzl(a) : 64);
    PUT(u32(a) ? __builtin_ctz(a) : 32);
    PUT(f16(i16(a)));
    PUT(f32(a));
    PUT(f64(a));

    // The small array is indexed in registers, and the large one in scratch memory.
    T small[12], large[100];
    for (int i = 0; i < 12; i++) small[i] = a + i * b;
    for (int i = 0; i < 100; i++) large[i] = c ^ i;
    small[u8(b) % 12] = large[u8(a) % 100] = b;
    PUT(small[u8(c) % 12]);
    PUT(large[u8(c) % 100]);

    static const T table[] = {2, 3, 5, 7, 11, 13, 17, T(-19)};
    u32 state = u8(a) + 1, sum = 0;
    for (; state != 1 && sum < 900; sum += table[state & 7]) state = state & 1 ? 3 * state + 1 : state / 2;
    PUT(sum);
}

template <class T> static void floats(T a, T b, T c, u64 *out) {
    comparisons(a, b, out);
    PUT(a + b);
    PUT(c - EACH(abs, a));
    PUT(-a * b);
    PUT(a * T(0.5) + T(3.25));
    // LLVM 19 misrounds a tie in a quotient of halves.
    if (sizeof(T) > 2 || __clang_major__ > 19) PUT(a / b);
    PUT(1 / a);
    PUT(EACH(sqrt, a));
    PUT_BOTH((Pair<T>{a, b} * Pair<T>{c, a} - Pair<T>{b, b}));
    if constexpr (sizeof(T) > 2) {
        PUT(EACH(fma, a, b, c));
        PUT(EACH(fma, a, T(1.25), -c));
        PUT(EACH(fma, f32(f16(f32(a))), f32(b), f32(c)));
    }
    PUT(EACH(floor, a));
    PUT(EACH(ceil, a));
    PUT(EACH(trunc, a));
    PUT(EACH(rint, a));
    PUT(EACH(copysign, a, b));
    // The product quiets a NaN, and the sum hides which zero was chosen.
    PUT(EACH(min, a * c, b * c) + 0);
    PUT(EACH(max, a * c, b * c) + 0);
    PUT(a < b ? -c : EACH(abs, b));
    PUT(__builtin_isnormal(a));
    PUT(__builtin_isfpclass(a, __FPCLASS_NEGSUBNORMAL | __FPCLASS_POSZERO | __FPCLASS_NEGINF));
    PUT(f16(f32(a)));
    PUT(f32(a));
    PUT(f64(a));
    f64 size = __builtin_fabs(a);
    PUT(size < 2e9 ? i32(a) : 0);
    PUT(size < 4e9 ? u32(EACH(abs, a)) : 0);
    PUT(size < 9e18 ? i64(a) : 0);
    int exponent = 0;
    PUT(size < 1e300 ? __builtin_frexp(a, &exponent) : 0);
    PUT(exponent);
    PUT(__builtin_ldexp(a, exponent - 60));
}

// An item reads three words and has room for 128 results.
template <class T, auto all> static void row(const u64 *in, u64 *out, u64 item) {
    T abc[3];
    for (int i = 0; i < 3; i++) __builtin_memcpy(&abc[i], &in[3 * item + i], sizeof(T));
    all(abc[0], abc[1], abc[2], out + 256 * item);
}

#ifdef __AMDGCN__
#define KERNEL extern "C" __attribute__((amdgpu_kernel, visibility("protected"))) void
#define GROUP __builtin_amdgcn_workgroup_id_x()
#define LOCAL __builtin_amdgcn_workitem_id_x()
#define ITEM (GROUP * __builtin_amdgcn_workgroup_size_x() + LOCAL)
// With one item in each group, the scalar unit does the work.
#define ROWS(all, T) \
    KERNEL T##_varying(const u64 *in, u64 *out) { row<T, all<T>>(in, out, ITEM); } \
    KERNEL T##_uniform(const u64 *__restrict in, u64 *__restrict out) { row<T, all<T>>(in, out, GROUP); }
#else
#define ROWS(all, T) extern "C" void T##_row(const u64 *in, u64 *out, u64 item) { row<T, all<T>>(in, out, item); }
#endif

ROWS(integers, u8)
ROWS(integers, i8)
ROWS(integers, u16)
ROWS(integers, i16)
ROWS(integers, u32)
ROWS(integers, i32)
ROWS(integers, u64)
ROWS(integers, i64)
ROWS(floats, f16)
ROWS(floats, f32)
ROWS(floats, f64)

#ifdef __AMDGCN__
#define SHARED static __attribute__((address_space(3), loader_uninitialized))

static void barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

KERNEL group_sums(const u64 *in, u64 *out) {
    SHARED u64 tile[256];
    tile[LOCAL] = in[ITEM];
    for (u32 half = 128; half; half /= 2) {
        barrier();
        if (LOCAL < half) tile[LOCAL] += tile[LOCAL + half];
    }
    if (LOCAL == 0) out[GROUP] = tile[0];
}

// The word of the lane across the wave, and the mask of the odd words.
KERNEL across_lanes(const u64 *in, u64 *out) {
    u32 lane = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
    out[2 * ITEM] = u32(__builtin_amdgcn_ds_bpermute(4 * (__builtin_amdgcn_wavefrontsize() - 1 - lane), in[ITEM]));
    out[2 * ITEM + 1] = __builtin_amdgcn_ballot_w64(in[ITEM] & 1);
}

template <class Cells> static void update(Cells cells, u64 word) {
    __atomic_fetch_add(&cells[0], word, __ATOMIC_RELAXED);
    __atomic_fetch_sub(&cells[1], word, __ATOMIC_ACQ_REL);
    __atomic_fetch_xor(&cells[2], word, __ATOMIC_SEQ_CST);
    __atomic_fetch_max(&cells[3], word, __ATOMIC_RELAXED);
    __atomic_fetch_min((i64 *)&cells[4], word, __ATOMIC_RELAXED);
    for (u64 old = 0; !__atomic_compare_exchange_n(&cells[5], &old, old + 3, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);) {}
}

// Six totals in global memory, and then the same in local memory.
KERNEL atomics(const u64 *in, u64 *out) {
    SHARED u64 cells[6];
    if (LOCAL < 6) cells[LOCAL] = 0;
    barrier();
    update(out, in[ITEM]);
    update(cells, in[ITEM]);
    barrier();
    if (LOCAL < 6) out[6 + LOCAL] = cells[LOCAL];
}

// The first group waits for the second, and so on.
KERNEL relay(const u64 *, u64 *out) {
    while (__atomic_load_n(out, __ATOMIC_ACQUIRE) != 3 - GROUP) {}
    __atomic_store_n(out, 4 - GROUP, __ATOMIC_RELEASE);
}

// Each instruction writes 9 to a register of all ones. Compiled code shows the high half only by chance.
#define OVER_ONES(text) ({ u32 word = -1; asm(text : "+v"(word) : "v"(3)); *out++ = word; })
KERNEL high_halves(const u64 *, u64 *out) {
    OVER_ONES("v_mad_u16 %0, %1, 2, 3");
    OVER_ONES("v_mad_i16 %0, %1, 2, 3");
    OVER_ONES("v_max3_u16 %0, %1, 9, 3");
#ifdef __GFX9__
    OVER_ONES("v_add_i16 %0, %1, 6");
    OVER_ONES("v_add_u16 %0, 6, %1");
    OVER_ONES("v_mad_legacy_u16 %0, %1, 2, 3");
    OVER_ONES("v_mad_legacy_i16 %0, %1, 2, 3");
#else
    OVER_ONES("v_add_nc_u16 %0, %1, 6");
#endif
}

KERNEL stray_global(const u64 *in, u64 *out) { out[in[0]] = 1; }

KERNEL stray_local(const u64 *in, u64 *) {
    SHARED volatile u64 tile[4];
    tile[in[0]] = 1;
}

KERNEL stray_scratch(const u64 *in, u64 *) {
    volatile u64 array[4];
    array[in[0]] = 1;
}

KERNEL unknown_opcode(const u64 *, u64 *) { asm volatile("v_cubeid_f32 v0, v0, v0, v0" ::: "v0"); }
#endif
