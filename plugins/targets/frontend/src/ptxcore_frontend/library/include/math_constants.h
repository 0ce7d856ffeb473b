#include "ptxcore/constants.h"
