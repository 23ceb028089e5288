/* Everything a test program needs. Ranks share nothing but the OOB: no memory and no files. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "buffer.h"
#include "case.h"
#include "check.h"
#include "element.h"
#include "group.h"
#include "world.h"
