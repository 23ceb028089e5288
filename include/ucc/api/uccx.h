// SPDX-License-Identifier: BSD-3-Clause
// Generated from src/ffi/ of ucc-rs by scripts/headers. Do not edit.

// Extensions that only ucc-rs has.

#ifndef UCCX_H_
#define UCCX_H_

#include <ucc/api/ucc.h>

BEGIN_C_DECLS

END_C_DECLS

#endif
