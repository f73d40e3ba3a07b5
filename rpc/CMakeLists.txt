baton_library(rpc PUBLIC baton::transport PRIVATE fmt::fmt ${BATON_CAF_LIBRARY})
