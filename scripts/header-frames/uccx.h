// Extensions that only ucc-rs has.

#ifndef UCCX_H_
#define UCCX_H_

#include <ucc/api/ucc.h>

BEGIN_C_DECLS

@cbindgen memory run wait_hook abi/plan plan

END_C_DECLS

#endif
