profvet_test()

# LLVM's own test inputs are not ours to ship. They are compared if a copy lies beside the checkout.
set(peer_profiles ${PROJECT_SOURCE_DIR}/../shared/peer-profiles)
file(GLOB releases RELATIVE ${peer_profiles} ${peer_profiles}/llvm-*)
foreach(release IN LISTS releases)
  add_test(NAME PeerProfiles.${release}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compare-peer $<TARGET_FILE:profvet> ${peer_profiles}/${release})
  set_tests_properties(PeerProfiles.${release} PROPERTIES LABELS toolchain_merge)
endforeach()
if(NOT releases)
  add_test(NAME PeerProfiles COMMAND ${CMAKE_COMMAND} -E echo
    "Skipped: no copy of LLVM's test inputs lies beside the checkout, in ../shared/peer-profiles")
  set_tests_properties(PeerProfiles PROPERTIES LABELS toolchain_merge
    SKIP_REGULAR_EXPRESSION Skipped)
endif()
