baton_library(endpoints PUBLIC baton::rpc PRIVATE PkgConfig::BATON_ISAL fmt::fmt)
