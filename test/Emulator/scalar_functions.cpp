// Compiled by test_scalar.py to PTX, to IR for gfx942, and for the host. Each function maps three 64-bit
// words to one, and between them they make LLVM's NVPTX back end emit its ordinary instructions. None has
// undefined behaviour.
using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using i16 = short;
using u32 = unsigned;
using i32 = int;
using u64 = unsigned long long;
using i64 = long long;
using f16 = _Float16;
using f16x2 = f16 __attribute__((vector_size(4)));
using u16x2 = u16 __attribute__((vector_size(4)));
using i16x2 = i16 __attribute__((vector_size(4)));
using i8x4 = i8 __attribute__((vector_size(4)));

#ifdef __NVPTX__
#define FUNCTION(name, ...)                                                                                  \
  extern "C" __attribute__((nvptx_kernel)) void name(const u64 *in, u64 *out) {                              \
    const u32 at = __nvvm_read_ptx_sreg_ctaid_x() * 64 + __nvvm_read_ptx_sreg_tid_x();                       \
    [[maybe_unused]] const u64 a = in[3 * at], b = in[3 * at + 1], c = in[3 * at + 2];                       \
    out[at] = u64(__VA_ARGS__);                                                                              \
  }
#elif defined(__AMDGCN__)
#define FUNCTION(name, ...)                                                                                  \
  extern "C" __attribute__((amdgpu_kernel)) void name(const u64 *in, u64 *out) {                             \
    const u32 at = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();                \
    [[maybe_unused]] const u64 a = in[3 * at], b = in[3 * at + 1], c = in[3 * at + 2];                       \
    out[at] = u64(__VA_ARGS__);                                                                              \
  }
#else
#define FUNCTION(name, ...)                                                                                  \
  extern "C" void name(const u64 *in, u64 *out, u32 count) {                                                 \
    for (u32 at = 0; at < count; ++at) {                                                                     \
      [[maybe_unused]] const u64 a = in[3 * at], b = in[3 * at + 1], c = in[3 * at + 2];                     \
      out[at] = u64(__VA_ARGS__);                                                                            \
    }                                                                                                        \
  }
#endif
#define INLINE __attribute__((always_inline)) static inline

template <typename T>
INLINE T as(u64 word) {
  T value;
  __builtin_memcpy(&value, &word, sizeof value);
  return value;
}

template <typename T>
INLINE u64 raw(T value) {
  u64 word = 0;
  __builtin_memcpy(&word, &value, sizeof value);
  return word;
}

/// The two targets give different NaNs.
template <typename T>
INLINE u64 bits(T value) {
  return value != value ? 1 : raw(value);
}
INLINE u64 bits(f16x2 pair) { return bits(pair[0]) | bits(pair[1]) << 16; }

/// bf16 by way of its bits, since the host's support for the type varies.
INLINE float widen(u64 word) { return as<float>(word << 16); }
INLINE u64 narrow(float value) {
#if defined(__NVPTX__) || defined(__AMDGCN__)
  return value != value ? 1 : raw(__bf16(value));
#else
  return value != value ? 1 : (raw(value) + 0x7fff + (raw(value) >> 16 & 1)) >> 16;
#endif
}

#define INTEGER(T, U)                                                                                        \
  FUNCTION(T##_arithmetic, T(U(a) * u64(U(b)) + c) ^ T(a - b))                                               \
  FUNCTION(T##_divide, T(b) == 0 || T(b) == T(-1) ? 0 : T(T(a) / T(b)))                                      \
  FUNCTION(T##_remainder, T(b) == 0 || T(b) == T(-1) ? 0 : T(T(a) % T(b)))                                   \
  FUNCTION(T##_by_constant, u64(T(T(a) / T(7))) + u64(T(T(b) % T(24))))                                      \
  FUNCTION(T##_shift, T(T(a) >> b % (8 * sizeof(T))) ^ T(u64(U(c)) << b % (8 * sizeof(T))))                  \
  FUNCTION(T##_clamp, __builtin_elementwise_min(__builtin_elementwise_max(T(a), T(b)), T(c)))                \
  FUNCTION(T##_relu, __builtin_elementwise_max(__builtin_elementwise_max(T(a), T(b)), T(0)))                 \
  FUNCTION(T##_compare,                                                                                      \
           (T(a) < T(b)) + 2 * (T(a) >= T(c) && T(b) != T(c)) + 4 * ((T(a) > 5) != (T(b) <= 5)))             \
  FUNCTION(T##_absolute, T(a) > 0 ? U(a) : U(-a))                                                            \
  FUNCTION(T##_field, T(T(a << 2) >> 5) + (T(b) >> 3 & 15))                                                  \
  FUNCTION(T##_saturate, __builtin_elementwise_add_sat(T(a), T(b)))                                          \
  FUNCTION(T##_load, reinterpret_cast<const T *>(in + 3 * at)[b % (8 / sizeof(T))])                          \
  FUNCTION(T##_to_f32, bits(float(T(a))))                                                                    \
  FUNCTION(T##_to_f64, bits(double(T(a))))                                                                   \
  FUNCTION(T##_from_f32, as<float>(a) > -1 && as<float>(a) < 127 ? T(as<float>(a)) : 0)
INTEGER(u8, u8)
INTEGER(i8, u8)
INTEGER(u16, u16)
INTEGER(i16, u16)
INTEGER(u32, u32)
INTEGER(i32, u32)
INTEGER(u64, u64)
INTEGER(i64, u64)

FUNCTION(widening, u64(i64(i32(a)) * i32(b)) + u64(u32(a)) * u32(c) + u32(i16(a) * i16(c)))
FUNCTION(high, u64((unsigned __int128)a *b >> 64) ^ u64(__int128(i64(a)) * i64(c) >> 64))
FUNCTION(carry, (((unsigned __int128)a << 64 | b) + ((unsigned __int128)b << 64 | c)) >> 64)
FUNCTION(borrow, (((unsigned __int128)a << 64 | b) - ((unsigned __int128)b << 64 | c)) >> 64)
FUNCTION(counts, __builtin_popcountll(a) + 100 * __builtin_clzg(u32(b), 32) + 10000 * __builtin_ctzg(c, 64))
FUNCTION(rotate, __builtin_rotateleft32(a, b) ^ __builtin_rotateright32(c, b) ^ __builtin_rotateleft64(a, c))
FUNCTION(reverse, __builtin_bswap32(a) + __builtin_bswap64(b) + __builtin_bitreverse32(c))
FUNCTION(bytes, raw((as<i8x4>(a) + as<i8x4>(b)) >> 1))
FUNCTION(halves,
         raw(as<u16x2>(a) + as<u16x2>(b)) ^ raw(__builtin_elementwise_max(as<i16x2>(a), as<i16x2>(c))))
FUNCTION(logic, ~(a &b) ^ (c | ~a))

#define REAL(name, T)                                                                                        \
  FUNCTION(name##_add, bits(T(as<T>(a) + as<T>(b))))                                                         \
  FUNCTION(name##_subtract, bits(T(as<T>(a) - as<T>(b))))                                                    \
  FUNCTION(name##_multiply, bits(T(as<T>(a) * as<T>(b))))                                                    \
  FUNCTION(name##_divide, bits(T(as<T>(a) / as<T>(b))))                                                      \
  FUNCTION(name##_sign, bits(-__builtin_elementwise_abs(as<T>(a))) ^                                         \
                            bits(__builtin_elementwise_copysign(as<T>(b), as<T>(c))) << 1)                   \
  FUNCTION(name##_maximum, bits(__builtin_elementwise_maximum(as<T>(a), as<T>(b))))                          \
  FUNCTION(name##_minimum, bits(__builtin_elementwise_minimumnum(as<T>(a), as<T>(b))))
#define SCALAR(name, T)                                                                                      \
  REAL(name, T)                                                                                              \
  FUNCTION(name##_compare, (as<T>(a) < as<T>(b)) + 2 * !(as<T>(a) >= as<T>(c)) + 4 * (as<T>(b) != as<T>(c))) \
  FUNCTION(name##_round, bits(__builtin_elementwise_floor(as<T>(a))) +                                       \
                             3 * bits(__builtin_elementwise_ceil(as<T>(b))) +                                \
                             5 * bits(__builtin_elementwise_rint(as<T>(c))))                                 \
  FUNCTION(name##_root, bits(__builtin_elementwise_sqrt(as<T>(a))))                                          \
  FUNCTION(name##_to_f16, bits(f16(as<T>(a))))                                                               \
  FUNCTION(name##_to_f32, bits(float(as<T>(a))))                                                             \
  FUNCTION(name##_to_i32, double(as<T>(a)) > -2e9 && double(as<T>(a)) < 2e9 ? i32(as<T>(a)) : 0)
SCALAR(f16, f16)
SCALAR(f32, float)
SCALAR(f64, double)
REAL(f16x2, f16x2)
FUNCTION(f16x2_compare, raw(as<f16x2>(a) < as<f16x2>(b)))
FUNCTION(f32_fma, bits(__builtin_fmaf(as<float>(a), as<float>(b), as<float>(c))))
FUNCTION(f64_fma, bits(__builtin_fma(as<double>(a), as<double>(b), as<double>(c))))
FUNCTION(f32_to_bf16, narrow(as<float>(a)) | narrow(as<float>(b)) << 16)
FUNCTION(bf16_multiply, narrow(widen(a) * widen(b)))

/// A loop whose length differs from lane to lane, over an array in local memory.
INLINE u64 wander(u64 a, u64 b) {
  u32 table[8] = {3, 1, 4, 1, 5, 9, 2, 6};
  for (u32 step = a % 13; step--; b >>= 3) {
    if (b % 5 == 0)
      break;
    table[b % 8] += table[step % 8] * 3;
  }
  return table[a / 16 % 8];
}
FUNCTION(divergence, wander(a, b))

/// Nested loops with several exits and latches, a switch, and a vector that is indexed at run time.
INLINE u64 roam(u64 a, u64 b, u64 c) {
  u32 __attribute__((vector_size(16))) table = {3, 1, 4, 1};
  for (u32 outer = a % 7; outer--; b = b * 5 + 1) {
    if (b % 3 == 0)
      continue;
    for (u32 inner = b % 5; inner--; c >>= 2) {
      switch (c % 7) {
      case 0:
        return table[1];
      case 2:
        table[b % 4] += table[c % 4] * 3;
        break;
      case 5:
        a ^= b, b ^= a, a ^= b;
        continue;
      }
      table[0] += a;
    }
  }
  return table[a / 16 % 4];
}
FUNCTION(roaming, roam(a, b, c))
