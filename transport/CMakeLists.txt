baton_library(transport PUBLIC baton::serialization PRIVATE PkgConfig::BATON_UV OpenSSL::SSL PkgConfig::BATON_SASL)
# One translation unit lets the compiler inline along the way of a call.
set_target_properties(baton_transport PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
