#include "ptxcore/half.h"
