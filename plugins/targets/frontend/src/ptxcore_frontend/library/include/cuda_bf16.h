#include "ptxcore/bfloat16.h"
#include "ptxcore/half.h"
