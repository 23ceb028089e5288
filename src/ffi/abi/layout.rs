//! Pins every size, alignment and offset to libucc 1.8's on 64-bit Linux.

use core::mem::offset_of;

use static_assertions::{assert_eq_size, const_assert_eq};

use super::*;

/// Each entry reads `type, size, alignment: field@offset ...;`.
macro_rules! layouts {
    ($($type:ty, $size:literal, $align:literal: $($field:ident @ $offset:literal)+;)+) => {$(
        const_assert_eq!(size_of::<$type>(), $size);
        const_assert_eq!(align_of::<$type>(), $align);
        $(const_assert_eq!(offset_of!($type, $field), $offset);)+
    )+};
}

layouts! {
    ucc_coll_req_t, 4, 4: status@0;
    ucc_coll_callback_t, 16, 8: cb@0 data@8;
    ucc_reduce_cb_params_t, 72, 8: mask@0 src1@8 src2@16 dst@24 n_vectors@32 count@40 stride@48
        dt@56 cb_ctx@64;
    GenericReduce, 16, 8: cb@0 cb_ctx@8;
    ucc_generic_dt_ops_t, 88, 8: mask@0 flags@8 contig_size@16 start_pack@24 start_unpack@32
        packed_size@40 pack@48 unpack@56 finish@64 reduce@72;
    ucc_lib_params_t, 40, 8: mask@0 thread_mode@8 coll_types@16 reduction_types@24 sync_type@32;
    ucc_lib_attr_t, 40, 8: mask@0 thread_mode@8 coll_types@16 reduction_types@24 sync_type@32;
    ucc_oob_coll_t, 40, 8: allgather@0 req_test@8 req_free@16 coll_info@24 n_oob_eps@32 oob_ep@36;
    ucc_mem_map_t, 16, 8: address@0 len@8;
    ucc_mem_map_params_t, 16, 8: segments@0 n_segments@8;
    ucc_context_params_t, 80, 8: mask@0 r#type@8 sync_type@12 oob@16 ctx_id@56 mem_params@64;
    ucc_context_attr_t, 40, 8: mask@0 r#type@8 sync_type@12 ctx_addr@16 ctx_addr_len@24
        global_work_buffer_size@32;
    ucc_team_p2p_conn_t, 40, 8: conn_info_lookup@0 conn_info_release@8 conn_ctx@16 req_test@24
        req_free@32;
    ucc_ep_map_strided, 16, 8: start@0 stride@8;
    ucc_ep_map_array, 16, 8: map@0 elem_size@8;
    ucc_ep_map_cb, 16, 8: cb@0 cb_ctx@8;
    EpMapForm, 16, 8: strided@0 array@0 cb@0;
    ucc_ep_map_t, 32, 8: r#type@0 ep_num@8 unnamed@16;
    ucc_team_params_t, 208, 8: mask@0 flags@8 ordering@16 outstanding_colls@24 ep@32 ep_list@40
        ep_range@48 team_size@56 sync_type@64 oob@72 p2p_conn@112 mem_params@152 ep_map@168 id@200;
    ucc_team_attr_t, 72, 8: mask@0 ordering@8 outstanding_colls@16 ep@24 ep_range@32 sync_type@36
        mem_params@40 size@56 eps@64;
    ucc_coll_buffer_info_t, 32, 8: buffer@0 count@8 datatype@16 mem_type@24;
    ucc_coll_buffer_info_v_t, 40, 8: buffer@0 counts@8 displacements@16 datatype@24 mem_type@32;
    CollBuffer, 40, 8: info@0 info_v@0;
    ActiveSet, 24, 8: start@0 stride@8 size@16;
    CollMemh, 8, 8: local_memh@0 global_memh@0;
    ucc_coll_args_t, 200, 8: mask@0 coll_type@8 src@16 dst@56 op@96 flags@104 root@112
        error_type@120 tag@124 global_work_buffer@128 cb@136 timeout@152 active_set@160 src_memh@184
        dst_memh@192;
    ucc_ev_t, 32, 8: ev_type@0 ev_context@8 ev_context_size@16 req@24;
    ucc_ee_params_t, 24, 8: ee_type@0 ee_context@8 ee_context_size@16;
}

// Our extensions. Parameters grow only at their end, behind a new bit of the mask.
layouts! {
    uccx_pack_params_t, 80, 8: mask@0 n_items@8 lengths@16 capacity@24 algorithm@32 flags@40
        min_bin_count@48 bin_count_multiple@56 seed@64 costs@72;
    uccx_bins_t, 24, 8: n_bins@0 starts@8 items@16;
    uccx_deal_params_t, 80, 8: mask@0 n_items@8 lengths@16 bins@24 n_ranks@48 rank@56 root@64
        owners@72;
    uccx_transfer_t, 40, 8: n_items@0 n_elements@8 order@16 counts@24 displacements@32;
    uccx_split_point_t, 16, 8: name@0 kind@8;
    uccx_split_params_t, 88, 8: mask@0 n_layers@8 names@16 n_stages@24 n_points@32 points@40
        n_prefixes@48 prefixes@56 costs@64 n_globals@72 globals@80;
    uccx_place_params_t, 24, 8: mask@0 team@8 n_stages@16;
    uccx_placement_t, 104, 8: pipeline_eps@0 data_parallel_eps@8 stage@16 replica@24 n_crossings@32
        pipeline_map@40 data_parallel_map@72;
}

// `bits!` and `checked!` pin the other enums.
assert_eq_size!(c_int, ucc_dt_type_t);
assert_eq_size!(u64, ucc_datatype_t, ucc_count_t, ucc_aint_t, ucc_context_addr_len_t);
assert_eq_size!(u16, ucc_coll_id_t);
