# What the tests in this folder and in ../from_mpi share.

if(TARGET ucc::fortran AND CMAKE_Fortran_COMPILER_ID STREQUAL "GNU")
  set(fortran_is_tested ON)
endif()
# Some versions of gfortran warn of the odd arrays that the tests pass on purpose.
set(fortran_test_options -std=f2018 -Wall -Wextra -Werror -Wno-maybe-uninitialized -Wno-surprising
  -fcheck=bounds,pointer)

function(add_skipped_test name why)
  add_test(NAME ${name} COMMAND sh -c "echo 'skipped: ${why}'; exit 77")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()
