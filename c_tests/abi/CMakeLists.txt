foreach(check headers layer matches_libucc notices_differences)
  add_test(NAME abi_${check} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check" ${check}
    "${PROJECT_SOURCE_DIR}/include" "${UCC_LIBRARY}" "${UCC_PEERS_PREFIX}")
  set_tests_properties(abi_${check} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
