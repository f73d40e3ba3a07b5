baton_library(rpc PUBLIC baton::transport PRIVATE fmt::fmt PkgConfig::BATON_UV ${BATON_CAF_LIBRARY})
