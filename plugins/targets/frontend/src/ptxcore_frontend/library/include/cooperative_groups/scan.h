#include "../ptxcore/groups.h"
