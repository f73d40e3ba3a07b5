baton_library(rpc PUBLIC baton::transport PRIVATE fmt::fmt PkgConfig::BATON_UV ${BATON_CAF_LIBRARY})
target_include_directories(baton_rpc SYSTEM PRIVATE ${BATON_CAF_INCLUDE_DIR})
# One translation unit lets the compiler inline along the way of a call.
set_target_properties(baton_rpc PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
