// The calls that are the same on every back end. Programs include gpurt.h.
#pragma once

// Programs written for nvcc use these without including them.
#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "gpurt_copies.h"
#include "gpurt_kernels.h"
#include "gpurt_management.h"
#include "gpurt_memory.h"
#include "gpurt_streams.h"
#include "gpurt_variables.h"
