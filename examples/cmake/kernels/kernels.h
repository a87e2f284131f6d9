#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The device that runs the kernels, or why there is none. */
const char *kernels_device(void);

/* Sets each of `count` outputs to the mean of `window` inputs from its own place on. `in` has `count + window - 1`
 * values, and does not overlap `out`. Returns NULL, or a message that lasts until this thread's next failure. */
const char *kernels_moving_average(const float *in, float *out, size_t count, size_t window);

#ifdef __cplusplus
}
#endif
