// The prelude has the runtime API. The driver API stays undeclared, so that its uses are reported.
#define CUDA_VERSION CUDART_VERSION
#include <stdint.h>
