//! Seeded comparisons with naive planners and with brute force. The fixed vectors and the refusals
//! are tested through the C API, in `c_tests/plan`.

mod pack;
mod place;
mod split;
