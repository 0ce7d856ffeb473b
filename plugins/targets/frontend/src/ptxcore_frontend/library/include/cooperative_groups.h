#include "ptxcore/groups.h"
