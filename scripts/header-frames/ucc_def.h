#ifndef UCC_DEF_H_
#define UCC_DEF_H_

#include <stddef.h>
#include <stdint.h>

#include <ucc/api/ucc_status.h>

/// The mask that holds only bit `n`.
#define UCC_BIT(n) (1ul << (n))

/// The mask that holds the bits below `n`.
#define UCC_MASK(n) (UCC_BIT(n) - 1)

/// The predefined datatype with this index.
#define UCC_PREDEFINED_DT(index) \
    ((ucc_datatype_t)(UCC_DATATYPE_PREDEFINED | ((uint64_t)(index) << UCC_DATATYPE_SHIFT)))

@cbindgen abi/def

#endif
